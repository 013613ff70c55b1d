"""Another traced process had the GPU."""

from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import of_activity
from hipstream_trace.analysis.model.causes import Cause

RULE = Rule(
    find=lambda scenarios, gpu: of_activity(
        scenarios.graph_of(gpu), scenarios.activity(gpu), gpu.device, Cause.SHARED_GPU
    ),
    summary=lambda case: case.told_of_idle_gpu("Ready work waited while another process had the same GPU"),
    remedy=lambda _: "If that is not meant, give each process a GPU of its own, chosen by its local rank.",
)
