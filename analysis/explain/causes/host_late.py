"""The host had not issued the work yet, and was not blocked: it was busy launching, or busy elsewhere."""

from dataclasses import replace

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import Instances, of_activity
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edits.graph_launch import beyond_capture
from hipstream_trace.analysis.graph.edits.host import with_shorter_lead_in, with_shorter_pauses
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, pick, search
from hipstream_trace.analysis.model.units import duration
from hipstream_trace.analysis.prepare.roles import Role, role_of


def _without_pauses(graph: Graph, _: Scenario) -> Graph:
    graph = with_shorter_pauses(graph, graph.pause_ns * graph.calls.amid_selection)
    return with_shorter_lead_in(graph, graph.lead_in_ns) if graph.lead_in_ns else graph


def _has_pauses(graph: Graph) -> bool:
    return graph.lead_in_ns > thresholds.START_UP_NS or bool(graph.pause_ns[graph.calls.amid_selection].any())


def _find(scenarios: Scenarios, gpu: Gpu) -> Instances:
    graph = scenarios.graph_of(gpu)
    found = of_activity(graph, scenarios.activity(gpu), gpu.device, Cause.HOST_LATE)
    if not graph.context.platform.tracer.unrecorded_wait:
        return found
    # A host that was in no call when the GPU ran dry may have been waiting for it.
    work, calls = graph.work, graph.calls
    before = work.last_ended(work.device, work.device[found.op], work.start[found.op])
    dry_from = pick(work.end, before)
    in_call = pick(calls.end, search(calls.start, dry_from, "right") - 1) >= dry_from
    return replace(found, proven=in_call | (before == NONE))


def _remedy(case: Case) -> str:
    if 2 * case.paused_ns >= case.lost_ns:
        advice = "Stay ahead of the GPU: move the host's work out of the loop, or into another thread or process."
        found, wait = case.instances, case.graph.context.platform.tracer.unrecorded_wait
        if wait and len(found) and not found.proven[found.worst]:
            return f"If the loop calls {wait}, take that out: this trace would not show it. {advice}"
        return advice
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
    find=_find,
    summary=lambda case: case.told_of_idle_gpu("The GPU ran dry before the host issued more"),
    remedy=_remedy,
    removal=Removal(
        Stage.HOST,
        _without_pauses,
        "The host's long pauses are gone, and its launches take as long as before.",
        occurs=lambda job, _: any(map(_has_pauses, job.graphs)),
    ),
)
