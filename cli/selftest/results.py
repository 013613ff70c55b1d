"""What `selftest` keeps, and what it prints."""

from typing import Annotated, Literal

from msgspec import Meta

from hipstream_trace.analysis.model.machine import Machine
from hipstream_trace.analysis.model.tracer_costs import EventCosts
from hipstream_trace.analysis.results import Result
from hipstream_trace.workloads.outcome import Issued


class Session(Result, frozen=True):
    """All that scoring needs beside the run directories."""

    backend: str
    versions: dict[str, str]
    issued: dict[str, Issued]
    """By workload."""
    causes: list[str]
    graph_runs: Annotated[list[str], Meta(min_length=1)]
    failures: dict[str, str]
    """Why a run or a measurement failed, by its name."""
    tracer_costs: EventCosts | None = None
    machine: Machine | None = None


class WorkloadScore(Result, frozen=True):
    name: str
    held: bool
    problem: str | None = None
    validation: str | None = None
    kernels: int | None = None
    copies: int | None = None
    """This and `kernels` count what the trace holds."""


class FixScore(Result, frozen=True):
    name: str
    held: bool
    problem: str | None = None
    named: bool | None = None
    """Whether the cause comes first in the broken program, and is gone in the fixed one."""
    predicted_gain_ns: int | None = None
    real_gain_ns: int | None = None
    """Without the tracer, by the program's own clock."""


class Selftest(Result, frozen=True):
    schema_version: int
    outcome: Literal["held", "failed", "simulated"]
    session: Session
    workloads: list[WorkloadScore]
    fixes: list[FixScore]
