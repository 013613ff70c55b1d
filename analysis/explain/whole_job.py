"""Having the workers build the graphs of a job whose ranks hold each other up, and joining them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from msgspec import structs

from hipstream_trace.analysis.explain.scenarios import Scenarios, without
from hipstream_trace.analysis.explain.subject import Subject, with_steps
from hipstream_trace.analysis.graph.assumptions import Cost, Pace, Scenario
from hipstream_trace.analysis.graph.join import with_recorded_waits
from hipstream_trace.analysis.graph.replay import CycleError
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.tracer_costs import GivenTime
from hipstream_trace.analysis.model.units import counted, moment
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import FAULTS
from hipstream_trace.analysis.ranks.job import Job, with_job
from hipstream_trace.analysis.results import TraceWarning
from hipstream_trace.analysis.traces.trace_set import TraceSet

T = TypeVar("T")
MOST_OPERATIONS = 1_500_000
"""A job's replays take about 2 KB for each operation, so of a larger job only a part is replayed."""
MOST_CONFIRMED = 200_000
"""In a job with more operations, the straggler is named without a replay, which would hold `analyze` up."""


@dataclass(frozen=True)
class WholeJob(Generic[T]):
    trace_set: TraceSet
    """Its selection is the part that is replayed."""
    job: Job
    parts: list[tuple[Process, T]]
    """What was asked of each selected process."""
    scenarios: Scenarios | None
    """None if no work is selected."""
    notes: list[str]


def replay_together(trace_set: TraceSet, job: Job, known: GivenTime, task: Callable[[View], T]) -> WholeJob[T]:
    """All ranks are joined, whichever is selected."""
    trace_set, notes = _fitting_part(trace_set, job)
    built = trace_set.of_all_processes().map(partial(_build, trace_set.selection, known, task))
    parts = [(process, asked) for process, (_, answers) in built for asked in answers]
    subjects = [replace(subject, process=process) for process, (subject, _) in built if subject]
    if not any(subject.devices for subject in subjects):
        return WholeJob(trace_set, job, trace_set.map(task), None, notes)
    job = job if _is_to_be_confirmed(job) or not job.suspect else job.without_straggler()
    try:
        scenarios = Scenarios(subjects, known, job)
    except CycleError:
        warning = TraceWarning.of(FAULTS["collectives_in_a_cycle"], 1)
        job = replace(job, warnings=[*job.warnings, warning], peers=[], shared=[])
        apart = [replace(subject, graph=with_recorded_waits(subject.graph)) for subject in subjects]
        return WholeJob(trace_set, job, parts, Scenarios(apart, known, job), notes)
    if _is_refuted(scenarios):
        scenarios = Scenarios(subjects, known, job := job.without_straggler())
    elif job.suspect:
        scenarios.job = job = replace(job, straggler=job.suspect, suspect=None)
    return WholeJob(trace_set, job, parts, scenarios, notes)


def confirmed(trace_set: TraceSet, job: Job) -> Job:
    """The job with the straggler that a replay bears out: the job must gain if that rank behaves like its peers."""
    if not _is_to_be_confirmed(job):
        return job
    everyone = replace(trace_set, selection=structs.replace(trace_set.selection, process=None, device=None))
    whole = replay_together(*with_job(everyone), GivenTime(as_traced=True), nothing)
    return replace(job, straggler=whole.job.straggler, unequal_stage=whole.job.unequal_stage)


def _is_to_be_confirmed(job: Job) -> bool:
    return job.names_a_rank and job.size.operations <= MOST_CONFIRMED


def _is_refuted(scenarios: Scenarios) -> bool:
    """Whether the job would gain little even if the rank became like its quickest peer. The test is of the recording,
    since a rank that only the tracer stalls is a straggler too."""
    if not _is_to_be_confirmed(scenarios.job) or not all(len(one.graph.calls) for one in scenarios.subjects):
        return bool(scenarios.job.suspect)
    if not all(subject.devices and subject.graph.context.device is None for subject in scenarios.subjects):
        everyone = [replace(one, devices=one.process.devices, cost=None) for one in scenarios.subjects]
        scenarios = Scenarios([_on_all_gpus(one) for one in everyone], GivenTime(as_traced=True), scenarios.job)
    recorded_ns = scenarios.recorded_times.wall_ns
    punctual_ns = scenarios.times(Scenario(without([Cause.STRAGGLER]), Pace(like_peers=0), cost=Cost.NOTHING)).wall_ns
    return recorded_ns - punctual_ns < thresholds.LEAST_STRAGGLER_COST * recorded_ns


def _on_all_gpus(subject: Subject) -> Subject:
    work = replace(subject.graph.work, measured=subject.graph.work.selected)
    return replace(subject, graph=replace(subject.graph, work=work))


def nothing(_: View) -> None:
    return None


def _build(
    chosen: Selection, known: GivenTime, task: Callable[[View], T], view: View
) -> tuple[Subject | None, list[T]]:
    is_wanted, view = chosen.wants(view.process), with_steps(view, known)
    answers, is_timed = [task(view)] if is_wanted else [], is_wanted and len(view.rows)
    if not len(view.rows) and chosen.device is not None:
        view = View(view.recording, structs.replace(view.selection, device=None), view.waiting)
    if not len(view.rows):
        return None, answers
    subject = Subject.of(view, known)
    return replace(subject, devices=subject.devices if is_timed else [], is_changed=is_wanted), answers


def _fitting_part(trace_set: TraceSet, job: Job) -> tuple[TraceSet, list[str]]:
    """The last steps, which are furthest from the warm-up; or the beginning, if one step is too much."""
    size, selection = job.size, trace_set.selection
    if size.operations <= MOST_OPERATIONS or len(trace_set.sources) == 1:
        return trace_set, []
    if steps := size.steps * MOST_OPERATIONS // size.operations:
        selection = structs.replace(selection, skip=(selection.skip or 0) + size.steps - steps)
        part = f"its last {counted(steps, 'step')} of {size.steps:,} (--skip {selection.skip})"
    else:
        end_ns = size.first_ns + max((size.last_ns - size.first_ns) * MOST_OPERATIONS // size.operations, 1)
        selection, part = structs.replace(selection, to_ns=end_ns), f"its beginning (--to {moment(end_ns)})"
    note = f"The job has {size.operations:,} operations, which is too many to replay. These times are of {part}."
    return replace(trace_set, selection=selection), [note]
