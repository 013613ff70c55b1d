"""A history's folder: a Parquet file for each run, so that jobs which add at once, or branches, never conflict."""

from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from hipstream_trace.analysis.results import Result, Values
from hipstream_trace.analysis.store.atomic import new_file
from hipstream_trace.errors import TraceError, UsageError

HISTORY_VERSION = 1
_FILES = "run-*.parquet"
_ABOUT = {
    "history_version": pa.int64(),
    "label": pa.string(),
    "added_ns": pa.int64(),
    **dict.fromkeys(("program", "gpus", "ranks", "selection", "origin"), pa.string()),
    "repeats": pa.int64(),
    "warnings": pa.list_(pa.string()),
}


class Entry(Result, frozen=True):
    label: str
    added_ns: int
    """Since 1970. It gives the order of the runs."""
    program: str | None
    gpus: str
    ranks: str | None
    selection: str
    origin: str | None
    """Simulated or predicted. None is a real recording."""
    repeats: int
    warnings: list[str]
    metrics: Values
    """Of repeats, the medians."""

    @property
    def kind(self) -> tuple[str | None, ...]:
        """Only runs of one kind can be compared."""
        return self.program, self.gpus, self.ranks, self.selection, self.origin


def history_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(_FILES))


def add_entry(folder: Path, entry: Entry, types: Mapping[str, pa.DataType]) -> None:
    """`types` has each metric's, so that every file has the same columns even where a value is null."""
    row = msgspec.structs.asdict(entry) | entry.metrics | {"history_version": HISTORY_VERSION}
    with new_file(folder / f"run-{entry.added_ns}-{uuid4().hex[:8]}.parquet") as staging, staging.open("wb") as file:
        rows = pa.Table.from_pylist([row], pa.schema(_ABOUT | dict(types)))
        pq.write_table(rows, file, store_schema=False, write_statistics=False, use_dictionary=False)


def read_entries(folder: Path) -> list[Entry]:
    """Oldest first."""
    if not (files := history_files(folder)):
        raise UsageError(
            f"{folder} holds no history. Start one with: hipstream-trace history add DIR TRACE --label TEXT"
        )
    return sorted(map(_read_entry, files), key=lambda entry: entry.added_ns)


def _read_entry(file: Path) -> Entry:
    try:
        (row,) = pq.ParquetFile(pa.BufferReader(file.read_bytes())).read().to_pylist()
        if row["history_version"] > HISTORY_VERSION:
            raise TraceError(f"{file}: a newer release wrote it. Upgrade hipstream-trace.")
        return msgspec.convert(row | {"metrics": {name: row[name] for name in row if name not in _ABOUT}}, Entry)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise TraceError(f"{file}: this run of the history cannot be read ({error}). Restore or delete it.") from None
