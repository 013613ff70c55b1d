"""The tracer stalled the host."""

from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import of_activity
from hipstream_trace.analysis.model.causes import Cause

RULE = Rule(
    find=lambda scenarios, device: of_activity(
        scenarios.graph, scenarios.activity(device), device, Cause.PROFILER_OVERHEAD
    ),
    summary=lambda case: case.told_of_idle_gpu("The profiler itself stalled the host"),
    remedy=lambda _: "No change to the program is needed. Leave the start out with --from or --range.",
)
