"""The tracer's cost in and between the calls, from the events that it recorded there."""

from dataclasses import replace
from math import sqrt

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.tracer_cost import Scales, TracerCost
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Ints, Table, compact, groups, ints, matches, totals
from hipstream_trace.analysis.model.neighbours import nearest
from hipstream_trace.analysis.model.tracer_costs import EventCosts, FrameworkCosts, Origin
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.prepare.roles import Role

_MEASURED = Scales(least=0.75, most=1.25, utmost=3)  # four in five of the tuning set of benchmarks/untraced
_PARTLY_MEASURED = Scales(least=0.5, most=1.5, utmost=3)
_UNMEASURED = Scales(least=0, most=3, utmost=8)
_COLUMNS = {"operators_before": "cpu_op", "frames_before": "python_function", "allocations_before": ""}
"""For each count in the table of calls, the kind of record that it counts."""


def measure_tracer_cost(view: View, graph: Graph) -> TracerCost:
    calls, framework = graph.calls, view.platform.tracer.costs
    recorded, launch_ns = _Recorded(view, calls), graph.usual.call_ns
    in_graph = np.bincount(calls.of_op + 1, minlength=len(calls) + 1)[1:] * calls.having(Role.LAUNCHES_GRAPH)
    node_ns = typical(graph.edges[Kind.IN_CALL].lag_ns[in_graph > 0] // in_graph[in_graph > 0], 0)
    origin, scales, costs = _costs(view, launch_ns)
    # A host's pace drifts, and a launch with more arguments costs more to record.
    pace, graph_share = launch_ns / max(costs.at_launch_ns, 1), costs.graph_node_ns / max(costs.at_node_ns, 1)
    per_call_ns, per_launch_ns = int(costs.call_ns * pace), int(costs.launch_ns * pace)
    # A graph launch that takes far longer was blocked, or has slow work of its own to do.
    per_node_ns = min(int(graph_share * node_ns), thresholds.SLOWEST_GRAPH_PACE * costs.graph_node_ns)
    return TracerCost(
        origin=origin,
        scales=scales,
        before_ns=compact(
            _of_framework(view, graph, recorded, framework) if framework else per_call_ns * recorded.calls()
        ),
        inside_ns=compact(per_launch_ns * calls.launches + per_node_ns * in_graph),
        launch_ns=per_launch_ns,
        graph_share=graph_share,
        kernel_ns=costs.kernel_ns,
    )


def _costs(view: View, launch_ns: int) -> tuple[Origin, Scales, EventCosts]:
    if view.process.calibration:
        return "calibrated", _PARTLY_MEASURED, view.process.calibration
    runtime = view.platform.runtime
    costs = runtime.tracing
    if view.platform.tracer.costs:
        return ("estimated", _MEASURED, costs) if runtime.tracing_is_measured else ("guessed", _PARTLY_MEASURED, costs)
    cheapest = _cheapest_call_ns(view.recording.calls) / max(launch_ns, 1)
    return "guessed", _UNMEASURED, replace(costs, call_ns=min(int(cheapest * costs.at_launch_ns), costs.call_ns))


class _Recorded:
    """Counts what was recorded on each call's thread since the graph's call before it, the call itself included."""

    def __init__(self, view: View, calls: Calls) -> None:
        self._view, self._table, self._count = view, view.recording.calls, len(calls)
        thread, number = groups(compact(ints(self._table["thread"])))[0], np.full(len(self._table) + 1, NONE)
        number[calls.id] = np.arange(len(calls))
        following = number[
            nearest(np.where(number[:-1] == NONE, NONE, thread), thread, np.arange(len(thread)), forward=True)
        ]
        # What lies inside a call of the graph, such as the queries of a polling loop, is a part of that call.
        returned = np.append(np.where(calls.before == NONE, 0, calls.end[calls.before]), 0)
        counts = (ints(self._table["start_ns"]) >= returned[following]) & (following != NONE)
        self._rows = np.flatnonzero(counts & ~matches(self._table["domain"], "profiler".__eq__))
        self._call = following[self._rows]

    def calls(self) -> Ints:
        if not self._view.platform.tracer.omits_calls:
            return np.bincount(self._call, minlength=self._count)
        # A call that the tracer dropped has still used up a correlation id.
        correlation = np.maximum.accumulate(ints(self._table["correlation"]))
        numbered = np.diff(correlation, prepend=correlation[:1]).clip(1, thresholds.MOST_OMITTED_CALLS)
        return totals(self._call, numbered[self._rows], self._count)

    def events(self, column: str) -> Ints:
        if self._table[column].null_count < len(self._table):
            return totals(self._call, ints(self._table[column])[self._rows].clip(0), self._count)
        # A run directory of format 2 that has lost its raw files knows only how many there were.
        calls = self.calls()
        return calls * self._view.process.records_not_used.get(_COLUMNS[column], 0) // max(int(calls.sum()), 1)


def _of_framework(view: View, graph: Graph, recorded: _Recorded, costs: FrameworkCosts) -> Ints:
    """The costs follow the host's pace, which the launches and the usual time between them both show."""
    calls, operators = recorded.calls(), recorded.events("operators_before")
    if not len(calls):
        return calls
    nominal_ns = costs.call_ns * calls + (costs.operator_ns + costs.shapes_ns * view.process.records_shapes) * operators
    nominal_ns += costs.frame_ns * recorded.events("frames_before")
    nominal_ns += costs.allocation_ns * recorded.events("allocations_before")
    # On ROCm the omitted calls use up no ids, so the operators must stand for the program's own time.
    own_ns = np.maximum(costs.own_call_ns * calls, costs.own_operator_ns * operators)
    between, by_launches = graph.edges[Kind.BETWEEN_CALLS], graph.usual.call_ns / costs.at_launch_ns
    free_ns = between.lag_ns - between.overhead_ns
    by_gaps = np.median(free_ns / (nominal_ns + own_ns).clip(1))
    # Steady work or sleep before every launch is no slow host.
    pace = sqrt(by_launches * min(float(by_gaps), thresholds.SLOWEST_PACE * by_launches))
    cost_ns = np.minimum(nominal_ns * pace, free_ns.clip(0))
    return np.asarray(cost_ns * min(thresholds.MOST_TRACER_SHARE * free_ns.sum() / max(cost_ns.sum(), 1), 1), np.int64)


def _cheapest_call_ns(table: Table) -> int:
    """A call that does next to nothing takes what recording it takes. A trace may have no such call."""
    rows = matches(table["domain"], "runtime".__eq__)
    length = (ints(table["end_ns"]) - ints(table["start_ns"]))[rows]
    return int(np.quantile(length, thresholds.CHEAPEST_CALLS)) if len(length) else 0
