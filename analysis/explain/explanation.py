"""Explaining each process, or a whole job at once, and concluding with a verdict."""

from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import TypeAlias

from msgspec import structs

from hipstream_trace.analysis.explain import hidden_collectives, support, untraced_time
from hipstream_trace.analysis.explain.busy import Tuning, tuning_of, worth_tuning
from hipstream_trace.analysis.explain.contention import contention
from hipstream_trace.analysis.explain.findings import Writer, overviews
from hipstream_trace.analysis.explain.legs import legs
from hipstream_trace.analysis.explain.results import Contention, ExplainedDevice, Explanation, Finding, Limit
from hipstream_trace.analysis.explain.scenarios import Scenarios, without
from hipstream_trace.analysis.explain.untraced_time import UntracedTime
from hipstream_trace.analysis.explain.verdict import verdict
from hipstream_trace.analysis.explain.whole_job import replay_together
from hipstream_trace.analysis.graph.critical_path import WORK
from hipstream_trace.analysis.model.causes import AVOIDABLE
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.tracer_costs import NO_GIVEN_TIME, GivenTime
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import KINDS
from hipstream_trace.analysis.ranks.job import Job, with_job
from hipstream_trace.analysis.ranks.shared_gpus import measure_shared
from hipstream_trace.analysis.results import SCHEMA_VERSION
from hipstream_trace.analysis.traces.completeness import is_one_run
from hipstream_trace.analysis.traces.overview import source_of, warnings_of
from hipstream_trace.analysis.traces.trace_set import TraceSet

UNASKED_LIMIT = 100_000
"""Reports add findings unasked only up to this many operations in a process."""


@dataclass(frozen=True)
class Explained:
    """One process that waits for no other, or all those of a job."""

    devices: list[ExplainedDevice] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    time: UntracedTime | None = None
    walls: dict[str, int] = field(default_factory=dict)
    """The wall time without each avoidable cause."""
    tuning: Tuning | None = None


@dataclass(frozen=True)
class Grounds:
    """What a process's trace says of itself, before any replay."""

    warnings: dict[str, int]
    lacks: list[str] = field(default_factory=list)
    for_better_sites: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    contention: dict[int, Contention | None] = field(default_factory=dict)
    heavy_kernels: list[hidden_collectives.Candidate] = field(default_factory=list)


ProcessExplanation: TypeAlias = tuple[Grounds, Explained]


def explain(trace_set: TraceSet, known: GivenTime = NO_GIVEN_TIME) -> Explanation:
    trace_set, job = with_job(trace_set.of_measured_phases())
    if job.is_joined:
        return explain_job(trace_set, job, known)
    return assemble(trace_set, trace_set.map(partial(explain_process, known=known)), job)


def explain_process(view: View, known: GivenTime = NO_GIVEN_TIME) -> ProcessExplanation:
    grounds = _grounds(view)
    if not len(view.rows):
        return grounds, Explained()
    scenarios = Scenarios.of(view, known)
    found = overviews(scenarios, lambda gpu: grounds.contention[gpu.device])
    writer = Writer(scenarios, found, lambda _: view, trusted=not grounds.obstacles)
    return grounds, _explained(writer, [finding for gpu in scenarios.gpus for finding in writer.of_gpu(gpu)])


def assemble(trace_set: TraceSet, parts: list[tuple[Process, ProcessExplanation]], job: Job) -> Explanation:
    """Of processes that were explained apart. A worker cannot know a process's label, which depends on the others."""
    named = [
        replace(
            own,
            devices=[structs.replace(one, process=process.label) for one in own.devices],
            findings=[structs.replace(one, process=process.label) for one in own.findings],
        )
        for process, (_, own) in parts
    ]
    grounds = [(process, own) for process, (own, _) in parts]
    return _concluded(trace_set, job, grounds, named, [device for own in named for device in own.devices])


