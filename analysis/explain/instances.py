"""Each time that a cause made work wait in the recording."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph import host_edits, stream_edits, transfers
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import HOST_WAITS, Cause
from hipstream_trace.analysis.graph.chunks import chunks
from hipstream_trace.analysis.graph.path import Path
from hipstream_trace.analysis.graph.work import Work, nearest
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, pick, search
from hipstream_trace.analysis.model.intervals import Intervals


@dataclass(frozen=True)
class Instances:
    op: Ints
    """The work that waited."""
    call: Ints
    """The call that held it up, or NONE."""
    ns: Ints
    """How long. It is 0 where another wait hid this one."""
    proven: Mask
    after: Ints | None = None
    """The work before it, or NONE. Unless it is given, that is whatever ended last on the GPU."""

    def __len__(self) -> int:
        return len(self.op)

    def __getitem__(self, rows: Mask) -> "Instances":
        if rows.all():
            return self
        after = None if self.after is None else self.after[rows]
        return Instances(self.op[rows], self.call[rows], self.ns[rows], self.proven[rows], after)

    def work_before(self, work: Work, instance: int) -> int:
        if self.after is not None:
            return int(self.after[instance])
        op = self.op[instance : instance + 1]
        return int(work.last_ended(work.ops.device, work.ops.device[op], work.start[op])[0])


def find_instances(graph: Graph, device: int, cause: Cause, path: Callable[[], Path]) -> Instances:
    """On one GPU. A cause that is off its critical path counts too: removing another may uncover it."""
    if cause in HOST_WAITS:
        found = _of_blocking_calls(graph, device, cause)
    elif cause in (Cause.NULL_STREAM, Cause.EVENT_WAIT, Cause.SHARED_QUEUE):
        found = _of_orders(graph, cause)
    elif cause == Cause.SINGLE_STREAM:
        found = _of_turns(graph)
    elif cause == Cause.SMALL_TRANSFERS:
        ops, work = np.flatnonzero(transfers.batchable(graph)), graph.work
        found = _of_ops(ops, work.before[ops], (work.end - work.start)[ops], proven=True)
    elif cause in (Cause.EXPOSED_COMM, Cause.STRAGGLER):
        found = _of_collectives(graph, for_straggler=cause == Cause.STRAGGLER)
    elif cause in (Cause.DEVICE_FULL, Cause.COPY_ENGINE):
        found = _of_crowding(graph, on_link=cause == Cause.COPY_ENGINE)
    else:
        found = _of_pieces(path(), cause)
    return found[((graph.work.ops.device == device) & graph.work.selected)[found.op]]


def waiting_times(path: Path) -> Intervals:
    """Grouped by cause: the avoidable waits on the path, from when the work could have gone ahead."""
    graph, count = path.replay.graph, len(path.replay.graph.work)
    work, host, nodes, reason = graph.work, graph.host, path.nodes, path.reason
    ordered = np.isin(reason, (Cause.NULL_STREAM, Cause.EVENT_WAIT, Cause.SHARED_QUEUE))
    blocked = np.isin(reason, HOST_WAITS) & (nodes >= 2 * count + len(host))
    ops, calls = nodes[ordered], nodes[blocked] - 2 * count - len(host)
    paused = nodes[(nodes >= 2 * count) & (nodes < 2 * count + len(host))] - 2 * count
    pause = graph.host_time.pause.dense(len(host))
    found = Intervals(
        np.concatenate([reason[ordered], reason[blocked], np.full(len(paused), Cause.HOST_LATE)]),
        np.concatenate([_ready(graph, ops), host.start[calls], (host.start - pause)[paused]]),
        np.concatenate([work.start[ops], host.end[calls], host.start[paused]]),
    )
    found = Intervals(found.group, found.start.clip(*work.ops.view.window), found.end.clip(*work.ops.view.window))
    return found[found.end > found.start]


def _ready(graph: Graph, ops: Ints) -> Ints:
    """When each operation had been launched, and its own stream was free."""
    work, launched = graph.work, pick(graph.host.end, graph.host.of_op[ops])
    return np.maximum(pick(work.end, work.before[ops]), np.minimum(launched, work.start[ops]))


def _of_ops(ops: Ints, after: Ints, ns: Ints, *, proven: Mask | bool) -> Instances:
    return Instances(ops, np.full(len(ops), NONE), ns.clip(0), np.full(len(ops), proven), after)


class _HeldUp:
    """The work that a call held up: the GPU's first to be launched from some time on, or else the call's own."""

    def __init__(self, graph: Graph, device: int) -> None:
        work, self._last_op = graph.work, graph.host.last_op
        ops = np.flatnonzero(work.ops.device == device)
        self._ops, self._launched = np.append(ops, NONE), work.launched[ops]

    def by(self, calls: Ints, time: Ints) -> Ints:
        ops = self._ops[search(self._launched, time)]
        ops[ops == NONE] = self._last_op[calls[ops == NONE]]
        return np.asarray(ops)


def _of_blocking_calls(graph: Graph, device: int, cause: Cause) -> Instances:
    calls, time = np.flatnonzero(host_edits.blocked_in(graph, [cause])), graph.host_time
    returned, work = graph.host.end[calls], graph.work
    first = max(int(work.ops.start[work.measured & (work.ops.device == device)].min()), work.ops.view.window[0])
    # What a call takes before the span begins is no part of any loss.
    length = returned - (time.issue[calls] + time.least_inside.at(calls)).clip(first)
    ops = _HeldUp(graph, device).by(calls, returned)
    return Instances(ops, calls, length.clip(0), graph.waits.proven[calls])[ops != NONE]


def _of_orders(graph: Graph, cause: Cause) -> Instances:
    work, orders = graph.work, graph.orders[graph.orders.cause == cause]
    held = orders.times(work.start, work.end) - _ready(graph, orders.target)
    longest_first = np.lexsort((~orders.proven, -held))
    rows = longest_first[groups(orders.target[longest_first])[1]]
    return _of_ops(orders.target[rows], orders.source[rows], held[rows], proven=orders.proven[rows])


def _of_turns(graph: Graph) -> Instances:
    work, before, copies = graph.work, graph.work.before, stream_edits.takes_turns(graph.work, graph.work.lane)
    turns = (before != NONE) & (copies | copies[before]) & (work.ops.engine != work.ops.engine[before])
    if len(ops := np.flatnonzero(turns)):
        chunk = chunks(work)
        ops = ops[chunk[ops] != chunk[before[ops]]]
    return _of_ops(ops, before[ops], (work.end - work.start)[np.where(copies[ops], ops, before[ops])], proven=True)


def _of_collectives(graph: Graph, *, for_straggler: bool) -> Instances:
    comm = graph.work.comm_waits
    ns = comm.for_straggler if for_straggler else comm.hideable
    return _of_ops(comm.op, np.full(len(ns), NONE), ns, proven=comm.known)[ns > 0]


def _of_crowding(graph: Graph, *, on_link: bool) -> Instances:
    work = graph.work
    ops = np.flatnonzero(graph.crowded & (work.on_link == on_link))
    by_start = np.argsort(work.start, kind="stable")
    ahead = pick(by_start, nearest(work.gate[by_start], work.gate[ops], np.argsort(by_start)[ops] - 1))
    certain = on_link | (work.ops.load[ahead] == 1)
    return _of_ops(ops, ahead, work.start[ops] - _ready(graph, ops), proven=certain)


def _of_pieces(path: Path, cause: Cause) -> Instances:
    """The stretches of the path that went to the cause, each given to the work that came next."""
    graph, count = path.replay.graph, len(path.replay.graph.work)
    host, held_up = graph.host, _HeldUp(graph, path.device)
    total, longest, call = np.zeros(count, np.int64), np.zeros(count, np.int64), np.full(count, NONE)
    for node, ns in path.exposed(cause):
        on_host = np.flatnonzero(node >= 2 * count)
        op, own_call, calls = node - count * (node >= count), np.full(len(node), NONE), node[on_host] - 2 * count
        inside = calls >= len(host)
        calls -= len(host) * inside
        op[on_host] = held_up.by(calls, host.start[calls])
        own_call[on_host] = np.where(inside, calls, NONE)  # time before a call was not spent in it
        if not (held := op != NONE).all():
            op, own_call, ns = op[held], own_call[held], ns[held]
        so_far = longest[op]
        np.add.at(total, op, ns)
        np.maximum.at(longest, op, ns)
        records = np.flatnonzero((ns == longest[op]) & (ns > so_far))[::-1]  # the first of equals stays
        call[op[records]] = own_call[records]
    ops = np.flatnonzero(total)
    return Instances(ops, call[ops], total[ops], np.full(len(ops), cause != Cause.UNKNOWN))
