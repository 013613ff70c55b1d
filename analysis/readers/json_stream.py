"""Decoding a large JSON document without holding it: its long arrays are taken out in batches as they pass."""

import codecs
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hipstream_trace.analysis.columns import Ints
from hipstream_trace.analysis.readers.files import blocks
from hipstream_trace.errors import TraceError

BLOCK_BYTES = 1 << 20


class RecordArray:
    """An array of records, and how to turn some of them into columns."""

    def __init__(self, record: Any, to_columns: Callable[[list[Any]], dict[str, Ints]]) -> None:
        self._records = msgspec.json.Decoder(list[record])
        self._remainder = msgspec.json.Decoder(list[int | record])
        self._to_columns = to_columns
        self._numbers = count()
        self._taken: dict[int, dict[str, Ints]] = {}

    def take(self, records: bytes) -> int | None:
        """The number that stands for this batch in the skeleton; None if these are not whole records of one array."""
        try:
            decoded = self._records.decode(b"[%b]" % records)
        except msgspec.DecodeError:
            return None
        self._taken[number := next(self._numbers)] = self._to_columns(decoded)
        return number

    def joined(self, remainder: msgspec.Raw) -> dict[str, Ints]:
        """The columns of the whole array, given what is left of it in the skeleton."""
        items = self._remainder.decode(remainder)
        numbers = [item for item in items if isinstance(item, int)]
        if len(self._taken.keys() & numbers) < len(numbers):
            raise TraceError("the JSON has a number where a record belongs")
        batches = [
            *map(self._taken.pop, numbers),
            self._to_columns([item for item in items if not isinstance(item, int)]),
        ]
        return {name: np.concatenate([batch.pop(name) for batch in batches]) for name in list(batches[0])}


def skeleton(path: Path, arrays: Mapping[str, RecordArray]) -> bytearray:
    """What is left of the document. What could not be taken out is still in it, so its decoding has the last word."""
    opening = re.compile(rb'"(%b)"\s*:\s*\[\s*(?=(\{\s*"\w+"))' % "|".join(arrays).encode())
    kept, pending, inside = bytearray(), b"", None
    with closing(blocks(path, BLOCK_BYTES)) as content:
        for block in content:
            pending = pending + block if pending or kept else block.removeprefix(codecs.BOM_UTF8)
            while inside or (inside := opening.search(pending)):
                if inside.string is pending:
                    kept += pending[: inside.end()]
                    pending = pending[inside.end() :]
                # Records start alike, so the last such start is most likely the border between two.
                border = pending.rfind(inside[2])
                records = pending[: max(border, 0)].rstrip()
                if not records and len(pending) <= 2 * BLOCK_BYTES:
                    break
                number = arrays[inside[1].decode()].take(records[:-1]) if records.endswith(b",") else None
                if number is None:
                    inside = None
                    continue
                kept += b"%d," % number
                pending = pending[border:]
                break
            else:
                kept += pending[:-256]
                pending = pending[-256:]
    kept += pending
    return kept


def column(records: list[Any], path: str) -> Ints:
    return np.fromiter(map(attrgetter(path), records), np.int64, len(records))
