"""Making changes to a graph. They touch only the selected work, and the calls among its launches."""

import re
from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph import host_edits, stream_edits, transfers
from hipstream_trace.analysis.graph.assumptions import Pace, Sharing
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import HOST_WAITS, Cause
from hipstream_trace.analysis.graph.changes import Changes
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.columns import Ints, Mask, Shares, among, at, blockwise
from hipstream_trace.analysis.model.schema import COMM, COMPUTE
from hipstream_trace.errors import UsageError

_ORDERS = (Cause.NULL_STREAM, Cause.EVENT_WAIT, Cause.SHARED_QUEUE)
_MOST_EFFORT = 2**62


def edited(graph: Graph, changes: Changes, pace: Pace, sharing: Sharing) -> Graph:
    for speedup in changes.speedups:
        graph = _scaled(graph, matching(graph.work, speedup.pattern), 1 / speedup.factor)
        if graph.pools.effort.sum(dtype=np.float64) > _MOST_EFFORT:
            raise UsageError("--speedup slows the kernels down to over a month, which cannot be replayed")
    graph = _with_shorter_collectives(graph, changes, sharing)
    if changes.removes(Cause.STRAGGLER):
        graph = _punctual(graph)
    if changes.removes(Cause.SMALL_TRANSFERS):
        graph = transfers.batched(graph, changes)
    if changes.removes(Cause.BLOCKING_COPY):
        graph = transfers.pinned(stream_edits.copies_moved_to_their_kernels(graph), changes)
    if causes := [cause for cause in HOST_WAITS if changes.removes(cause)]:
        graph = host_edits.without_waits(graph, causes)
    if changes.removes(Cause.HOST_LATE):
        graph = host_edits.without_pauses(graph)
    if changes.streams:
        graph = stream_edits.dealt(graph, changes.streams)
    elif changes.removes(Cause.SINGLE_STREAM):
        graph = stream_edits.without_single_stream(graph, sharing)
    if changes.streams or changes.queues:
        graph = stream_edits.with_queues(graph, changes.queues)
    if causes := [cause for cause in _ORDERS if changes.removes(cause)]:
        removed = among(graph.orders.cause, causes) & at(graph.work.selected, graph.orders.target)
        graph = replace(graph, orders=graph.orders[~removed])
    if changes.graph:
        graph = host_edits.as_graph_launches(graph, pace)
    return graph if pace == Pace() else _paced(graph, pace)


def depends_on_sharing(changes: Changes) -> bool:
    """Whether `edited` itself asks what is shared."""
    return changes.removes(Cause.SINGLE_STREAM) or changes.removes(Cause.EXPOSED_COMM)


def matching(work: Work, pattern: str) -> Mask:
    """The selected kernels whose names match."""
    codes, names = work.ops.names()
    named = np.array([bool(re.search(pattern, name)) for name in names])
    return np.asarray(named[codes] & (work.ops.category <= COMM) & work.selected)


def _with_shorter_collectives(graph: Graph, changes: Changes, sharing: Sharing) -> Graph:
    """The trace does not show which compute could run beside a transfer, so what would be hidden is cut out."""
    punctual, hidden = changes.removes(Cause.STRAGGLER), changes.removes(Cause.EXPOSED_COMM) and sharing.comm_can_hide
    if not punctual and not hidden:
        return graph
    work, comm, factor = graph.work, graph.work.comm_waits, np.ones(len(graph.work))
    factor[comm.op] -= (comm.for_straggler * punctual + comm.hideable * hidden) / (work.end - work.start)[comm.op].clip(
        1
    )
    return _scaled(graph, factor < 1, factor)


def _punctual(graph: Graph) -> Graph:
    """If the straggler is in this process, it loses the time by which it was late."""
    work, waiting = graph.work, graph.work.ops.view.waiting
    for device, (cause, late_ns) in waiting.culprit.own.items() if waiting and waiting.culprit else ():
        if cause == "compute":
            kernels = (work.ops.category == COMPUTE) & (work.ops.device == device) & work.selected
            graph = _scaled(graph, kernels, max(1 - late_ns / max((work.end - work.start)[kernels].sum(), 1), 0))
        else:
            graph = host_edits.hurried(graph, late_ns)
    return graph


def _times(values: Ints, factor: float | Shares) -> Ints:
    scaled = values * np.asarray(factor, np.float64)
    return np.asarray(np.rint(scaled, out=scaled).clip(max=2**55, out=scaled), np.int64)


def _scaled(graph: Graph, chosen: Mask, factor: float | Shares) -> Graph:
    def scaled(ns: Ints, chosen: Mask, factor: Shares) -> Ints:
        return np.where(chosen & (ns > 0), _times(ns, factor), ns)

    factors = np.broadcast_to(factor, len(chosen))
    return replace(
        graph,
        pools=replace(graph.pools, effort=blockwise(scaled, graph.pools.effort, chosen, factors)),
        gates=replace(graph.gates, hold=blockwise(scaled, graph.gates.hold, chosen, factors)),
    )


def _paced(graph: Graph, pace: Pace) -> Graph:
    work, time, more = graph.work, graph.host_time, pace.host - 1
    before = blockwise(lambda ns: ns + _times(ns, more), time.before)
    calls = np.union1d(time.least_before.call, time.pause.call)
    free = time.before[calls] - time.least_before.at(calls) - time.pause.at(calls)
    before[calls] = time.before[calls] + _times(free, more)
    inside, least = blockwise(lambda ns: ns + _times(ns.clip(0), more), time.inside), time.least_inside
    inside[least.call] = time.inside[least.call] + _times((time.inside[least.call] - least.ns).clip(0), more)
    gap = blockwise(lambda ns: _times(ns, pace.gaps), graph.gap)
    graph = replace(graph, gap=gap, host_time=replace(time, before=before, inside=inside))
    return _scaled(graph, work.selected, np.where(work.on_link, pace.link, pace.kernels))
