"""Each time that a cause made work wait in the recording."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph import host_edits, stream_edits, transfers
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import HOST_WAITS, Cause
from hipstream_trace.analysis.graph.chunks import chunks
from hipstream_trace.analysis.graph.path import Path
from hipstream_trace.analysis.graph.work import nearest
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, pick
from hipstream_trace.analysis.model.intervals import Intervals


@dataclass(frozen=True)
class Instances:
    op: Ints
    """The work that waited."""
    after: Ints
    """The work before it, or NONE."""
    call: Ints
    """The call that held it up, or NONE."""
    ns: Ints
    """How long. It is 0 where another wait hid this one."""
    proven: Mask

    def __len__(self) -> int:
        return len(self.op)

    def __getitem__(self, rows: Mask) -> "Instances":
        return Instances(self.op[rows], self.after[rows], self.call[rows], self.ns[rows], self.proven[rows])


def find_instances(path: Path, cause: Cause) -> Instances:
    """On the path's GPU. A cause that is off the path counts too: removing another may uncover it."""
    graph = path.replay.graph
    if cause in HOST_WAITS:
        calls = np.flatnonzero(host_edits.blocked_in(graph, cause))
        length = (graph.host.end - graph.host_time.issue - graph.host_time.least_inside)[calls]
        found = _of_calls(path, calls, graph.host.end[calls], length, graph.waits.proven[calls])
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
        found = _of_pieces(path, cause)
    return found[(graph.work.ops.device[found.op] == path.device) & graph.work.selected[found.op]]


def waiting_times(path: Path) -> Intervals:
    """Grouped by cause: the avoidable waits on the path, from when the work could have gone ahead."""
    graph, count = path.replay.graph, len(path.replay.graph.work)
    work, host, nodes, reason = graph.work, graph.host, path.nodes, path.reason
    ordered = np.isin(reason, (Cause.NULL_STREAM, Cause.EVENT_WAIT, Cause.SHARED_QUEUE))
    blocked = np.isin(reason, HOST_WAITS) & (nodes >= 2 * count + len(host))
    ops, calls = nodes[ordered], nodes[blocked] - 2 * count - len(host)
    paused = nodes[(nodes >= 2 * count) & (nodes < 2 * count + len(host))] - 2 * count
    found = Intervals(
        np.concatenate([reason[ordered], reason[blocked], np.full(len(paused), Cause.HOST_LATE)]),
        np.concatenate([_ready(graph)[ops], host.start[calls], (host.start - graph.host_time.pause)[paused]]),
        np.concatenate([work.start[ops], host.end[calls], host.start[paused]]),
    )
    found = Intervals(found.group, found.start.clip(*work.ops.view.window), found.end.clip(*work.ops.view.window))
    return found[found.end > found.start]


def _ready(graph: Graph) -> Ints:
    """When each operation had been launched, and its own stream was free."""
    work = graph.work
    return np.maximum(pick(work.end, work.before), np.minimum(pick(graph.host.end, graph.host.of_op), work.start))


def _of_ops(ops: Ints, after: Ints, ns: Ints, *, proven: Mask | bool) -> Instances:
    return Instances(ops, after, np.full(len(ops), NONE), ns.clip(0), np.full(len(ops), proven))


def _last_ended(graph: Graph, ops: Ints) -> Ints:
    work = graph.work
    return work.last_ended(work.ops.device, work.ops.device[ops], work.start[ops])


def _of_calls(path: Path, calls: Ints, time: Ints, ns: Ints, proven: Mask) -> Instances:
    """The work that waited is the GPU's first to be launched from then on, or else the call's own."""
    graph = path.replay.graph
    ops = graph.work.first_launched(graph.work.ops.device, np.full(len(calls), path.device), time)
    ops = np.where(ops == NONE, graph.host.last_op[calls], ops)
    return Instances(ops, _last_ended(graph, ops), calls, ns.clip(0), proven)[ops != NONE]


def _of_orders(graph: Graph, cause: Cause) -> Instances:
    work, orders = graph.work, graph.orders[graph.orders.cause == cause]
    held = orders.times(work.start, work.end) - _ready(graph)[orders.target]
    longest_first = np.lexsort((~orders.proven, -held))
    rows = longest_first[groups(orders.target[longest_first])[1]]
    return _of_ops(orders.target[rows], orders.source[rows], held[rows], proven=orders.proven[rows])


def _of_turns(graph: Graph) -> Instances:
    work, before, copies = graph.work, graph.work.before, stream_edits.takes_turns(graph.work, graph.work.lane)
    turns = (before != NONE) & (copies | copies[before]) & (work.ops.engine != work.ops.engine[before])
    chunk = chunks(work)
    ops = np.flatnonzero(turns & (chunk != chunk[before]))
    return _of_ops(ops, before[ops], (work.end - work.start)[np.where(copies[ops], ops, before[ops])], proven=True)


def _of_collectives(graph: Graph, *, for_straggler: bool) -> Instances:
    comm = graph.work.comm_waits
    ns = comm.for_straggler if for_straggler else comm.hideable
    return _of_ops(comm.op, np.full(len(ns), NONE), ns, proven=comm.known)[ns > 0]


def _of_crowding(graph: Graph, *, on_link: bool) -> Instances:
    work = graph.work
    ops = np.flatnonzero(graph.crowded & (work.on_link == on_link))
    by_start = np.argsort(work.start, kind="stable")
    engine = groups(work.ops.device, work.ops.engine)[0]
    ahead = pick(by_start, nearest(engine[by_start], engine[ops], np.argsort(by_start)[ops] - 1))
    certain = on_link | (work.ops.load[ahead] == 1)
    return _of_ops(ops, ahead, work.start[ops] - _ready(graph)[ops], proven=certain)


def _of_pieces(path: Path, cause: Cause) -> Instances:
    """The stretches of the path that went to the cause, each given to the work that came next."""
    graph, count = path.replay.graph, len(path.replay.graph.work)
    chosen = (path.pieces.group == cause) & (path.exposed > 0)
    node, ns = path.node_of_piece[chosen], path.exposed[chosen]
    on_host = node >= 2 * count
    calls = (node[on_host] - 2 * count) % max(len(graph.host), 1)
    proven = cause != Cause.UNKNOWN
    hosted = _of_calls(path, calls, graph.host.start[calls], ns[on_host], np.full(len(calls), proven))
    ops = node[~on_host] % count
    op, first = groups(np.append(hosted.op, ops))
    every_op, every_ns = np.append(hosted.op, ops), np.append(hosted.ns, ns[~on_host])
    # Time before a call was not spent in it.
    inside = (node[on_host] >= 2 * count + len(graph.host))[np.isin(calls, hosted.call)]
    call = np.append(np.where(inside, hosted.call, NONE), np.full(len(ops), NONE))
    longest_first = np.argsort(-every_ns, kind="stable")
    longest = longest_first[groups(op[longest_first])[1]]
    total = np.bincount(op, every_ns, len(first)).astype(np.int64)
    return Instances(
        every_op[first], _last_ended(graph, every_op[first]), call[longest], total, np.full(len(first), proven)
    )
