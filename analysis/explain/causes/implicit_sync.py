"""The host sat in a free, an allocation or any other call that blocked without saying so."""

import re

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_blocking_calls
from hipstream_trace.analysis.graph.edits.host import unblocked
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.gpus import has_sound_async_allocator
from hipstream_trace.analysis.prepare.roles import Role, role_of


def _waits_for_its_work(case: Case) -> bool:
    return bool(len(case.instances) and case.graph.waits.for_own_work[case.instances.call[case.instances.worst]])


def _summary(case: Case) -> str:
    if _waits_for_its_work(case):
        return case.told(f"{case.call} blocked the host until its own work had ended")
    return case.told("Work was not issued because the host sat in a free or another call that blocks")


def _remedy(case: Case) -> str:
    if _waits_for_its_work(case):
        unset = f"Unset {case.runtime.serializing_settings}"
        if Role.LAUNCHES_GRAPH in role_of(case.call):
            return f"This {case.call} blocks. Call it from a thread of its own, or with fewer nodes. {unset}, if set."
        return f"{unset}: that is the likely cause."
    if Role.ALLOCATES not in role_of(case.call):
        return (
            f"This {case.call} waited for the GPU, which it need not do. Move it after the launches that it holds up."
        )
    has_async_form = re.search("(?<!Host)(?:Malloc|MemAlloc|Free)$|Memset", case.call)
    may_use_it = has_async_form and (
        "Memset" in case.call or has_sound_async_allocator(case.view.process.gpu(case.gpu.device))
    )
    plain = f"Move this {case.call} out of the loop and reuse what it handles"
    plain += ", or use its Async form." if may_use_it else "."
    cached = f"Let PyTorch keep its memory: this {case.call} comes from empty_cache(), or a cache that is off or full."
    return case.advice(plain, in_pytorch=cached if re.search("alloc|Alloc|Free", case.call) else plain)


RULE = Rule(
    find=lambda scenarios, gpu: of_blocking_calls(scenarios.graph_of(gpu), gpu.device, Cause.IMPLICIT_SYNC),
    summary=_summary,
    remedy=_remedy,
    removal=Removal(
        Stage.HOST,
        lambda graph, _: unblocked(graph, Cause.IMPLICIT_SYNC),
        "The frees, allocations and other blocking calls between launches are gone.",
    ),
)
