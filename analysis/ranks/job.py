"""What the ranks of a job show together: its collectives, who waited, and the straggler."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from hipstream_trace.analysis.model.columns import NONE, split, totals
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.units import counted, process_name
from hipstream_trace.analysis.model.waiting import Culprit, Waiting
from hipstream_trace.analysis.ranks.arrivals import find_arrivals
from hipstream_trace.analysis.ranks.avoidable import avoidable_waits
from hipstream_trace.analysis.ranks.blame import find_blame
from hipstream_trace.analysis.ranks.collective_totals import collective_totals, matching_warnings
from hipstream_trace.analysis.ranks.matching import match
from hipstream_trace.analysis.ranks.members import Member, members
from hipstream_trace.analysis.ranks.straggler import find_stragglers
from hipstream_trace.analysis.results import CollectiveTotal, Straggler, TraceWarning
from hipstream_trace.analysis.traces.completeness import is_one_run
from hipstream_trace.analysis.traces.trace_set import TraceSet


@dataclass(frozen=True)
class Job:
    """The dictionaries go by each process's `source`, and hold only those with a matched collective."""

    collectives: list[CollectiveTotal] = field(default_factory=list)
    warnings: list[TraceWarning] = field(default_factory=list)
    straggler: Straggler | None = None
    waited_ns: dict[str, int] = field(default_factory=dict)
    caused_ns: dict[str, int] = field(default_factory=dict)
    waiting: dict[str, Waiting] = field(default_factory=dict)


def with_job(trace_set: TraceSet) -> tuple[TraceSet, Job]:
    """Gives the same set, whose views now know their waits. All ranks are read for it, whichever is selected."""
    trace_set = trace_set.held_if_single()
    if not trace_set.may_communicate():
        return trace_set, Job()
    everyone = replace(trace_set, selection=structs.replace(trace_set.selection, process=None))
    job = find_job(everyone, everyone.measure(members))
    return replace(trace_set, waiting=job.waiting), job


def find_job(trace_set: TraceSet, found: Sequence[tuple[Process, list[Member]]]) -> Job:
    parts = [(process, member) for process, of_process in found for member in of_process]
    if not parts or not is_one_run(trace_set, [process for process, _ in found]):
        return Job()
    arrivals = find_arrivals(match(parts), one_host=len({process.host for process, _ in parts}) == 1)
    matching, blame = arrivals.matching, find_blame(arrivals)
    names = [_name(process, member) for process, member in parts]
    start, window = matching.rows.start, np.array([member.window for _, member in parts])[matching.member].T
    waits = ((start + blame.wait).clip(*window) - start.clip(*window)) * matching.rows.selected
    waited, caused = totals(matching.member, waits, len(parts)), blame.caused(waits, len(parts))
    late = find_stragglers(matching, blame, caused, [member.own for _, member in parts])
    job = Job(collective_totals(arrivals, blame, parts), matching_warnings(matching, names))
    if late:
        (process, member), worst = parts[late[0].member], late[0]
        straggler = Straggler(
            rank=process.rank,
            process=process.label,
            device=member.device,
            caused_ns=int(caused[worst.member]),
            late_ns=worst.late_ns,
            cause=worst.cause,
            also_late=[names[member] for member in sorted(other.member for other in late[1:])],
        )
        job = replace(job, straggler=straggler)

    avoidable = avoidable_waits(arrivals, blame, late)
    sources, owner = np.unique([process.source for process, _ in parts], return_inverse=True)
    waited, caused = (totals(owner, values, len(sources)) for values in (waited, caused))
    matched, late_by_owner = np.flatnonzero(matching.matched), defaultdict(list)
    for one in late:
        late_by_owner[owner[one.member]].append(one)
    for rows in split(matched, owner[matching.member[matched]]):
        index = owner[matching.member[rows[0]]]
        source, culprit = str(sources[index]), None
        if late:
            own = {parts[one.member][1].device: (one.cause, one.late_ns) for one in late_by_owner[index]}
            more = f" and {counted(len(late) - 1, 'other')}" if late[1:] else ""
            culprit = Culprit(names[late[0].member] + more, late[0].cause, own)
        job.waited_ns[source], job.caused_ns[source] = int(waited[index]), int(caused[index])
        job.waiting[source] = Waiting(
            operation=matching.rows.operation[rows],
            collective=matching.collective[rows],
            step=matching.rows.own_step[rows],
            wait_ns=blame.wait[rows],
            selected_ns=np.where(matching.rows.selected[rows] == 1, waits[rows], NONE),
            avoidable_ns=avoidable[rows],
            culprit=culprit,
        )
    return job


def _name(process: Process, member: Member) -> str:
    gpu = f"GPU {member.device} of " if process.rank is None and len(process.devices) > 1 else ""
    return gpu + process_name(process.label, process.rank)
