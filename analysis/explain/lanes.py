"""What pages and Perfetto draw of the graph: the attribution as lanes, who waited for what, and a job's path."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.explain.instances import of_crowding
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.shares import accounts
from hipstream_trace.analysis.explain.whole_job import nothing, replay_together
from hipstream_trace.analysis.graph.edges import BETWEEN_OPERATIONS
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.columns import NONE, Ints, groups
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.tracer_costs import NO_GIVEN_TIME
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import Job, with_job
from hipstream_trace.analysis.traces.trace_set import TraceSet


@dataclass(frozen=True)
class Drawn:
    """Of one process. Calls and operations go by their ids."""

    paths: dict[int, Intervals]
    """For each GPU."""
    blocking_calls: Ints
    waiters: Ints
    awaited: Ints
    """For each waiter, the operation that held it up longest after its launch."""


class Lanes:
    def __init__(self, trace_set: TraceSet, job: Job, explained: Selection) -> None:
        """`explained` is the selection that the findings are about."""
        self._trace_set, self._is_joined = replace(trace_set, selection=explained), job.is_joined

    def of(self, view: View) -> Drawn | None:
        if self._is_joined:
            return self._of_job.get(view.process.source)
        if view.selection != self._trace_set.selection:
            view = View(view.recording, self._trace_set.selection)
        return _by_source(Scenarios.of(view))[view.process.source] if len(view.rows) else None

    def job_path(self) -> dict[str, Intervals]:
        """When the job's recorded critical path is in each process, on that one's clock. A group is a leg's place."""
        if not self._is_joined or not (scenarios := self._scenarios):
            return {}
        path, shifts = scenarios.recorded_path(), scenarios.untraced.shift_ns
        legs = Intervals(path.graph, path.start, path.end).joined_in_a_row()
        own = ((np.flatnonzero(legs.group == number), number) for number in range(len(scenarios.subjects)))
        return {
            scenarios.subjects[number].process.source: Intervals(
                rows, legs.start[rows] - shifts[number], legs.end[rows] - shifts[number]
            )
            for rows, number in own
        }

    @cached_property
    def _scenarios(self) -> Scenarios | None:
        return replay_together(*with_job(self._trace_set), NO_GIVEN_TIME, nothing).scenarios

    @cached_property
    def _of_job(self) -> dict[str, Drawn]:
        return _by_source(self._scenarios) if self._scenarios else {}


def _by_source(scenarios: Scenarios) -> dict[str, Drawn]:
    found = [Drawn({}, one.graph.calls.id[one.graph.waiting], *_held_up(one.graph)) for one in scenarios.subjects]
    for gpu, account in accounts(scenarios):
        found[gpu.subject].paths[gpu.device] = account.attribution.lane()
    return {subject.process.source: own for subject, own in zip(scenarios.subjects, found, strict=True)}


def _held_up(graph: Graph) -> tuple[Ints, Ints]:
    work, edges = graph.work, [graph.edges[kind] for kind in BETWEEN_OPERATIONS]
    follows = np.flatnonzero(work.before != NONE)
    crowded = [own[own.after != NONE] for own in (of_crowding(graph, on_link=link) for link in (True, False))]
    ends = [work.before[follows], *(own.after for own in crowded)]
    source = np.concatenate([*(op + len(work) for op in ends), *(own.source for own in edges)])
    target = np.concatenate([follows, *(own.op for own in crowded), *(own.target for own in edges)])
    met = np.append(work.start, work.end)[source]
    rows = np.flatnonzero(met > work.launched[target])
    rows = rows[np.argsort(-met[rows], kind="stable")]
    rows = rows[groups(target[rows])[1]]
    return work.id[target[rows]], work.id[source[rows] % len(work)]
