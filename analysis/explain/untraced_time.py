"""The unchanged program's time without the tracer, and the sentences that say what that rests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec import structs

from hipstream_trace.analysis.explain.results import AboutBaseline
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.graph.assumptions import Cost
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.tracer_costs import Origin
from hipstream_trace.analysis.model.units import duration

Described = TypeVar("Described", bound=AboutBaseline)
_SOURCES = {
    "calibrated": "The tracer's cost was calibrated on the machine that made the trace.",
    "estimated": "The tracer's cost is an estimate.",
    "guessed": "This tracer's cost was never measured, so it is a guess from the trace's cheapest calls.",
}
_OF_FRAMEWORK = "This profiler's cost was measured on NVIDIA only, so it is a guess."


@dataclass(frozen=True)
class UntracedTime:
    """The wall times of one process, or of a job."""

    origin: Origin
    recorded_ns: int
    baseline_ns: int
    low_ns: int
    high_ns: int
    notes: list[str]


def of_scenarios(scenarios: Scenarios) -> UntracedTime:
    baseline, recorded_ns, ns = scenarios.baseline, scenarios.recorded_times.wall_ns, scenarios.baseline_ns
    low_ns, high_ns = min(ns, scenarios.unchanged(Cost.MOST).wall_ns), max(ns, scenarios.unchanged(Cost.LEAST).wall_ns)
    context = scenarios.subjects[scenarios.longest].graph.context
    notes = [baseline.note] if baseline.note else []
    if high_ns - low_ns > thresholds.SMALLEST_FINDING * ns and baseline.origin in _SOURCES:
        of_framework = baseline.origin == "guessed" and context.platform.tracer.costs
        remedy = "time a step without it, and give --untraced-step"
        remedy = remedy if len(context.step_keys) else "time this work without it, and give --untraced-time"
        source = _OF_FRAMEWORK if of_framework else _SOURCES[baseline.origin]
        notes.append(source + f" To settle it, {remedy}." * (not baseline.note))
    return UntracedTime(baseline.origin, recorded_ns, ns, low_ns, min(high_ns, recorded_ns), notes)


def of_slowest(processes: Sequence[UntracedTime]) -> UntracedTime:
    """Processes that do not wait for each other take as long as the slowest."""
    slowest = max(processes, key=lambda process: process.baseline_ns)
    recorded_ns, low_ns, high_ns = (
        max(getattr(process, name) for process in processes) for name in ("recorded_ns", "low_ns", "high_ns")
    )
    return UntracedTime(slowest.origin, recorded_ns, slowest.baseline_ns, low_ns, high_ns, slowest.notes)


def described(result: Described, time: UntracedTime) -> Described:
    return structs.replace(
        result,
        recorded_ns=time.recorded_ns,
        baseline_ns=time.baseline_ns,
        baseline_low_ns=time.low_ns,
        baseline_high_ns=time.high_ns,
        baseline_origin=time.origin,
    )


def tracer_matters(recorded_ns: int, baseline_ns: int) -> bool:
    return recorded_ns - baseline_ns > thresholds.SMALLEST_FINDING * baseline_ns


def untraced_figure(origin: Origin | None, ns: int, low_ns: int | None, high_ns: int | None) -> str:
    if origin == "given":
        return f"{duration(ns)}, by the time that you gave"
    return f"about {duration(ns)}" + f" ({duration(low_ns)} to {duration(high_ns)})" * (
        duration(low_ns) != duration(high_ns)
    )
