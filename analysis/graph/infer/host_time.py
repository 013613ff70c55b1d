"""The host's own time, in and between its calls: the edges along each thread."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.edges import Edges, Kind
from hipstream_trace.analysis.graph.graph import Nodes
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.infer.waits import first_starts
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.graph.waits import Waits, awaited
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, groups, labels, matches, maxima
from hipstream_trace.analysis.model.intervals import Intervals, during
from hipstream_trace.analysis.model.platforms import Framework
from hipstream_trace.analysis.prepare.roles import Role, having


@dataclass(frozen=True)
class HostTime:
    edges: dict[Kind, Edges]
    issued: Ints
    """Each call's start or, for a blocking copy, the end of what it had to start up first."""
    lead_ns: Numbers
    pause_ns: Ints


class _Overhead:
    """Finds the tracer's stalls and the warm-up in stretches of the host's time."""

    def __init__(self, trace: Trace) -> None:
        self._stalls = during(trace.table, matches(trace.table["domain"], "profiler".__eq__))
        self._loading = during(trace.table, having(trace.roles, Role.LOADS_CODE))
        self._either = Intervals.join([self._stalls, self._loading]).merged()

    def within(
        self, start: Ints, end: Ints, starting: Ints | None = None, longest: Ints | int = -NEVER
    ) -> tuple[Ints, Ints]:
        """The stall and the warm-up of each stretch. Warm-up is the loading of code that the tracer saw. In the
        stretches that are `starting` something, it is also all the time beyond `longest`."""
        stretches = Intervals.ungrouped(start, np.maximum(start, end))
        stall, warm_up = np.zeros(len(start), np.int64), np.zeros(len(start), np.int64)
        rows = np.flatnonzero(self._either.cover(stretches))
        stall[rows], warm_up[rows] = self._stalls.cover(stretches[rows]), self._loading.cover(stretches[rows])
        if starting is not None:
            beyond = stretches.end[starting] - start[starting] - stall[starting] - longest
            warm_up[starting] = np.maximum(warm_up[starting], beyond)
        warm_up[rows] = np.minimum(warm_up[rows], stretches.end[rows] - start[rows] - stall[rows])
        return stall, warm_up


def measure_host_time(trace: Trace, waits: Waits, nodes: Nodes, origin_ns: int) -> HostTime:
    calls, work, overhead, index = trace.calls, trace.work, _Overhead(trace), np.arange(len(trace.calls))
    before_new_kernel, launches_new_work = _first_uses(trace)

    # The first blocking copy of its kind may start something up, while the GPU is idle, before the copy begins.
    copies = np.flatnonzero(waits.for_own_copy & launches_new_work)
    start = calls.start[copies]
    prepared = first_starts(calls, copies).clip(start, calls.end[copies])
    idle = Intervals.ungrouped(work.start, work.end).merged().cover(Intervals.ungrouped(start, prepared)) == 0
    preparing = overhead.within(start, np.where(idle, prepared, start), np.arange(len(copies)), thresholds.START_UP_NS)
    issued = calls.start.copy()
    issued[copies] += sum(preparing)

    returned = np.where(calls.follows == NONE, calls.start, calls.end[calls.follows])
    stall, warm_up = overhead.within(returned, calls.start)
    pause_ns = _pauses(calls.start - returned - stall - warm_up, trace.platform.framework)
    stall[copies] += preparing[0]
    warm_up[copies] += preparing[1]
    source = np.where(calls.follows == NONE, nodes.root, nodes.first_return + calls.follows)
    between = Edges.of(source, nodes.first_call + index, issued - returned, Cause.HOST_LATE, False, stall, warm_up)

    op, call = awaited(calls, waits, waits.waiting)
    released = maxima(call, np.where(waits.returns_early[call], work.start[op], work.end[op]), len(calls), least=NEVER)
    begun = np.maximum(issued, released)
    starts_up, blocks = calls.having(Role.STARTS_UP), waits.for_own_copy | (waits.cause == Cause.HOST_SYNC)
    starting = np.flatnonzero(
        starts_up | (~(blocks | calls.having(Role.SYNCHRONIZES)) & (launches_new_work | before_new_kernel))
    )
    longest = np.select(
        [starts_up[starting], launches_new_work[starting]], [0, thresholds.SLOW_CALL_NS], thresholds.START_UP_NS
    )
    cause = np.where(waits.waiting | waits.allocates, waits.cause, np.int8(Cause.HOST_LATE))
    lag_ns, parts = (calls.end - begun).clip(0), overhead.within(begun, calls.end, starting, longest)
    inside = Edges.of(between.target, nodes.first_return + index, lag_ns, cause, False, *parts)

    edges = {
        Kind.BETWEEN_CALLS: between,
        Kind.THREAD: _along_threads(calls, nodes, issued - origin_ns),
        Kind.IN_CALL: inside,
    }
    return HostTime(edges, issued, (begun - calls.end).clip(0).astype(np.int32), pause_ns)


def _along_threads(calls: Calls, nodes: Nodes, since_origin: Ints) -> Edges:
    first = np.flatnonzero(calls.follows == NONE)
    handed_over = np.flatnonzero((calls.follows != calls.before) & (calls.before != NONE))
    source = np.append(np.full(len(first), nodes.root), nodes.first_return + calls.before[handed_over])
    lag_ns = np.append(since_origin[first], 0 * handed_over)
    return Edges.of(source, nodes.first_call + np.append(first, handed_over), lag_ns, Cause.HOST_LATE)


def _pauses(free_ns: Ints, framework: Framework) -> Ints:
    """The part of each time between calls that is a pause. Each rule sets in gradually, so that none is a cliff."""
    middle, longest_usual = typical(free_ns, 0), thresholds.LONGEST_USUAL_GAP_NS
    usual, long = min(middle, longest_usual), np.flatnonzero(free_ns > longest_usual)
    threshold, pause_ns = max(thresholds.PAUSE_IN_USUAL_GAPS * usual, longest_usual), np.zeros(len(free_ns), np.int64)
    pause = (free_ns[long] - usual) * (free_ns[long] / threshold - 1).clip(0, 1)
    if not framework.has_dispatch_cost:  # then a long time before every launch is the program's own work
        steady = np.clip((middle - longest_usual) / (thresholds.STEADY_PAUSE_NS - longest_usual), 0, 1)
        pause += steady * (free_ns[long] * (free_ns[long] / longest_usual - 1).clip(0, 1) - pause)
    pause_ns[long] = pause
    return pause_ns


def _first_uses(trace: Trace) -> tuple[Mask, Mask]:
    """The calls that lead up to the first launch of some kernel, and those that make the first launch of anything."""
    work, names = trace.work, labels(trace.view.recording.operations["name"])[0]
    is_first, kernels = np.isin(work.id, groups(names)[1], kind="table"), np.flatnonzero(~work.on_link)
    next_is_first = np.repeat(np.append(is_first[kernels], False), np.diff(kernels, prepend=-1, append=len(work)))
    return trace.calls.of_next_op(next_is_first), trace.calls.launching(is_first)
