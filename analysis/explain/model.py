"""One process's graph, with the replays that were asked of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

from msgspec import structs

from hipstream_trace.analysis.explain.instances import Instances, find_instances
from hipstream_trace.analysis.explain.job_time import Standing
from hipstream_trace.analysis.graph.assumptions import PACES, SHARINGS, Pace, Sharing
from hipstream_trace.analysis.graph.build import Graph, build, rebuilt
from hipstream_trace.analysis.graph.causes import AVOIDABLE, Cause
from hipstream_trace.analysis.graph.changes import Changes
from hipstream_trace.analysis.graph.edits import depends_on_sharing, edited
from hipstream_trace.analysis.graph.path import Path, critical_path, critical_paths
from hipstream_trace.analysis.graph.replay import Replay, Timing, recorded, recorded_timing, replay, timing
from hipstream_trace.analysis.graph.threads import each
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.columns import NONE, Ints, at, distinct_rows, give_memory_back
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.waiting import Culprit


def without(causes: Iterable[Cause]) -> Changes:
    return Changes(without=tuple(cause.label for cause in sorted(causes)))


class _Case(NamedTuple):
    changes: Changes
    pace: Pace = Pace()
    sharing: Sharing = Sharing()


def _in_order(changes: Changes) -> Changes:
    """The order of the causes makes no difference to a replay."""
    return structs.replace(changes, without=tuple(sorted(changes.without))) if changes.any else Changes()


@dataclass(frozen=True)
class Outcome:
    """What a prediction tells of a replay, beside its wall time."""

    steps: StepTimes
    path_lengths: Ints
    """By PARTS, on the GPU that takes longest."""


class Model:
    """The view must have work in it."""

    def __init__(self, view: View) -> None:
        self.view, self.graph = view, build(view, Sharing())
        self.recorded = recorded_timing(self.graph)
        device = at(view.column("device"), view.rows)
        self.devices: list[int] = device[distinct_rows(device)].tolist()
        self._spans: dict[_Case, dict[int, int]] = {}
        self._walls: dict[_Case, int] = {}
        self._latest: dict[Changes, Replay] = {}
        self._outcomes: dict[Changes, Outcome] = {}
        self._note(_Case(Changes()), self.recorded)

    @cached_property
    def paths(self) -> dict[int, Path]:
        """Of the recording, by GPU."""
        give_memory_back()
        return critical_paths(recorded(self.graph), self.devices)

    @cached_property
    def totals(self) -> dict[int, Ints]:
        """Of those paths."""
        return {device: path.totals() for device, path in self.paths.items()}

    def instances(self, device: int, cause: Cause) -> Instances:
        return find_instances(self.graph, device, cause, lambda: self.paths[device])

    @cached_property
    def removable(self) -> list[Cause]:
        """The avoidable causes that occur at all. Without calls, nothing says how early work could have run."""
        if (self.graph.host.of_op == NONE).all():
            return []

        def occurs(cause: Cause) -> bool:
            if cause == Cause.HOST_LATE:
                return bool(self.graph.host_time.pause.among(self.graph.host.amid_selection).ns.any())
            return any(len(self.instances(gpu, cause)) for gpu in self.devices)

        return list(compress(AVOIDABLE, each(occurs, AVOIDABLE, len(self.graph.work))))

    @property
    def culprit(self) -> Culprit | None:
        return self.view.waiting.culprit if self.view.waiting else None

    @property
    def standing(self) -> Standing:
        return Standing(self.recorded.wall_ns, straggles=bool(self.culprit and self.culprit.own))

    def walls_in_job(self) -> dict[str, int]:
        """Without each avoidable cause."""
        asked = {cause.label: self.as_part_of_job(without({cause} & {*self.removable})) for cause in AVOIDABLE}
        self.measure(asked.values())
        return {cause: self.wall_ns(changes) for cause, changes in asked.items()}

    def as_part_of_job(self, changes: Changes) -> Changes:
        """The straggler's own replay says how late it still is, so the others are replayed without waiting for it."""
        if not self.culprit or self.culprit.own or self.view.selection.process is not None:
            return changes
        return structs.replace(changes, without=tuple(dict.fromkeys([*changes.without, Cause.STRAGGLER.label])))

    def replay(self, changes: Changes) -> Replay:
        """Each is a good part of the graph's size, so only the latest is kept, and only for another GPU's sake."""
        if changes in self._latest:
            return self._latest[changes]
        self._latest = {}
        found = replay(edited(self.graph, changes, Pace(), Sharing())) if changes.any else recorded(self.graph)
        self._note(_Case(_in_order(changes)), found)
        self._latest = {changes: found} if len(self.devices) > 1 else {}
        return found

    def measure(self, asked: Iterable[Changes]) -> None:
        """Knowing of several that will be asked for, it can replay them side by side."""
        self._measure(self.graph, (_Case(_in_order(changes)) for changes in asked))

    def study(self, predicted: list[Changes], compared: Iterable[Changes]) -> None:
        """Works out the first ones' outcomes and bounds, and measures the others. Paths take the most memory, so one
        thread finds them all, while the other replays."""

        def find_paths() -> None:
            if self.totals:
                del self.paths  # a prediction needs only their totals
            give_memory_back()
            for changes in predicted:
                self.outcome(changes)
            self._latest = {}

        ordered = list(map(_in_order, predicted))
        cases = [_Case(changes) for changes in map(_in_order, compared) if changes not in ordered]
        cases += [_Case(changes, pace) for changes in ordered for pace in PACES]
        self._measure(self.graph, cases, find_paths)
        for sharing in SHARINGS if predicted else ():
            graph = rebuilt(self.graph, sharing)
            differing = [changes for changes in ordered if graph is not self.graph or depends_on_sharing(changes)]
            self._measure(graph, [_Case(changes, sharing=sharing) for changes in differing])
            del graph

    def _measure(self, graph: Graph, cases: Iterable[_Case], *beside: Callable[[], None]) -> None:
        def measure_one(case: _Case) -> None:
            self._note(case, timing(edited(graph, *case)))

        tasks = list(beside)
        tasks += [partial(measure_one, case) for case in dict.fromkeys(cases) if case not in self._spans]
        each(lambda task: task(), tasks, len(graph.work))

    def _note(self, case: _Case, found: Timing) -> None:
        self._walls[case] = found.wall_ns
        self._spans[case] = {gpu: found.span_ns(gpu) for gpu in self.devices}

    def slowest_device(self, changes: Changes) -> int:
        return max(self.devices, key=lambda device: self.span_ns(changes, device))

    def outcome(self, changes: Changes) -> Outcome:
        if changes not in self._outcomes:
            found = self.replay(changes)
            lengths = critical_path(found, self.slowest_device(changes)).lengths()
            self._outcomes[changes] = Outcome(found.step_times(), lengths)
        return self._outcomes[changes]

    def span_ns(self, changes: Changes, device: int) -> int:
        if (case := _Case(_in_order(changes))) not in self._spans:
            self._measure(self.graph, [case])
        return self._spans[case][device]

    def wall_ns(self, changes: Changes) -> int:
        self.measure([changes])
        return self._walls[_Case(_in_order(changes))]

    def bounds(self, changes: Changes) -> tuple[int, int]:
        """Of changes that were studied. The host's and the link's pace may be off, and so may the way that work shares
        the GPU. Both add up."""
        middle, changes = self.wall_ns(changes), _in_order(changes)
        paced = [self._walls[_Case(changes, pace)] for pace in PACES]
        cases = [_Case(changes, sharing=sharing) for sharing in SHARINGS]
        shared = [self._walls[case] for case in cases if case in self._walls]
        low, high = (extreme(middle, *paced) + extreme([middle, *shared]) - middle for extreme in (min, max))
        return max(low, 0), high
