"""The tracer slowed or stalled the host."""

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import of_activity
from hipstream_trace.analysis.model.causes import Cause


def _summary(case: Case) -> str:
    stalled = [peer.name for peer in case.scenarios.job.peers if peer.late_by == Cause.PROFILER_OVERHEAD.label]
    if stalled and not case.scenarios.is_late(case.gpu):
        return f"Collectives waited for {stalled[0]}, which the profiler itself stalled."
    if 2 * case.graph.stalled_ns > case.lost_ns:
        return case.told_of_idle_gpu("The profiler itself stalled the host")
    return "The tracer took time for each event that it recorded."


RULE = Rule(
    find=lambda scenarios, gpu: of_activity(
        scenarios.graph_of(gpu), scenarios.activity(gpu), gpu.device, Cause.PROFILER_OVERHEAD
    ),
    summary=_summary,
    remedy=lambda _: "No change to the program is needed.",
)
