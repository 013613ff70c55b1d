"""Edits to what the host does: waiting, and taking time in and between calls."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import Ints, Mask, pick_mask
from hipstream_trace.analysis.model.schema import H2D


def launches_selected(graph: Graph) -> Mask:
    return pick_mask(graph.work.selected, graph.calls.last_op)


def before_more_work(graph: Graph) -> Mask:
    """True for a call that more work follows, apart from the final download. A wait for the last result must stay."""
    work = graph.work
    more = work.selected & ~(work.on_copy_stream & (work.engine != H2D))
    return np.asarray(graph.calls.start < work.launched[more].max(initial=0))


def blocked_in(graph: Graph, cause: Cause) -> Mask:
    """True for a call that blocks for this cause, and would not once the cause is removed."""
    blocks = (graph.waiting | graph.waits.allocates) & (graph.waits.cause == cause)
    if not blocks.any():
        return np.asarray(blocks)
    # The work that ran while tracing was paused may need what the last wait before it was for.
    blocks[graph.calls.follows[graph.edges[Kind.BETWEEN_CALLS].unseen_ns > 0]] = False
    # So may a meeting of the ranks, such as an MPI call.
    met = graph.joints.leaves - graph.nodes.first_call
    blocks[graph.calls.follows[met[met >= 0]]] = False
    return np.asarray(blocks & (launches_selected(graph) | (graph.calls.amid_selection & before_more_work(graph))))


def unblocked(graph: Graph, cause: Cause) -> Graph:
    """Makes the calls of that cause return at once. One that launches a copy then takes as long as any launch."""
    freed, inside, usual = blocked_in(graph, cause), graph.edges[Kind.IN_CALL], graph.usual
    lag_ns, rows = inside.lag_ns.copy(), np.flatnonzero(freed)
    lag_ns[rows] = inside.overhead_ns[rows] + usual.call_ns * graph.calls.launches[rows]
    graph = graph.without_waits(freed).with_lags(Kind.IN_CALL, lag_ns)
    if not (copies := graph.inside_their_calls & pick_mask(freed, graph.calls.of_op)).any():
        return graph
    launches = graph.edges[Kind.LAUNCH]
    launches = replace(
        launches,
        source=np.where(copies, graph.nodes.first_return + graph.calls.of_op, launches.source).astype(np.int32),
        lag_ns=np.where(copies, usual.latency_ns, launches.lag_ns),
        cause=np.where(copies, np.int8(Cause.HOST_LATE), launches.cause),
    )
    return graph.with_edges(Kind.LAUNCH, launches).with_gaps(np.where(copies, usual.gap_ns, graph.gap_ns))


def with_shorter_pauses(graph: Graph, cut_ns: Ints) -> Graph:
    """Takes that much off the pause before each call."""
    graph = graph.with_lags(Kind.BETWEEN_CALLS, graph.edges[Kind.BETWEEN_CALLS].lag_ns - cut_ns)
    return replace(graph, pause_ns=graph.pause_ns - cut_ns)


def with_shorter_lead_in(graph: Graph, cut_ns: int) -> Graph:
    """The host's first calls come that much sooner."""
    threads = graph.edges[Kind.THREAD]
    graph = graph.with_lags(Kind.THREAD, threads.lag_ns - cut_ns * (threads.source == graph.nodes.root))
    return replace(graph, lead_in_ns=graph.lead_in_ns - cut_ns)


def without_calls(graph: Graph, *, before: Mask, inside: Mask) -> Graph:
    """Removes the host's time before the calls in `before`, and within those in `inside`. Pauses and overhead stay."""
    between, in_call = graph.edges[Kind.BETWEEN_CALLS], graph.edges[Kind.IN_CALL]
    least = (between.overhead_ns + graph.pause_ns).clip(1)  # a nanosecond keeps the calls in their order
    graph = graph.with_lags(Kind.BETWEEN_CALLS, np.where(before, least, between.lag_ns)).without_waits(inside)
    return graph.with_lags(Kind.IN_CALL, np.where(inside, in_call.overhead_ns, in_call.lag_ns))
