"""What `explain` finds. The fields are the JSON keys."""

from typing import Literal

from hipstream_trace.analysis.results import About, Result, TraceWarning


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
    """From the process's first GPU operation."""

    @property
    def length_ns(self) -> int:
        return self.end_ns - self.start_ns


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
    critical_path: dict[str, int]
    limit: Limit
    contention: Contention | None


class Explanation(About, frozen=True):
    verdict: str
    findings: list[Finding]
    devices: list[ExplainedDevice]
    lacks: list[str]
    warnings: list[TraceWarning]
