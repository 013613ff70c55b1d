"""A run directory's Parquet tables: one file per table and process."""

from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hipstream_trace.analysis import schema
from hipstream_trace.analysis.columns import Table, matches, whole
from hipstream_trace.analysis.schema import Process, Recording
from hipstream_trace.analysis.selection import Selection
from hipstream_trace.errors import TraceError

ROW_GROUP = 1 << 17
LAYOUTS = {
    "kernels": pa.schema(
        each for each in schema.OPERATIONS if each.name not in ("direction", "bytes", "pinned", "blit")
    ),
    "copies": pa.schema(each for each in schema.OPERATIONS if each.name != "launched_idle"),
    "calls": schema.CALLS,
    "ranges": schema.RANGES,
}
_NOT_FOR_METRICS = ("thread", "correlation", "workgroups", "workgroup_size", "pinned", "blit")
_ASCENDING = (
    "start_ns",
    "end_ns",
    "correlation",
    "call_row",
    "call_start_ns",
    "call_end_ns",
    "issued_ns",
    "stream_free_ns",
)
_LONGEST_FOLDER_NAME = 240


def split(recording: Recording) -> dict[str, Table]:
    """The four public tables."""
    is_copy = matches(recording.operations["category"], lambda category: category == "copy")
    operations = {
        name: schema.take(recording.operations.select(LAYOUTS[name].names), np.flatnonzero(chosen))
        for name, chosen in (("kernels", ~is_copy), ("copies", is_copy))
    }
    return operations | {"calls": recording.calls, "ranges": recording.ranges}


def partition(directory: Path, table: str, label: str) -> Path:
    name = quote(label, safe="")
    if len(name) > _LONGEST_FOLDER_NAME:
        name = sha256(label.encode()).hexdigest()
    return directory / table / f"process={name}" / "data.parquet"


def write_table(rows: Table, path: Path) -> None:
    deltas = [name for name in rows.column_names if name in _ASCENDING]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        pq.write_table(
            rows,
            file,
            row_group_size=ROW_GROUP,
            compression="zstd",
            use_dictionary=[name for name in rows.column_names if name not in deltas],
            column_encoding=dict.fromkeys(deltas, "DELTA_BINARY_PACKED"),
            write_page_checksum=True,
        )


@dataclass(frozen=True)
class StoredSource:
    """One process of a run directory."""

    directory: Path
    partition: str
    process: Process
    container: str = "run"

    def size(self) -> int:
        return 100 * self.process.records_stored  # about what a profiler's file takes

    def read(self, only: Selection | None = None) -> list[Recording]:
        """With `only`: just the columns and row groups that its metrics need."""
        empty = schema.empty_recording(replace(self.process))
        if only and not only.wants(self.process):
            return [empty]
        recording = replace(empty, ranges=self._table("ranges"))
        bounds = _bounds(only, recording) if only else {}
        parts = [self._table(name, _NOT_FOR_METRICS if only else (), bounds) for name in ("kernels", "copies")]
        operations = schema.table(
            schema.OPERATIONS, [dict(zip(each.column_names, each.columns, strict=True)) for each in parts]
        )
        if not bounds and len(operations) != self.process.operation_count:
            raise TraceError(f"{self.directory}: the tables do not hold the operations that the manifest counts")
        order = schema.time_order(operations)
        recording.operations = operations if order is None else schema.take(operations, order)
        if not only:
            recording.calls = self._table("calls")
        return [recording]

    def _table(
        self, name: str, without: tuple[str, ...] = (), bounds: dict[str, tuple[int, int]] | None = None
    ) -> Table:
        path, columns = (
            partition(self.directory, name, self.partition),
            [each for each in LAYOUTS[name].names if each not in without],
        )
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                groups = [
                    at for at in range(file.num_row_groups) if _may_hold(file.metadata.row_group(at), bounds or {})
                ]
                rows = file.read_row_groups(groups, columns)
            return pa.table({each: whole(rows[each]).cast(LAYOUTS[name].field(each).type) for each in columns})
        except (OSError, pa.ArrowException, KeyError) as error:
            raise TraceError(
                f"{path}: the table is missing or damaged ({error}). Ingest the raw/ folder again."
            ) from None


def _bounds(selection: Selection, recording: Recording) -> dict[str, tuple[int, int]]:
    """By column, the least and the largest value that a selected row can have."""
    bounds = {}
    if selection.device is not None:
        bounds["device"] = (selection.device, selection.device)
    if selection.from_ns is not None or selection.to_ns is not None:
        first, last = selection.window(recording.process)
        bounds |= {"start_ns": (0, last), "end_ns": (first, 2**63)}
    if (occurrences := selection.occurrences(recording)) is not None:
        bounds["issued_ns"] = (int(occurrences.start.min(initial=2**62)), int(occurrences.end.max(initial=-1)))
    return bounds


def _may_hold(row_group: Any, bounds: dict[str, tuple[int, int]]) -> bool:
    for column in map(row_group.column, range(row_group.num_columns)):
        if column.path_in_schema in bounds and column.is_stats_set and column.statistics.has_min_max:
            least, largest = bounds[column.path_in_schema]
            if column.statistics.max < least or column.statistics.min > largest:
                return False
    return True
