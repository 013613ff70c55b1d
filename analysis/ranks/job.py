"""What the ranks of a job show together: its collectives, who waited, the straggler, and the GPUs that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, places_in, split, totals
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.units import process_name
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.waiting import Peer, Waiting
from hipstream_trace.analysis.ranks.arrivals import find_arrivals
from hipstream_trace.analysis.ranks.barriers import find_barriers
from hipstream_trace.analysis.ranks.blame import find_blame
from hipstream_trace.analysis.ranks.collective_totals import collective_totals, matching_warnings
from hipstream_trace.analysis.ranks.matching import match
from hipstream_trace.analysis.ranks.meetings import Restarts, find_meetings, restarts
from hipstream_trace.analysis.ranks.members import Member, members
from hipstream_trace.analysis.ranks.shared_gpus import Glimpse, Tenants, find_tenants, glimpses
from hipstream_trace.analysis.ranks.stages import find_stages
from hipstream_trace.analysis.ranks.straggler import Suspects, find_stragglers, pausing
from hipstream_trace.analysis.results import CollectiveTotal, Straggler, TraceWarning
from hipstream_trace.analysis.traces.completeness import is_one_run
from hipstream_trace.analysis.traces.trace_set import TraceSet


@dataclass(frozen=True)
class Size:
    """Of the selected work, in one process or in a job."""

    operations: int = 0
    steps: int = 0
    first_ns: int = 0
    last_ns: int = 0
    """Both count from the process's first operation, as --from and --to do."""


@dataclass(frozen=True)
class Contribution:
    """What a worker sends back of one process, so that the job can be put together."""

    members: list[Member] = field(default_factory=list)
    restarts: Restarts | None = None
    glimpses: list[Glimpse] = field(default_factory=list)
    size: Size = Size()


@dataclass(frozen=True)
class Job:
    """The dictionaries go by each process's `source`, and hold only those with a matched collective."""

    collectives: list[CollectiveTotal] = field(default_factory=list)
    warnings: list[TraceWarning] = field(default_factory=list)
    straggler: Straggler | None = None
    unequal_stage: Straggler | None = None
    waited_ns: dict[str, int] = field(default_factory=dict)
    caused_ns: dict[str, int] = field(default_factory=dict)
    waiting: dict[str, Waiting] = field(default_factory=dict)
    shift_ns: dict[str, int] = field(default_factory=dict)
    """What to add to a process's times to put them on the common clock."""
    peers: list[Peer] = field(default_factory=list)
    shared: list[Tenants] = field(default_factory=list)
    size: Size = Size()
    suspect: Straggler | None = None
    """If there is no straggler, a rank whose host pauses far longer than the others'. A backlog hides whether that
    holds the job up, so only a replay can tell."""

    @property
    def is_joined(self) -> bool:
        """Whether its processes or GPUs hold each other up, so that none can be replayed alone."""
        return bool(self.waiting or self.shared)

    @property
    def names_a_rank(self) -> bool:
        return bool(self.straggler or self.unequal_stage or self.suspect)

    def without_straggler(self) -> "Job":
        punctual = [replace(peer, late_by=None) for peer in self.peers]
        return replace(self, straggler=None, unequal_stage=None, suspect=None, peers=punctual)


def contribution(view: View) -> Contribution:
    if view.selection.device is not None and (view.communicates or view.has_peers):  # a job is judged whole
        view = View(view.recording, structs.replace(view.selection, device=None), has_peers=view.has_peers)
    steps = max(len(view.steps) - (view.selection.skip or 0), 0)
    first, last = (
        (int(view.column("start_ns")[row]) - view.process.first_ns for row in view.rows[[0, -1]])
        if len(view.rows)
        else (0, 0)
    )
    return Contribution(members(view), restarts(view), glimpses(view), Size(len(view.rows), steps, first, last))


def with_job(trace_set: TraceSet) -> tuple[TraceSet, Job]:
    """Gives the same set, whose views now know their waits. All ranks are read for it, whichever is selected."""
    trace_set = trace_set.held_if_single()
    if not trace_set.may_be_a_job():
        return trace_set, Job()
    everyone = trace_set.of_all_processes()
    # Of a narrow selection, `measure` may read only some rows, whose numbers are then not their ids.
    job = find_job(everyone, (everyone.map if everyone.selection.narrows else everyone.measure)(contribution))
    return replace(trace_set, waiting=job.waiting), job


