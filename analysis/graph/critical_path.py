"""The critical path of one GPU: back from its last operation, along whatever held each node up."""

from dataclasses import dataclass
from typing import NamedTuple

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
_OVERHEAD = {"tracer_ns": Cause.PROFILER_OVERHEAD, "warm_up_ns": Cause.WARM_UP, "unseen_ns": Cause.NOT_TRACED}
"""The cause of each part of a lag, from the lag's end backwards."""


@dataclass(frozen=True)
class CriticalPath:
    """Its pieces are in time order, and tile the GPU's span. The time before a node may have several: the usual one,
    paused tracing, warm-up, and then the tracer's time or an unexplained delay."""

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
    before, waited = held_up_by(schedule)
    spans = schedule.timing.spans
    return along(schedule, before, waited, *_walk(schedule, device, before, spans[spans.group == device]))


def along(schedule: Schedule, before: Numbers, waited: Mask, node: Numbers, start: Ints, end: Ints) -> CriticalPath:
    """Says what the time up to each of the nodes was spent in. `before` and `waited` are as `held_up_by` gives them."""
    path, delay_ns, causes = _by_node(schedule, before, waited, node, start, end)
    delayed = np.flatnonzero(path.node < schedule.graph.nodes.first_end)[delay_ns > 0]
    # A delay in a queue is hidden by other work, as the wait for room is. Any other delay is a loss.
    delays = _Ends(delayed, delay_ns[delay_ns > 0], causes[delay_ns > 0], np.isin(path.node[delayed], path.queued))
    return _with_ends_split_off(path, [*_overhead(schedule, path), delays], schedule.time)


def _by_node(
    schedule: Schedule, before: Numbers, waited: Mask, node: Numbers, start: Ints, end: Ints
) -> tuple[CriticalPath, Ints, Numbers]:
    """The path with one piece for each node; and for each operation that starts on it, its delay and the cause."""
    graph, work, numbers, time = schedule.graph, schedule.graph.work, schedule.graph.nodes, schedule.time
    part = schedule.of_binding_edge("cause", node, Cause.HOST_LATE)
    is_end = (node >= numbers.first_end) & (node < numbers.first_call)
    part[is_end] = WORK + work.work_kind[node[is_end] - numbers.first_end]
    starts = np.flatnonzero(node < numbers.first_end)
    op, holder = node[starts], before[node[starts]]
    queued, hideable, still_runs = waited[op], node >= numbers.first_call, holder < numbers.first_end
    hideable[starts] = queued | (holder >= numbers.first_call)
    # A wait for room, behind work that still runs, is that work's time.
    part[starts[queued]] = np.where(still_runs, WORK + work.work_kind[holder % len(work)], Cause.DISPATCH)[queued]
    late = (time[op] - time[holder] - thresholds.HANDOVER_NS).clip(0) * ~still_runs
    for_another = (time[op] - schedule.arrival[op]) * schedule.behind_another[op]
    path = CriticalPath(start, end, node, part, hideable, _next_waits(part), op[queued])
    causes = np.where(for_another > 0, np.int8(Cause.SHARED_GPU), graph.delay_cause[op])
    return path, np.where(queued, late, graph.delay_ns[op] + for_another), causes


class _Ends(NamedTuple):
    """The last stretches of some pieces, which have another cause than the rest."""

    piece: Ints
    ns: Ints
    cause: Cause | Ints
    hideable: Mask


def _overhead(schedule: Schedule, path: CriticalPath) -> list[_Ends]:
    ends, from_the_end = [], np.zeros(len(path.node), np.int64)
    for column, cause in _OVERHEAD.items():
        part_ns = schedule.part_of_binding_lag(column, path.node)
        from_the_end += part_ns
        pieces = np.flatnonzero(part_ns)
        ends.append(_Ends(pieces, from_the_end[pieces], cause, path.hideable[pieces]))
    return ends[::-1]


def _with_ends_split_off(path: CriticalPath, ends: list[_Ends], time: Ints) -> CriticalPath:
    """Two ends of one piece are given in time order."""
    piece, ns, hideable = (np.concatenate([getattr(end, name) for end in ends]) for name in ("piece", "ns", "hideable"))
    cause = np.concatenate([np.full(len(end.piece), end.cause, np.int8) for end in ends])
    order = np.argsort(piece, kind="stable")
    piece, after = piece[order], piece[order] + 1
    cut = (time[path.node[piece]] - ns[order]).clip(path.start[piece], path.end[piece])
    start, end = np.insert(path.start, after, cut), np.insert(path.end, piece, cut)
    lasts = end > start
    return CriticalPath(
        start=start[lasts],
        end=end[lasts],
        node=np.insert(path.node, after, path.node[piece])[lasts],
        part=np.insert(path.part, after, cause[order])[lasts],
        hideable=np.insert(path.hideable, after, hideable[order])[lasts],
        leads_to=np.insert(path.leads_to, after, path.leads_to[piece])[lasts],
        queued=path.queued,
    )


def held_up_by(schedule: Schedule) -> tuple[Numbers, Mask]:
    """For each node, the node that held it up; and for each operation, whether that was the one ahead in its queue."""
    numbers, time, ahead = schedule.graph.nodes, schedule.time, schedule.ahead
    before = schedule.of_binding_edge("source", slice(None), NONE)
    before[numbers.first_end : numbers.first_call] = np.arange(numbers.operations)
    waited = (time[: numbers.first_end] > schedule.arrival) & (ahead != NONE)
    queued = np.flatnonzero(waited)
    before[queued] = numbers.of_operation(ahead[queued], time[numbers.first_end + ahead[queued]] > time[queued])
    return before, waited


def _walk(schedule: Schedule, device: int, before: Numbers, spans: Intervals) -> tuple[Numbers, Ints, Ints]:
    stops = np.zeros(len(schedule.time), np.bool_)
    stops[: len(schedule.graph.work)] = schedule.timing.start <= spans.start.min(initial=-NEVER)
    return walk(schedule.time, before, stops, last_nodes(schedule, device, spans), spans)


def last_nodes(schedule: Schedule, device: int, spans: Intervals) -> Ints:
    """The node that ends each stretch of the GPU's span."""
    work, measured = schedule.graph.work, schedule.timing.measured
    mine = measured.group == device
    ops, ends = np.flatnonzero(work.measured)[mine], measured.end[mine]
    stretch = np.searchsorted(spans.end, ends)
    at_end = ends == np.append(spans.end, NEVER)[stretch]
    return len(work) + maxima(stretch[at_end], ops[at_end], len(spans))


def walk(time: Ints, before: Numbers, stops: Mask, last: Ints, spans: Intervals) -> tuple[Numbers, Ints, Ints]:
    """The path's nodes in time order, and the time that leads up to each. Each stretch of the span has its own walk."""
    stops[last] = True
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
