"""Changes to which stream and queue the work is on."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph import queues
from hipstream_trace.analysis.graph.assumptions import Sharing
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.graph.chunks import chunks, has_round_trips
from hipstream_trace.analysis.graph.host_edits import before_more_work
from hipstream_trace.analysis.graph.orders import Orders, chain, data_orders, lane_of_data
from hipstream_trace.analysis.graph.work import Work, nearest
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups
from hipstream_trace.analysis.model.schema import D2H, H2D


def copies_moved_to_their_kernels(graph: Graph) -> Graph:
    """A synchronous copy uses the null stream. Its async form takes the stream of the kernel that it serves."""
    work = graph.work
    moved = graph.from_issue & work.selected & work.only_copies & work.on_null_stream
    copies = np.flatnonzero(moved)
    moved[copies] = before_more_work(graph)[graph.host.of_op[copies]] | (work.ops.engine[copies] == H2D)
    if not moved.any():
        return graph
    orders = graph.orders
    rows = np.flatnonzero(through_null := orders.cause == Cause.BLOCKING_COPY)
    through_null[rows] = moved[orders.source[rows]] | moved[orders.target[rows]]
    return _on_lanes(replace(graph, orders=orders[~through_null]), lane_of_data(work, moved))


def takes_turns(work: Work, lane: Ints) -> Mask:
    """The selected uploads and downloads on streams that run kernels too."""
    moved_there = lane != work.lane
    return np.asarray(work.selected & np.isin(work.ops.engine, (H2D, D2H)) & (moved_there | ~work.only_copies))


def without_single_stream(graph: Graph, sharing: Sharing) -> Graph:
    """Uploads and downloads get streams of their own. The kernels keep their order."""
    work, moved = graph.work, takes_turns(graph.work, graph.lane)
    if not moved.any():
        return graph
    if sharing.chunks_are_independent and has_round_trips(work):
        return _on_lanes(graph, np.where(work.selected, graph.lane.max() + 1 + chunks(work), graph.lane))
    role = np.where(moved, 1 + (work.ops.engine == D2H), 0)
    needed = data_orders(work, groups(work.ops.device, chunks(work))[0], moved)
    return _on_lanes(
        replace(graph, orders=Orders.join([graph.orders, needed])), graph.lane + role * (graph.lane.max() + 1)
    )


def dealt(graph: Graph, count: int) -> Graph:
    work, orders = graph.work, graph.orders
    stream = groups(work.ops.device, chunks(work) % count)[0]
    through_null = np.isin(orders.cause, (Cause.NULL_STREAM, Cause.BLOCKING_COPY)) & work.selected[orders.target]
    graph = replace(graph, orders=orders[~through_null])
    return _on_lanes(graph, np.where(work.selected, graph.lane.max() + 1 + stream, graph.lane))


def with_queues(graph: Graph, count: int | None) -> Graph:
    work = graph.work
    queue = queues.dealt_queues(work, graph.lane, count or queues.default_queues(work, nvidia=graph.nvidia))
    kept = graph.orders[(graph.orders.cause != Cause.SHARED_QUEUE) | ~work.selected[graph.orders.target]]
    added = queues.orders_in_queues(np.where(work.selected, queue, NONE), graph.lane, from_start=graph.nvidia)
    return replace(graph, orders=Orders.join([kept, added]))


def _on_lanes(graph: Graph, lane: Ints) -> Graph:
    moved, orders = lane != graph.lane, graph.orders
    touched = np.isin(lane, np.append(lane[moved], graph.lane[moved]))
    kept = orders[(orders.cause != Cause.SINGLE_STREAM) | ~touched[orders.target]]
    added = chain(np.where(touched, lane, NONE), Cause.SINGLE_STREAM)
    # Whatever kept the GPU's first operation from starting, it keeps the new streams too.
    work, is_head = graph.work, touched.copy()
    is_head[added.target] = False
    heads = np.flatnonzero(is_head)
    first = nearest(np.where(work.selected, work.ops.device, NONE), work.ops.device[heads], 0 * heads, forward=True)
    behind = Orders.of(first, heads, Cause.DISPATCH, from_start=True)
    return replace(graph, lane=lane, orders=Orders.join([kept, added, behind[behind.complete]]))
