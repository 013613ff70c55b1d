"""Work on the null stream ordered the blocking streams."""

from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_edges
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.model.causes import Cause

RULE = Rule(
    find=lambda scenarios, gpu: of_edges(scenarios.graph_of(gpu), Kind.NULL_STREAM, Cause.NULL_STREAM),
    summary=lambda case: case.told("Ready work was held back by the null stream's ordering"),
    remedy=lambda case: (
        f"Move the null-stream work to its own stream, or create streams with {case.runtime.name}StreamNonBlocking."
    ),
    removal=Removal(
        Stage.STREAMS,
        lambda graph, _: graph.without_dependencies(Kind.NULL_STREAM, graph.work.selected, Cause.NULL_STREAM),
        "No work needs the order that the null stream gave it.",
    ),
)
