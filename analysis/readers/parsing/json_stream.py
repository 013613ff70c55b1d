"""Decoding a large JSON document without holding it: its long arrays are taken out in batches as they pass."""

import codecs
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from contextlib import closing
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np

from hipstream_trace.analysis.model.columns import Ints
from hipstream_trace.analysis.readers.parsing.files import blocks
from hipstream_trace.analysis.readers.parsing.json_numbers import number_table
from hipstream_trace.errors import TraceError

BLOCK_BYTES = 1 << 22
_BLOCKS_AHEAD = 4
Columns: TypeAlias = dict[str, Ints]


class RecordArray:
    """An array of records, and how to turn some of them into columns."""

    def __init__(self, record: Any, to_columns: Callable[[list[Any]], Columns]) -> None:
        self._records = msgspec.json.Decoder(list[record])
        self._remainder = msgspec.json.Decoder(list[int | record])
        self._to_columns = to_columns
        self._batches: list[Future[Columns]] = []

    def take(self, records: bytes) -> int | None:
        """The number that stands for this batch in the skeleton; None if these are not whole records of one array."""
        batch = Future[Columns]()
        try:
            batch.set_result(self._decode(records))
        except msgspec.DecodeError:
            return None
        self._batches.append(batch)
        return len(self._batches) - 1

    def joined(self, remainder: msgspec.Raw) -> Columns:
        """The columns of the whole array, given what is left of it in the skeleton."""
        items = self._remainder.decode(remainder)
        numbers = [item for item in items if isinstance(item, int)]
        # Joining empties a batch, so each can be claimed only once.
        unclaimed = {
            number for number in numbers if 0 <= number < len(self._batches) and self._batches[number].result()
        }
        if len(unclaimed) < len(numbers):
            raise TraceError("the JSON has a number where a record belongs")
        batches = [self._batches[number].result() for number in numbers]
        batches.append(self._to_columns([item for item in items if not isinstance(item, int)]))
        return {name: np.concatenate([batch.pop(name) for batch in batches]) for name in list(batches[0])}

    def _decode(self, records: bytes) -> Columns:
        return self._to_columns(self._records.decode(b"[%b]" % records))


class NumberArray(RecordArray):
    """Of records that hold only numbers. `from_paths` is given a function from a dotted path to its column."""

    def __init__(self, record: Any, from_paths: Callable[[Callable[[str], Ints]], Columns], threads: Executor) -> None:
        super().__init__(record, lambda records: from_paths(partial(column, records)))
        self._from_paths, self._threads = from_paths, threads

    def take(self, records: bytes) -> int | None:
        if b"]" in records:  # the array may end in it, which the caller must know now
            return super().take(records)
        self._batches.append(self._threads.submit(self._decode, records))
        if len(self._batches) > _BLOCKS_AHEAD:
            self._batches[-_BLOCKS_AHEAD].result()
        return len(self._batches) - 1

    def _decode(self, records: bytes) -> Columns:
        if not (found := number_table(records)):
            return super()._decode(records)
        first, column_at = found
        self._records.decode(f"[{first}]")  # what holds for its layout holds for all
        return self._from_paths(column_at)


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
                border = _last_border(pending, inside[2])
                if border <= 0 and len(pending) <= 2 * BLOCK_BYTES:
                    break
                number = (
                    arrays[inside[1].decode()].take(pending[: pending.rindex(b",", 0, border)]) if border > 0 else None
                )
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


def _last_border(content: bytes, opening: bytes) -> int:
    """Records open alike, and so may an object inside one; but that follows a colon, not a comma."""
    border = content.rfind(opening)
    while border > 0 and not content[max(border - 64, 0) : border].rstrip().endswith(b","):
        border = content.rfind(opening, 0, border)
    return border


def column(records: list[Any], path: str) -> Ints:
    return np.fromiter(map(attrgetter(path), records), np.int64, len(records))
