"""A stream waited for an event of another, which the work does not seem to need."""

from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_edges
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.model.causes import Cause

RULE = Rule(
    find=lambda scenarios, gpu: of_edges(scenarios.graph_of(gpu), Kind.EVENT, Cause.EVENT_WAIT),
    summary=lambda case: case.told("Ready work waited for an event of another stream"),
    remedy=lambda _: "If the waiting work does not need that result, drop the wait or record the event earlier.",
    removal=Removal(
        Stage.STREAMS,
        lambda graph, _: graph.without_dependencies(Kind.EVENT, graph.work.selected, Cause.EVENT_WAIT),
        "Only the events from an upload to a kernel, or from a kernel to a download, are needed.",
    ),
)
