"""The edits that put the tracer's cost on a recorded graph's edges, and that take it out again."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.edges import Edges, Kind
from hipstream_trace.analysis.graph.edits.durations import multiplied, scaled
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.pauses import find_pauses
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.graph.tracer_cost import TracerCost
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import Ints, constant
from hipstream_trace.analysis.prepare.roles import Role


def charged(graph: Graph, cost: TracerCost, scale: float) -> Graph:
    """The same times, with that multiple of the cost added to `tracer_ns`. The host keeps a least time of its own."""
    return _charged(graph, cost, scale).with_wait_edges()


def _charged(graph: Graph, cost: TracerCost, scale: float) -> Graph:
    between, inside = graph.edges[Kind.BETWEEN_CALLS], graph.edges[Kind.IN_CALL]
    own_ns, wanted_ns = (inside.lag_ns - inside.overhead_ns).clip(0), multiplied(cost.inside_ns, scale)
    own_share = np.where(graph.calls.having(Role.LAUNCHES_GRAPH), 1 - cost.graph_share, 1)
    least_ns = multiplied(own_ns.clip(max=graph.usual.call_ns), own_share * thresholds.LEAST_OWN_CALL)
    inside_ns = np.minimum(wanted_ns, own_ns - least_ns)
    # A tracer does a part of its work outside the times that it gives a call.
    wanted_ns = multiplied(cost.before_ns, scale) + (wanted_ns - inside_ns).clip(max=int(cost.launch_ns * scale))
    room_ns = multiplied((between.lag_ns - between.overhead_ns).clip(0), 1 - thresholds.LEAST_OWN_GAP)
    graph = graph.with_edges(Kind.BETWEEN_CALLS, _with_more(between, np.minimum(wanted_ns, room_ns)))
    return graph.with_edges(Kind.IN_CALL, _with_more(inside, inside_ns))


def without_tracer(graph: Graph, cost: TracerCost, scale: float) -> Graph:
    """Takes out the tracer's stalls, and that multiple of its cost."""
    graph, usual = _charged(graph, cost, scale), graph.usual
    for kind in (Kind.BETWEEN_CALLS, Kind.IN_CALL):
        edges = graph.edges[kind]
        graph = graph.with_edges(
            kind, replace(edges, lag_ns=edges.lag_ns - edges.tracer_ns, tracer_ns=constant(0, len(edges)))
        )
    between = graph.edges[Kind.BETWEEN_CALLS]
    usual = replace(
        usual,
        call_ns=int(max(usual.call_ns - cost.launch_ns * scale, usual.call_ns * thresholds.LEAST_OWN_CALL)),
        gap_ns=(usual.gap_ns - cost.kernel_ns).clip(0),
        graph_gap_ns=graph.context.platform.runtime.untraced_graph_gap_ns,
        graph_node_ns=int(usual.graph_node_ns * (1 - cost.graph_share)),
    )
    pause_ns = find_pauses(between.lag_ns - between.overhead_ns, graph.calls, graph.context.platform.framework)
    graph = replace(graph, usual=usual, pause_ns=pause_ns).with_wait_edges()
    return _with_closer_kernels(graph, cost.kernel_ns) if cost.kernel_ns else graph


def _with_more(edges: Edges, tracer_ns: Ints) -> Edges:
    return replace(edges, tracer_ns=edges.tracer_ns + tracer_ns)


def _with_closer_kernels(graph: Graph, cost_ns: int) -> Graph:
    """The GPU's cost shows in the gap before a kernel, or else in the kernel's own time."""
    kernels = ~graph.work.on_link
    of_gap = graph.gap_ns.clip(0, cost_ns) * kernels
    rest = (cost_ns - of_gap).clip(max=thresholds.MOST_KERNEL_STRETCH_NS) * WHOLE / graph.resources.effort.clip(1)
    return scaled(graph.with_gaps(graph.gap_ns - of_gap), kernels, (1 - rest).clip(thresholds.LEAST_OWN_CALL))
