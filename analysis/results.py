"""What `analyze` and `ingest` find, and the parts that every command's result shares. The fields are the JSON keys."""

from pathlib import PurePosixPath
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.warnings import Fault

SCHEMA_VERSION = 1
Values: TypeAlias = dict[str, int | float | None]
"""Metrics, by their names in the catalog. None is unknown."""


class Result(Struct, frozen=True, kw_only=True):
    """The base of every result."""


class Timing(Result, frozen=True):
    """A time that a workload measured itself, and the range that covers the same work."""

    label: str
    ns: int
    range: str
    untraced_ns: int | None = None


class Run(Result, frozen=True):
    """What `run` or `record` started."""

    backend: str
    workload: str | None = None
    parameters: dict[str, str] = {}
    command: list[str] = []
    environment: dict[str, str] = {}
    validation: str | None = None
    timings: list[Timing] = []
    notes: list[str] = []
    cautions: list[str] = []
    failure: str | None = None
    headline: str | None = None
    """What the workload set out to show, with its own figures."""

    @property
    def program(self) -> str:
        """Without the arguments, which may hold secrets."""
        return self.workload or PurePosixPath(self.command[0] if self.command else "").name


class PassedOver(Result, frozen=True):
    file: str
    reason: str
    """The cause, and the remedy if there is one."""
    cause: str
    likely_trace: bool = False
    """It is named like the traces beside it, so a part of the job may be missing."""

    @staticmethod
    def of(file: str, cause: str, remedy: str = "", *, likely_trace: bool = False) -> "PassedOver":
        reason = f"{cause}. {remedy}" if remedy else cause
        return PassedOver(file=file, reason=reason, cause=cause, likely_trace=likely_trace)


class Source(Result, frozen=True):
    format: str | None
    simulated: bool
    complete: bool
    passed_over: list[PassedOver]
    predicted: bool = False
    """It is the output of `predict`, and then simulated too."""

    @property
    def label(self) -> str | None:
        return "predicted" if self.predicted else "simulated" if self.simulated else None


class TraceWarning(Result, frozen=True):
    code: str
    count: int
    severity: Literal["note", "warning"]
    message: str
    remedy: str

    @staticmethod
    def of(fault: Fault, count: int, which: str = "") -> "TraceWarning":
        return TraceWarning(
            code=fault.code,
            count=count,
            severity="note" if fault.harmless else "warning",
            message=fault.message.format(n=f"{count:,}", which=which),
            remedy=fault.remedy,
        )


class Records(Result, frozen=True):
    read: int
    stored: int
    excluded: int
    not_used: dict[str, int]


class Spread(Result, frozen=True):
    """Of one figure over repeats."""

    median: float
    low: float
    high: float
    """The least and the largest value; from ten repeats on, without the outer tenth at each end."""


class Repeats(Result, frozen=True):
    count: int
    shown: int
    metrics: dict[str, Spread | None]


class StreamUse(Result, frozen=True, kw_only=True):
    stream: int | None
    queue: int | msgspec.UnsetType | None = msgspec.UNSET
    """Only where queues stand for streams."""
    operations: int
    busy_ns: int
    utilisation: float | None
    queues: list[int]
    concurrent_share: float | None
    metrics: Values


class QueueUse(Result, frozen=True):
    queue: int
    operations: int
    busy_ns: int
    utilisation: float | None
    streams: list[int]


class StreamPair(Result, frozen=True):
    streams: list[int | None]
    overlap_ns: int


class QueuePair(Result, frozen=True):
    queues: list[int | None]
    overlap_ns: int


class CopyTotal(Result, frozen=True):
    direction: str | None
    count: int
    busy_ns: int
    hidden_ns: int
    bytes: int | None
    bytes_per_second: int | None


class KernelTotal(Result, frozen=True):
    name: str
    count: int
    total_ns: int


class Device(Result, frozen=True):
    """One GPU of one process. A brief analysis stops at `null_reasons`."""

    process: str
    device: int
    name: str | None
    arch: str | None
    metrics: Values
    null_reasons: dict[str, str]
    grouped_by: Literal["stream", "queue"] = "stream"
    streams: list[StreamUse] = []
    time_at_streams_ns: list[int] | None = None
    pairs: list[StreamPair | QueuePair] = []
    queues: list[QueueUse] = []
    time_at_kernels_ns: list[int] = []
    """Item i is the time with exactly i kernels running."""
    copies: list[CopyTotal] = []
    top_kernels: list[KernelTotal] = []
    rank: int | None = None
    distinct_kernels: int = 0
    """By name. `top_kernels` holds only the longest."""


