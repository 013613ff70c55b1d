"""The host had not issued the work yet, and was not blocked: it was busy launching, or busy elsewhere."""

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_activity
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edits.graph_launch import beyond_capture
from hipstream_trace.analysis.graph.edits.host import with_shorter_lead_in, with_shorter_pauses
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.units import duration
from hipstream_trace.analysis.prepare.roles import Role, role_of


def _without_pauses(graph: Graph, _: Scenario) -> Graph:
    graph = with_shorter_pauses(graph, graph.pause_ns * graph.calls.amid_selection)
    return with_shorter_lead_in(graph, graph.lead_in_ns) if graph.lead_in_ns else graph


def _has_pauses(graph: Graph) -> bool:
    return graph.lead_in_ns > thresholds.START_UP_NS or bool(graph.pause_ns[graph.calls.amid_selection].any())


def _remedy(case: Case) -> str:
    if 2 * case.paused_ns >= case.lost_ns:
        return "Stay ahead of the GPU: move the host's work out of the loop, or into another thread or process."
    if Role.LAUNCHES_GRAPH in role_of(case.call):
        return f"The time goes inside {case.call} itself. Launch less often, or with fewer nodes: fuse short kernels."
    if 2 * beyond_capture(case.graph) > 1:
        return (
            "The launches take longer than their work, and no graph can hold them: they depend on values that the host "
            "reads back. Keep those values on the GPU, with fixed shapes, or fuse short kernels."
        )
    worth_trying = 2 * case.gain_ns < case.lost_ns and not case.graph.calls.having(Role.LAUNCHES_GRAPH).any()
    gain_ns = case.gain_of(Changes(graph=True)) if worth_trying else 0
    if gain_ns <= thresholds.SMALLEST_FINDING * case.scenarios.baseline_span_ns(case.gpu):
        return "Stay ahead of the GPU: do less on the host between launches, or fuse short kernels."
    gain = duration(gain_ns)
    return f"The launches take longer than their work. Fuse short kernels, or capture a graph, which gains {gain}."


RULE = Rule(
    find=lambda scenarios, gpu: of_activity(
        scenarios.graph_of(gpu), scenarios.activity(gpu), gpu.device, Cause.HOST_LATE
    ),
    summary=lambda case: case.told_of_idle_gpu("The GPU ran dry before the host issued more"),
    remedy=_remedy,
    removal=Removal(
        Stage.HOST,
        _without_pauses,
        "The host's long pauses are gone, and its launches take as long as before.",
        occurs=lambda job, _: any(map(_has_pauses, job.graphs)),
    ),
)
