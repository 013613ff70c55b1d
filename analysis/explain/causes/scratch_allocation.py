"""The runtime had to allocate a kernel's scratch memory first."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import Cause


def _waits(graph: Graph) -> Instances:
    ops = np.flatnonzero(graph.scratch_ns)
    return Instances.behind(ops, graph.work.before[ops], graph.scratch_ns[ops], proven=True)


def _remove(graph: Graph, _: Scenario) -> Graph:
    """What is left of such a delay has no known cause."""
    freed = (graph.scratch_ns > 0) & graph.work.selected
    cause = np.where(freed, np.int8(Cause.UNKNOWN), graph.delay_cause)
    return replace(graph, delay_ns=(graph.delay_ns - graph.scratch_ns * freed).clip(0), delay_cause=cause)


def _remedy(case: Case) -> str:
    if len(case.instances) == 1:
        return "It happened once. Run that kernel once before the part that counts."
    return (
        "The runtime frees a large scratch area after each use. Set HSA_NO_SCRATCH_RECLAIM=1, or raise "
        "HSA_SCRATCH_SINGLE_LIMIT, which both cost memory. Better, let the kernel spill less."
    )


RULE = Rule(
    find=lambda scenarios, gpu: _waits(scenarios.graph_of(gpu)),
    summary=lambda case: case.told_of_idle_gpu("A kernel waited for its scratch memory to be allocated"),
    remedy=_remedy,
    removal=Removal(
        Stage.DURATIONS,
        _remove,
        "The scratch memory is allocated beforehand, and stays.",
    ),
)
