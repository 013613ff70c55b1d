"""Reading one process back from a run directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.columns import Table, ints, whole
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.model.selection import FOREVER, Selection
from hipstream_trace.analysis.model.steps import may_have_steps
from hipstream_trace.analysis.prepare import reassess
from hipstream_trace.analysis.store import migrations
from hipstream_trace.analysis.store.layout import KERNEL_CATEGORY, STORED, partition
from hipstream_trace.analysis.store.migrations import ReadTable
from hipstream_trace.analysis.store.recovery import recover_columns
from hipstream_trace.errors import TraceError

_NOT_FOR_METRICS = (
    "thread",
    "workgroups",
    "workgroup_size",
    "lds_bytes",
    "registers",
    "pinned",
    "blit",
    "peer_device",
    "correlation",
    "collective_id",
    "graph",
    "graph_node",
    "dtype",
    "flops",
    "least_bytes",
)

_Bounds: TypeAlias = dict[str, tuple[int, int]]
"""By column, the least and the largest value that a selected row can have."""


@dataclass(frozen=True)
class StoredSource:
    """One process of a run directory."""

    directory: Path
    format_version: int
    partition: str
    process: Process
    container: str = "run"

    @property
    def name(self) -> str:
        return self.process.source

    @property
    def has_current_tables(self) -> bool:
        return self.format_version == migrations.FORMAT_VERSION

    def size(self) -> int:
        return 100 * self.process.records_stored  # about what a profiler's file takes

    def read(self, only: Selection | None = None) -> list[Recording]:
        """With `only`: just the columns and row groups that its metrics need."""
        recording = schema.recording(replace(self.process, warnings=dict(self.process.warnings)))
        if only and not only.wants(self.process):
            return [recording]
        is_for_metrics, is_current = bool(only), self.has_current_tables
        migrated: ReadTable = self._stored
        for migration in migrations.since(self.format_version):
            migrated = migration.tables(migrated) if migration.tables else migrated
        if not is_current or (only and only.needs_all_of(self.process)):
            only = None

        unknown = {key for migration in migrations.since(self.format_version) for key in migration.unknown}

        def table(name: str, columns: list[str], bounds: _Bounds) -> Table:
            with self._blaming(name):
                # A migration gets whole tables.
                rows = self._stored(name, columns, bounds) if is_current else migrated(name)
                return pa.table({key: whole(rows[key]).cast(STORED[name].field(key).type) for key in columns})

        recording.ranges = table("ranges", schema.RANGES.names, {})
        bounds, unread = _bounds(only, recording) if only else {}, _NOT_FOR_METRICS if only else ()
        if "issued_ns" in bounds:  # whatever runs beside the chosen work can hide it
            times = pa.concat_tables(table(name, ["start_ns", "end_ns"], bounds) for name in ("kernels", "copies"))
            first, last = ints(times["start_ns"]).min(initial=FOREVER), ints(times["end_ns"]).max(initial=0)
            bounds = {"start_ns": (0, int(last)), "end_ns": (int(first), FOREVER)}
        parts = [
            table(
                name,
                [key for key in STORED[name].names if key not in {*unread, *unknown, KERNEL_CATEGORY.name}],
                bounds,
            )
            for name in ("kernels", "copies")
        ]
        recording.operations = _joined(parts)
        if not bounds and len(recording.operations) != self.process.operation_count:
            raise TraceError(f"{self.directory}: the tables do not hold the operations that the manifest counts")
        if not only:
            # A column at a time, and without the empty ones: calls are most of a trace, and most have no arguments.
            stored = [key for key in schema.CALLS.names if key not in unknown]
            batches = [[key] for key in stored] if is_current else [stored]
            read = ((key, rows[key]) for keys in batches for rows in [table("calls", keys, {})] for key in keys)
            known = {key: column for key, column in read if key == "start_ns" or column.null_count < len(column)}
            recording.calls = schema.table(schema.CALLS, [known])
            recover_columns(recording, set() if is_for_metrics else unknown, self.directory / "raw")
        if is_current:
            recording.faults = table("faults", schema.FAULTY.names, {})
            if not is_for_metrics and "counter_collection" in self.process.warnings:
                recording.counters = table("counters", schema.COUNTERS.names, {})
        else:
            reassess(recording)
        if not only and self.format_version >= migrations.FIRST_WITH_MESSAGES:
            recording.messages = table("messages", schema.MESSAGES.names, {})
        return [recording]

    def _stored(self, name: str, columns: list[str] | None = None, bounds: _Bounds | None = None) -> Table:
        import pyarrow.parquet as pq  # a command that only reads raw files starts sooner without

        path = partition(self.directory, name, self.partition)
        with self._blaming(name), path.open("rb") as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            wanted = [at for at in range(parquet.num_row_groups) if _may_hold(parquet.metadata.row_group(at), bounds)]
            return parquet.read_row_groups(wanted, columns)

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException, KeyError) as error:
            raise TraceError(
                f"{partition(self.directory, name, self.partition)}: the table is missing or damaged ({error}). "
                "Ingest the raw/ folder again."
            ) from None


def _joined(parts: list[Table]) -> Table:
    """Kernels and copies as one table, in order of id."""
    ids = np.concatenate([ints(part["id"]) for part in parts])
    columns = [dict(zip(part.column_names, part.columns, strict=True)) for part in parts]
    operations = schema.table(schema.OPERATIONS, columns)
    return operations if (ids[1:] > ids[:-1]).all() else schema.take(operations, np.argsort(ids, kind="stable"))


def _bounds(selection: Selection, recording: Recording) -> _Bounds:
    bounds: _Bounds = {}
    if may_have_steps(recording, selection):  # a step's time depends on the steps before it
        return bounds
    if selection.device is not None:
        bounds["device"] = (selection.device, selection.device)
    if selection.from_ns is not None or selection.to_ns is not None:
        first, last = selection.window(recording.process)
        bounds |= {"start_ns": (0, last), "end_ns": (first, 2**63)}
    if (occurrences := selection.occurrences(recording)) is not None:
        bounds["issued_ns"] = (int(occurrences.start.min(initial=2**62)), int(occurrences.end.max(initial=-1)))
    return bounds


def _may_hold(row_group: Any, bounds: _Bounds | None) -> bool:
    for column in map(row_group.column, range(row_group.num_columns)):
        if bounds and column.path_in_schema in bounds and column.is_stats_set and column.statistics.has_min_max:
            least, largest = bounds[column.path_in_schema]
            if column.statistics.max < least or column.statistics.min > largest:
                return False
    return True
