"""One process's graph, with the replays that were asked of it and the bounds that they give."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import structs

from hipstream_trace.analysis.explain.attribution import Activity, find_activity
from hipstream_trace.analysis.explain.baseline import find_baseline, with_steps
from hipstream_trace.analysis.explain.causes import removal_of, rule_of
from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.job_time import Standing
from hipstream_trace.analysis.explain.what_ifs import edited
from hipstream_trace.analysis.graph.assumptions import PACES, SHARINGS, Cost, Scenario
from hipstream_trace.analysis.graph.build import build, with_sharing
from hipstream_trace.analysis.graph.critical_path import critical_path
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.replay import Schedule, replay
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.causes import AVOIDABLE, Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, Ints, at, distinct_rows
from hipstream_trace.analysis.model.tracer_costs import NO_GIVEN_TIME, GivenTime
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.waiting import Culprit


def without(causes: Iterable[Cause]) -> Changes:
    return Changes(without=tuple(cause.label for cause in sorted(causes)))


def _canonical(changes: Changes) -> Changes:
    """Gives changes that replay alike one spelling, so that they are replayed once."""
    return structs.replace(changes, without=tuple(sorted(changes.without))) if changes.any else Changes()


@dataclass(frozen=True)
class Times:
    wall_ns: int
    span_ns: dict[int, int]
    steps: StepTimes


class Scenarios:
    """Replays a process under different changes. It keeps only their times, since a whole replay takes much memory.

    The view must have work in it.
    """

    def __init__(self, view: View, known: GivenTime = NO_GIVEN_TIME) -> None:
        self.view = view = with_steps(view, known)
        self.graph = build(view)
        self.baseline = find_baseline(view, self.graph, known)
        self.untraced = self.baseline.of(self.graph)
        """What every change starts from. With --as-traced, it is the recorded graph."""
        self.recorded = Timing.recorded(self.graph)
        device = at(view.column("device"), view.rows)
        self.devices: list[int] = device[distinct_rows(device)].tolist()
        self._times: dict[Scenario, Times] = {}
        if self.untraced is not self.graph and self.baseline_ns > self.recorded.wall_ns:
            # Earlier launches can make for a worse order, but no program needs a tracer to keep its time.
            self.baseline, self.untraced = replace(self.baseline, cost=None), self.graph
        self._keep_times(Scenario(cost=Cost.LIKELY if self.untraced is self.graph else Cost.NOTHING), self.recorded)

    @property
    def culprit(self) -> Culprit | None:
        return self.untraced.collectives.culprit

    @property
    def baseline_ns(self) -> int:
        return self.wall_ns(Changes())

    def baseline_span_ns(self, device: int) -> int:
        return self.span_ns(Changes(), device)

    def unchanged(self, cost: Cost) -> Times:
        """The times without the tracer, if it cost that much. A time that the user gave leaves no doubt of them."""
        return self._times_of(self.graph, Scenario(cost=Cost.LIKELY if self.baseline.origin == "given" else cost))

    def gain_ns(self, changes: Changes, device: int, cost: Cost) -> int:
        """What the changes gain on that GPU, if the tracer cost that much."""
        before, after = (Scenario(_canonical(some), cost=cost) for some in (Changes(), changes))
        return self._times_of(self.graph, before).span_ns[device] - self._times_of(self.graph, after).span_ns[device]

    def activity(self, device: int) -> Activity:
        """The GPU's critical path in the recording."""
        return self._activities[device]

    @cached_property
    def _activities(self) -> dict[int, Activity]:
        schedule = replay(self.baseline.charged(self.graph))
        return {gpu: find_activity(critical_path(schedule, gpu), self.recorded, gpu) for gpu in self.devices}

    def instances(self, device: int, cause: Cause) -> Instances:
        found, work = rule_of(cause).find(self, device), self.graph.work
        return found[((work.device == device) & work.selected)[found.op]]

    def occurs(self, cause: Cause, beside: Changes) -> bool:
        """Tells whether an avoidable cause has anything to remove, given the other changes."""
        if occurs := removal_of(cause).occurs:
            return occurs(self.untraced, beside)
        return any(len(self.instances(gpu, cause)) for gpu in self.devices)

    @cached_property
    def removable(self) -> list[Cause]:
        """The avoidable causes that occur at all. Without calls, nothing says how early work could have run."""
        has_calls = (self.graph.calls.of_op != NONE).any()
        return [cause for cause in AVOIDABLE if has_calls and self.occurs(cause, Changes())]

    @property
    def standing(self) -> Standing:
        return Standing(self.baseline_ns, straggles=bool(self.culprit and self.culprit.own))

    def walls_in_job(self) -> dict[str, int]:
        """Returns the wall time, as a part of the job, without each avoidable cause."""
        asked = {cause.label: self.as_part_of_job(without({cause} & {*self.removable})) for cause in AVOIDABLE}
        return {cause: self.wall_ns(changes) for cause, changes in asked.items()}

    def as_part_of_job(self, changes: Changes) -> Changes:
        """Adds --without straggler for the ranks that wait for one. Its own replay accounts for its lateness."""
        if not self.culprit or self.culprit.own or self.view.selection.process is not None:
            return changes
        return structs.replace(changes, without=tuple(dict.fromkeys([*changes.without, Cause.STRAGGLER.label])))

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

    def schedule(self, changes: Changes) -> Schedule:
        found = replay(edited(self.untraced, scenario := Scenario(_canonical(changes))))
        self._keep_times(scenario, found.timing)
        return found

    def slowest_device(self, changes: Changes) -> int:
        return max(self.devices, key=lambda device: self.span_ns(changes, device))

    def path_lengths(self, changes: Changes) -> Ints:
        """The time in each of PARTS, on the GPU that takes longest."""
        found = self.schedule(changes)
        return critical_path(found, self.slowest_device(changes)).lengths()

    def steps(self, changes: Changes) -> StepTimes:
        return self._times_of(self.graph, Scenario(_canonical(changes))).steps

    def span_ns(self, changes: Changes, device: int) -> int:
        return self._times_of(self.graph, Scenario(_canonical(changes))).span_ns[device]

    def wall_ns(self, changes: Changes) -> int:
        return self._times_of(self.graph, Scenario(_canonical(changes))).wall_ns

    def bounds(self, asked: list[Changes]) -> list[tuple[int, int]]:
        """Returns a low and a high wall time for each set of changes: the error from PACES and the tracer's cost,
        plus that from SHARINGS.

        It takes several sets of changes at once, because each other way of sharing needs the graph built again.
        """
        asked = list(map(_canonical, asked))
        shared = {changes: [self.wall_ns(changes)] for changes in asked}
        for sharing in SHARINGS if asked else ():
            graph = with_sharing(self.graph, self.view, sharing)
            for changes in shared:
                if graph is not self.graph or _depends_on_sharing(changes):
                    shared[changes].append(self._times_of(graph, Scenario(changes, sharing=sharing)).wall_ns)

        def extreme(choose: Callable[[list[int]], int], changes: Changes) -> int:
            middle = self.wall_ns(changes)
            paced = [
                self._times_of(self.graph, Scenario(changes, pace, cost=cost)).wall_ns
                for pace, cost in zip(PACES, (Cost.MOST, Cost.LEAST), strict=True)
            ]
            return max(choose([middle, *paced]) + choose(shared[changes]) - middle, 0)

        return [(extreme(min, changes), extreme(max, changes)) for changes in asked]

    def _times_of(self, graph: Graph, scenario: Scenario) -> Times:
        scenario = scenario if self.baseline.cost else scenario._replace(cost=Cost.LIKELY)
        if scenario not in self._times:
            is_usual = graph is self.graph and scenario.cost == Cost.LIKELY
            start = self.untraced if is_usual else self.baseline.of(graph, scenario.cost)
            self._keep_times(scenario, replay(edited(start, scenario)).timing)
        return self._times[scenario]

    def _keep_times(self, scenario: Scenario, timing: Timing) -> None:
        self._times[scenario] = Times(
            timing.wall_ns, {gpu: timing.span_ns(gpu) for gpu in self.devices}, timing.step_times()
        )


def _depends_on_sharing(changes: Changes) -> bool:
    return any(changes.removes(cause) and removal_of(cause).depends_on_sharing for cause in AVOIDABLE)
