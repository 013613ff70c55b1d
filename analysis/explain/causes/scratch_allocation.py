"""The runtime had to allocate a kernel's scratch memory first."""

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_delays
from hipstream_trace.analysis.graph.edits.durations import without_delays
from hipstream_trace.analysis.model.causes import Cause


def _remedy(case: Case) -> str:
    if len(case.instances) == 1:
        return "It happened once. Run that kernel once before the part that counts."
    return (
        "The runtime frees a large scratch area after each use. Set HSA_NO_SCRATCH_RECLAIM=1, or raise "
        "HSA_SCRATCH_SINGLE_LIMIT, which both cost memory. Better, let the kernel spill less."
    )


RULE = Rule(
    find=lambda scenarios, gpu: of_delays(scenarios.graph_of(gpu), Cause.SCRATCH_ALLOCATION, proven=True),
    summary=lambda case: case.told_of_idle_gpu("A kernel waited for its scratch memory to be allocated"),
    remedy=_remedy,
    removal=Removal(
        Stage.DURATIONS,
        lambda graph, _: without_delays(graph, Cause.SCRATCH_ALLOCATION),
        "The scratch memory is allocated beforehand, and stays.",
    ),
)
