"""Putting records in time order, and excluding, with a count, those that cannot be true."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hipstream_trace.analysis.model.columns import TEXT, Ints, Table, groups, ints, labels, whole
from hipstream_trace.analysis.model.schema import Process, Recording, column_at, take, time_order
from hipstream_trace.errors import TraceError

LONGEST_NAME = 1_000_000
_END_OF_TIME = 2**62
_JUST_BOOTED_NS = 10**9


def clean(recording: Recording) -> None:
    process = recording.process
    process.records_read += len(recording.operations) + len(recording.calls) + len(recording.ranges)
    for name, kind in (("operations", "operation"), ("calls", "host_record"), ("ranges", "host_record")):
        _keep(recording, name, _possible_rows(getattr(recording, name), process, kind))
        _keep(recording, name, time_order(getattr(recording, name)))
        if len(repeated := _repeated_rows(getattr(recording, name))):
            process.warn("duplicate_record", len(repeated))
            _keep(recording, name, np.delete(np.arange(len(getattr(recording, name))), repeated))
    process.records_stored = len(recording.operations) + len(recording.calls) + len(recording.ranges)


def _keep(recording: Recording, name: str, rows: Ints | None) -> None:
    """Each column is let go once it is copied, so that a table is never held twice."""
    if rows is not None:
        columns, layout = getattr(recording, name).columns, getattr(recording, name).schema
        setattr(recording, name, None)
        setattr(recording, name, pa.table([column_at(columns.pop(0), rows) for _ in layout], schema=layout))


def _possible_rows(rows: Table, process: Process, kind: str) -> Ints | None:
    """None if all are."""
    names = whole(rows["name"])
    if names.null_count:
        raise TraceError(f"{names.null_count:,} records have no name")
    if (longest := pc.max(pc.binary_length(names.dictionary)).as_py() or 0) > LONGEST_NAME:
        raise TraceError(f"a name is {longest:,} bytes long, and the limit is {LONGEST_NAME:,}")

    start, end = ints(rows["start_ns"]), ints(rows["end_ns"])
    # A start of 0 is a failed time query, unless someone has shifted the whole trace to begin there.
    shifted = start.min(where=start > 0, initial=_END_OF_TIME) < _JUST_BOOTED_NS
    possible = (end >= start) & (end > 0) & (end < _END_OF_TIME) & (start >= (0 if shifted else 1))
    process.warn(f"impossible_{kind}_time", int((~possible).sum()))
    return None if possible.all() else np.flatnonzero(possible)


def _repeated_rows(rows: Table) -> Ints:
    """The rows that equal an earlier one in every column."""
    start, end = ints(rows["start_ns"]), ints(rows["end_ns"])
    same = np.flatnonzero((start[1:] == start[:-1]) & (end[1:] == end[:-1]))
    suspects = np.union1d(same, same + 1)
    columns = take(rows, pa.array(suspects)).columns
    _, first = groups(*(labels(column)[0] if column.type == TEXT else ints(column) for column in columns))
    return np.delete(suspects, first)
