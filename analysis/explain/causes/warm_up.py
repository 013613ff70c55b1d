"""A one-off cost: loading a module, starting a library or creating a stream."""

from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import of_activity
from hipstream_trace.analysis.model.causes import Cause

RULE = Rule(
    find=lambda scenarios, gpu: of_activity(
        scenarios.graph_of(gpu), scenarios.activity(gpu), gpu.device, Cause.WARM_UP
    ),
    summary=lambda case: case.told_of_idle_gpu("Code was loaded, or a library or a stream was started"),
    remedy=lambda _: "It happens once. Warm up before tracing, or leave it out with --skip, --from or --range.",
)
