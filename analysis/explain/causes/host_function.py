"""A stream waited for a function that ran on the host."""

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.prepare.roles import Role


def _waits(graph: Graph) -> Instances:
    edges = graph.edges[Kind.HOST_FUNCTION]
    edges = edges[edges.target < len(graph.work)]
    ops = edges.target.astype(np.int64)
    return Instances.behind(ops, graph.work.before[ops], edges.lag_ns, proven=False)


def _remove(graph: Graph, _: Scenario) -> Graph:
    edges = graph.edges[Kind.HOST_FUNCTION]
    chosen = np.zeros(len(graph.nodes), np.bool_)
    chosen[: len(graph.work)], chosen[graph.nodes.first_return : -1] = graph.work.selected, graph.calls.amid_selection
    return graph.with_edges(Kind.HOST_FUNCTION, edges[~chosen[edges.target]])


def _summary(case: Case) -> str:
    calls = case.graph.calls
    rows = calls.id[np.flatnonzero(calls.having(Role.ENQUEUES_FUNCTION))[:1]]
    names = [printable(name, 60) for name in case.view.recording.calls["name"].take(rows).to_pylist()]
    return case.told_of_idle_gpu(f"A stream stood still for a function from {''.join(names) or 'the host'}")


RULE = Rule(
    find=lambda scenarios, gpu: _waits(scenarios.graph_of(gpu)),
    summary=_summary,
    remedy=lambda case: (
        f"Later work waits until a function from {case.runtime.name}LaunchHostFunc returns. Let it only wake a thread "
        "of your own, or enqueue it on another stream, behind an event."
    ),
    removal=Removal(
        Stage.DURATIONS,
        _remove,
        "No GPU work needs what the host functions do, so they run beside it.",
    ),
)