def explain_job(trace_set: TraceSet, job: Job, known: GivenTime = NO_GIVEN_TIME) -> Explanation:
    """The set's views must know their waits."""
    whole = replay_together(trace_set, job, known, _grounds)
    if not (scenarios := whole.scenarios):
        return _concluded(whole.trace_set, whole.job, whole.parts, [], [])
    grounds, subjects = {process.source: own for process, own in whole.parts}, scenarios.subjects
    found = overviews(scenarios, lambda gpu: grounds[subjects[gpu.subject].process.source].contention[gpu.device])
    view_of = lru_cache(2)(lambda subject: next(whole.trace_set.views([subjects[subject].process])))
    writer = Writer(scenarios, found, view_of, trusted=not any(own.obstacles for own in grounds.values()))
    accounted = max(scenarios.gpus, key=lambda gpu: (not scenarios.is_late(gpu), found[gpu].device.span_ns))
    explained, path = _explained(writer, writer.of_job(accounted)), scenarios.path(Changes())
    work = path.lengths()[WORK:]
    judged = structs.replace(found[accounted].device, limit=Limit(list(KINDS)[work.argmax()], int(work.max())))
    explanation = _concluded(whole.trace_set, whole.job, whole.parts, [explained], [judged])
    return structs.replace(explanation, lacks=whole.notes + explanation.lacks, job_path=legs(path, subjects))


def _grounds(view: View) -> Grounds:
    if not len(view.rows):
        return Grounds(view.warnings())
    return Grounds(
        view.warnings(),
        support.lacks(view.recording),
        support.for_better_sites(view),
        support.obstacles(view),
        {device: contention(Operations.on_gpu(view, device)) for device in Operations.selected(view).by_gpu()},
        hidden_collectives.candidates(view),
    )


def _explained(writer: Writer, findings: list[Finding]) -> Explained:
    scenarios = writer.scenarios
    walls = {
        cause.label: scenarios.wall_ns(without({cause} & {*scenarios.removable}))
        for cause in AVOIDABLE
        if writer.trusted
    }
    devices = [own.device for own in writer.overviews.values()]
    tuning = tuning_of(scenarios, devices, writer.view_of, trusted=writer.trusted)
    return Explained(devices, findings, untraced_time.of_scenarios(scenarios), walls, tuning)


def _concluded(
    trace_set: TraceSet,
    job: Job,
    grounds: list[tuple[Process, Grounds]],
    parts: list[Explained],
    judged: list[ExplainedDevice],
) -> Explanation:
    """The verdict is about the GPUs in `judged`."""
    findings, devices = (
        [one for part in parts for one in part.findings],
        [one for part in parts for one in part.devices],
    )
    counts = [(process, own.warnings) for process, own in grounds]
    warnings = warnings_of(trace_set, counts, job.warnings, has_work=bool(devices))
    processes, doubted = [process for process, _ in grounds], []
    times = [part.time for part in parts if part.time]
    time = untraced_time.of_slowest(times) if times else None
    if is_one_run(trace_set, processes):
        doubted = support.job_obstacles(warnings, (own for _, own in counts))
        walls = [part.walls for part in parts if part.time]
        # What the whole job gains is unknown if any process cannot be replayed.
        known = walls[0] if time and all(walls) and not doubted else {}
        gains = {cause: max(time.baseline_ns - max(own[cause] for own in walls), 0) for cause in known if time}
        findings = [structs.replace(one, gain_ns=gains.get(one.cause)) for one in findings]
    # A pipeline's stages wait for each other by design.
    sources = {process.label: process.source for process in processes if not any(peer.stage for peer in job.peers)}
    waited = sum(job.waited_ns.get(sources.get(device.process, ""), 0) for device in judged)
    unseen = f"a part of the job is missing (see the warning {doubted[0]})" if doubted else ""
    unseen = "one rank cannot show whether it waits for the others" if support.lacks_peers(processes, job) else unseen
    has_sites = any(finding.sites and finding.avoidable for finding in findings)
    lacks = [lack for _, own in grounds for lack in own.lacks + own.for_better_sites * has_sites]
    unlisted = hidden_collectives.notes([kernel for _, own in grounds for kernel in own.heavy_kernels])
    explanation = Explanation(
        schema_version=SCHEMA_VERSION,
        source=source_of(trace_set, processes),
        run=trace_set.run,
        selection=trace_set.selection,
        verdict=verdict(findings, judged, [code for _, own in grounds for code in own.obstacles], waited, unseen, time),
        findings=sorted(findings, key=lambda finding: -finding.lost_ns),
        devices=devices,
        lacks=list(
            dict.fromkeys([*unlisted, *(time.notes if time else ()), *lacks])
        ),  # the terminal shows the first alone
        warnings=warnings,
        straggler=job.straggler,
        unequal_stage=job.unequal_stage,
        busy_rows=worth_tuning(
            [part.tuning for part in parts if part.time], trusted=not doubted and is_one_run(trace_set, processes)
        ),
        shared_gpus=measure_shared(trace_set, job.shared),
    )
    return untraced_time.described(explanation, time) if time else explanation
