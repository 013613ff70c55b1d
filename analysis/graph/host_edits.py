"""Changes to what the host does: waiting, pausing and launching."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Pace
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.graph.sparse import Sparse
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import Ints, Mask, among
from hipstream_trace.analysis.model.schema import H2D

GRAPH_GAP_NS = 500
"""Between two nodes of a graph, as traced on an H100."""


def launches_selected(graph: Graph) -> Mask:
    work, host = graph.work, graph.host
    return host.launches if work.selected.all() else np.asarray(np.append(work.selected, False)[host.last_op])


def before_more_work(graph: Graph) -> Mask:
    """The calls after which more is launched than the final read-back. Waiting for that is no fault."""
    work = graph.work
    more = work.selected & ~(work.only_copies & (work.ops.engine != H2D))
    last = work.launched[len(more) - 1 - more[::-1].argmax()] if more.any() else 0
    before = np.zeros(len(graph.host), np.bool_)
    before[: np.searchsorted(graph.host.start, last)] = True
    return before


def blocked_in(graph: Graph, causes: Sequence[Cause]) -> Mask:
    """The calls that removing the causes frees."""
    blocks = (graph.waiting | graph.waits.allocates) & among(graph.waits.cause, causes)
    return np.asarray(blocks & (launches_selected(graph) | (graph.host.amid_selection & before_more_work(graph))))


def without_waits(graph: Graph, causes: Sequence[Cause]) -> Graph:
    freed, time, usual = blocked_in(graph, causes), graph.host_time, graph.usual
    inside = _down_to(time.inside, freed, time.least_inside)
    inside[np.flatnonzero(freed & graph.host.launches)] += usual.call_ns
    copies = graph.from_issue.copy()
    copies[graph.from_issue] = freed[graph.host.of_op[graph.from_issue]]
    graph = replace(graph, waiting=graph.waiting & ~freed, host_time=replace(time, inside=inside))
    if not copies.any():
        return graph
    return replace(
        graph,
        from_issue=graph.from_issue & ~copies,
        latency=np.where(copies, usual.latency_ns, graph.latency),
        gap=np.where(copies, usual.gap_ns, graph.gap),
    )


def without_pauses(graph: Graph) -> Graph:
    time = graph.host_time
    removed, before = time.pause.among(graph.host.amid_selection), time.before.copy()
    before[removed.call] -= removed.ns
    return replace(graph, host_time=replace(time, before=before, pause=time.pause.among(~graph.host.amid_selection)))


def hurried(graph: Graph, ns: int) -> Graph:
    """With that much less time between the calls: out of the pauses first, and then out of the rest."""
    time, amid = graph.host_time, graph.host.amid_selection
    pause = time.pause.ns * amid[time.pause.call]
    rest = ((time.before - time.least_before.dense(len(amid))).clip(0) - time.pause.dense(len(amid))).clip(0) * amid
    of_pauses = np.asarray(pause * min(ns / max(pause.sum(), 1), 1), np.int64)
    before = time.before - np.asarray(rest * min(max(ns - pause.sum(), 0) / max(rest.sum(), 1), 1), np.int64)
    before[time.pause.call] -= of_pauses
    shorter = Sparse(time.pause.call, time.pause.ns - of_pauses)
    return replace(graph, host_time=replace(time, before=before, pause=shorter))


def without_calls(graph: Graph, *, before: Mask, inside: Mask) -> Graph:
    """With no time left before the first of these calls but their pauses, and none inside the second."""
    time = graph.host_time
    between = _down_to(time.before, before, time.least_before, time.pause)
    between += before & (between == 0)  # so that they keep their order
    time = replace(time, before=between, inside=_down_to(time.inside, inside, time.least_inside))
    return replace(graph, host_time=time, waiting=graph.waiting & ~inside)


def _down_to(times: Ints, chosen: Mask, *parts: Sparse) -> Ints:
    """The times, of which the chosen calls keep only these parts."""
    times = times * ~chosen
    for part in (part.among(chosen) for part in parts):
        times[part.call] += part.ns
    return times


class _LaunchRuns:
    """The runs of launches between two host waits."""

    def __init__(self, graph: Graph) -> None:
        host = graph.host
        member = (launches_selected(graph) | host.amid_selection) & ~graph.waiting & ~host.named(api_names.GRAPH_LAUNCH)
        self._order, member = host.by_thread, member[host.by_thread]
        continues = member & np.roll(member, 1) & host.continues_its_thread[self._order]
        self._first, self._last = np.flatnonzero(np.diff(continues, append=False)).reshape(-1, 2).T
        self.heads = self._first if isinstance(self._order, slice) else self._order[self._first]
        self.operations = (host.ops_before[self._last + 1] - host.ops_before[self._first]).astype(np.int64)
        self.follows = np.empty(len(host), np.bool_)
        """The calls of a run but its head."""
        self.follows[self._order] = continues

    def totals(self, values: Ints) -> Ints:
        """By run, of a value by call."""
        values = values[self._order]
        but_last = np.add.reduceat(values, np.column_stack([self._first, self._last]).ravel())[::2]
        return np.asarray(but_last + values[self._last])


def as_graph_launches(graph: Graph, pace: Pace) -> Graph:
    host, time, runs = graph.host, graph.host_time, _LaunchRuns(graph)
    heads, follows = runs.heads, runs.follows
    eager = runs.totals(time.inside) + runs.totals(time.before) - time.before[heads]
    launch = graph.usual.call_ns + runs.operations * pace.graph_node_ns
    launch += time.least_inside.dense(len(host))[heads]
    graph = without_calls(graph, before=follows, inside=follows)
    graph.host_time.inside[heads] = np.minimum(launch, eager)
    in_graph = np.append(follows, False).take(host.of_op)
    return replace(
        graph,
        gap=np.where(in_graph & ~graph.work.on_link, graph.gap.clip(max=GRAPH_GAP_NS), graph.gap),
        latency=np.where(in_graph, graph.usual.latency_ns, graph.latency),
    )
