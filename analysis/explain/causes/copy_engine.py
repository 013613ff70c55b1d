"""A copy in the same direction held the link."""

from hipstream_trace.analysis.explain.causes import Rule
from hipstream_trace.analysis.explain.instances import of_crowding

RULE = Rule(
    find=lambda scenarios, gpu: of_crowding(scenarios.graph_of(gpu), on_link=True),
    summary=lambda case: case.told("Ready copies waited for another in the same direction"),
    remedy=lambda _: "Copies in one direction share a link: only moving fewer bytes helps.",
)