def find_job(trace_set: TraceSet, found: Sequence[tuple[Process, Contribution]]) -> Job:
    if not found or not is_one_run(trace_set, [process for process, _ in found]):
        return Job()
    parts = [(process, member) for process, own in found for member in own.members]
    if on_host := not parts:
        processes = [process for process, own in found if own.restarts]
        met = find_meetings([own.restarts for _, own in found if own.restarts], processes)
        parts = list(zip(processes, met, strict=False))
    largest = max((own.size for _, own in found), key=lambda size: size.operations)
    shared = find_tenants([(process, own.glimpses) for process, own in found])
    return replace(
        _from_collectives(parts, shared, on_host=on_host) if parts else Job(),
        shared=shared,
        size=replace(largest, operations=sum(own.size.operations for _, own in found)),
    )


def _from_collectives(parts: list[tuple[Process, Member]], shared: list[Tenants], *, on_host: bool) -> Job:
    one_gpu = any(len(one.processes) >= len(parts) for one in shared)
    arrivals = find_arrivals(match(parts), one_host=len({process.host for process, _ in parts}) == 1, one_gpu=one_gpu)
    matching, blame = arrivals.matching, find_blame(arrivals)
    names, stages = [_name(process, member) for process, member in parts], find_stages(matching, len(parts))
    start, window = matching.rows.start, np.array([member.window for _, member in parts])[matching.member].T
    waits = ((start + blame.wait).clip(*window) - start.clip(*window)) * matching.rows.selected
    waited, caused = totals(matching.member, waits, len(parts)), blame.caused(waits, len(parts))
    sliced = {(process.source, one.device) for one in shared if one.take_turns for process in one.processes}
    takes_turns = np.array([(process.source, member.device) in sliced for process, member in parts])
    suspects = Suspects([member.own for _, member in parts], caused, stages, takes_turns)
    late, is_stage = find_stragglers(matching, blame, suspects)
    suspected = pausing(suspects)
    if late and suspected and (late[0].member, late[0].cause) == (suspected[0].member, Cause.UNKNOWN.label):
        late = suspected
    late, is_suspected = late or suspected, not late
    causes = {one.member: one.cause for one in late}
    job = Job() if on_host else Job(collective_totals(arrivals, blame, parts), matching_warnings(matching, names))
    if late:
        (process, member), worst = parts[late[0].member], late[0]
        found = Straggler(
            rank=process.rank,
            process=process.label,
            device=member.device,
            caused_ns=int(caused[worst.member]),
            late_ns=worst.late_ns,
            cause=worst.cause,
            also_late=[names[member] for member in sorted(other.member for other in late[1:])],
            stage=int(stages[worst.member]) if stages.any() else None,
            confidence="likely" if on_host else "proven",
        )
        if is_suspected:
            job = replace(job, suspect=found)
        else:
            job = replace(job, unequal_stage=found) if is_stage else replace(job, straggler=found)

    barriers = find_barriers(arrivals, max(process.world_size or 0 for process, _ in parts))
    sources, owner = np.unique([process.source for process, _ in parts], return_inverse=True)
    waited, caused = (totals(owner, values, len(sources)) for values in (waited, caused))
    matched = np.flatnonzero(matching.matched)
    pausing_hosts = np.array([member for member in causes if suspects.own[member].paused_ns], np.int64)
    late_again_ns = int(blame.due_to(pausing_hosts)[places_in(matching.member) > 0].max(initial=0))
    for rows in split(matched, owner[matching.member[matched]]):
        source = str(sources[index := owner[matching.member[rows[0]]]])
        job.waited_ns[source], job.caused_ns[source] = int(waited[index]), int(caused[index])
        job.shift_ns[source] = int(arrivals.start[rows[0]] - start[rows[0]])
        job.waiting[source] = Waiting(
            operation=matching.rows.operation[rows],
            step=matching.rows.own_step[rows],
            wait_ns=blame.wait[rows],
            selected_ns=np.where(matching.rows.selected[rows] == 1, waits[rows], NONE),
            barriers=barriers[rows],
            on_host=on_host,
            late_again_ns=late_again_ns * bool(matching.member[rows[0]] in pausing_hosts),
        )
    for number in np.unique(matching.member[matched]).tolist():
        process, member = parts[number]
        job.peers.append(Peer(process.source, member.device, names[number], int(stages[number]), causes.get(number)))
    return job


def _name(process: Process, member: Member) -> str:
    gpu = f"GPU {member.device} of " if process.rank is None and len(process.devices) > 1 else ""
    return gpu + process_name(process.label, process.rank)
