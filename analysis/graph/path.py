"""The critical path of one GPU: back from its last operation, along whatever held each moment up."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np

from hipstream_trace.analysis.graph import edges
from hipstream_trace.analysis.graph.causes import NEVER, Cause
from hipstream_trace.analysis.graph.compiled import run
from hipstream_trace.analysis.graph.pieces import PARTS, WORK, Pieces, pieces_before
from hipstream_trace.analysis.graph.replay import Replay
from hipstream_trace.analysis.graph.threads import each
from hipstream_trace.analysis.model.columns import NONE, Ints, Numbers, blocks, extent, maxima, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.work_kinds import KINDS


@dataclass(frozen=True)
class Path:
    replay: Replay
    device: int
    nodes: Numbers
    """In time order."""
    reason: Numbers
    """For each, the cause of the edge that held it up; DEVICE_FULL for any wait at a gate."""
    before: Numbers
    """For each operation's start, the node that held it up."""
    spans: Intervals
    first: Ints
    """By span: its first place among the nodes."""

    @property
    def pieces(self) -> Intervals:
        """Grouped by their place in PARTS. They tile the GPU's span."""
        return Intervals.join([some.times for some in self._pieces()])

    def lengths(self) -> Ints:
        """By PARTS, hidden or not. A host that only just keeps the GPU busy is still what limits it."""
        work, found = self.replay.graph.work, np.zeros(len(PARTS), np.int64)
        for some in self._pieces():
            # A wait for room, behind work that still runs, is that work's time.
            rows = np.flatnonzero(some.hideable & (some.node < len(work)))
            rows = rows[self.before[some.node[rows]] < len(work)]
            some.times.group[rows] = WORK + work.work_kind[self.before[some.node[rows]]]
            found += some.times.lengths(len(PARTS))
        return found

    def totals(self) -> Ints:
        """By PARTS. Time that the GPU's work hides counts as the first kind of work that hides it."""
        work = self.replay.graph.work
        *kinds, last = np.flatnonzero(np.bincount(work.work_kind[work.ops.device == self.device])).tolist()
        busy = {kind: self._busy_with(kind) for kind in kinds} | {last: self._busy}

        def of_block(rows: slice) -> tuple[Ints, Ints]:
            some, hidden_by = self._pieces_of(rows), np.zeros(len(KINDS), np.int64)
            hideable = some.times[some.hideable].joined_in_a_row()
            stretches = hideable.as_one_group()
            hidden, whole = busy[last].near(stretches).cover(stretches), stretches.joined_in_a_row()
            hidden_by[last] = hidden.sum()
            for kind in kinds:
                hidden_by[kind] = busy[kind].near(whole).cover(whole).sum()
            return some.times.lengths(len(PARTS)) - totals(hideable.group, hidden, len(PARTS)), hidden_by

        parts = each(of_block, blocks(len(self.nodes)), len(work))
        found, hidden_by = np.zeros(len(PARTS), np.int64), np.zeros(len(KINDS), np.int64)
        for exposed, hidden in parts:
            found, hidden_by = found + exposed, hidden_by + hidden
        found[WORK:] += np.diff(np.maximum.accumulate(hidden_by), prepend=0)
        return found

    def exposed(self, cause: Cause) -> Iterator[tuple[Ints, Ints]]:
        """The nodes before which time went to the cause, and how much of that the GPU's work did not hide."""
        for some in self._pieces():
            rows = np.flatnonzero(some.times.group == cause)
            own = some.times[rows].as_one_group()
            ns = own.end - own.start - self._busy.near(own).cover(own) * some.hideable[rows]
            yield some.node[rows[ns > 0]], ns[ns > 0]

    def with_straggler(self) -> Intervals:
        """The pieces, with the wait for the job's straggler split off each collective."""
        work, parts = self.replay.graph.work, []
        released = np.full(len(work), NEVER)
        released[work.comm_waits.op] = work.start[work.comm_waits.op] + work.comm_waits.for_straggler
        for some in self._pieces():
            pieces = some.times
            border = np.where(pieces.group >= WORK, released[some.node % len(work)], NEVER)
            border = border.clip(pieces.start, pieces.end)
            parts.append(Intervals(np.full(len(pieces), Cause.STRAGGLER), pieces.start, border))
            parts.append(Intervals(pieces.group, border, pieces.end))
        return Intervals.join(parts)

    def _pieces(self) -> Iterator[Pieces]:
        """Those of a whole path would take more memory than its graph."""
        return map(self._pieces_of, blocks(len(self.nodes)))

    def _pieces_of(self, rows: slice) -> Pieces:
        nodes, time = self.nodes[rows].astype(np.int64), self.replay.time
        first_span, last_span = np.searchsorted(self.first, [rows.start, rows.stop - 1], side="right") - 1
        opens, spans = self.first[first_span : last_span + 1] - rows.start, slice(first_span, last_span + 1)
        span_end = np.repeat(self.spans.end[spans], np.diff(opens.clip(0), append=len(nodes)))
        end = np.minimum(time[nodes], span_end)
        start = np.append(min(time[self.nodes[rows.start - 1]], span_end[0]), end[:-1])
        start[opens[opens >= 0]] = self.spans.start[spans][opens >= 0]
        return pieces_before(self.replay, nodes, self.before, self.reason[rows], start, end)

    @cached_property
    def _busy(self) -> Intervals:
        return self._busy_with(len(KINDS))

    def _busy_with(self, kind: int) -> Intervals:
        """When the GPU runs this kind of work, or one before it in KINDS."""
        work, running = self.replay.graph.work, Intervals.ungrouped(self.replay.start, self.replay.end)
        return running[(work.ops.device == self.device) & (work.work_kind <= kind)].merged()


