"""The tables that every reader fills and every analysis reads. docs/formats.md lists the columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model.columns import (
    NONE,
    TEXT,
    Column,
    Table,
    compact,
    ints,
    is_constant,
    nullable,
    nulls,
    whole,
)
from hipstream_trace.analysis.model.machine import Machine
from hipstream_trace.analysis.model.tracer_costs import EventCosts

CATEGORIES = ("compute", "comm", "copy", "memset", "other")
COMPUTE, COMM, COPY, MEMSET, OTHER = range(len(CATEGORIES))
DIRECTIONS = ("h2d", "d2h", "d2d", "h2h")
H2D, D2H, D2D, H2H = range(len(DIRECTIONS))
PREDICTION = "prediction"
"""The format of a process whose times `predict` worked out."""
DOMAINS = ("runtime", "hsa", "rccl", "profiler", "other")

_INT = pa.int64()
_TIMED = {"thread": _INT, "correlation": _INT, "start_ns": _INT, "end_ns": _INT}

OPERATIONS = pa.schema(
    {"name": TEXT, "category": TEXT, "device": _INT, "stream": _INT, "queue": _INT}
    | _TIMED
    | {"workgroups": _INT, "workgroup_size": _INT, "lds_bytes": _INT, "registers": _INT}
    | {"direction": TEXT, "bytes": _INT, "pinned": pa.bool_(), "blit": pa.bool_(), "peer_device": _INT}
    # Derived when a trace is read, so that an analysis needs neither the calls nor the rows that it leaves out.
    | {"call_id": _INT, "call_start_ns": _INT, "call_end_ns": _INT, "issued_ns": _INT}
    | {"skew_ns": _INT, "stream_free_ns": _INT, "launched_idle": pa.bool_()}
    | {"operator": TEXT, "collective_id": _INT, "graph": _INT, "graph_node": _INT}
    | {"shape": TEXT, "dtype": TEXT, "flops": _INT, "least_bytes": _INT}
)
CALLS = pa.schema(
    {"name": TEXT, "domain": TEXT}
    | _TIMED
    | {"stream": _INT, "stream_handle": _INT, "event_handle": _INT, "flags": _INT, "direction": TEXT, "bytes": _INT}
    | {"operator": TEXT, "operator_start_ns": _INT, "operator_end_ns": _INT, "source": TEXT, "graph_kernels": _INT}
    | {"operators_before": _INT, "frames_before": _INT, "allocations_before": _INT}
)
RANGES = pa.schema({"name": TEXT} | _TIMED)
FAULTY = pa.schema({"code": TEXT, "device": _INT, "issued_ns": _INT, "start_ns": _INT, "end_ns": _INT})
"""The work behind a warning, so that a selection can leave it out."""
MESSAGES = pa.schema(
    {"collective_id": _INT, "kind": TEXT, "group": TEXT, "group_ranks": TEXT, "group_size": _INT}
    | {"sequence": _INT, "peer": _INT, "bytes": _INT}
)
"""What the operations with one `collective_id` were asked to do. A batch of sends and receives has several rows."""
COUNTERS = pa.schema({"kernel_id": _INT, "name": TEXT, "value": pa.float64(), "device": _INT, "start_ns": _INT})
"""A reader names each value's kernel by its GPU and its start, since ids are given later."""


@dataclass(frozen=True)
class Gpu:
    id: int
    name: str | None = None
    arch: str | None = None
    cu_count: int | None = None
    threads_per_cu: int | None = None
    lds_bytes_per_cu: int | None = None
    memory_bytes: int | None = None


