"""JSON records that differ only in their digits are a table of numbers. As one, they read with no Python objects."""

import json
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hipstream_trace.analysis.model.columns import NONE, Ints, ints

_LONGEST_RECORD = 1 << 13


def number_table(records: bytes) -> tuple[str, Callable[[str], Ints]] | None:
    """The first record, and a function from a dotted path to its column. None unless they are such a table.

    The function raises ArrowInvalid if a number in that column is too large.
    """
    head = records[:_LONGEST_RECORD].decode("latin-1")
    try:
        pairs, length = json.JSONDecoder(object_pairs_hook=tuple).raw_decode(head)
        paths = list(_paths(pairs))
    except (ValueError, RecursionError):
        return None
    edges = _digit_edges(records)
    # A number, the text up to the next, and so on.
    pieces = pa.Array.from_buffers(pa.binary(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(records)])
    period = 2 * len(paths)
    if len(edges) <= period or len(edges) % period or not edges[period - 1] < length <= edges[period]:
        return None
    between = pieces.take(np.arange(1, len(pieces), 2, dtype=np.int32))
    opening, closing = records[: edges[0]], records[edges[period - 1] : length]
    if not (
        between[len(paths) :].equals(between[: -len(paths)])
        and records[length : edges[period]].removesuffix(opening).strip() == b","
        and records[: edges[period]].endswith(opening)
        and records[edges[-1] :] == closing
    ):
        return None
    places, count = {path: 2 * place for place, path in enumerate(paths)}, len(edges) // period

    def column_at(path: str) -> Ints:
        if path not in places:
            return np.full(count, NONE)
        return ints(pieces.take(np.arange(places[path], len(pieces), period, dtype=np.int32)))

    return head[:length], column_at


def _digit_edges(text: bytes) -> NDArray[np.int32]:
    scratch = np.frombuffer(text, np.uint8) - ord("0")
    is_digit = np.less(scratch, 10, out=scratch.view(np.bool_))
    return np.add(np.flatnonzero(is_digit[1:] != is_digit[:-1]), 1, dtype=np.int32)


def _paths(value: object, path: str = "") -> Iterator[str]:
    if type(value) is int and value >= 0:
        yield path
    elif isinstance(value, tuple) and value:
        for key, inner in value:
            yield from _paths(inner, f"{path}.{key}" if path else key)
    else:
        raise ValueError(path)
