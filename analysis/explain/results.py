"""What `explain` and `predict` find. The fields are the JSON keys."""

from typing import Literal

from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.tracer_costs import Origin
from hipstream_trace.analysis.results import About, BreakdownRow, Result, SharedGpu, Straggler, TraceWarning


class Evidence(Result, frozen=True):
    role: str
    kind: Literal["call", "operation"]
    name: str
    stream: int | None
    queue: int | None
    thread: int | None
    start_ns: int
    end_ns: int
    at_ns: int
    """The start, counted from the process's first GPU operation."""

    @property
    def length_ns(self) -> int:
        return self.end_ns - self.start_ns


class Wait(Result, frozen=True):
    start_ns: int
    end_ns: int


class Site(Result, frozen=True):
    call: str
    operator: str | None
    source: str | None
    """The innermost Python frame outside libraries."""
    range: str | None
    after: str | None
    before: str | None
    """The last kernel that the thread had launched, and the next. They are given only without a source."""
    count: int
    lost_ns: int


class Finding(Result, frozen=True):
    cause: str
    avoidable: bool
    confidence: Literal["proven", "likely"]
    lost_ns: int
    share_of_span: float
    count: int
    device: int
    summary: str
    evidence: list[Evidence]
    remedy: str
    process: str = ""
    gain_ns: int | None = None
    """What removing this cause alone, on all GPUs, gains. None if it is not avoidable, or the trace cannot tell."""
    gpu_gain_ns: int | None = None
    """What that gains on this GPU, if the others keep up."""
    pays_with: list[str] = []
    """The other causes that hide it, where it gains little alone."""
    sites: list[Site] = []
    rank: int | None = None
    processes: list[str] = []
    """In a job, all that have it. `process` is the one that the evidence is from."""
    worst_wait: Wait | None = None
    """The time that the evidence is about, as recorded."""


class PathLeg(Result, frozen=True):
    """A stretch of a job's critical path that stays in one process."""

    process: str
    rank: int | None
    start_ns: int
    end_ns: int
    """Both count from the path's start."""
    parts: dict[str, int]
    """The time in each cause and kind of work."""


class Limit(Result, frozen=True):
    work: str
    ns: int


class SlowedKernel(Result, frozen=True):
    name: str
    alone_ns: int
    beside_ns: int
    alone_count: int
    beside_count: int


class Contention(Result, frozen=True):
    slowdown: float
    extra_ns: int
    overlapped_ns: int
    paid: bool
    kernels: list[SlowedKernel]


class ExplainedDevice(Result, frozen=True):
    process: str
    device: int
    name: str | None
    arch: str | None
    span_ns: int
    baseline_ns: int
    """The span without the tracer."""
    critical_path: dict[str, int]
    limit: Limit
    contention: Contention | None
    busy_ns: int
    rank: int | None = None


class AboutBaseline(About, frozen=True, kw_only=True):
    """The wall time as recorded, and that of the unchanged program without the tracer. None if there is no telling."""

    recorded_ns: int | None = None
    baseline_ns: int | None = None
    baseline_low_ns: int | None = None
    baseline_high_ns: int | None = None
    baseline_origin: Origin | None = None


class Explanation(AboutBaseline, frozen=True, kw_only=True):
    verdict: str
    findings: list[Finding]
    devices: list[ExplainedDevice]
    lacks: list[str]
    warnings: list[TraceWarning]
    straggler: Straggler | None = None
    unequal_stage: Straggler | None = None
    job_path: list[PathLeg] = []
    shared_gpus: list[SharedGpu] = []
    busy_rows: list[BreakdownRow] = []
    """On a busy GPU, the operators that are most worth tuning."""


class RooflineGpu(Result, frozen=True):
    """All but the name is None for a GPU whose peaks are unknown."""

    name: str | None
    model: str | None = None
    peak_flops: dict[str, float] | None = None
    peak_bytes_per_second: float | None = None
    source: str | None = None
    reachable_shares: dict[str, float] | None = None


class Breakdown(About, frozen=True):
    by: str
    rows: list[BreakdownRow]
    time_ns: int
    without_formula_ns: int
    baseline_ns: int | None
    """The wall time that the gains are of."""
    gpus: list[RooflineGpu]
    notes: list[str]
    warnings: list[TraceWarning]


class PredictedLimit(Result, frozen=True):
    """What holds the changed program back."""

    work: str
    """The largest part of its critical path: a kind of work, or a cause."""
    ns: int
    cause: str | None
    """The avoidable cause that is then most worth removing, if any."""
    gain_ns: int | None
    summary: str


class Option(Result, frozen=True):
    changes: Changes
    arguments: list[str]
    """The options of `predict` that ask for it."""
    predicted_ns: int
    low_ns: int
    high_ns: int
    gain_ns: int
    step_time_ns: int | None
    limit: PredictedLimit
    assumptions: list[str]


class Prediction(AboutBaseline, frozen=True, kw_only=True):
    """The times are wall times, or None if the trace cannot tell or nothing was changed."""

    changes: Changes
    reason: str | None = None
    """Why the trace cannot tell."""
    predicted_ns: int | None = None
    low_ns: int | None = None
    high_ns: int | None = None
    gain_ns: int | None = None
    recorded_step_time_ns: int | None = None
    baseline_step_time_ns: int | None = None
    step_time_ns: int | None = None
    limit: PredictedLimit | None = None
    assumptions: list[str] = []
    options: list[Option] | None = None
    """They are listed only if no change was given."""
    warnings: list[TraceWarning] = []
    directory: str | None = None
