"""The explanation of one GPU: the sums of its attribution, and a finding for each large cause."""

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import rule_of
from hipstream_trace.analysis.explain.contention import contention
from hipstream_trace.analysis.explain.evidence import evidence_of
from hipstream_trace.analysis.explain.results import ExplainedDevice, Finding, Limit
from hipstream_trace.analysis.explain.scenarios import Scenarios, without
from hipstream_trace.analysis.explain.shares import account_for
from hipstream_trace.analysis.explain.sites import find_sites
from hipstream_trace.analysis.graph.assumptions import Cost
from hipstream_trace.analysis.graph.critical_path import PARTS, WORK
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.work_kinds import KINDS


def explain_device(scenarios: Scenarios, device: int, *, trusted: bool) -> tuple[ExplainedDevice, list[Finding]]:
    """Unless the trace is `trusted`, nothing is proven and no gain is given."""
    overview, gains = _overview(scenarios, device)
    least = thresholds.SMALLEST_FINDING * overview.baseline_ns
    lost = {cause: overview.critical_path.get(cause.label, 0) for cause in Cause}
    large = [cause for cause in Cause if lost[cause] > least and cause < Cause.DISPATCH]
    return overview, [
        _finding(scenarios, device, cause, lost[cause], gains.get(cause), large, trusted) for cause in large
    ]


def _overview(scenarios: Scenarios, device: int) -> tuple[ExplainedDevice, dict[Cause, int]]:
    """Also gives what removing each cause alone gains."""
    gpu, measured = scenarios.view.process.gpu(device), scenarios.recorded.measured
    slowed = contention(Operations.on_gpu(scenarios.view, device))
    rows, gains = account_for(scenarios, device)
    blamed, running = rows.totals(rows.blame), rows.totals(rows.activity)[WORK:]
    overview = ExplainedDevice(
        process="",
        device=device,
        name=gpu.name,
        arch=gpu.arch,
        span_ns=scenarios.recorded.span_ns(device),
        baseline_ns=scenarios.baseline_span_ns(device),
        critical_path={PARTS[part]: int(blamed[part]) for part in np.argsort(-blamed, kind="stable") if blamed[part]},
        limit=Limit(work=list(KINDS)[running.argmax()], ns=int(running.max())),
        contention=slowed,
        busy_ns=int(measured[measured.group == device].as_one_group().merged().lengths(1)[0]),
    )
    return overview, gains


def _finding(
    scenarios: Scenarios,
    device: int,
    cause: Cause,
    lost_ns: int,
    gain_ns: int | None,
    large: list[Cause],
    trusted: bool,
) -> Finding:
    """`gain_ns` is None for a cause of which nothing can be removed."""
    found, rule, graph, view = scenarios.instances(device, cause), rule_of(cause), scenarios.graph, scenarios.view
    found = found[found.ns > min(found.ns.max() // 10, thresholds.SIGNIFICANT_WAIT_NS)] if found.ns.any() else found
    evidence, sites = evidence_of(graph, view, cause, found), find_sites(graph, view.recording, found, lost_ns)
    case = Case(scenarios, device, found, {item.role: item for item in evidence}, sites, lost_ns, gain_ns or 0, trusted)
    # The launches' own time gains nothing when the pauses go, and yet no other cause hides it.
    removed_ns = scenarios.untraced.pause_ns.sum() if cause == Cause.HOST_LATE else lost_ns
    hidden = gain_ns is not None and 2 * gain_ns < lost_ns <= 2 * removed_ns
    own_gain = case.gain_ns if cause.avoidable and trusted else None
    is_sure = trusted and not _rests_on_estimate(scenarios, device, cause, lost_ns, gain_ns or 0)
    return Finding(
        cause=cause.label,
        avoidable=cause.avoidable,
        confidence="proven" if is_sure and len(found) and found.proven[found.worst] else "likely",
        lost_ns=lost_ns,
        share_of_span=lost_ns / scenarios.recorded.span_ns(device),
        count=len(found),
        device=device,
        summary=rule.summary(case),
        evidence=evidence,
        remedy=rule.remedy(case),
        sites=sites,
        gain_ns=own_gain,
        gpu_gain_ns=own_gain,
        pays_with=[other.label for other in large if hidden and other.avoidable and other != cause],
    )


def _rests_on_estimate(scenarios: Scenarios, device: int, cause: Cause, lost_ns: int, gain_ns: int) -> bool:
    """Whether another cost of the tracer would give the finding another size."""
    is_given = scenarios.baseline.origin == "given"
    if not scenarios.baseline.cost:
        return False
    if cause == Cause.PROFILER_OVERHEAD:
        return not is_given and lost_ns - scenarios.graph.stalled_ns > thresholds.MOST_UNSURE * lost_ns
    if 2 * gain_ns >= lost_ns:
        other_ns = scenarios.gain_ns(without([cause]), device, Cost.LEAST if is_given else Cost.NOTHING)
        return abs(other_ns - gain_ns) > thresholds.MOST_UNSURE * gain_ns
    unsure_ns = scenarios.unchanged(Cost.LEAST).span_ns[device] - scenarios.unchanged(Cost.MOST).span_ns[device]
    return unsure_ns > thresholds.MOST_UNSURE * lost_ns
