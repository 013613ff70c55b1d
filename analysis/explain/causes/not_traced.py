"""Tracing was paused, or work that was launched before it began still ran."""

from dataclasses import replace

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import Instances, of_activity
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.model.causes import Cause


def _find(scenarios: Scenarios, gpu: Gpu) -> Instances:
    """A pause is on record, and earlier work is a guess."""
    found = of_activity(scenarios.graph_of(gpu), scenarios.activity(gpu), gpu.device, Cause.NOT_TRACED)
    return replace(found, proven=scenarios.graph_of(gpu).delay_cause[found.op] != Cause.NOT_TRACED)


def _was_paused(case: Case) -> bool:
    return bool(case.instances.proven[case.instances.worst]) if len(case.instances) else True


RULE = Rule(
    _find,
    summary=lambda case: case.told_of_idle_gpu(
        "Tracing was paused" if _was_paused(case) else "Work from before the trace began seems to have held a stream"
    ),
    remedy=lambda case: (
        "The GPU may well have been busy. Choose one traced stretch with --from and --to, or --range."
        if _was_paused(case)
        else "Synchronize before tracing starts, or leave the start out with --skip or --from."
    ),
)
