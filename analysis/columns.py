"""Moving between Arrow columns, where unknown is null, and NumPy arrays, where it is NONE."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Table: TypeAlias = Any
Column: TypeAlias = Any

NONE = -1
TEXT = pa.dictionary(pa.int32(), pa.string())


def whole(column: Column) -> Column:
    """The column as one array."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def ints(column: Column) -> Ints:
    array = whole(column).cast(pa.int64())
    return np.asarray(array.fill_null(NONE) if array.null_count else array, np.int64)


def take_ints(column: Column, rows: Ints) -> Ints:
    """A few rows of a long column, without converting the rest."""
    return ints(column.take(nullable(rows)))


def nullable(values: Ints) -> Column:
    unknown = values == NONE
    return pa.array(values, mask=unknown if unknown.any() else None)


def text(codes: Ints, words: Sequence[str] | Column) -> Column:
    """A text column in which code i reads words[i]."""
    distinct = pa.array(words, pa.string()).dictionary_encode()
    return distinct.take(nullable(codes))


def labels(column: Column) -> tuple[Ints, list[str]]:
    """A text column's codes, and the word for each."""
    array = whole(column)
    if not pa.types.is_dictionary(array.type):
        array = array.cast(pa.string()).dictionary_encode()
    return ints(array.indices), array.dictionary.to_pylist()


def per_label(column: Column, meaning: Callable[[str], int]) -> Ints:
    """`meaning` of every row's text, which is asked only once per distinct text."""
    codes, words = labels(column)
    return np.array([*map(meaning, words), NONE], np.int64)[codes]


def relabelled(column: Column, rename: Callable[[str], str]) -> Column:
    array = whole(column)
    return pa.array(map(rename, array.dictionary.to_pylist()), pa.string()).dictionary_encode().take(array.indices)


def matches(column: Column, test: Callable[[str], object]) -> Mask:
    array = whole(column)
    verdicts = pa.array([bool(test(word)) for word in array.dictionary.to_pylist()], pa.bool_())
    return np.asarray(verdicts.take(array.indices).fill_null(False), np.bool_)


def coded(column: Column, vocabulary: Sequence[str]) -> Ints:
    return per_label(column, lambda word: vocabulary.index(word) if word in vocabulary else NONE)


def pick(values: Ints, rows: Ints) -> Ints:
    """values[rows], with NONE where the row is NONE."""
    if not len(values):
        return np.full(len(rows), NONE)
    return np.where(rows == NONE, NONE, values[rows])


def lookup(keys: Ints, wanted: Ints) -> Ints:
    """The first row of `keys` that holds each wanted key. NONE is no key."""
    if not len(keys):
        return np.full(len(wanted), NONE)
    order = None if (keys[1:] >= keys[:-1]).all() else np.argsort(keys, kind="stable")
    rows = np.searchsorted(keys if order is None else keys[order], wanted).clip(max=len(keys) - 1)
    rows = rows if order is None else order[rows]
    return np.where((keys[rows] == wanted) & (wanted != NONE), rows, NONE)


def groups(*keys: Ints) -> tuple[Ints, Ints]:
    """Number the distinct combinations of the keys, in sorted order: each row's number, and a row of each number."""
    number, count = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        ranks, distinct = _ranks(key)
        if distinct > 1:
            number, count = _ranks(number * distinct + ranks) if count > 1 else (ranks, distinct)
    first = np.empty(count if len(number) else 0, np.int64)
    first[number[::-1]] = np.arange(len(number))[::-1]
    return number, first


def _ranks(key: Ints) -> tuple[Ints, int]:
    if not len(key):
        return key, 0
    least, most = int(key.min()), int(key.max())
    if most - least > 4 * len(key):
        distinct, ranks = np.unique(key, return_inverse=True)
        return ranks, len(distinct)
    # Ids are mostly small and dense, and then need no sort.
    offsets = key - least
    present = np.zeros(most - least + 1, np.bool_)
    present[offsets] = True
    rank_of = np.cumsum(present) - 1
    return rank_of[offsets], int(rank_of[-1]) + 1


def totals(group: Ints, values: Ints, count: int) -> Ints:
    """Exact sums per group: np.bincount would add in floats."""
    sums = np.zeros(count, np.int64)
    np.add.at(sums, group, values)
    return sums


def maxima(group: Ints, values: Ints, count: int, least: int = 0) -> Ints:
    largest = np.full(count, least, np.int64)
    np.maximum.at(largest, group, values)
    return largest


def expand(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Every index of the slices first[i]:stop[i], and the slice that each comes from."""
    sizes = stop - first
    owner = np.repeat(np.arange(len(first)), sizes)
    return np.arange(len(owner)) + (first - (np.cumsum(sizes) - sizes))[owner], owner


def optional(value: int) -> int | None:
    return None if value == NONE else int(value)
