"""Explaining each process, and putting the processes together with a verdict."""

from dataclasses import dataclass, field
from functools import partial

import msgspec

from hipstream_trace.analysis.explain import support, untraced_time
from hipstream_trace.analysis.explain.findings import explain_device
from hipstream_trace.analysis.explain.job_time import Standing, delays
from hipstream_trace.analysis.explain.results import ExplainedDevice, Explanation, Finding
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.untraced_time import UntracedTime
from hipstream_trace.analysis.explain.verdict import verdict
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.tracer_costs import NO_GIVEN_TIME, GivenTime
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import Job, with_job
from hipstream_trace.analysis.results import SCHEMA_VERSION
from hipstream_trace.analysis.traces.completeness import is_one_run
from hipstream_trace.analysis.traces.overview import source_of, warnings_of
from hipstream_trace.analysis.traces.trace_set import TraceSet

UNASKED_LIMIT = 100_000
"""Reports add findings unasked only up to this many operations in a process."""


@dataclass(frozen=True)
class ProcessExplanation:
    warnings: dict[str, int]
    devices: list[ExplainedDevice] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    lacks: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    standing: Standing | None = None
    time: UntracedTime | None = None
    walls: dict[str, int] = field(default_factory=dict)
    """The process's wall time as a part of the job, without each avoidable cause."""


def explain_process(view: View, known: GivenTime = NO_GIVEN_TIME) -> ProcessExplanation:
    if not len(view.rows):
        return ProcessExplanation(view.warnings())
    scenarios, obstacles = Scenarios(view, known), support.obstacles(view)
    parts = [explain_device(scenarios, device, trusted=not obstacles) for device in scenarios.devices]
    findings, lacks = [finding for _, found in parts for finding in found], support.lacks(view.recording)
    if any(finding.sites and finding.avoidable for finding in findings):
        lacks += support.for_better_sites(view)
    devices, walls = [device for device, _ in parts], {} if obstacles else scenarios.walls_in_job()
    time = untraced_time.of_process(scenarios)
    return ProcessExplanation(view.warnings(), devices, findings, lacks, obstacles, scenarios.standing, time, walls)


def explain(trace_set: TraceSet, known: GivenTime = NO_GIVEN_TIME) -> Explanation:
    trace_set, job = with_job(trace_set.of_measured_phases())
    return assemble(trace_set, trace_set.map(partial(explain_process, known=known)), job)


def assemble(trace_set: TraceSet, parts: list[tuple[Process, ProcessExplanation]], job: Job) -> Explanation:
    named = msgspec.structs.replace
    findings = [
        named(one, process=process.label, rank=process.rank) for process, part in parts for one in part.findings
    ]
    counts = [(process, part.warnings) for process, part in parts]
    warnings = warnings_of(trace_set, counts, job.warnings, has_work=any(part.devices for _, part in parts))
    processes, doubted = [process for process, _ in parts], []
    if is_one_run(trace_set, processes):
        doubted = support.job_obstacles(warnings, (part.warnings for _, part in parts))
        gains = {} if doubted else _gains([part for _, part in parts])
        findings = [named(one, gain_ns=gains.get(one.cause)) for one in findings]
    devices = [named(one, process=process.label, rank=process.rank) for process, part in parts for one in part.devices]
    waited = sum(job.waited_ns.get(process.source, 0) for process, _ in parts)
    unseen = f"a part of the job is missing (see the warning {doubted[0]})" if doubted else ""
    unseen = "one rank cannot show whether it waits for the others" if support.lacks_peers(processes, job) else unseen
    times = [part.time for _, part in parts if part.time]
    time, obstacles = (
        untraced_time.of_job(times) if times else None,
        [code for _, part in parts for code in part.obstacles],
    )
    lacks = [*(time.notes if time else ()), *(lack for _, part in parts for lack in part.lacks)]
    explanation = Explanation(
        schema_version=SCHEMA_VERSION,
        source=source_of(trace_set, processes),
        run=trace_set.run,
        selection=trace_set.selection,
        verdict=verdict(findings, devices, obstacles, waited, unseen, time),
        findings=sorted(findings, key=lambda finding: -finding.lost_ns),
        devices=devices,
        lacks=list(dict.fromkeys(lacks)),  # the terminal shows the first alone
        warnings=warnings,
        straggler=job.straggler,
    )
    return untraced_time.described(explanation, time) if time else explanation


def _gains(parts: list[ProcessExplanation]) -> dict[str, int]:
    """What the whole job gains without each cause. That is unknown if any process cannot be replayed."""
    standings = [part.standing for part in parts if part.standing]
    walls = [part.walls for part in parts if part.standing]
    if not walls or not all(walls):
        return {}

    def gain(cause: str) -> int:
        added = delays(standings, without_straggler=cause == Cause.STRAGGLER.label)
        return max(one.wall_ns for one in standings) - max(walls[index][cause] + ns for index, ns in added.items())

    return {cause: max(gain(cause), 0) for cause in walls[0]}