@dataclass
class Process:
    """All that is known of one traced process beside its tables."""

    format: str
    profiler: str = ""
    runtime: Literal["hip", "cuda"] = "hip"
    runtime_version: tuple[int, int] | None = None
    source: str = ""
    shares_file: bool = False
    """Its file holds other processes too."""
    label: str = ""
    pid: int | None = None
    host: str | None = None
    guid: str | None = None
    rank: int | None = None
    world_size: int | None = None
    simulated: bool = False
    gpus: list[Gpu] = field(default_factory=list)
    records_read: int = 0
    records_stored: int = 0
    records_not_used: dict[str, int] = field(default_factory=dict)
    """By kind: records that say nothing about streams, such as allocations and CPU operators."""
    warnings: dict[str, int] = field(default_factory=dict)
    run: str = ""
    """Tells it from the processes of other runs, where several were opened together."""
    operation_count: int = 0
    communicates: bool = False
    devices: list[int] = field(default_factory=list)
    """The GPUs that ran something."""
    null_stream: int = 0
    """NONE if no id is known to be the null stream's."""
    stream_flags: dict[int, int] = field(default_factory=dict)
    """Where the profiler lists them. Otherwise only a stream's creation tells."""
    has_streams: bool = True
    has_queues: bool = True
    always_traces_copies: bool = False
    """Its profiler cannot be told to leave copies out, so a trace without copies had none."""
    records_shapes: bool = False
    """Its profiler recorded the shapes of each operator's inputs."""
    calibration: EventCosts | None = None
    """What its tracer cost on its machine, if `run` or `record` measured that."""
    machine: Machine | None = None
    """What `selftest` had measured of its GPU, if `run` or `record` made it."""
    first_ns: int = 0
    last_ns: int = 0

    def warn(self, code: str, count: int = 1) -> None:
        if count:
            self.warnings[code] = self.warnings.get(code, 0) + int(count)

    def gpu(self, device: int) -> Gpu:
        return next((gpu for gpu in self.gpus if gpu.id == device), Gpu(device))

    def names(self) -> dict[str, str]:
        """What the process may be called, by scheme."""
        pid = None if self.pid is None else str(self.pid)
        rank = None if self.rank is None else f"rank{self.rank}"
        names = {"pid": pid, "host": pid and self.host and f"{self.host}:{pid}", "rank": rank, "source": self.source}
        return {scheme: name for scheme, name in names.items() if name}


@dataclass
class Recording:
    """One process. Each table is in time order, and a row's number is its `id`."""

    process: Process
    operations: Table
    calls: Table
    ranges: Table
    faults: Table = field(default_factory=lambda: table(FAULTY, []))
    messages: Table = field(default_factory=lambda: table(MESSAGES, []))
    counters: Table = field(default_factory=lambda: table(COUNTERS, []))


Columns: TypeAlias = Sequence[Mapping[str, Column]]


def recording(process: Process, *, operations: Columns = (), calls: Columns = (), ranges: Columns = ()) -> Recording:
    return Recording(process, table(OPERATIONS, operations), table(CALLS, calls), table(RANGES, ranges))


def table(schema: pa.Schema, parts: Columns) -> Table:
    """The parts, one below the other. A column may be a NumPy array with NONE, and is null where it is left out."""
    always_given = "start_ns" if "start_ns" in schema.names else schema.names[0]
    parts = [part for part in parts if len(part[always_given])]
    sizes = [len(part[always_given]) for part in parts]
    empty = cache(partial(nulls, sum(sizes)))

    def column(name: str, kind: pa.DataType) -> Column:
        if not any(name in part for part in parts):
            return empty(kind)
        pieces = [
            _typed(part[name], kind) if name in part else pa.nulls(size, kind)
            for part, size in zip(parts, sizes, strict=True)
        ]
        return whole(pa.chunked_array(pieces, kind))

    return pa.table([column(wanted.name, wanted.type) for wanted in schema], schema=schema)


def with_columns(rows: Table, **columns: Column) -> Table:
    for name, values in columns.items():
        index = rows.schema.get_field_index(name)
        unknown = isinstance(values, np.ndarray) and is_constant(values) and values[0] == NONE
        if not unknown or rows[name].null_count < len(rows):  # empty columns share their memory
            rows = rows.set_column(index, name, _typed(values, rows.schema.field(index).type))
    return rows


def take(rows: Table, chosen: Column) -> Table:
    """The chosen row numbers."""
    return pa.table([column_at(column, chosen) for column in rows.columns], schema=rows.schema)


def column_at(column: Column, chosen: Column) -> Column:
    """One that is all null, or all one number, is not copied."""
    if column.null_count:
        alike = column.null_count == len(column)
    else:  # looking costs less than copying only if most rows are chosen
        alike = 2 * len(chosen) > len(column) and column.type == _INT and is_constant(compact(ints(column)))
    return column.slice(0, len(chosen)) if alike and len(column) >= len(chosen) else column.take(chosen)


def time_order(rows: Table) -> Column | None:
    """The row numbers by start and then end, or None if the rows are in that order."""
    start, end = ints(rows["start_ns"]), ints(rows["end_ns"])
    if (start[1:] > start[:-1]).all():
        return None
    order = np.argsort(start, kind="stable")
    ordered = start[order]
    same = ordered[1:] == ordered[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.insert(same, 0, False))
    order[tied] = order[tied][np.lexsort((end[order[tied]], ordered[tied]))]
    return order


def _typed(values: Column, kind: pa.DataType) -> Column:
    if isinstance(values, np.ndarray):
        values = nullable(values) if values.dtype == np.int64 else pa.array(values)
    elif isinstance(values, list):
        values = pa.array(values, pa.string() if kind == TEXT else kind)
    return whole(values).cast(kind)
