"""The critical path of one GPU: back from its last operation, along whatever held each node up."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.compiled import run
from hipstream_trace.analysis.graph.replay import Schedule
from hipstream_trace.analysis.graph.scheduler import Walk, walk_back
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, maxima
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.work_kinds import KINDS

PARTS = (*(cause.label for cause in Cause), *KINDS)
"""What a path's time is spent in: the causes, and then the kinds of work."""
WORK = len(Cause)


@dataclass(frozen=True)
class CriticalPath:
    """Its pieces are in time order, and tile the GPU's span. The time before a node has up to three: the usual one,
    then warm-up, and then the tracer's stall or an unexplained delay."""

    start: Ints
    end: Ints
    node: Numbers
    part: Numbers
    """The piece's place in PARTS."""
    hideable: Mask
    """True for a piece that costs nothing while the GPU is busy, such as the host's time."""
    leads_to: Numbers
    """The cause of the next avoidable wait on the path, which is what exposed this piece. NONE after the last."""
    queued: Numbers
    """The operations on the path that waited in their engine's queue."""

    def lengths(self) -> Ints:
        """The time in each of PARTS, hidden or not: a host that only just keeps the GPU busy still limits it."""
        return Intervals(self.part, self.start, self.end).lengths(len(PARTS))


def critical_path(schedule: Schedule, device: int) -> CriticalPath:
    work, numbers, time = schedule.graph.work, schedule.graph.nodes, schedule.time
    spans = schedule.timing.spans[schedule.timing.spans.group == device]
    before, waited = _held_up_by(schedule)
    node, start, end = _walk(schedule, device, before, spans)

    part = schedule.of_binding_edge("cause", node, NONE)
    is_end = (node >= numbers.first_end) & (node < numbers.first_call)
    part[is_end] = WORK + work.work_kind[node[is_end] - numbers.first_end]
    starts = np.flatnonzero(node < numbers.first_end)
    op, holder = node[starts], before[node[starts]]
    queued, hideable = waited[op], node >= numbers.first_call
    hideable[starts] = queued | (holder >= numbers.first_call)
    # A wait for room, behind work that still runs, is that work's time.
    part[starts[queued]] = np.where(
        holder < numbers.first_end, WORK + work.work_kind[holder % len(work)], Cause.DISPATCH
    )[queued]

    last_ns, last_part = (
        schedule.of_binding_edge("tracer_ns", node, 0),
        np.full(len(node), Cause.PROFILER_OVERHEAD, np.int8),
    )
    late = (time[op] - time[holder] - thresholds.HANDOVER_NS).clip(0) * (holder >= numbers.first_end)
    last_ns[starts], last_part[starts] = np.where(queued, late, schedule.graph.delay_ns[op]), Cause.UNKNOWN
    last_hideable = hideable.copy()
    last_hideable[starts] = queued
    warm_up_ns = schedule.of_binding_edge("warm_up_ns", node, 0)

    split = np.flatnonzero((last_ns > 0) | (warm_up_ns > 0))
    last_from = (time[node[split]] - last_ns[split]).clip(start[split], end[split])
    warm_from = np.maximum(last_from - warm_up_ns[split], start[split])
    after_each = np.repeat(split + 1, 2)

    def with_parts(usual: Numbers, warm_up: Numbers | Mask, last: Numbers | Mask) -> Numbers:
        return np.insert(usual, after_each, np.column_stack([warm_up, last]).ravel())

    until, leads_to = end[split], _next_waits(part)
    end[split] = warm_from
    start, end = with_parts(start, warm_from, last_from), with_parts(end, last_from, until)
    lasts = end > start
    return CriticalPath(
        start=start[lasts],
        end=end[lasts],
        node=with_parts(node, node[split], node[split])[lasts],
        part=with_parts(part, np.full(len(split), Cause.WARM_UP), last_part[split])[lasts],
        hideable=with_parts(hideable.view(np.int8), hideable[split], last_hideable[split])[lasts] > 0,
        leads_to=with_parts(leads_to, leads_to[split], leads_to[split])[lasts],
        queued=op[queued],
    )


def _held_up_by(schedule: Schedule) -> tuple[Numbers, Mask]:
    """For each node, the node that held it up; and for each operation, whether that was the one ahead in its queue."""
    numbers, time, ahead = schedule.graph.nodes, schedule.time, schedule.ahead
    before = schedule.of_binding_edge("source", slice(None), NONE)
    before[numbers.first_end : numbers.first_call] = np.arange(numbers.operations)
    waited = (time[: numbers.first_end] > schedule.arrival) & (ahead != NONE)
    queued = np.flatnonzero(waited)
    before[queued] = numbers.of_operation(ahead[queued], time[numbers.first_end + ahead[queued]] > time[queued])
    return before, waited


def _walk(schedule: Schedule, device: int, before: Numbers, spans: Intervals) -> tuple[Numbers, Ints, Ints]:
    """The path's nodes in time order, and the time that leads up to each. Each stretch of the span has its own walk."""
    work, time, measured = schedule.graph.work, schedule.time, schedule.timing.measured
    mine = measured.group == device
    ops, ends = np.flatnonzero(work.measured)[mine], measured.end[mine]
    stretch = np.searchsorted(spans.end, ends)
    at_end = ends == np.append(spans.end, NEVER)[stretch]
    last = len(work) + maxima(stretch[at_end], ops[at_end], len(spans))

    stops = np.zeros(len(time), np.bool_)
    stops[: len(work)], stops[last] = schedule.timing.start <= spans.start.min(initial=-NEVER), True
    nodes, first = np.empty(len(time), np.int32), np.zeros(len(spans) + 1, np.int64)
    run(walk_back, len(time), Walk(before, time, stops, last, np.append(spans.start, -NEVER), nodes, first))

    nodes, first = nodes[first[0] :], first - first[0]
    end = np.minimum(time[nodes], np.repeat(spans.end, np.diff(first)))
    order = np.argsort(end, kind="stable")  # a lag can be negative
    nodes, end = nodes[order], end[order]
    start = np.roll(end, 1)
    start[first[:-1]] = spans.start
    return nodes, start, end


def _next_waits(part: Numbers) -> Numbers:
    waits = np.flatnonzero((part > Cause.HOST_LATE) & (part < Cause.WARM_UP))
    return np.repeat(np.append(part[waits], np.int8(NONE)), np.diff(waits, prepend=-1, append=len(part) - 1))
