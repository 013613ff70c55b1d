"""When a graph's operations run, and the wall time and steps that follow from that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.columns import NONE, Ints, at, minima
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

    @staticmethod
    def replayed(graph: Graph, start: Ints, end: Ints) -> "Timing":
        return Timing(graph, start - (graph.work.start - graph.work.reported_start), end)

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
        spans = (
            self._hulls(self.measured.as_one_group()) if len(self.spans) and np.ptp(self.spans.group) else self.spans
        )
        return int((spans.end - spans.start).sum())

    def step_times(self) -> StepTimes:
        """The times of the selected steps."""
        if not len(self.graph.context.step_keys):
            return StepTimes()
        chosen, times = self._steps()
        return StepTimes.of(0 * chosen, self.graph.context.step_keys[chosen], times.end - times.start)

    def clocked_steps(self) -> Ints:
        """The selected steps' times by the program's own clock. The first step of a trace begins with its first
        operation, so it gets the usual time for which the GPU waits between two steps."""
        if not len(self.graph.context.step_keys):
            return np.zeros(0, np.int64)
        (chosen, times), work = self._steps(), self.graph.work
        counted = work.measured & (work.step != NONE)
        idle = minima(work.step[counted], self.start[counted], len(self.graph.context.step_keys))[chosen] - times.start
        lacking = (np.arange(len(chosen)) == 0) & (idle == 0)
        return np.asarray(times.end - times.start + lacking * typical(idle[1:].clip(0), 0))

    def _steps(self) -> tuple[Ints, Intervals]:
        work, context = self.graph.work, self.graph.context
        operations = Intervals(work.device, self.start, self.end)
        chosen = np.unique(work.step[work.measured & (work.step != NONE)])
        return chosen, time_steps(operations, work.step, len(context.step_keys), context.device)[chosen]

    def _hulls(self, measured: Intervals) -> Intervals:
        return measured.hulls(at(self.graph.work.occurrence, self.graph.work.measured)).merged()
