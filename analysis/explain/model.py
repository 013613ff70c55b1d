"""One process's graph, with the replays that were asked of it."""

from collections.abc import Iterable
from functools import cached_property
from itertools import compress

import numpy as np
from msgspec import structs

from hipstream_trace.analysis.explain.instances import Instances, find_instances
from hipstream_trace.analysis.explain.job_time import Standing
from hipstream_trace.analysis.graph.assumptions import PACES, SHARINGS, Pace, Sharing
from hipstream_trace.analysis.graph.build import Graph, build, rebuilt
from hipstream_trace.analysis.graph.causes import AVOIDABLE, Cause
from hipstream_trace.analysis.graph.changes import Changes
from hipstream_trace.analysis.graph.edits import depends_on_sharing, edited
from hipstream_trace.analysis.graph.path import Path, critical_path
from hipstream_trace.analysis.graph.replay import Replay, recorded, replay
from hipstream_trace.analysis.graph.threads import each
from hipstream_trace.analysis.model.columns import NONE, Ints
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.waiting import Culprit


def without(causes: Iterable[Cause]) -> Changes:
    return Changes(without=tuple(cause.label for cause in sorted(causes)))


def _in_order(changes: Changes) -> Changes:
    """The order of the causes makes no difference to a replay."""
    return structs.replace(changes, without=tuple(sorted(changes.without)))


class Model:
    """The view must have work in it."""

    def __init__(self, view: View) -> None:
        self.view, self.graph = view, build(view, Sharing())
        self.recorded = recorded(self.graph)
        self.devices: list[int] = np.unique(view.column("device")[view.rows]).tolist()
        self._spans: dict[Changes, dict[int, int]] = {}
        self._lengths: dict[Changes, Ints] = {}
        self._latest: tuple[Changes, Replay] = (Changes(), self.recorded)

    @cached_property
    def paths(self) -> dict[int, Path]:
        """Of the recording, by GPU."""
        return {device: critical_path(self.recorded, device) for device in self.devices}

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
                return bool(self.graph.host_time.pause.any(where=self.graph.host.amid_selection))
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
        """Only the latest is kept, since each is as large as the graph."""
        if not changes.any:
            return self.recorded
        if (changes := _in_order(changes)) != self._latest[0]:
            self._forget_replay()
            self._latest = changes, self._measured(changes)
        return self._latest[1]

    def measure(self, asked: Iterable[Changes]) -> None:
        """Knowing of several that will be asked for, it can replay them side by side."""
        unknown = [
            changes for changes in dict.fromkeys(map(_in_order, asked)) if changes.any and changes not in self._spans
        ]
        if len(unknown) > 1:
            self._forget_replay()

            def measure_one(changes: Changes) -> None:
                found = self._measured(changes)
                if changes == unknown[-1]:
                    self._latest = changes, found

            each(measure_one, unknown, len(self.graph.work))

    def _forget_replay(self) -> None:
        self._latest = Changes(), self.recorded

    def _measured(self, changes: Changes) -> Replay:
        found = replay(edited(self.graph, changes, Pace(), Sharing()))
        self._spans[changes] = {gpu: found.span_ns(gpu) for gpu in self.devices}
        return found

    def slowest_device(self, changes: Changes) -> int:
        return max(self.devices, key=lambda device: self.span_ns(changes, device))

    def path_lengths(self, changes: Changes) -> Ints:
        """By PARTS, on the GPU that takes longest after the changes."""
        if changes not in self._lengths:
            self._lengths[changes] = critical_path(self.replay(changes), self.slowest_device(changes)).lengths()
        return self._lengths[changes]

    def span_ns(self, changes: Changes, device: int) -> int:
        known = self._spans.get(_in_order(changes))
        return known[device] if known else self.replay(changes).span_ns(device)

    def wall_ns(self, changes: Changes) -> int:
        return max(self.span_ns(changes, device) for device in self.devices)

    def bounds(self, changes: Changes) -> tuple[int, int]:
        """The host's and the link's pace may be off, and so may the way that work shares the GPU. Both add up."""
        middle = self.wall_ns(changes)
        self._forget_replay()
        cases = [(self.graph, pace, Sharing()) for pace in PACES]
        cases += [
            (graph, Pace(), sharing)
            for sharing, graph in self._alternatives
            if graph is not self.graph or depends_on_sharing(changes)
        ]
        walls = each(lambda case: replay(edited(case[0], changes, *case[1:])).wall_ns, cases, len(self.graph.work))
        paced, shared = walls[: len(PACES)], walls[len(PACES) :]
        low, high = (extreme(middle, *paced) + extreme([middle, *shared]) - middle for extreme in (min, max))
        return max(low, 0), high

    @cached_property
    def _alternatives(self) -> list[tuple[Sharing, Graph]]:
        return [(sharing, rebuilt(self.graph, sharing)) for sharing in SHARINGS]
