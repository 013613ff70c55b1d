"""When a graph's operations run, and the wall time and steps that follow from that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.columns import NONE, Ints, at
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.selection import FOREVER
from hipstream_trace.analysis.model.steps import time_steps


@dataclass(frozen=True)
class Timing:
    graph: Graph
    start: Ints
    """Each operation's start, as a profiler would report it."""
    end: Ints

    @staticmethod
    def recorded(graph: Graph) -> "Timing":
        return Timing(graph, graph.work.reported_start, graph.work.end)

    @property
    def measured(self) -> Intervals:
        """The measured operations, grouped by GPU. A time window cuts as much off each as it did in the recording."""
        work, (first, last), start, end = self.graph.work, self.graph.context.window, self.start, self.end
        if (first, last) != (0, FOREVER):
            start = np.minimum(start + (first - work.reported_start).clip(0), end)
            end = np.maximum(end - (work.end - last).clip(0), start)
        return Intervals(work.device, start, end)[work.measured]

    @cached_property
    def spans(self) -> Intervals:
        """The stretches that each GPU's `span_ns` adds up, grouped by GPU."""
        return self._hulls(self.measured)

    def span_ns(self, device: int) -> int:
        return int((self.spans.end - self.spans.start)[self.spans.group == device].sum())

    @cached_property
    def wall_ns(self) -> int:
        spans = self._hulls(self.measured.as_one_group()) if np.ptp(self.spans.group) else self.spans
        return int((spans.end - spans.start).sum())

    def step_times(self) -> StepTimes:
        """The times of the selected steps."""
        work, context = self.graph.work, self.graph.context
        if not len(context.step_keys):
            return StepTimes()
        times = time_steps(
            Intervals(work.device, self.start, self.end), work.step, len(context.step_keys), context.device
        )
        chosen = np.unique(work.step[work.measured & (work.step != NONE)])
        return StepTimes.of(0 * chosen, context.step_keys[chosen], (times.end - times.start)[chosen])

    def _hulls(self, measured: Intervals) -> Intervals:
        return measured.hulls(at(self.graph.work.occurrence, self.graph.work.measured)).merged()
