"""The tracer slowed or stalled the host."""

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import of_activity
from hipstream_trace.analysis.model.causes import Cause


def _is_mostly_stalls(case: Case) -> bool:
    return bool(2 * sum(edges.tracer_ns.sum() for edges in case.graph.edges.values()) > case.lost_ns)


def _summary(case: Case) -> str:
    if _is_mostly_stalls(case):
        return case.told_of_idle_gpu("The profiler itself stalled the host")
    return "The tracer took the host's time for each event that it recorded."


RULE = Rule(
    find=lambda scenarios, device: of_activity(
        scenarios.graph, scenarios.activity(device), device, Cause.PROFILER_OVERHEAD
    ),
    summary=_summary,
    remedy=lambda _: "No change to the program is needed.",
)
