"""JSON records that differ only in their digits are a table of numbers. As one, they read with no Python objects.

A few numbers, such as the times, are new in every record. Once those are taken out the records repeat, so the rest of
each is checked and converted only where it first occurs.
"""

import json
import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model.columns import NONE, Column, Ints, at, compact, constant, ints

_LONGEST_RECORD = 1 << 13
_MOST_DIGITS = 19
"""More never fit in 64 bits."""


def number_table(*records: bytes | memoryview) -> tuple[str, Callable[[str], Ints]] | None:
    """The first record, and a function from a dotted path to its column. None unless they are such a table.
    The records may come in several pieces."""
    head = b"".join(piece[:_LONGEST_RECORD] for piece in records)[:_LONGEST_RECORD].decode("latin-1")
    try:
        pairs, length = json.JSONDecoder(object_pairs_hook=tuple).raw_decode(head)
        paths = list(_paths(pairs))
        if not (separator := re.match("[ \t\r\n]*,[ \t\r\n]*", head[length:])):
            return None
        texts = re.split("[0-9]+", head[: length + separator.end()])
        if [text.count(",") for text in texts] != [0] + [1] * len(paths):
            return None
        table = _Records([*records, separator[0].encode()], texts)
        seen = re.findall("[0-9]+", head)
        new = [place for place in range(len(paths)) if len(set(some := seen[place :: len(paths)])) == len(some)]
        taken = dict(zip(new, table.take_out(np.array(new, np.int64)).T, strict=True))
        pattern, repeating = table.patterns()
    except (ValueError, RecursionError):
        return None
    places = {path: place for place, path in enumerate(paths)}

    def column_at(path: str) -> Ints:
        if (place := places.get(path)) is None:
            return constant(NONE, len(pattern))
        return np.array(taken[place]) if place in taken else at(compact(repeating[:, place]), pattern)

    return head[:length], column_at


class _Records:
    """`texts` lie around the first record's numbers. Each after a number has one comma, which tells where it lies."""

    def __init__(self, parts: list[bytes | memoryview], texts: list[str]) -> None:
        content = np.concatenate([np.frombuffer(part, np.uint8) for part in parts])  # unlike join, it lets others run
        self._content, self._texts = content.data, texts
        self._commas = np.flatnonzero(content == ord(",")).reshape(-1, len(texts) - 1)
        self._to_comma = np.array([text.index(",") for text in texts[1:]])
        self._from_comma = np.array([len(text) for text in texts[1:]]) - self._to_comma
        self._borders = np.append(0, self._commas[:, -1] + self._from_comma[-1])
        if self._borders[-1] != len(content):
            raise ValueError("the last record ends elsewhere")

    def take_out(self, places: Ints) -> Ints:
        """Those numbers, with a row for each record. Zeros take the place of their digits."""
        start = self._commas.take(places - 1, axis=1) + self._from_comma[places - 1]
        if 0 in places:
            start[:, 0] = self._borders[:-1] + len(self._texts[0])
        widths = (self._commas.take(places, axis=1) - self._to_comma[places] - start).ravel()
        if widths.min(initial=1) < 1 or widths.max(initial=1) > _MOST_DIGITS:
            raise ValueError("a number is missing, or very large")
        values = np.empty(len(widths), np.int64)
        for width in np.flatnonzero(np.bincount(widths)).tolist():
            first = start.take(rows := np.flatnonzero(widths == width))
            from_each_byte = np.ndarray(len(self._content) - width + 1, f"V{width}", self._content, strides=(1,))
            digits = from_each_byte[first].view(np.uint8)
            if digits.min() < ord("0") or digits.max() > ord("9"):
                raise ValueError("a value is not a whole number")
            from_each_byte[first] = b"0" * width
            values[rows] = ints(_pieces(digits.data, np.arange(0, len(digits) + 1, width)))
        return values.reshape(start.shape)

    def patterns(self) -> tuple[Ints, Ints]:
        """Which of the distinct records each is; and the numbers of those, with a row for each."""
        encoded = _pieces(self._content, self._borders).dictionary_encode()
        distinct, (opening, *texts) = encoded.dictionary.to_numpy(zero_copy_only=False), self._texts
        content = b"".join([*distinct, opening.encode("latin-1"), b"0"])
        is_digit = np.frombuffer(content, np.uint8) - ord("0") < 10
        pieces = _pieces(content, np.flatnonzero(is_digit[1:] != is_digit[:-1]) + 1)
        between = pieces.take(np.arange(1, len(pieces), 2))
        if len(between) != len(distinct) * len(texts) or not between[len(texts) :].equals(between[: -len(texts)]):
            raise ValueError("a record is laid out otherwise")
        return ints(encoded.indices), ints(pieces.take(np.arange(0, len(pieces), 2))).reshape(len(distinct), -1)


def _pieces(content: bytes | memoryview, edges: Ints) -> Column:
    buffers = [None, pa.py_buffer(edges.astype(np.int32)), pa.py_buffer(content)]
    pieces = pa.Array.from_buffers(pa.binary(), len(edges) - 1, buffers)
    pieces.validate(full=True)
    return pieces


def _paths(value: object, path: str = "") -> Iterator[str]:
    if type(value) is int and value >= 0:
        yield path
    elif isinstance(value, tuple) and value:
        for key, inner in value:
            yield from _paths(inner, f"{path}.{key}" if path else key)
    else:
        raise ValueError(path)
