"""The attribution as the lanes that pages and Perfetto draw."""

from dataclasses import replace
from functools import cached_property

from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.shares import accounts
from hipstream_trace.analysis.explain.whole_job import nothing, replay_together
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.tracer_costs import NO_GIVEN_TIME
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import Job, with_job
from hipstream_trace.analysis.traces.trace_set import TraceSet


class Lanes:
    def __init__(self, trace_set: TraceSet, job: Job, explained: Selection) -> None:
        """`explained` is the selection that the findings are about."""
        self._trace_set, self._is_joined = replace(trace_set, selection=explained), job.is_joined

    def of(self, view: View) -> dict[int, Intervals]:
        """The lane of each of the process's GPUs."""
        if self._is_joined:
            return self._of_job.get(view.process.source, {})
        if view.selection != self._trace_set.selection:
            view = View(view.recording, self._trace_set.selection)
        return _by_source(Scenarios.of(view))[view.process.source] if len(view.rows) else {}

    @cached_property
    def _of_job(self) -> dict[str, dict[int, Intervals]]:
        scenarios = replay_together(*with_job(self._trace_set), NO_GIVEN_TIME, nothing).scenarios
        return _by_source(scenarios) if scenarios else {}


def _by_source(scenarios: Scenarios) -> dict[str, dict[int, Intervals]]:
    lanes: dict[str, dict[int, Intervals]] = {subject.process.source: {} for subject in scenarios.subjects}
    for gpu, account in accounts(scenarios):
        lanes[scenarios.subjects[gpu.subject].process.source][gpu.device] = account.attribution.lane()
    return lanes
