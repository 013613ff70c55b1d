"""How much of the tracer's cost to take out, so that a replay is of the program as its owner runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from hipstream_trace.analysis.explain.subject import Subject
from hipstream_trace.analysis.graph.assumptions import Cost
from hipstream_trace.analysis.graph.edits.tracer import charged, without_tracer
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.join import JobGraph
from hipstream_trace.analysis.graph.replay import replay_job
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.graph.tracer_cost import TracerCost
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import Ints
from hipstream_trace.analysis.model.tracer_costs import GivenTime, Origin
from hipstream_trace.analysis.model.units import duration
from hipstream_trace.errors import UsageError

_CLOSE_ENOUGH = 0.001
_MOST_TRIALS = 12


@dataclass(frozen=True)
class Baseline:
    origin: Origin
    costs: list[TracerCost | None] = field(default_factory=list)
    """One for each graph, or none at all if the cost stays in."""
    scales: tuple[float, float, float] = (1, 1, 1)
    """The multiples of the costs, in the order of Cost."""
    note: str | None = None
    """Says why the time that the user gave was not used, or not for every step."""

    def charged(self, recorded: list[Graph]) -> list[Graph]:
        return _applied(charged, recorded, self.costs, self.scales[Cost.LIKELY]) if self.costs else recorded

    def of(self, recorded: JobGraph, cost: Cost = Cost.LIKELY) -> JobGraph:
        if not self.costs or cost == Cost.NOTHING:
            return recorded
        return recorded.with_graphs(_applied(without_tracer, recorded.graphs, self.costs, self.scales[cost]))


def _applied(
    edit: Callable[[Graph, TracerCost, float], Graph], graphs: list[Graph], costs: list[TracerCost | None], scale: float
) -> list[Graph]:
    return [edit(graph, cost, scale) if cost else graph for graph, cost in zip(graphs, costs, strict=True)]


def find_baseline(subjects: list[Subject], job: JobGraph, timed: int, known: GivenTime) -> Baseline:
    """All the ranks' costs get one scale. A time that the user gave is that of the subject `timed`."""
    if not (cost := subjects[timed].cost):
        unused = "No tracer slowed a simulated run, so the time that you gave is not used."
        return Baseline("as_traced", note=unused if known.step_ns or known.wall_ns else None)
    (least, most, utmost), costs = cost.scales, [subject.cost for subject in subjects]
    estimate = Baseline(cost.origin, costs, (least, 1, most))
    if not (given_ns := known.step_ns or known.wall_ns):
        return estimate
    counted, one_off = _usual_steps(Timing.recorded(job.graphs[timed])) if known.step_ns else (None, None)

    def time_at(scale: float) -> int:
        timing = replay_job(job.with_graphs(_applied(without_tracer, job.graphs, costs, scale))).timing(timed)
        return timing.wall_ns if counted is None else int(timing.clocked_steps()[counted].mean())

    longest, shortest, slack_ns = time_at(0), time_at(utmost), thresholds.UNTRACED_TOLERANCE * given_ns
    if not shortest - slack_ns <= given_ns <= longest + slack_ns:
        misfit = (
            f"No cost of the tracer explains a {'step' if known.step_ns else 'wall time'} of {duration(given_ns)}, "
            f"so that is not used: this trace allows {duration(shortest)} to {duration(longest)}. "
            "Check that you timed the same work."
        )
        return replace(estimate, note=misfit)
    # A time says little of a host that the GPU hides, or that mostly pauses.
    scale = _solve(time_at, given_ns, (0, longest), (utmost, shortest)) if longest - shortest > slack_ns else 1
    unsure = min(slack_ns * utmost / max(longest - shortest, 1), most - 1)
    return Baseline("given", costs, (max(scale - unsure, 0), scale, scale + unsure), one_off)


def _usual_steps(recorded: Timing) -> tuple[Ints, str | None]:
    """A user's clock would hardly have met one step that stands far out, so that one is not counted."""
    times = recorded.clocked_steps()
    if not len(times):
        raise UsageError("--untraced-step needs steps, and there are none. Give --steps, or --untraced-time.")
    counted = times.argsort()
    if len(times) > 2 and times[counted[-1]] > thresholds.ONE_OFF_STEP * times[counted[-2]]:
        return counted[:-1], f"One step stands out, at {duration(times.max())}. It keeps its extra time."
    return counted, None


def _solve(time_at: Callable[[float], int], wanted_ns: int, low: tuple[float, int], high: tuple[float, int]) -> float:
    """The scale that gives the time, between two of which it is known. The time falls as the scale grows.

    It starts from the estimate, and moves no further than it must: once the GPU hides the host, all scales fit.
    """
    wanted_ns, scale = min(max(wanted_ns, int(high[1] * (1 + 2 * _CLOSE_ENOUGH))), low[1]), 1.0
    for trial in range(_MOST_TRIALS):
        if abs((ns := time_at(scale)) - wanted_ns) <= _CLOSE_ENOUGH * wanted_ns:
            break
        low, high = ((scale, ns), high) if ns > wanted_ns else (low, (scale, ns))
        # Interpolation alone would creep along a flat stretch.
        share = 0.5 if trial % 2 else (low[1] - wanted_ns) / max(low[1] - high[1], 1)
        scale = low[0] + share * (high[0] - low[0])
    return scale
