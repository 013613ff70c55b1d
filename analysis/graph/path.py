"""The critical path of one GPU: back from its last operation, along whatever held each moment up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER, Cause
from hipstream_trace.analysis.graph.replay import Replay, edges_of
from hipstream_trace.analysis.graph.work import previous
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, maxima, pick, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.work_kinds import KINDS, kinds_of

PARTS = (*(cause.label for cause in Cause), *KINDS)
"""What the path's time is spent in: the causes, and then the kinds of work."""
WORK = len(Cause)


@dataclass(frozen=True)
class Path:
    replay: Replay
    device: int
    nodes: Ints
    """In time order."""
    reason: Ints
    """For each, the cause of the edge that held it up; DEVICE_FULL for any wait at a gate."""
    pieces: Intervals
    """Grouped by their place in PARTS. They tile the GPU's span."""
    node_of_piece: Ints
    hideable: Mask
    """The pieces that cost nothing while the GPU is busy, such as the host's time."""

    @cached_property
    def exposed(self) -> Ints:
        """The length of each piece, less what the GPU's work hides."""
        return np.asarray(self.pieces.end - self.pieces.start - self._hidden[0])

    @property
    def lengths(self) -> Ints:
        """By PARTS, hidden or not. A host that only just keeps the GPU busy is still what limits it."""
        return self.pieces.lengths(len(PARTS))

    @cached_property
    def totals(self) -> Ints:
        """By PARTS. Hidden time counts as the work that hides it."""
        found = totals(self.pieces.group, self.exposed, len(PARTS))
        found[WORK:] += self._hidden[1]
        return found

    @cached_property
    def _hidden(self) -> tuple[Ints, Ints]:
        """The hidden time by piece, and by the first kind of work that hides it."""
        ops = self.replay.graph.work.ops
        kind, mine = kinds_of(ops.category, ops.engine), ops.device == self.device
        running = Intervals.ungrouped(self.replay.start, self.replay.end)
        pieces = Intervals.ungrouped(self.pieces.start, self.pieces.end)[self.hideable]
        whole, by_piece, by_kind = pieces.merged(), np.zeros(len(self.pieces), np.int64), np.zeros(len(KINDS), np.int64)
        for last in np.unique(kind[mine]):
            by_kind[last:] = running[mine & (kind <= last)].merged().shared_ns(whole)
        by_piece[self.hideable] = running[mine].merged().cover(pieces)
        return by_piece, np.diff(by_kind, prepend=0)


def critical_path(replay: Replay, device: int) -> Path:
    graph, time = replay.graph, replay.time.copy()
    work, count = graph.work, len(graph.work)
    before, reason = _reasons(replay)
    spans = replay.spans[replay.spans.group == device]
    time[:count] = np.where(replay.start <= spans.start.min(initial=-NEVER), replay.start, time[:count])

    mine = replay.selected.group == device
    ops, ends = np.flatnonzero(work.measured)[mine], replay.selected.end[mine]
    span = np.searchsorted(spans.end, ends)
    at_end = ends == np.append(spans.end, NEVER)[span]
    last = count + maxima(span[at_end], ops[at_end], len(spans))
    # Each stretch of the span has a path of its own, which stops at its start.
    span_of = (np.searchsorted(spans.start, time) - 1).clip(NONE)
    span_of[last] = np.arange(len(spans))
    nodes = _ancestors(np.where((before != NONE) & (span_of[before] == span_of), before, NONE), last)
    nodes = nodes[np.lexsort((time[before[nodes]], time[nodes], span_of[nodes]))]
    span = span_of[nodes]
    end = np.minimum(time[nodes], spans.end[span])
    start = np.where(np.append(True, span[1:] != span[:-1])[: len(nodes)], spans.start[span], np.roll(end, 1))

    (first, second, third), (second_ns, third_ns) = _parts(replay, nodes, before[nodes], reason[nodes])
    late = np.maximum(time[nodes] - third_ns, start).clip(max=end)
    middle = np.maximum(late - second_ns, start)
    on_host = (nodes >= 2 * count) | (before[nodes] >= 2 * count) | (reason[nodes] == Cause.DEVICE_FULL)
    unexplained = (nodes < count) & (reason[nodes] != Cause.DEVICE_FULL)
    lasting = [middle > start, late > middle, end > late]

    def joined(*thirds: Ints | Mask) -> Any:
        return np.concatenate([values[kept] for values, kept in zip(thirds, lasting, strict=True)])

    pieces = Intervals(joined(first, second, third), joined(start, middle, late), joined(middle, late, end))
    hideable = joined(on_host, on_host, on_host & ~unexplained)
    return Path(replay, device, nodes, reason[nodes], pieces, joined(nodes, nodes, nodes), hideable)


def _reasons(replay: Replay) -> tuple[Ints, Ints]:
    """By node: the node that held it up, and why."""
    graph, edges, time, count = replay.graph, edges_of(replay.graph), replay.time, len(replay.graph.work)
    met = time[edges.source] + edges.lag
    binding = np.flatnonzero(met == maxima(edges.target, met, len(time), least=NEVER)[edges.target])
    edge = maxima(edges.target[binding], binding, len(time), least=NONE)
    before, reason = (pick(column, edge).astype(np.int64) for column in (edges.source, edges.cause))
    before[count : 2 * count] = np.arange(count)

    order = np.lexsort((graph.gates.turn, time[:count]))
    ahead = np.full(count, NONE)
    ahead[order] = pick(order, previous(graph.gates.gate[order]))
    queued = np.flatnonzero((time[:count] > replay.arrival) & (ahead != NONE))
    before[queued] = ahead[queued] + count * (time[count + ahead[queued]] <= time[queued])
    reason[queued] = Cause.DEVICE_FULL
    return before, reason


def _parts(replay: Replay, nodes: Ints, before: Ints, reason: Ints) -> tuple[list[Ints], list[Ints]]:
    """The time before a node has up to three parts. Gives what each is, and the lengths of the last two."""
    graph, host = replay.graph, replay.graph.host_time
    count, ops = len(graph.work), graph.work.ops
    op, nothing = nodes % count, np.zeros(2 * count, np.int64)
    is_start, at_gate = nodes < count, reason == Cause.DEVICE_FULL
    running = WORK + kinds_of(ops.category, ops.engine)[op]
    first = np.select([at_gate, ~is_start & (nodes < 2 * count)], [Cause.DISPATCH, running], reason)
    second = np.full(len(nodes), Cause.WARM_UP)
    second_ns = np.concatenate([nothing, host.warm_up_before, host.warm_up_inside, [0]])[nodes]
    stall = np.concatenate([nothing, host.stall_before, host.stall_inside, [0]])[nodes]
    unexplained = np.where(at_gate, (replay.time[nodes] - replay.time[before] - HANDOVER_NS).clip(0), graph.delay[op])
    third = np.where(is_start, Cause.UNKNOWN, Cause.PROFILER_OVERHEAD)
    return [first, second, third], [second_ns, np.where(is_start, unexplained, stall)]


def _ancestors(before: Ints, last: Ints) -> Ints:
    """These and all before them. Each round doubles the distance covered."""
    reached, jump = np.zeros(len(before), np.bool_), before
    reached[last] = True
    while not reached[further := jump[reached & (jump != NONE)]].all():
        reached[further] = True
        jump = pick(jump, jump)
    return np.flatnonzero(reached)
