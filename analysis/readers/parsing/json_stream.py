"""Decoding a large JSON document without holding it: its long arrays are taken out in batches as they pass."""

import re
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, Future
from contextlib import closing
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from hipstream_trace.analysis.model.columns import Ints, extent
from hipstream_trace.analysis.readers.parsing.files import blocks
from hipstream_trace.analysis.readers.parsing.json_numbers import number_table
from hipstream_trace.analysis.readers.parsing.json_text import InvalidJsonError, decoded, sound_text
from hipstream_trace.errors import TraceError

BLOCK_BYTES = 1 << 23
_BLOCKS_AHEAD = 3
Columns: TypeAlias = dict[str, Ints]
T = TypeVar("T")


class RecordArray:
    """An array of records, and how to turn some of them into columns."""

    def __init__(self, record: Any, to_columns: Callable[[list[Any]], Columns]) -> None:
        self._records = msgspec.json.Decoder(list[record])
        self._remainder = msgspec.json.Decoder(list[int | record])
        self._to_columns = to_columns
        self._batches: list[Future[Columns]] = []

    def take(self, begun: bytes, content: bytes, stop: int, offset: int) -> int | None:
        """The number that stands for begun + content[:stop] in the skeleton, if that is whole records of one array."""
        batch = Future[Columns]()
        try:
            batch.set_result(self._decode([begun, memoryview(content)[:stop]], offset))
        except (msgspec.DecodeError, InvalidJsonError):
            return None
        self._batches.append(batch)
        return len(self._batches) - 1

    def joined(self, remainder: msgspec.Raw) -> Columns:
        """The columns of the whole array, given what is left of it in the skeleton."""
        items = self._remainder.decode(sound_text(bytes(remainder)))
        numbers = [item for item in items if isinstance(item, int)]
        # Joining empties a batch, so each can be claimed only once.
        unclaimed = {
            number for number in numbers if 0 <= number < len(self._batches) and self._batches[number].result()
        }
        if len(unclaimed) < len(numbers):
            raise TraceError("the JSON has a number where a record belongs")
        batches = [self._batches[number].result() for number in numbers]
        batches.append(self._to_columns([item for item in items if not isinstance(item, int)]))
        return {
            name: np.concatenate([batch.pop(name) for batch in batches], dtype=np.int64) for name in list(batches[0])
        }

    def _decode(self, records: list[bytes | memoryview], offset: int) -> Columns:
        array = b"".join([b"[", *records, b"]"])
        return self._to_columns(_mended(self._records, array, lambda at: offset + at - 1))


class NumberArray(RecordArray):
    """Of records that hold only numbers. `from_paths` is given a function from a dotted path to its column."""

    def __init__(self, record: Any, from_paths: Callable[[Callable[[str], Ints]], Columns], threads: Executor) -> None:
        super().__init__(record, lambda records: from_paths(partial(column, records)))
        self._from_paths, self._threads = from_paths, threads

    def take(self, begun: bytes, content: bytes, stop: int, offset: int) -> int | None:
        if b"]" in begun or content.find(b"]", 0, stop) >= 0:  # the array may end in it, which the caller must know now
            return super().take(begun, content, stop, offset)
        self._batches.append(self._threads.submit(self._decode, [begun, memoryview(content)[:stop]], offset))
        if len(self._batches) > _BLOCKS_AHEAD:
            self._batches[-_BLOCKS_AHEAD].result()
        return len(self._batches) - 1

    def _decode(self, records: list[bytes | memoryview], offset: int) -> Columns:
        if found := number_table(*records):
            first, column_at = found
            self._records.decode(f"[{first}]")  # what holds for its layout holds for all
            return {name: _narrowed(values) for name, values in self._from_paths(column_at).items()}
        return super()._decode(records, offset)


def _narrowed(values: Ints) -> Ints:
    """The memory of thousands of small batches is too scattered to serve again once they are joined."""
    least, most = extent(values)
    return values if most >= 2**31 else values.astype(np.min_scalar_type(min(least, -most - 1)))


def decode(path: Path, arrays: Mapping[str, RecordArray], document: type[T]) -> T:
    """What could not be taken out is still in the document, so its decoding has the last word."""
    with closing(blocks(path, BLOCK_BYTES)) as content:
        rest, taken = _skeleton(content, arrays)
    found: T = _mended(
        msgspec.json.Decoder(document), rest, lambda at: at + sum(size for place, size in taken if place <= at)
    )
    return found


def _mended(decoder: "msgspec.json.Decoder[Any]", text: bytes | bytearray, place: Callable[[int], int]) -> Any:
    try:
        return decoder.decode(text)
    except (msgspec.DecodeError, UnicodeError):  # mending all text would add a quarter to the time
        return decoded(decoder, sound_text(text), place)


def _skeleton(content: Iterable[bytes], arrays: Mapping[str, RecordArray]) -> tuple[bytearray, list[tuple[int, int]]]:
    """What is left of the document; and for each batch, its place in that and how many bytes went with it."""
    opening = re.compile(rb'"(%b)"\s*:\s*\[\s*(?=(\{\s*"\w+"))' % "|".join(arrays).encode())
    kept, pending, inside, seen = bytearray(), b"", None, 0
    taken: list[tuple[int, int]] = []
    for block in content:
        # Amid an array, a block is not copied just to put the start of its first record before it.
        begun, pending = (pending, block) if inside and _last_border(block, inside[2]) > 0 else (b"", pending + block)
        seen += len(block)
        while inside or (inside := opening.search(pending)):
            if inside.string is pending:
                kept += pending[: inside.end()]
                pending = pending[inside.end() :]
            border, array = _last_border(pending, inside[2]), arrays[inside[1].decode()]
            if border <= 0 and len(pending) <= 2 * BLOCK_BYTES:
                break
            offset = seen - len(pending) - len(begun)
            number = array.take(begun, pending, pending.rindex(b",", 0, border), offset) if border > 0 else None
            if number is None:
                begun, pending, inside = b"", begun + pending, None
                continue
            kept += (stand_in := b"%d," % number)
            taken.append((len(kept), len(begun) + border - len(stand_in)))
            pending = pending[border:]
            break
        else:
            kept += memoryview(pending)[:-256]
            pending = pending[-256:]
    kept += pending
    return kept, taken


def _last_border(content: bytes, opening: bytes) -> int:
    """Records open alike, and so may an object inside one; but that follows a colon, not a comma."""
    border = content.rfind(opening)
    while border > 0 and not content[max(border - 64, 0) : border].rstrip().endswith(b","):
        border = content.rfind(opening, 0, border)
    return border


def column(records: list[Any], path: str) -> Ints:
    return np.fromiter(map(attrgetter(path), records), np.int64, len(records))
