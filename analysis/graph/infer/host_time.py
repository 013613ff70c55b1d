"""The host's own time, in and between its calls: the edges along each thread."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.edges import Edges, Kind
from hipstream_trace.analysis.graph.graph import Nodes
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.infer.waits import first_starts
from hipstream_trace.analysis.graph.pauses import find_pauses
from hipstream_trace.analysis.graph.waits import Waits, awaited
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, groups, labels, maxima
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.selection import AUTO
from hipstream_trace.analysis.prepare.roles import Role


@dataclass(frozen=True)
class HostTime:
    edges: dict[Kind, Edges]
    issued: Ints
    """Each call's start or, for a blocking copy, the end of what it had to start up first."""
    lead_ns: Numbers
    pause_ns: Ints


def measure_host_time(trace: Trace, waits: Waits, nodes: Nodes, origin_ns: int) -> HostTime:
    calls, work, overhead, index = trace.calls, trace.work, trace.overhead, np.arange(len(trace.calls))
    before_new_kernel, launches_new_work = _first_uses(trace)

    # Before a blocking copy begins, the tracer may stall. The first of its kind may also start something up.
    copies = np.flatnonzero(waits.for_own_work)
    start = calls.start[copies]
    prepared = first_starts(calls, copies).clip(start, calls.end[copies])
    idle = Intervals.ungrouped(work.start, work.end).merged().cover(Intervals.ungrouped(start, prepared)) == 0
    first = np.flatnonzero(idle & launches_new_work[copies])
    preparing = overhead.within(start, prepared, first, thresholds.START_UP_NS)
    issued = calls.start.copy()
    issued[copies] += sum(preparing)

    returned = np.where(calls.follows == NONE, calls.start, calls.end[calls.follows])
    parts = overhead.within(returned, calls.start)
    pause_ns = find_pauses(calls.start - returned - sum(parts), calls, trace.platform.framework)
    for part, before_copy in zip(parts, preparing, strict=True):
        part[copies] += before_copy
    source = np.where(calls.follows == NONE, nodes.root, nodes.first_return + calls.follows)
    between = Edges.of(source, nodes.first_call + index, issued - returned, Cause.HOST_LATE, False, *parts)

    op, call = awaited(calls, waits, waits.waiting)
    released = maxima(call, np.where(waits.returns_early[call], work.start[op], work.end[op]), len(calls), least=NEVER)
    begun = np.maximum(issued, released)
    starts_up, blocks = calls.having(Role.STARTS_UP), waits.for_own_work | (waits.cause == Cause.HOST_SYNC)
    starting = np.flatnonzero(
        starts_up | (~(blocks | calls.having(Role.SYNCHRONIZES)) & (launches_new_work | before_new_kernel))
    )
    longest = np.select(
        [starts_up[starting], launches_new_work[starting]], [0, thresholds.SLOW_CALL_NS], thresholds.START_UP_NS
    )
    cause = np.where(waits.waiting | waits.allocates, waits.cause, np.int8(Cause.HOST_LATE))
    lag_ns, parts = (calls.end - begun).clip(0), overhead.within(begun, calls.end, starting, longest)
    # A slow copy without a record took its time on the GPU, which no change to the host shortens.
    rest_ns = lag_ns - sum(parts)
    unseen = calls.having(Role.COPIES) & ~calls.launches & (rest_ns > thresholds.SLOW_CALL_NS)
    parts.unseen_ns[unseen] += rest_ns[unseen]
    inside = Edges.of(between.target, nodes.first_return + index, lag_ns, cause, False, *parts)

    edges = {
        Kind.BETWEEN_CALLS: between,
        Kind.THREAD: _along_threads(calls, nodes, issued - origin_ns),
        Kind.IN_CALL: inside,
    }
    return HostTime(edges, issued, (begun - calls.end).clip(0).astype(np.int32), pause_ns)


def lead_in(trace: Trace) -> int:
    """A rank can be late before its first call. A step or a chosen range shows that its host had begun by then.
    Without one, a straggler may have been as late as it is later on."""
    view, first = trace.view, trace.calls.start[:1]
    marked = view.steps.host if view.occurrences is None and view.selection.steps != AUTO else view.occurrences
    if marked is None or not len(first) or (row := int(marked.holding(0 * first, first)[0])) == NONE:
        return view.waiting.late_again_ns if view.waiting and len(first) and view.occurrences is None else 0
    ended = view.column("end_ns")  # until then, the host may have been waiting for work that the graph lacks
    earlier = (ended <= first[0]) & (view.column("call_id") != NONE)
    return int(first[0] - ended[earlier].max(initial=marked.start[row]))


def _along_threads(calls: Calls, nodes: Nodes, since_origin: Ints) -> Edges:
    first = np.flatnonzero(calls.follows == NONE)
    handed_over = np.flatnonzero((calls.follows != calls.before) & (calls.before != NONE))
    source = np.append(np.full(len(first), nodes.root), nodes.first_return + calls.before[handed_over])
    lag_ns = np.append(since_origin[first], 0 * handed_over)
    return Edges.of(source, nodes.first_call + np.append(first, handed_over), lag_ns, Cause.HOST_LATE)


def _first_uses(trace: Trace) -> tuple[Mask, Mask]:
    """The calls that lead up to the first launch of some kernel, and those that make the first launch of anything."""
    work, names = trace.work, labels(trace.view.recording.operations["name"])[0]
    is_first, kernels = np.isin(work.id, groups(names)[1], kind="table"), np.flatnonzero(~work.on_link)
    next_is_first = np.repeat(np.append(is_first[kernels], False), np.diff(kernels, prepend=-1, append=len(work)))
    return trace.calls.of_next_op(next_is_first), trace.calls.launching(is_first)
