"""Tracing was paused, a copy was not recorded, or work that was launched before it began still ran."""

from dataclasses import replace

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import Instances, of_activity
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.prepare.roles import Role, role_of
from hipstream_trace.analysis.readers import remedy_for


def _find(scenarios: Scenarios, gpu: Gpu) -> Instances:
    """A pause is on record, and earlier work is a guess."""
    found = of_activity(scenarios.graph_of(gpu), scenarios.activity(gpu), gpu.device, Cause.NOT_TRACED)
    return replace(found, proven=scenarios.graph_of(gpu).delay_cause[found.op] != Cause.NOT_TRACED)


def _words(case: Case) -> tuple[str, str]:
    if Role.COPIES in role_of(case.call):
        return "The host sat in a copy that has no record", remedy_for(case.view.process, "copy_without_record")
    if not len(case.instances) or case.instances.proven[case.instances.worst]:
        return (
            "Tracing was paused",
            "The GPU may well have been busy. Choose one traced stretch with --from and --to, or --range.",
        )
    return (
        "Work from before the trace began seems to have held a stream",
        "Synchronize before tracing starts, or leave the start out with --skip or --from.",
    )


RULE = Rule(
    _find,
    summary=lambda case: case.told_of_idle_gpu(_words(case)[0]),
    remedy=lambda case: _words(case)[1] or "Record the copies too.",
)
