"""The sums of each GPU's attribution, and a finding for each large cause."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import rule_of
from hipstream_trace.analysis.explain.evidence import evidence_of, worst_wait
from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.results import Contention, ExplainedDevice, Finding, Limit
from hipstream_trace.analysis.explain.scenarios import Scenarios, without
from hipstream_trace.analysis.explain.shares import accounts
from hipstream_trace.analysis.explain.sites import find_sites
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.graph.assumptions import Cost
from hipstream_trace.analysis.graph.critical_path import PARTS, WORK
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import KINDS

_ALIKE = 4
"""A GPU shares a job's finding if the cause holds it up for at least one in so many parts of the longest time."""


@dataclass(frozen=True)
class Overview:
    device: ExplainedDevice
    gains: dict[Cause, int]
    """What removing each cause alone gains on this GPU."""

    @property
    def large(self) -> dict[Cause, int]:
        """The causes that are worth a finding, with their losses."""
        least, lost = thresholds.SMALLEST_FINDING * self.device.baseline_ns, self.device.critical_path
        return {
            cause: lost[cause.label] for cause in Cause if lost.get(cause.label, 0) > least and cause < Cause.DISPATCH
        }


def overviews(scenarios: Scenarios, slowed: Callable[[Gpu], Contention | None]) -> dict[Gpu, Overview]:
    found = {}
    for gpu, (rows, gains) in accounts(scenarios):
        process, measured = scenarios.subjects[gpu.subject].process, scenarios.recorded[gpu.subject].measured
        blamed, running = rows.totals(rows.blame), rows.totals(rows.activity)[WORK:]
        device = ExplainedDevice(
            process=process.label,
            rank=process.rank,
            device=gpu.device,
            name=process.gpu(gpu.device).name,
            arch=process.gpu(gpu.device).arch,
            span_ns=scenarios.recorded_times.span_ns[gpu],
            baseline_ns=scenarios.baseline_span_ns(gpu),
            critical_path={
                PARTS[part]: int(blamed[part]) for part in np.argsort(-blamed, kind="stable") if blamed[part]
            },
            limit=Limit(work=list(KINDS)[running.argmax()], ns=int(running.max())),
            contention=slowed(gpu),
            busy_ns=int(measured[measured.group == gpu.device].as_one_group().merged().lengths(1)[0]),
        )
        found[gpu] = Overview(device, gains)
    return {gpu: found[gpu] for gpu in scenarios.gpus}


@dataclass(frozen=True)
class Writer:
    """Writes the findings of some scenarios."""

    scenarios: Scenarios
    overviews: dict[Gpu, Overview]
    view_of: Callable[[int], View]
    """Gives a subject's view."""
    trusted: bool
    """Unless the trace is, nothing is proven and no gain is given."""

    def of_gpu(self, gpu: Gpu) -> list[Finding]:
        return [self._finding(gpu, cause, self.overviews[gpu]) for cause in self.overviews[gpu].large]

    def of_job(self, longest: Gpu) -> list[Finding]:
        """Each cause that the longest GPU loses time to, once. That GPU waits for all the others, so a cause that
        hardly occurs on it is told from one on which it does."""
        findings, scenarios = [], self.scenarios
        for cause in self.overviews[longest].large:
            losing = (gpu for gpu in scenarios.gpus if cause in self.overviews[gpu].large)
            ns = {gpu: int(scenarios.instances(gpu, cause).ns.sum()) for gpu in losing}
            most = max(ns, key=ns.__getitem__)
            alike = [gpu for gpu in ns if _ALIKE * ns[gpu] >= ns[most]]
            finding = self._finding(longest if longest in alike else most, cause, self.overviews[longest])
            names = dict.fromkeys(scenarios.subjects[gpu.subject].process.label for gpu in alike)
            findings.append(structs.replace(finding, processes=list(names)))
        return findings

    def _finding(self, gpu: Gpu, cause: Cause, overview: Overview) -> Finding:
        """The evidence is from that GPU, and the times from the overview, so that a job's findings add up."""
        scenarios, told, rule = self.scenarios, self.overviews[gpu].device, rule_of(cause)
        lost_ns, gain_ns = overview.large[cause], overview.gains.get(cause)
        every = scenarios.instances(gpu, cause)
        found, graph, view = _significant(every), scenarios.graph_of(gpu), self.view_of(gpu.subject)
        evidence = evidence_of(graph, view, cause, found)
        subject, places = (rule.find_sites and rule.find_sites(scenarios)) or (gpu.subject, found)
        recording = self.view_of(subject).recording
        sites = find_sites(scenarios.subjects[subject].graph, recording, _significant(places), lost_ns)
        roles = {item.role: item for item in evidence}
        case = Case(scenarios, gpu, view, found, roles, sites, lost_ns, gain_ns or 0, self.trusted)
        # The launches' own time gains nothing when the pauses go, and yet no other cause hides it.
        removed_ns = case.paused_ns if cause == Cause.HOST_LATE else lost_ns
        hidden = gain_ns is not None and 2 * gain_ns < lost_ns <= 2 * removed_ns
        own_gain = case.gain_ns if cause.avoidable and self.trusted else None
        is_sure = self.trusted and not _rests_on_estimate(scenarios, gpu, cause, lost_ns, gain_ns or 0)
        pays_with = [other.label for other in overview.large if hidden and other.avoidable and other != cause]
        # The recording may show little of a wait that only another fix would bring out.
        is_latent = bool(pays_with and len(found)) and 2 * int(every.ns.sum()) < lost_ns
        latent = " Most of that time would be lost only once other causes are fixed." * is_latent
        return Finding(
            cause=cause.label,
            avoidable=cause.avoidable,
            confidence="proven" if is_sure and not is_latent and len(found) and found.proven[found.worst] else "likely",
            lost_ns=lost_ns,
            share_of_span=lost_ns / overview.device.span_ns,
            count=len(found),
            process=told.process,
            rank=told.rank,
            device=gpu.device,
            summary=rule.summary(case) + latent,
            evidence=evidence,
            remedy=rule.remedy(case),
            sites=sites,
            gain_ns=own_gain,
            gpu_gain_ns=own_gain,
            pays_with=pays_with,
            worst_wait=worst_wait(cause, roles, found),
        )


def _significant(found: Instances) -> Instances:
    return found[found.ns > min(found.ns.max() // 10, thresholds.SIGNIFICANT_WAIT_NS)] if found.ns.any() else found


def _rests_on_estimate(scenarios: Scenarios, gpu: Gpu, cause: Cause, lost_ns: int, gain_ns: int) -> bool:
    """Whether another cost of the tracer would give the finding another size."""
    is_given = scenarios.baseline.origin == "given"
    if not scenarios.baseline.costs:
        return False
    if cause == Cause.PROFILER_OVERHEAD:
        stalled_ns = max(subject.graph.stalled_ns for subject in scenarios.subjects)
        return not is_given and lost_ns - stalled_ns > thresholds.MOST_UNSURE * lost_ns
    if 2 * gain_ns >= lost_ns:
        other_ns = scenarios.gain_ns(without([cause]), gpu, Cost.LEAST if is_given else Cost.NOTHING)
        return abs(other_ns - gain_ns) > thresholds.MOST_UNSURE * gain_ns
    unsure_ns = scenarios.unchanged(Cost.LEAST).span_ns[gpu] - scenarios.unchanged(Cost.MOST).span_ns[gpu]
    return unsure_ns > thresholds.MOST_UNSURE * lost_ns
