"""The host sat in a free, an allocation or any other call that blocked without saying so."""

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_blocking_calls
from hipstream_trace.analysis.graph.edits.host import unblocked
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.prepare.roles import Role, role_of


def _remedy(case: Case) -> str:
    if Role.ALLOCATES not in role_of(case.call):
        return (
            f"This {case.call} waited for the GPU, which it need not do. Move it after the launches that it holds up."
        )
    return case.advice(
        f"Move this {case.call} out of the loop and reuse what it handles, or use its Async form, if any.",
        in_pytorch=f"Let PyTorch keep its memory: this {case.call} comes from empty_cache(), "
        "or a cache that is off or full.",
    )


RULE = Rule(
    find=lambda scenarios, gpu: of_blocking_calls(scenarios.graph_of(gpu), gpu.device, Cause.IMPLICIT_SYNC),
    summary=lambda case: case.told("Work was not issued because the host sat in a free or another call that blocks"),
    remedy=_remedy,
    removal=Removal(
        Stage.HOST,
        lambda graph, _: unblocked(graph, Cause.IMPLICIT_SYNC),
        "The frees, allocations and other blocking calls between launches are gone.",
    ),
)
