"""Running kernels filled the GPU."""

from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import of_crowding

RULE = Rule(
    find=lambda scenarios, gpu: of_crowding(scenarios.graph_of(gpu), on_link=False),
    summary=lambda case: case.told("Ready kernels waited for room on the GPU"),
    remedy=lambda _: "More streams cannot help: only less work, or faster kernels.",
)
