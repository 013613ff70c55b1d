"""The host sat in an explicit synchronize before it issued the work."""

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_blocking_calls
from hipstream_trace.analysis.graph.edits.host import unblocked
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.causes import Cause

KEEP_RESULTS_ON_THE_GPU = "Keep results on the GPU until the loop ends: .item(), .cpu() and synchronize() all wait."


def _remedy(case: Case) -> str:
    if api_names.WAIT_FOR_SIGNAL.match(case.call):
        return (
            "Chain the parts by their signals, and wait once at the end. In OpenMP, give the target regions nowait and "
            "depend clauses."
        )
    if api_names.WAIT_FOR_RESULT.match(case.call):
        return (
            "Keep results on the GPU, or read them a few steps later: float(), print(), np.asarray() and "
            "block_until_ready() all wait."
        )
    return case.advice(
        f"Issue all the work first and synchronize once. "
        f"Order streams with {case.runtime.name}StreamWaitEvent instead.",
        in_pytorch=KEEP_RESULTS_ON_THE_GPU
        if case.uploaded_bytes is None
        else "Upload with non_blocking=True, and do not synchronize after it.",
    )


RULE = Rule(
    find=lambda scenarios, gpu: of_blocking_calls(scenarios.graph_of(gpu), gpu.device, Cause.HOST_SYNC),
    summary=lambda case: case.told("Work was not issued because the host sat in a synchronize"),
    remedy=_remedy,
    removal=Removal(
        Stage.HOST,
        lambda graph, _: unblocked(graph, Cause.HOST_SYNC),
        "The host needs no result before the end, and no synchronize protects a buffer.",
    ),
)
