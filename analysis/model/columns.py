"""Moving between Arrow columns, where unknown is null, and NumPy arrays, where it is NONE."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Numbers: TypeAlias = NDArray[np.signedinteger[Any]]
"""Of any width, where 64 bits would take too much memory."""
Mask: TypeAlias = NDArray[np.bool_]
Shares: TypeAlias = NDArray[np.float64]
Table: TypeAlias = Any
Column: TypeAlias = Any
T = TypeVar("T", bound=np.generic)

NONE = -1
NEVER = -(2**62)
"""A time that is earlier than any other."""
ROWS_AT_ONCE = 1 << 17
"""So many stay in the processor's cache. With fewer, two threads spend their time waiting for the interpreter."""
FEW_GROUPS = 8
"""Up to so many, a pass for each is faster than one that scatters the rows among them."""
TEXT = pa.dictionary(pa.int32(), pa.string())


def whole(column: Column) -> Column:
    """The column as one array."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def constant(value: int, count: int) -> Ints:
    """A column that takes no memory, and cannot be written to. The functions here take no time over one."""
    return np.broadcast_to(np.int64(value), count)


def is_constant(values: NDArray[Any]) -> bool:
    """Whether it was made so. Its values are not looked at."""
    return len(values) > 0 and values.strides == (0,)


def compact(values: NDArray[T]) -> NDArray[T]:
    """As a constant, if its values are all one."""
    alike = len(values) and not is_constant(values) and values[0] == values[-1] and (values == values[0]).all()
    return np.broadcast_to(values[0], len(values)) if alike else values


def extent(values: Numbers) -> tuple[int, int]:
    """The least and the most. There must be a value."""
    values = values[:1] if is_constant(values) else values
    return int(values.min()), int(values.max())


def at(values: NDArray[T], rows: Numbers | Mask) -> NDArray[T]:
    """values[rows], which is a constant if either is."""
    if rows.dtype == np.bool_:
        return values[: np.count_nonzero(rows)] if is_constant(values) else values[rows]
    if is_constant(values) or is_constant(rows):
        return np.broadcast_to(values[rows[0] if is_constant(rows) else 0], len(rows))
    return values.take(rows)


def blocks(count: int, parts: int = 1) -> Iterator[slice]:
    """Each is cut in so many parts."""
    rows = max(ROWS_AT_ONCE // parts, 1)
    return (slice(low, min(low + rows, count)) for low in range(0, count, rows))


def blockwise(function: Callable[..., NDArray[T]], *columns: NDArray[Any]) -> NDArray[T]:
    """function(*columns), where that goes row by row. Its steps take no memory, and about half the time."""
    result = np.empty(len(columns[0]), function(*(column[:0] for column in columns)).dtype)
    for rows in blocks(len(result)):
        result[rows] = function(*(column[rows] for column in columns))
    return result


def search(ordered: Numbers, wanted: Numbers, side: Literal["left", "right"] = "left") -> Ints:
    """np.searchsorted, in half the time if the wanted are roughly in order: each few search only what they span."""
    ordered, places = np.ascontiguousarray(ordered, np.int64), np.empty(len(wanted), np.int64)
    for rows in blocks(len(wanted), parts=16):
        low, high = ordered.searchsorted(extent(wanted[rows]), side)
        np.add(ordered[low:high].searchsorted(wanted[rows], side), low, out=places[rows])
    return places


def nulls(count: int, kind: pa.DataType) -> Column:
    """Unlike `pa.nulls`, it writes nothing, so that a long one takes no memory."""
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(nulls(count, kind.index_type), pa.array([], kind.value_type), safe=False)
    zeros = pa.py_buffer(np.zeros(count, np.int64))
    return pa.Array.from_buffers(kind, count, [zeros, zeros], null_count=count)


def ints(column: Column) -> Ints:
    if column.null_count == len(column):
        return constant(NONE, len(column))
    array = whole(column).cast(pa.int64())
    return np.asarray(array.fill_null(NONE) if array.null_count else array, np.int64)


def take_ints(column: Column, rows: Ints) -> Ints:
    """A few rows of a long column, without converting the rest."""
    return constant(NONE, len(rows)) if column.null_count == len(column) else ints(column.take(nullable(rows)))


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
    return at(np.array([*map(meaning, words), NONE], np.int64), codes)


def relabelled(column: Column, rename: Callable[[str], str]) -> Column:
    array = whole(column)
    renamed = pa.array(map(rename, array.dictionary.to_pylist()), pa.string()).dictionary_encode()
    if len(renamed.dictionary) == len(renamed):
        return pa.DictionaryArray.from_arrays(array.indices, renamed.dictionary, safe=False)
    return renamed.take(array.indices)


def matches(column: Column, test: Callable[[str], object]) -> Mask:
    array = whole(column)
    verdicts = np.array([*(bool(test(word)) for word in array.dictionary.to_pylist()), False])
    if not verdicts.any() or (verdicts[:-1].all() and not array.null_count):
        return np.full(len(array), verdicts[0])
    codes = np.asarray(array.indices.fill_null(NONE))
    return codes == int(verdicts.argmax()) if verdicts.sum() == 1 else blockwise(verdicts.take, codes)


def coded(column: Column, vocabulary: Sequence[str]) -> Ints:
    return per_label(column, lambda word: vocabulary.index(word) if word in vocabulary else NONE)


def pick(values: Ints, rows: Ints) -> Ints:
    """values[rows], with NONE where the row is NONE."""
    if not len(values) or (is_constant(rows) and rows[0] == NONE):
        return np.full(len(rows), NONE)
    picked = values.take(rows)
    picked[np.flatnonzero(rows == NONE)] = NONE
    return picked


def pick_mask(mask: Mask, rows: Numbers) -> Mask:
    """mask[rows], with False where the row is NONE."""
    return np.append(mask, False)[rows]


def lookup(keys: Ints, wanted: Ints) -> Ints:
    """The first row of `keys` that holds each wanted key. NONE is no key."""
    if not len(keys):
        return np.full(len(wanted), NONE)
    steps = np.diff(keys)
    if (steps == 1).all():
        rows: Ints = wanted - keys[0]
        rows[(wanted < keys[0]) | (wanted > keys[-1]) | (wanted == NONE)] = NONE
        return rows
    order = None if (steps >= 0).all() else np.argsort(keys, kind="stable")
    rows = search(keys if order is None else keys[order], wanted).clip(max=len(keys) - 1)
    rows = rows if order is None else order[rows]
    return np.where((keys[rows] == wanted) & (wanted != NONE), rows, NONE)


def groups(*keys: Ints) -> tuple[Ints, Ints]:
    """Number the distinct combinations of the keys, in sorted order: each row's number, and a row of each number."""
    rows = len(keys[0])
    number, count = constant(0, rows), 1
    for key in keys if rows else ():
        least, most = extent(key)
        if least < most and count == 1:
            number, count = _ranks(key, least, most)
        elif least < most:
            ranks, distinct = _ranks(key, least, most)
            ranks += number * distinct
            number, count = _ranks(ranks, *extent(ranks))
    if count == 1:
        return number, np.zeros(min(rows, 1), np.int64)
    if count <= FEW_GROUPS:
        return number, np.array([(number == one).argmax() for one in range(count)], np.int64)
    first = np.empty(count, np.int64)
    first[number[::-1]] = np.arange(rows - 1, -1, -1)
    return number, first


