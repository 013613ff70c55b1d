"""The tables that a query sees, as datasets of Parquet files: a job may be larger than memory."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from hipstream_trace.analysis.metrics.steps import listed_steps
from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.collectives import KINDS
from hipstream_trace.analysis.model.columns import NONE, TEXT, Table, groups, lookup, maxima, pick, places_in, text
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import with_job
from hipstream_trace.analysis.ranks.members import members
from hipstream_trace.analysis.store.layout import LAYOUTS, partition, selected_table, write_table
from hipstream_trace.analysis.store.source import StoredSource
from hipstream_trace.analysis.traces.identity import distinct_and_labelled
from hipstream_trace.analysis.traces.trace_set import TraceSet

_INT = pa.int64()
_DERIVED = {
    "steps": pa.schema(
        {"name": TEXT}
        | dict.fromkeys(("step", "device", "start_ns", "end_ns", "time_ns"), _INT)
        | {"kind": TEXT, "tokens": _INT}
    ),
    "collectives": pa.schema(
        {"collective": _INT, "kind": TEXT, "group_name": TEXT}
        | dict.fromkeys(("group_size", "peer", "bytes", "device", "kernel_id", "start_ns", "end_ns"), _INT)
        | dict.fromkeys(("wait_ns", "transfer_ns"), _INT)
    ),
}
SCHEMAS = {
    name: pa.schema(
        {"process": pa.string(), "rank": _INT}
        | {column.name: pa.string() if column.type == TEXT else column.type for column in layout}
    )
    for name, layout in (LAYOUTS | _DERIVED).items()
}


def datasets(
    trace_set: TraceSet, names: Collection[str], scratch: Path
) -> tuple[dict[str, Any], list[tuple[Process, dict[str, int]]]]:
    """Also gives each process with its warnings. What a run directory does not hold as it is goes to `scratch`."""
    trace_set = replace(trace_set, pool=replace(trace_set.pool, scheduler=None))  # a cluster cannot see `scratch`
    stored = _in_place(trace_set)
    files = {
        name: [(process, partition(source.directory, name, source.partition)) for process, source in stored]
        for name in names
        if name in LAYOUTS and stored
    }
    processes = [(process, process.warnings) for process, _ in stored]
    if (others := [name for name in names if name not in files]) or not stored:
        trace_set = with_job(trace_set)[0] if "collectives" in others else trace_set
        written = trace_set.map(partial(_write, others, scratch))
        files |= {name: [(process, folder / name) for process, (folder, _) in written] for name in others}
        processes = [(process, warnings) for process, (_, warnings) in written]
    return {name: _dataset(name, parts) for name, parts in files.items()}, processes


def _in_place(trace_set: TraceSet) -> list[tuple[Process, StoredSource]]:
    """Empty unless the stored tables are just what was selected."""
    selection = trace_set.selection
    stored = [
        (replace(source.process), source.container, source)
        for source in trace_set.sources
        if isinstance(source, StoredSource) and source.has_current_tables
    ]
    if (
        len(stored) < len(trace_set.sources)
        or selection.narrows
        or selection.comm
        or selection.steps
        or selection.categories
    ):
        return []
    return [pair for pair in distinct_and_labelled(stored, trace_set.passed_over) if selection.wants(pair[0])]


def _dataset(name: str, parts: list[tuple[Process, Path]]) -> Any:
    def identity(process: Process) -> Any:
        rank = ds.field("rank").is_null() if process.rank is None else ds.field("rank") == process.rank
        return (ds.field("process") == process.label) & rank

    return ds.FileSystemDataset.from_paths(
        [str(path) for _, path in parts],
        schema=SCHEMAS[name],
        format=ds.ParquetFileFormat(page_checksum_verification=True),
        filesystem=LocalFileSystem(),
        partitions=[identity(process) for process, _ in parts],
    )


def _write(names: list[str], scratch: Path, view: View) -> tuple[Path, dict[str, int]]:
    folder = scratch / uuid4().hex
    for name in names:
        rows = (
            selected_table(name, view) if name in LAYOUTS else _steps(view) if name == "steps" else _collectives(view)
        )
        write_table(rows, folder / name)
    return folder, view.warnings()


def _steps(view: View) -> Table:
    if not (steps := listed_steps(Operations.selected(view))):
        return _DERIVED["steps"].empty_table()
    times = steps.times
    columns = {"name": steps.names, "step": steps.position, "device": times.group, "time_ns": times.end - times.start}
    columns |= {"kind": [one.kind for one in steps.iterations], "tokens": [one.tokens for one in steps.iterations]}
    return schema.table(_DERIVED["steps"], [columns | {"start_ns": times.start, "end_ns": times.end}])


def _collectives(view: View) -> Table:
    parts, waiting = [], view.waiting
    for member in members(view):
        rows = member.rows
        collective = wait = np.full(len(rows), NONE)
        if waiting:
            row = lookup(waiting.operation, rows.operation)
            # The rows of a batch share an operation, and are in one order on both sides.
            row = np.where(row == NONE, NONE, row + places_in(rows.operation)).clip(max=len(waiting.operation) - 1)
            row = np.where(pick(waiting.operation, row) == rows.operation, row, NONE)
            collective, wait = pick(waiting.collective, row), pick(waiting.wait_ns, row)
        batch, first = groups(rows.operation)
        transfer = rows.end - rows.start - maxima(batch, wait, len(first))[batch]
        columns = {
            "collective": collective,
            "kind": text(rows.kind, KINDS),
            "group_name": text(rows.group, [name for name, _ in member.groups]),
            **{name: getattr(rows, name) for name in ("group_size", "peer", "bytes")},
            "device": np.full(len(rows), member.device),
            "kernel_id": rows.operation,
            "start_ns": rows.start,
            "end_ns": rows.end,
            "wait_ns": wait,
            "transfer_ns": np.where(wait == NONE, NONE, transfer),
        }
        parts.append(schema.table(_DERIVED["collectives"], [columns]).filter(rows.selected == 1))
    return pa.concat_tables(parts or [_DERIVED["collectives"].empty_table()])
