"""Changes to what the host does: waiting, pausing and launching."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Pace
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, order_by, totals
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
    return np.asarray(graph.host.start < last)


def blocked_in(graph: Graph, cause: Cause) -> Mask:
    """The calls that removing the cause frees."""
    blocks = (graph.waiting | graph.waits.allocates) & (graph.waits.cause == cause)
    return np.asarray(blocks & (launches_selected(graph) | (graph.host.amid_selection & before_more_work(graph))))


def without_waits(graph: Graph, cause: Cause) -> Graph:
    freed, time, usual = blocked_in(graph, cause), graph.host_time, graph.usual
    calls, inside = np.flatnonzero(freed), time.inside.copy()
    inside[calls] = time.least_inside[calls] + usual.call_ns * graph.host.launches[calls]
    its_work = np.append(freed, False)[graph.host.of_op]
    copies = its_work & graph.from_issue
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
    removed = time.pause * graph.host.amid_selection
    return replace(graph, host_time=replace(time, before=time.before - removed, pause=time.pause - removed))


def hurried(graph: Graph, ns: int) -> Graph:
    """With that much less time between the calls: out of the pauses first, and then out of the rest."""
    time, amid = graph.host_time, graph.host.amid_selection
    pause = time.pause * amid
    rest = ((time.before - time.least_before).clip(0) - time.pause).clip(0) * amid
    of_pauses = np.asarray(pause * min(ns / max(pause.sum(), 1), 1), np.int64)
    of_rest = np.asarray(rest * min(max(ns - pause.sum(), 0) / max(rest.sum(), 1), 1), np.int64)
    return replace(
        graph, host_time=replace(time, before=time.before - of_pauses - of_rest, pause=time.pause - of_pauses)
    )


def without_calls(graph: Graph, *, before: Mask, inside: Mask) -> Graph:
    """With no time left before the first of these calls but their pauses, and none inside the second."""
    time = graph.host_time
    time = replace(
        time,
        before=np.where(before, (time.least_before + time.pause).clip(1), time.before),  # so that they keep their order
        inside=np.where(inside, time.least_inside, time.inside),
    )
    return replace(graph, host_time=time, waiting=graph.waiting & ~inside)


def graph_runs(graph: Graph) -> tuple[Ints, Mask]:
    """By call: the first of its run of launches between two host waits, and whether it can be in a graph at all."""
    host = graph.host
    member = (
        (launches_selected(graph) | graph.host.amid_selection) & ~graph.waiting & ~host.named(api_names.GRAPH_LAUNCH)
    )
    by_thread, head = order_by(host.thread), np.zeros(len(host), np.int64)
    joins = (member & (host.before != NONE) & (host.follows == host.before))[by_thread] & np.roll(member[by_thread], 1)
    opens = np.flatnonzero(~joins)
    head[by_thread] = np.repeat(by_thread[opens], np.diff(opens, append=len(host)))
    return head, member


def as_graph_launches(graph: Graph, pace: Pace) -> Graph:
    host, time, (head, member) = graph.host, graph.host_time, graph_runs(graph)
    follows = member & (head != np.arange(len(host)))
    call = host.of_op[host.of_op != NONE]
    nodes, is_head = np.bincount(head[call], minlength=len(host)), np.bincount(head[follows], minlength=len(host)) > 0
    eager = totals(head, time.inside + time.before * follows, len(host))
    launch = np.minimum(graph.usual.call_ns + nodes * pace.graph_node_ns + time.least_inside, eager)
    graph = replace(graph, host_time=replace(time, inside=np.where(is_head, launch, time.inside)))
    in_graph = np.append(follows, False)[host.of_op]
    return replace(
        without_calls(graph, before=follows, inside=follows),
        gap=np.where(in_graph & ~graph.work.on_link, graph.gap.clip(max=GRAPH_GAP_NS), graph.gap),
        latency=np.where(in_graph, graph.usual.latency_ns, graph.latency),
    )
