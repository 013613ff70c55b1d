"""The critical path of one GPU: back from its last operation, along whatever held each moment up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER, Cause
from hipstream_trace.analysis.graph.compiled import run
from hipstream_trace.analysis.graph.replay import Replay, edges_of
from hipstream_trace.analysis.graph.work import previous
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Numbers, maxima, pick, totals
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
    reason: Numbers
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

    def with_straggler(self) -> Intervals:
        """The pieces, with the wait for the job's straggler split off each collective."""
        work, pieces = self.replay.graph.work, self.pieces
        released = np.full(len(work), NEVER)
        released[work.comm_waits.op] = work.start[work.comm_waits.op] + work.comm_waits.for_straggler
        border = np.where(pieces.group >= WORK, released[self.node_of_piece % len(work)], NEVER)
        border, cause = border.clip(pieces.start, pieces.end), np.full(len(pieces), Cause.STRAGGLER)
        return Intervals(np.append(cause, pieces.group), np.append(pieces.start, border), np.append(border, pieces.end))

    @cached_property
    def _hidden(self) -> tuple[Ints, Ints]:
        """The hidden time by piece, and by the first kind of work that hides it."""
        ops = self.replay.graph.work.ops
        kind, mine = kinds_of(ops.category, ops.engine), ops.device == self.device
        running = Intervals.ungrouped(self.replay.start, self.replay.end)
        pieces = Intervals.ungrouped(self.pieces.start, self.pieces.end)[self.hideable]
        whole, by_piece, by_kind = pieces.merged(), np.zeros(len(self.pieces), np.int64), np.zeros(len(KINDS), np.int64)
        for last in np.flatnonzero(np.bincount(kind[mine])):
            by_kind[last:] = (busy := running[mine & (kind <= last)].merged()).shared_ns(whole)
        by_piece[self.hideable] = busy.cover(pieces)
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
    nodes = _ancestors(before, span_of, last)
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

    pieces = Intervals(
        joined(first, second, third).astype(np.int64), joined(start, middle, late), joined(middle, late, end)
    )
    hideable = joined(on_host, on_host, on_host & ~unexplained)
    return Path(replay, device, nodes, reason[nodes], pieces, joined(nodes, nodes, nodes), hideable)


def _reasons(replay: Replay) -> tuple[Numbers, Numbers]:
    """By node: the node that held it up, and why."""
    graph, edges, time, count = replay.graph, edges_of(replay.graph), replay.time, len(replay.graph.work)
    met, latest = time[edges.source] + edges.lag, np.full(len(time), NEVER)
    np.maximum.at(latest, edges.target, met)
    binding = met == latest[edges.target]
    del met, latest
    before, reason = np.full(len(time), NONE, np.int32), np.full(len(time), NONE, np.int8)
    target = edges.target[binding]
    before[target], reason[target] = edges.source[binding], edges.cause[binding]  # the last of equals stays
    del edges, target
    before[count : 2 * count] = np.arange(count)

    order = np.lexsort((graph.gates.turn, time[:count]))
    ahead = np.full(count, NONE)
    ahead[order] = pick(order, previous(graph.gates.gate[order]))
    queued = np.flatnonzero((time[:count] > replay.arrival) & (ahead != NONE))
    before[queued] = ahead[queued] + count * (time[count + ahead[queued]] <= time[queued])
    reason[queued] = Cause.DEVICE_FULL
    return before, reason


def _parts(replay: Replay, nodes: Ints, before: Numbers, reason: Numbers) -> tuple[list[Numbers], list[Ints]]:
    """The time before a node has up to three parts. Gives what each is, and the lengths of the last two."""
    graph, host = replay.graph, replay.graph.host_time
    count, ops = len(graph.work), graph.work.ops
    first, second_ns, third_ns = reason.copy(), np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    ends = np.flatnonzero((nodes >= count) & (nodes < 2 * count))
    first[ends] = WORK + kinds_of(ops.category, ops.engine)[nodes[ends] - count]
    starts, at_gate = np.flatnonzero(nodes < count), np.flatnonzero(reason == Cause.DEVICE_FULL)
    first[at_gate], third_ns[starts] = Cause.DISPATCH, graph.delay[nodes[starts]]
    third_ns[at_gate] = (replay.time[nodes[at_gate]] - replay.time[before[at_gate]] - HANDOVER_NS).clip(0)
    on_host = np.flatnonzero(nodes >= 2 * count)
    second_ns[on_host] = np.concatenate([host.warm_up_before, host.warm_up_inside, [0]])[nodes[on_host] - 2 * count]
    third_ns[on_host] = np.concatenate([host.stall_before, host.stall_inside, [0]])[nodes[on_host] - 2 * count]
    second = np.full(len(nodes), Cause.WARM_UP, np.int8)
    third = np.where(nodes < count, np.int8(Cause.UNKNOWN), np.int8(Cause.PROFILER_OVERHEAD))
    return [first, second, third], [second_ns, third_ns]


def _ancestors(before: Numbers, span: Ints, last: Ints) -> Ints:
    """These, and all before them in the same span."""
    reached = np.zeros(len(before), np.uint8)
    run(_walk, len(before), (before, span, last, reached))
    return np.flatnonzero(reached)


def _walk(arrays: tuple[Any, ...]) -> None:
    before, span, last, reached = arrays
    for end in last:
        node = end
        while node >= 0 and span[node] == span[end] and not reached[node]:
            reached[node] = 1
            node = before[node]
