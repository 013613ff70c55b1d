"""The graph of a process or of a whole job, with the replays that were asked of it and the bounds that they give."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from hipstream_trace.analysis.explain.attribution import Activity, find_activity
from hipstream_trace.analysis.explain.baseline import find_baseline
from hipstream_trace.analysis.explain.causes import removal_of, rule_of
from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.subject import Gpu, Subject, with_steps
from hipstream_trace.analysis.explain.what_ifs import edited_job
from hipstream_trace.analysis.graph.assumptions import PACES, SHARINGS, Cost, Scenario, Sharing
from hipstream_trace.analysis.graph.build import with_sharing
from hipstream_trace.analysis.graph.critical_path import critical_path
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.job_path import JobPath, job_path
from hipstream_trace.analysis.graph.join import JobGraph, join, with_recorded_waits
from hipstream_trace.analysis.graph.replay import JobSchedule, replay_job
from hipstream_trace.analysis.graph.shared_gpus import Tenancy, sharing, with_delays_explained
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.causes import AVOIDABLE, Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.model.tracer_costs import NO_GIVEN_TIME, GivenTime
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import Job


def without(causes: Iterable[Cause]) -> Changes:
    return Changes(without=tuple(cause.label for cause in sorted(causes)))


def _canonical(changes: Changes) -> Changes:
    """Gives changes that replay alike one spelling, so that they are replayed once."""
    return structs.replace(changes, without=tuple(sorted(changes.without))) if changes.any else Changes()


@dataclass(frozen=True)
class Times:
    walls_ns: dict[int, int]
    """Of each timed subject."""
    span_ns: dict[Gpu, int]
    steps: list[StepTimes]

    @property
    def wall_ns(self) -> int:
        return max(self.walls_ns.values())

    def less(self, replayed: "Times", recorded: "Times") -> "Times":
        """Without the amount by which those two differ."""
        return Times(
            {key: ns - replayed.walls_ns[key] + recorded.walls_ns[key] for key, ns in self.walls_ns.items()},
            {key: ns - replayed.span_ns[key] + recorded.span_ns[key] for key, ns in self.span_ns.items()},
            self.steps,
        )


class Scenarios:
    """Replays the subjects together under different changes. It keeps only times, since a replay takes much memory."""

    def __init__(
        self, subjects: Sequence[Subject], known: GivenTime, job: Job | None = None, view: View | None = None
    ) -> None:
        """A lone process may come with its view, from which the range builds its graph again."""
        self.job, self.view = job or Job(), view
        number = {subject.process.source: index for index, subject in enumerate(subjects)}
        self._members = [(number[peer.source], peer) for peer in self.job.peers if peer.source in number]
        tenants = (
            (one.device, [number[p.source] for p in one.processes if p.source in number]) for one in self.job.shared
        )
        self.tenancies = [Tenancy(device, graphs) for device, graphs in tenants if len(graphs) > 1]
        graphs = [subject.graph for subject in subjects]
        for tenancy in self.tenancies:
            graphs = with_delays_explained(graphs, tenancy)
        self.subjects = [replace(subject, graph=graph) for subject, graph in zip(subjects, graphs, strict=True)]
        self.gpus = [Gpu(index, device) for index, subject in enumerate(subjects) for device in subject.devices]
        self.recorded = [Timing.recorded(graph) for graph in graphs]
        self.recorded_times = self._measured(self.recorded.__getitem__)
        self._graph = self._joined(graphs)
        # Where the ranks' clocks disagree by more than a transfer, the unchanged job does not replay exactly.
        self._unchanged = self.recorded_times
        if len(self._graph.crossings.graph):
            self._unchanged = self._replayed(replay_job(self._graph))
        self.baseline = find_baseline(self.subjects, self._graph, self.longest, known)
        self.untraced = self.baseline.of(self._graph)
        """What every change starts from. With --as-traced, it is the recorded graph."""
        self._times: dict[Scenario, Times] = {}
        if self.baseline.costs and self.baseline_ns > self.recorded_times.wall_ns:
            # Earlier launches can make for a worse order, but no program needs a tracer to keep its time.
            self.baseline, self.untraced = replace(self.baseline, costs=[]), self._graph
        self._times[Scenario(cost=Cost.NOTHING if self.baseline.costs else Cost.LIKELY)] = self.recorded_times

    @staticmethod
    def of(view: View, known: GivenTime = NO_GIVEN_TIME) -> "Scenarios":
        """Of a process that waits for no other. The view must have work in it."""
        view = with_steps(view, known)
        return Scenarios([Subject.of(view, known)], known, view=view)

    @property
    def longest(self) -> int:
        """The subject whose recorded wall time is the job's."""
        return max(self.recorded_times.walls_ns, key=self.recorded_times.walls_ns.__getitem__)

    @property
    def replay_error_ns(self) -> int:
        return abs(self._unchanged.wall_ns - self.recorded_times.wall_ns)

    @property
    def baseline_ns(self) -> int:
        return self.wall_ns(Changes())

    def graph_of(self, gpu: Gpu) -> Graph:
        return self.subjects[gpu.subject].graph

    def is_late(self, gpu: Gpu) -> bool:
        return gpu in self._late

    @cached_property
    def _late(self) -> set[Gpu]:
        return {Gpu(number, peer.device) for number, peer in self._members if peer.late_by}

    def baseline_span_ns(self, gpu: Gpu) -> int:
        return self.span_ns(Changes(), gpu)

    def unchanged(self, cost: Cost) -> Times:
        """The times without the tracer, if it cost that much. A time that the user gave leaves no doubt of them."""
        return self.times(Scenario(cost=Cost.LIKELY if self.baseline.origin == "given" else cost))

    def gain_ns(self, changes: Changes, gpu: Gpu, cost: Cost = Cost.LIKELY) -> int:
        """What the changes gain on that GPU, if every process makes them and the tracer cost that much."""
        before, after = (Scenario(some, cost=cost, everywhere=True) for some in (Changes(), changes))
        return self.times(before).span_ns[gpu] - self.times(after).span_ns[gpu]

    def activity(self, gpu: Gpu) -> Activity:
        """The GPU's critical path in the recording."""
        return self._activities[gpu]

    @cached_property
    def _activities(self) -> dict[Gpu, Activity]:
        graphs = self.baseline.charged([subject.graph for subject in self.subjects])
        found = replay_job(join([*map(with_recorded_waits, graphs)], [0] * len(graphs)))
        return {
            gpu: find_activity(critical_path(found.of(gpu.subject), gpu.device), self.recorded[gpu.subject], gpu.device)
            for gpu in self.gpus
        }

    def instances(self, gpu: Gpu, cause: Cause) -> Instances:
        found, work = rule_of(cause).find(self, gpu), self.graph_of(gpu).work
        return found[((work.device == gpu.device) & work.selected)[found.op]]

    def occurs(self, cause: Cause, beside: Changes) -> bool:
        """Tells whether an avoidable cause has anything to remove, given the other changes."""
        if occurs := removal_of(cause).occurs:
            return occurs(self.untraced, beside)
        return any(len(self.instances(gpu, cause)) for gpu in self.gpus)

    @cached_property
    def removable(self) -> list[Cause]:
        """The avoidable causes that occur at all. Without calls, nothing says how early work could have run."""
        has_calls = any((subject.graph.calls.of_op != NONE).any() for subject in self.subjects)
        return [cause for cause in AVOIDABLE if has_calls and self.occurs(cause, Changes())]

    def paying_part(self, changes: Changes) -> Changes:
        """Leaves out each removal that makes the replay slower. Work that is ready sooner can be served in a worse
        order, but a program is free to keep the order that it had."""
        while changes.without:
            fewer = (tuple(other for other in changes.without if other != cause) for cause in changes.without)
            best = min((structs.replace(changes, without=rest) for rest in (*fewer, ())), key=self.wall_ns)
            if self.wall_ns(best) >= self.wall_ns(changes):
                break
            changes = best
        return changes

    def schedule(self, changes: Changes, *, everywhere: bool = False) -> JobSchedule:
        scenario = self._plain(Scenario(changes, everywhere=everywhere))
        found = self._replay(self.untraced, scenario)
        if scenario not in self._times:
            self._keep_times(scenario, found)
        return found

    def path(self, changes: Changes) -> JobPath:
        """The critical path after those changes. It ends on the GPU that takes longest."""
        found = self.schedule(changes)
        return job_path(found, *max(self.gpus, key=lambda gpu: self.span_ns(changes, gpu)))

    def recorded_path(self) -> JobPath:
        return job_path(replay_job(self._graph), *max(self.gpus, key=self.recorded_times.span_ns.__getitem__))

    def span_ns(self, changes: Changes, gpu: Gpu) -> int:
        return self.times(Scenario(changes)).span_ns[gpu]

    def wall_ns(self, changes: Changes) -> int:
        return self.times(Scenario(changes)).wall_ns

    def wall_after(self, edits: Sequence[Callable[[Graph], Graph]]) -> int:
        """With an edit for each subject."""
        job = self.untraced.with_graphs([edit(graph) for edit, graph in zip(edits, self.untraced.graphs, strict=True)])
        return self._replayed(replay_job(job)).less(self._unchanged, self.recorded_times).wall_ns

    def bounds(self, asked: list[Changes]) -> list[tuple[int, int]]:
        """Returns a low and a high wall time for each set of changes: the error from PACES and the tracer's cost,
        plus that from SHARINGS.

        It takes several sets of changes at once, because each other way of sharing needs the graph built again.
        """
        shared = {changes: [self.wall_ns(changes)] for changes in asked}
        for other in SHARINGS if asked else ():
            graph = self._with_sharing(other)
            for changes in shared:
                if graph is not self._graph or _depends_on_sharing(changes):
                    shared[changes].append(self.times(Scenario(changes, sharing=other), graph).wall_ns)

        def extreme(choose: Callable[[list[int]], int], changes: Changes) -> int:
            middle = self.wall_ns(changes)
            paced = [
                self.times(Scenario(changes, pace, cost=cost)).wall_ns
                for pace, cost in zip(PACES, (Cost.MOST, Cost.LEAST), strict=True)
            ]
            unsure_ns = choose([-self.replay_error_ns, self.replay_error_ns])
            return max(choose([middle, *paced]) + choose(shared[changes]) - middle + unsure_ns, 0)

        return [(extreme(min, changes), extreme(max, changes)) for changes in asked]

    def times(self, scenario: Scenario, graph: JobGraph | None = None) -> Times:
        if (scenario := self._plain(scenario)) not in self._times:
            is_usual = graph in (None, self._graph) and scenario.cost == Cost.LIKELY
            start = self.untraced if is_usual else self.baseline.of(graph or self._graph, scenario.cost)
            self._keep_times(scenario, self._replay(start, scenario))
        return self._times[scenario]

    def _plain(self, scenario: Scenario) -> Scenario:
        changes = _canonical(scenario.changes)
        return scenario._replace(
            changes=changes,
            cost=scenario.cost if self.baseline.costs else Cost.LIKELY,
            everywhere=scenario.everywhere and changes.any and not self._all_change,
        )

    @cached_property
    def _all_change(self) -> bool:
        return all(subject.is_changed for subject in self.subjects)

    def _replay(self, start: JobGraph, scenario: Scenario) -> JobSchedule:
        changed = [subject.is_changed or scenario.everywhere for subject in self.subjects]
        return replay_job(edited_job(start, scenario, changed))

    def _keep_times(self, scenario: Scenario, found: JobSchedule) -> None:
        self._times[scenario] = self._replayed(found).less(self._unchanged, self.recorded_times)

    def _replayed(self, found: JobSchedule) -> Times:
        return self._measured(found.timing)

    def _measured(self, timing_of: Callable[[int], Timing]) -> Times:
        times = Times({}, {}, [])
        for index, subject in enumerate(self.subjects):
            if subject.devices:
                times.walls_ns[index] = (timing := timing_of(index)).wall_ns
                times.span_ns.update({Gpu(index, device): timing.span_ns(device) for device in subject.devices})
                times.steps.append(timing.step_times())
        return times

    def _joined(self, graphs: list[Graph]) -> JobGraph:
        shifts = [self.job.shift_ns.get(subject.process.source, 0) for subject in self.subjects]
        for tenancy in self.tenancies:  # one host has one clock
            for number in tenancy.graphs:
                shifts[number] = shifts[tenancy.graphs[0]]
        joined = join(graphs, shifts, self._members)
        for tenancy in self.tenancies:
            joined = sharing(joined, tenancy)
        return joined

    def _with_sharing(self, other: Sharing) -> JobGraph:
        graphs = [with_sharing(subject.graph, subject.process, other, self.view) for subject in self.subjects]
        is_same = all(graph is subject.graph for graph, subject in zip(graphs, self.subjects, strict=True))
        return self._graph if is_same else self._joined(graphs)


def _depends_on_sharing(changes: Changes) -> bool:
    return any(changes.removes(cause) and removal_of(cause).depends_on_sharing for cause in AVOIDABLE)