def critical_paths(replay: Replay, devices: Iterable[int]) -> dict[int, Path]:
    before, reason = _reasons(replay)
    return {device: _path(replay, device, before, reason) for device in devices}


def critical_path(replay: Replay, device: int) -> Path:
    return _path(replay, device, *_reasons(replay))


def _path(replay: Replay, device: int, before: Numbers, reason: Numbers) -> Path:
    time, spans = replay.time, replay.spans[replay.spans.group == device]
    last = _last_nodes(replay, device, spans)
    # Each stretch of the span has a path of its own, which stops at its start.
    stops = np.zeros(len(time), np.bool_)
    stops[: len(replay.start)], stops[last] = replay.start <= spans.start.min(initial=-NEVER), True
    nodes, first = np.empty(len(time), np.int32), np.zeros(len(spans) + 1, np.int64)
    borders = np.append(spans.start, -NEVER)
    run(_walk, len(time), (before, time, stops, last, borders, nodes, first))
    nodes, first = nodes[first[0] :], first - first[0]
    _sort(nodes, time, first[1:] - 1, borders[1:])
    return Path(replay, device, nodes, reason[nodes], before[: len(replay.start)].copy(), spans, first[:-1])


def _last_nodes(replay: Replay, device: int, spans: Intervals) -> Ints:
    """The end of the operation that ends each span."""
    work, selected = replay.graph.work, replay.selected
    mine = selected.group == device
    ops, ends = np.flatnonzero(work.measured)[mine], selected.end[mine]
    span = np.searchsorted(spans.end, ends)
    at_end = ends == np.append(spans.end, NEVER)[span]
    return len(work) + maxima(span[at_end], ops[at_end], len(spans))


def _sort(nodes: Numbers, time: Ints, last_places: Ints, next_starts: Ints) -> None:
    """By time and in place, since a lag may be negative. Few nodes move, and not far, so most blocks sort alone."""

    def keys(low: int, high: int) -> Ints:
        """A time window may have cut a stretch's last operation short."""
        key, spans = time[nodes[low:high]], slice(*np.searchsorted(last_places, [low, high]))
        np.minimum.at(key, last_places[spans] - low, next_starts[spans])
        return key

    if not (parts := list(blocks(len(nodes)))):
        return
    least, most = np.transpose([extent(keys(rows.start, rows.stop)) for rows in parts])
    apart = np.maximum.accumulate(most)[:-1] <= np.minimum.accumulate(least[::-1])[::-1][1:]
    for low, high in pairwise([0, *(rows.start for rows in compress(parts[1:], apart)), len(nodes)]):
        if ((key := keys(low, high))[1:] < key[:-1]).any():
            nodes[low:high] = nodes[low:high][np.argsort(key, kind="stable")]


def _reasons(replay: Replay) -> tuple[Numbers, Numbers]:
    """By node: the node that held it up, and why."""
    graph, time, count = replay.graph, replay.time, len(replay.graph.work)
    issue, back, root = edges.call_nodes(graph)
    before, reason = np.arange(len(time), dtype=np.int32), np.full(len(time), Cause.HOST_LATE, np.int8)
    before[count:issue] -= count  # an end follows its start,
    before[issue:back] += len(graph.host) - 1  # a call the return before it,
    before[back:root] -= len(graph.host)  # and a return its call, unless an edge says otherwise
    before[root], reason[count:issue] = NONE, NONE
    np.copyto(reason[back:root], graph.waits.cause, where=graph.waiting | graph.waits.allocates)

    def blame(part: edges.Edges, binding: Ints) -> None:
        target = part.target[binding]
        before[target], reason[target] = part.source[binding], part.cause[binding]

    for part in edges.to_calls(graph):
        blame(part, np.flatnonzero(time[part.source] + part.lag == time[part.target]))
    latest = np.full(count, NEVER)
    for part in edges.to_work(graph):
        np.maximum.at(latest, part.target, met := time[part.source] + part.lag)
        blame(part, np.flatnonzero(met == latest[part.target]))
    reason[:count][reason[:count] == Cause.SINGLE_STREAM] = Cause.DISPATCH

    queued, ahead = _queued(replay)
    before[queued], reason[queued] = ahead + count * (time[count + ahead] <= time[queued]), Cause.DEVICE_FULL
    return before, reason


def _queued(replay: Replay) -> tuple[Ints, Ints]:
    """The operations that waited at their gate, and the one that went through it before each."""
    gates, start = replay.graph.gates, replay.time[: len(replay.arrival)]
    waited = start > replay.arrival
    parts = [np.zeros((2, 0), np.int64)]
    for gate in np.flatnonzero(np.bincount(gates.gate[waited] + 1)[1:]):
        members = np.flatnonzero(gates.gate == gate)
        in_turn = np.empty_like(members)
        in_turn[gates.turn[members]] = members
        order = in_turn[np.argsort(start[in_turn], kind="stable")]
        places = np.flatnonzero(waited[order[1:]])
        parts.append(np.stack([order[places + 1], order[places]]))
    queued, ahead = np.hstack(parts)
    return queued, ahead


def _walk(arrays: tuple[Any, ...]) -> None:
    """Fills `nodes` from the back, and notes where each stretch's part of them begins."""
    before, time, stops, last, borders, nodes, first = arrays
    place = first[len(last)] = len(nodes)
    for span in range(len(last) - 1, -1, -1):
        node = last[span]
        while True:
            place -= 1
            nodes[place], stops[node], node = node, True, before[node]
            if node < 0 or stops[node] or not borders[span] < time[node] <= borders[span + 1]:
                break
        first[span] = place
