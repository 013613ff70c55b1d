"""Another rank came late to a collective."""

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_collectives
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.edits.durations import scaled, with_shorter_collectives
from hipstream_trace.analysis.graph.edits.host import with_shorter_pauses
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.schema import COMPUTE

_BY_ITS_CAUSE = {
    "host_late": "Look at the host of {name}: its data loader, its logging and checkpoints, and what shares its cores.",
    "compute": "Balance the work, such as sequence lengths, experts or stages. If it is balanced, the GPU of {name} "
    "is slow: check its clocks and temperature.",
    "blocking_copy": "Copies take longer on {name}: pin its buffers, and check its PCIe link and NUMA node.",
    "implicit_sync": "Frees and allocations stall {name}, as when it is short of memory.",
    "warm_up": "On {name}, code was loaded or a library started. Warm every rank up before tracing.",
    "profiler_overhead": "The profiler itself stalled {name}. Record again, with less.",
    "unknown": "The trace does not show what delays {name}. Check what shares the GPU, and record any missing calls.",
}


def _punctual(graph: Graph, _: Scenario) -> Graph:
    """The waits for the straggler go. If it is in this process, it also loses the time by which it was late."""
    work, culprit = graph.work, graph.collectives.culprit
    graph = with_shorter_collectives(graph, graph.collectives.for_straggler_ns)
    for device, (cause, late_ns) in culprit.own.items() if culprit else ():
        if cause == "compute":
            kernels = (work.category == COMPUTE) & (work.device == device) & work.selected
            graph = scaled(graph, kernels, max(1 - late_ns / max(work.length[kernels].sum(), 1), 0))
        else:
            graph = _hurried(graph, late_ns)
    return graph


def _hurried(graph: Graph, ns: int) -> Graph:
    """The host spends that much less time between its calls: out of its pauses first, and then out of the rest."""
    between, amid = graph.edges[Kind.BETWEEN_CALLS], graph.calls.amid_selection
    pauses, rest = graph.pause_ns * amid, (between.lag_ns - between.overhead_ns - graph.pause_ns).clip(0) * amid
    of_pauses = np.asarray(pauses * min(ns / max(pauses.sum(), 1), 1), np.int64)
    of_rest = np.asarray(rest * min(max(ns - pauses.sum(), 0) / max(rest.sum(), 1), 1), np.int64)
    return with_shorter_pauses(graph.with_lags(Kind.BETWEEN_CALLS, between.lag_ns - of_rest), of_pauses)


def _summary(case: Case) -> str:
    culprit = case.graph.collectives.culprit
    whom = f"{culprit.name}, or for a rank that it held up" if culprit else "a late rank"
    return case.told_of_collective(f"Collectives waited for {whom}")


def _remedy(case: Case) -> str:
    if culprit := case.graph.collectives.culprit:
        return _BY_ITS_CAUSE[culprit.cause].format(name=culprit.name)
    return "Give every GPU the same work, and keep its host ahead of it."


def _occurs(graph: Graph, beside: Changes) -> bool:
    """The straggler itself waits for nobody, and yet changes when it is asked for."""
    collectives = graph.collectives
    waits = collectives.for_straggler_ns[graph.work.measured[collectives.op]].any()
    return bool(waits or (collectives.culprit and beside.removes(Cause.STRAGGLER)))


RULE = Rule(
    find=lambda scenarios, _: of_collectives(scenarios.graph, scenarios.graph.collectives.for_straggler_ns),
    summary=_summary,
    remedy=_remedy,
    removal=Removal(Stage.DURATIONS, _punctual, "The late rank needs no more time than the others.", occurs=_occurs),
)
