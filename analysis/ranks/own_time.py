"""A GPU's own time is its span without exposed communication. Measuring it takes no other rank or common clock."""

from dataclasses import dataclass, field
from statistics import median

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, at, groups, matches, pick, search, totals
from hipstream_trace.analysis.model.intervals import Intervals, during
from hipstream_trace.analysis.model.operations import CUS, Operations
from hipstream_trace.analysis.model.schema import COMM, COMPUTE
from hipstream_trace.analysis.model.selection import AUTO
from hipstream_trace.analysis.prepare.roles import Role, having, roles_of

_MOST_KERNELS = 16
_IN_CALLS = (Cause.BLOCKING_COPY, Cause.IMPLICIT_SYNC, Cause.WARM_UP, Cause.PROFILER_OVERHEAD)
CAUSES = ("compute", *(cause.label for cause in (*_IN_CALLS, Cause.HOST_LATE, Cause.UNKNOWN)))
"""What a straggler's lateness can be put down to. Telling these apart needs no graph, so `analyze` stays quick."""


@dataclass(frozen=True)
class OwnTime:
    by_cause: list[int]
    """The time that went to each of CAUSES."""
    span_ns: int
    paused_ns: int = 0
    """The host's long times outside any call, whether or not the GPU had work meanwhile."""
    kernels: dict[tuple[str, int], tuple[int, int]] = field(default_factory=dict)
    """In a pipeline, the count and the time of the kernels that took longest, by their name and their workgroups."""

    def slower_than(self, others: list["OwnTime"]) -> float:
        """How much longer it took than the others for the same kernels, as opposed to running more or other ones."""
        slower_ns = 0.0
        for shape, (count, ns) in self.kernels.items():
            if means := [seen[1] / seen[0] for other in others if (seen := other.kernels.get(shape))]:
                slower_ns += ns - count * median(means)
        return slower_ns


def longest_kernels(everything: Operations) -> dict[tuple[str, int], tuple[int, int]]:
    kernels = everything[(everything.category == COMPUTE) & (everything.occurrence != NONE)]
    name, names = kernels.names()
    shape, first = groups(name, kernels.workgroups)
    ns, counts = totals(shape, kernels.end - kernels.start, len(first)), np.bincount(shape)
    return {
        (names[name[first[one]]], int(kernels.workgroups[first[one]])): (int(counts[one]), int(ns[one]))
        for one in np.argsort(-ns)[:_MOST_KERNELS].tolist()
    }


def own_time(everything: Operations, collectives: Intervals) -> tuple[OwnTime, Ints]:
    """Takes one GPU's operations, in order of start. Also gives the own time between each collective and the last."""
    window, running = _window(everything), Intervals.ungrouped(everything.start, everything.end)
    works = everything.category != COMM
    working, talking = running[works].merged(), collectives.merged()
    own = window.without(talking.without(working))
    hosts = _before_their_launch(everything, window.without(talking), working)
    compute = busy = working.shared_ns(window)
    if (on_link := works & (everything.engine != CUS)).any():
        compute = running[works & ~on_link].merged().shared_ns(window)
    parts = dict.fromkeys(CAUSES, 0) | {"compute": compute, Cause.BLOCKING_COPY.label: busy - compute}
    parts[Cause.UNKNOWN.label] = _length(own) - busy - _length(hosts)
    for cause, calls in _slow_calls(everything).items():
        parts[cause.label] += calls.shared_ns(hosts)
        hosts = hosts.without(calls)
    parts[Cause.HOST_LATE.label] = _length(hosts)

    order, since_previous = np.argsort(collectives.start, kind="stable"), np.zeros(len(collectives), np.int64)
    starts = collectives.start[order]
    since_previous[order] = own.cover(Intervals.ungrouped(np.append(0, starts[:-1]), starts))
    return OwnTime(list(parts.values()), _length(window), _paused_ns(everything)), since_previous


def _paused_ns(everything: Operations) -> int:
    calls, issued = everything.view.recording.calls, everything.issued[everything.occurrence != NONE]
    in_calls = during(calls, np.ones(len(calls), np.bool_))
    start, end = in_calls.end[:-1], in_calls.start[1:]
    long = (
        (end - start > thresholds.START_UP_NS) & (start >= issued.min(initial=-NEVER)) & (end <= issued.max(initial=0))
    )
    return int((end - start)[long].sum())


def _before_their_launch(everything: Operations, silent: Intervals, working: Intervals) -> Intervals:
    """The host is to blame for a gap until it has launched the work that ends it."""
    if (everything.call_end == NONE).all():
        return Intervals.join([])
    idle = silent.without(working)
    launched = at(everything.call_end, search(everything.start[:-1], idle.end))
    gaps = idle[late := launched > idle.start]
    return Intervals.ungrouped(gaps.start, np.minimum(launched[late], gaps.end)).merged()


def _window(everything: Operations) -> Intervals:
    """The selected span. A rank can also be late before its first operation, in a chosen range or in a step."""
    view, selected = everything.view, everything[everything.occurrence != NONE]
    spans = Intervals.ungrouped(selected.start.clip(*view.window), selected.end.clip(*view.window))
    spans = spans.hulls(selected.occurrence).merged()
    marked = view.occurrences
    if marked is None and view.selection.steps != AUTO:
        marked = view.steps.host[np.arange(len(view.steps)) >= (view.selection.skip or 0)]
    if marked is None or not len(marked):
        return spans
    free_since = np.maximum.accumulate(np.append(0, everything.end[:-1]))[everything.occurrence != NONE]
    begun = pick(marked.start, marked.holding(np.zeros(len(selected), np.int64), selected.issued))
    start, end = np.maximum(free_since, begun), np.minimum(selected.call_start, selected.start)
    starved = Intervals.ungrouped(start.clip(*view.window), end.clip(*view.window))[begun != NONE]
    return Intervals.ungrouped(np.append(spans.start, starved.start), np.append(spans.end, starved.end)).merged()


def _slow_calls(everything: Operations) -> dict[Cause, Intervals]:
    calls = everything.view.recording.calls
    roles = roles_of(calls["name"])
    return {
        Cause.PROFILER_OVERHEAD: during(calls, matches(calls["domain"], "profiler".__eq__)),
        Cause.WARM_UP: during(calls, having(roles, Role.LOADS_CODE | Role.STARTS_UP)),
        Cause.IMPLICIT_SYNC: during(calls, having(roles, Role.ALLOCATES)),
        Cause.BLOCKING_COPY: during(calls, having(roles, Role.COPIES)),
    }


def _length(intervals: Intervals) -> int:
    return int((intervals.end - intervals.start).sum())
