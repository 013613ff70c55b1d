"""--graph: each run of launches between two host waits is one graph launch, if a graph can hold it."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.edits import WhatIf, parse_flag
from hipstream_trace.analysis.graph.edits.host import launches_selected, with_shorter_pauses, without_calls
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    minima,
    order_by,
    pick,
    pick_mask,
    places_in,
    totals,
)
from hipstream_trace.analysis.model.units import percent
from hipstream_trace.analysis.prepare.roles import Role


def _edit(graph: Graph, scenario: Scenario) -> Graph:
    calls, between, inside = graph.calls, graph.edges[Kind.BETWEEN_CALLS], graph.edges[Kind.IN_CALL]
    head, absorbed = _runs(graph)
    eager_ns = totals(head, inside.lag_ns + between.lag_ns * absorbed, len(calls))
    operations = np.bincount(head[calls.of_op[calls.of_op != NONE]], minlength=len(calls))
    launch_ns = (
        graph.usual.call_ns
        + operations * int(graph.usual.graph_node_ns * scenario.pace.graph_nodes)
        + inside.overhead_ns
    )
    launches_a_run = np.bincount(head, absorbed, len(calls)) > 0

    if graph.context.platform.framework.has_dispatch_cost:  # the way to a run's first launch is captured too
        dispatch_ns = between.lag_ns - between.overhead_ns - graph.pause_ns
        saved_ns = (dispatch_ns - typical(dispatch_ns, 0)).clip(0) * launches_a_run
        graph = graph.with_lags(Kind.BETWEEN_CALLS, between.lag_ns - saved_ns)
        captured_ns = graph.pause_ns.clip(max=scenario.pace.captured_pause_ns)
        graph = with_shorter_pauses(graph, captured_ns * (absorbed | launches_a_run))
    graph = without_calls(graph, before=absorbed, inside=absorbed)
    lag_ns = np.where(launches_a_run, np.minimum(launch_ns, eager_ns), graph.edges[Kind.IN_CALL].lag_ns)
    in_graph = pick_mask(absorbed, calls.of_op)
    latency_ns = np.where(in_graph, graph.usual.latency_ns, graph.edges[Kind.LAUNCH].lag_ns)
    gap_ns = np.where(in_graph & ~graph.work.on_link, graph.gap_ns.clip(max=graph.usual.graph_gap_ns), graph.gap_ns)
    graph = graph.with_lags(Kind.IN_CALL, lag_ns).with_lags(Kind.LAUNCH, latency_ns).with_gaps(gap_ns)
    if graph.context.platform.habits.graph_starts_after_launch >= scenario.pace.least_habit:
        return graph
    # What stays between the calls of a run, such as a pause, still holds up the nodes after it.
    interrupts = absorbed & (graph.pause_ns + between.overhead_ns + inside.overhead_ns > 0)
    first_break = minima(head[interrupts], np.flatnonzero(interrupts), len(calls))
    streams = launches_a_run[head] & (np.arange(len(calls)) < first_break[head])
    return _started_during_the_launch(graph, pick(np.where(streams, head, NONE), calls.of_op))


def _started_during_the_launch(graph: Graph, launch: Ints) -> Graph:
    """`launch` is each operation's call, or NONE. That hands its nodes over one by one, at an even pace."""
    ops, inside, edges = (
        np.flatnonzero(launch != NONE),
        graph.edges[Kind.IN_CALL],
        graph.edges[Kind.LAUNCH],
    )
    call, source, lag_ns = launch[ops], edges.source.copy(), edges.lag_ns.copy()
    handing_over_ns = (inside.lag_ns - inside.overhead_ns - graph.usual.call_ns).clip(0)[call]
    source[ops] = graph.nodes.first_call + call
    lag_ns[ops] = graph.usual.graph_first_node_ns + inside.overhead_ns[call]
    lag_ns[ops] += handing_over_ns * places_in(call) // np.bincount(call)[call]
    early = graph.edges[Kind.EARLY_START]
    graph = graph.with_edges(Kind.EARLY_START, early[~np.isin(early.target, ops)])
    return graph.with_edges(Kind.LAUNCH, replace(edges, source=source, lag_ns=lag_ns))


def _runs(graph: Graph) -> tuple[Ints, Mask]:
    """Gives each call the first call of its run, which launches the graph, and marks the calls that this absorbs."""
    calls = graph.calls
    member = (launches_selected(graph) | calls.amid_selection) & ~graph.waiting & ~calls.having(Role.LAUNCHES_GRAPH)
    member &= graph.edges[Kind.IN_CALL].unseen_ns == 0
    member &= ~calls.of_next_op(np.append(graph.depends_on_read_back, False))
    absorbed = member & member[calls.before] & (calls.before != NONE) & (calls.follows == calls.before)
    by_thread, head = order_by(calls.thread), np.empty(len(calls), np.int64)
    head[by_thread] = by_thread[np.maximum.accumulate(np.arange(len(calls)) * ~absorbed[by_thread])]
    return head, absorbed


def beyond_capture(graph: Graph) -> float:
    """The share of the selected operations that no graph can hold."""
    return float(graph.depends_on_read_back[graph.work.selected].mean())


def _premises(graph: Graph, _: Changes) -> list[str]:
    said = ["Each run of launches between two host waits is one graph, which was captured beforehand."]
    if share := beyond_capture(graph):
        said.append(
            f"No graph can hold {percent(share)} of the launches, since they depend on values that the host reads back."
        )
    return said


WHAT_IF = WhatIf(parse_flag, _edit, _premises)