def distinct_rows(*keys: Ints) -> Ints:
    """The rows that `groups` gives. Only those that differ from the one before need numbering."""
    differs = np.zeros(len(keys[0]), np.bool_)
    differs[:1] = True
    for key in keys:
        differs[1:] |= not is_constant(key) and key[1:] != key[:-1]
    rows = np.flatnonzero(differs)
    return rows[groups(*(at(key, rows) for key in keys))[1]]


def numbered_together(these: Ints, those: Ints) -> tuple[Ints, Ints]:
    """Small numbers for the keys of two tables, equal where the keys are."""
    number = groups(np.append(these, those))[0]
    return number[: len(these)], number[len(these) :]


def order_by(number: Ints) -> Ints:
    """A stable sort of group numbers. NumPy sorts 16-bit ones in linear time."""
    least, most = extent(number) if len(number) else (0, 0)
    if least == most:
        return np.arange(len(number))
    if most - least < FEW_GROUPS:
        return np.concatenate([np.flatnonzero(number == one) for one in range(least, most + 1)])
    return np.argsort(number.astype(np.min_scalar_type(most)) if least >= 0 and most < 2**16 else number, kind="stable")


def _ranks(key: Ints, least: int, most: int) -> tuple[Ints, int]:
    """`least` and `most` must occur."""
    if most - least > 4 * len(key):
        distinct, ranks = np.unique(key, return_inverse=True)
        return ranks, len(distinct)
    # Ids are mostly small and dense, and then need no sort.
    offsets = np.subtract(key, least, dtype=np.int64)
    if most - least < FEW_GROUPS and all((offsets == one).any() for one in range(1, most - least)):
        return offsets, most - least + 1
    present = np.zeros(most - least + 1, np.bool_)
    present[offsets] = True
    if present.all():
        return offsets, len(present)
    rank_of = np.cumsum(present) - 1
    return rank_of.take(offsets, out=offsets, mode="clip"), int(rank_of[-1]) + 1


def totals(group: Ints, values: Ints, count: int) -> Ints:
    """Exact sums per group: np.bincount would add in floats."""
    sums = np.zeros(count, np.int64)
    if count == 1 or is_constant(group):
        sums[group[:1]] = values.sum()
    else:
        np.add.at(sums, group, values)
    return sums


def sizes(group: Ints, count: int, chosen: Mask | None = None) -> Ints:
    """How many rows, or chosen rows, each group has."""
    group = group if chosen is None else at(group, chosen)
    return (np.arange(count) == group[0]) * len(group) if is_constant(group) else np.bincount(group, minlength=count)


def maxima(group: Ints, values: Ints, count: int, least: int = 0) -> Ints:
    if count == 1:
        return np.array([values.max(initial=least)], np.int64)
    largest = np.full(count, least, np.int64)
    np.maximum.at(largest, group, values)
    return largest


def minima(group: Ints, values: Ints, count: int, most: int = 2**62) -> Ints:
    if count == 1:
        return np.array([values.min(initial=most)], np.int64)
    smallest = np.full(count, most, np.int64)
    np.minimum.at(smallest, group, values)
    return smallest


def split(rows: Ints, group: Ints) -> list[Ints]:
    """The rows of each group that has any."""
    return [part for part in np.split(rows[order_by(group)], np.cumsum(np.bincount(group))) if len(part)]


def places_in(group: Ints) -> Ints:
    """How many rows of its group come before each."""
    order = order_by(group)
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return place


def expand(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Every index of the slices first[i]:stop[i], and the slice that each comes from."""
    lengths = stop - first
    owner = np.repeat(np.arange(len(first)), lengths)
    return np.arange(len(owner)) + (first - (np.cumsum(lengths) - lengths))[owner], owner


def optional(value: int) -> int | None:
    return None if value == NONE else int(value)


def give_memory_back() -> None:
    """The heap keeps what was freed, in pieces too small for longer columns."""
    pa.default_memory_pool().release_unused()
