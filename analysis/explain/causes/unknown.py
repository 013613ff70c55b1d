"""The trace does not show why the work started late."""

from hipstream_trace.analysis.explain.case import Case, operation
from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import of_activity
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.readers import remedy_for


def _summary(case: Case) -> str:
    what, waiter, after = (
        "Work started late, and the trace does not show why",
        case.evidence.get("waited"),
        case.evidence.get("after"),
    )
    if waiter and after and waiter.start_ns - after.end_ns <= thresholds.HANDOVER_NS:
        return case.told(what, f", as soon as {operation(after)} ended, though no record orders the two")
    return case.told_of_idle_gpu(what)


def _remedy(case: Case) -> str:
    if not len(case.graph.calls):
        return "Record the calls too, which show when the host issued each operation."
    if len(case.instances) and case.graph.calls.of_op[case.instances.op[case.instances.worst]] == NONE:
        advice = remedy_for(case.view.process, "operation_without_call")
        return f"The trace lacks the calls that launched this work. {advice}".strip()
    return "Look at that moment in the timeline. Another process on the GPU, or an untraced wait, can do this."


RULE = Rule(
    lambda scenarios, gpu: of_activity(scenarios.graph_of(gpu), scenarios.activity(gpu), gpu.device, Cause.UNKNOWN),
    _summary,
    _remedy,
)