class ProcessTotal(Result, frozen=True):
    process: str
    pid: int | None
    host: str | None
    rank: int | None
    file: str
    metrics: Values
    waited_ns: int | None = None
    """In collectives, for other ranks. None if it has no matched collective."""
    caused_ns: int | None = None
    """The waits of all the ranks that go back to it."""


class Straggler(Result, frozen=True):
    rank: int | None
    process: str
    device: int
    caused_ns: int
    late_ns: int
    """How much more time of its own it needed than the median punctual rank."""
    cause: str
    also_late: list[str] = []
    """The names of the others that are about as late, as on a slow node."""
    stage: int | None = None
    """Its stage, from 0, if the job is a pipeline."""
    confidence: Literal["proven", "likely"] = "proven"
    """It is only likely if the ranks meet in calls that were not traced, as under MPI."""


class SharedGpu(Result, frozen=True):
    """A GPU that several processes use, with the work of them all."""

    host: str | None
    device: int
    processes: list[str]
    span_ns: int
    busy_ns: int


class CollectiveTotal(Result, frozen=True):
    """The times are summed over the ranks. Each collective counts once in the counts and the bytes."""

    group: str | None
    ranks: list[int]
    kind: str | None
    count: int
    unmatched: int
    bytes: int | None
    total_ns: int
    wait_ns: int | None
    transfer_ns: int | None
    algorithm_bytes_per_second: int | None
    bus_bytes_per_second: int | None


class OperatorTotal(Result, frozen=True):
    name: str | None
    """None for the work that was launched outside any operator."""
    count: int
    total_ns: int
    exposed_ns: int
    """The part with no other compute kernel beside it."""


class CategoryTotal(Result, frozen=True):
    name: str
    count: int
    time_ns: int


class BreakdownRow(Result, frozen=True):
    name: str | None
    """None for work outside any operator, which has a row for each category."""
    category: str
    """The one that has most of its time."""
    count: int
    time_ns: int
    share: float | None
    gain_ns: int | None
    flops: int | None
    bytes: int | None
    bound: str | None
    share_of_roofline: float | None
    counters: dict[str, float | None]
    """None where one of the values is no number."""
    above_peak: bool
    flops_per_second: float | None
    bytes_per_second: float | None
    without_formula_ns: int
    """The time of its compute kernels that the figures from `gain_ns` on leave out."""
    advice: str | None


class RangeTotal(Result, frozen=True):
    name: str
    count: int
    metrics: Values


class Step(Result, frozen=True):
    """On the GPU where it took longest."""

    name: str
    time_ns: int
    start_ns: int
    end_ns: int
    at_ns: int
    """Its start, from the process's first GPU operation."""
    process: str
    device: int
    inferred: bool
    stands_out: Literal["warm_up", "stall"] | None
    rank: int | None = None
    kind: str | None = None
    tokens: int | None = None


class StepKind(Result, frozen=True):
    """The inference steps of one kind."""

    kind: str
    count: int
    time_ns: int
    step_time_mean_ns: int
    step_time_p50_ns: int
    step_time_max_ns: int
    tokens: int | None
    tokens_per_second: float | None


class About(Result, frozen=True):
    """What a result about one trace says first."""

    schema_version: int
    source: Source
    run: Run | None
    selection: Selection


class Inventory(About, frozen=True):
    warnings: list[TraceWarning]
    records: Records
    directory: str


class Analysis(About, frozen=True):
    metrics: Values
    null_reasons: dict[str, str]
    processes: list[ProcessTotal]
    devices: list[Device]
    ranges: list[RangeTotal]
    steps: list[Step]
    warnings: list[TraceWarning]
    records: Records
    repeats: Repeats | None = None
    straggler: Straggler | None = None
    collectives: list[CollectiveTotal] = []
    operators: list[OperatorTotal] = []
    unequal_stage: Straggler | None = None
    """A pipeline's stage that has more work than the others, by the rank of it that caused most waiting."""
    shared_gpus: list[SharedGpu] = []
    categories: list[CategoryTotal] = []
    step_kinds: list[StepKind] = []


def amount(metrics: Values, name: str) -> int:
    """A count or a time, for sorting and for prose. An unknown one is 0."""
    return int(metrics[name] or 0)
