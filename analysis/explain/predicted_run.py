"""A predicted timeline as a recording, which is stored and opened like any other."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hipstream_trace.analysis.explain.results import Prediction
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.what_ifs import arguments
from hipstream_trace.analysis.explain.whole_job import nothing, replay_together
from hipstream_trace.analysis.graph.replay import Schedule
from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, Ints, Table, ints, lookup, pick, places_in
from hipstream_trace.analysis.model.schema import PREDICTION, Recording
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.tracer_costs import GivenTime
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import FAULTS
from hipstream_trace.analysis.prepare import prepare
from hipstream_trace.analysis.prepare.roles import Role, having, roles_of
from hipstream_trace.analysis.ranks.job import with_job
from hipstream_trace.analysis.results import Run
from hipstream_trace.analysis.traces.ingest import write_run
from hipstream_trace.analysis.traces.trace_set import RecordingSource, TraceSet


@dataclass(frozen=True)
class _PredictedSource:
    source: RecordingSource
    prediction: Prediction
    known: GivenTime
    schedules: dict[str, Schedule] | None
    """Those of its processes, if they were replayed as parts of a job."""

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def container(self) -> str:
        return self.source.container

    def size(self) -> int:
        return self.source.size()

    def read(self, only: Selection | None = None) -> list[Recording]:
        selection, changes = self.prediction.selection, self.prediction.changes
        wanted = (recording for recording in self.source.read() if selection.wants(recording.process))
        replays = ((recording, self._replay(View(recording, selection))) for recording in wanted)
        return [_recording(recording, replay, changes) for recording, replay in replays if replay]

    def _replay(self, view: View) -> Schedule | None:
        if self.schedules is not None or not len(view.rows):
            return (self.schedules or {}).get(view.process.source)
        return _schedules(Scenarios.of(view, self.known), self.prediction.changes)[view.process.source]


def _schedules(scenarios: Scenarios, changes: Changes) -> dict[str, Schedule]:
    found = scenarios.schedule(scenarios.paying_part(changes))
    return {one.process.source: found.of(number) for number, one in enumerate(scenarios.subjects) if one.devices}


def write_predicted_run(trace_set: TraceSet, prediction: Prediction, known: GivenTime, directory: Path) -> None:
    """Stores the selected work, and all that ran between its first operation and its last."""
    trace_set, job = with_job(replace(trace_set, selection=prediction.selection))
    scenarios = replay_together(trace_set, job, known, nothing).scenarios if job.is_joined else None
    parts = trace_set.by_source(_schedules(scenarios, prediction.changes) if scenarios else {})
    sources = [_PredictedSource(source, prediction, known, own if scenarios else None) for source, own in parts]
    run = Run(backend=PREDICTION, command=["predict", *arguments(prediction.changes)], notes=prediction.assumptions)
    (directory / "raw").mkdir(parents=True)
    write_run(replace(trace_set, sources=sources, passed_over=[]), directory, run)


def _recording(original: Recording, replay: Schedule, changes: Changes) -> Recording:
    graph, work, host = replay.graph, replay.graph.work, replay.graph.calls
    column, ids = ("stream", work.stream_id) if original.process.has_streams else ("queue", work.queue_id)
    is_new = graph.stream > work.stream.max()
    new_ids = ids.max() + 1 + np.searchsorted(np.unique(graph.stream[is_new]), graph.stream)
    requeued = (graph.stream != work.stream).any() or changes.queues or changes.removes(Cause.SHARED_QUEUE)
    columns = {"queue": np.full(len(work), NONE)} if requeued else {}
    columns[column] = np.where(is_new, new_ids, pick(ids, lookup(work.stream, graph.stream)))
    columns["correlation"] = pick(np.arange(1, len(host) + 1), host.of_op)
    operations = schema.take(original.operations, work.id)
    operations = schema.with_columns(operations, start_ns=replay.timing.start, end_ns=replay.timing.end, **columns)

    calls = _moved_calls(original.calls, replay)
    process = replace(
        original.process,
        format=PREDICTION,
        simulated=True,
        warnings={},
        records_read=0,
        records_not_used={},
        calibration=None,
    )
    recording = prepare(Recording(process, operations, calls, _moved_ranges(original.ranges, replay)))
    recording.messages = original.messages
    # The audit judges a profiler's records. Here it would only find that a blocking call no longer blocks.
    process.warnings = {code: count for code, count in process.warnings.items() if not FAULTS[code].undermines}
    return replace(recording, faults=schema.table(schema.FAULTY, []))


def _moved_calls(calls: Table, replay: Schedule) -> Table:
    """The calls that still launch or wait, and those that order streams by events. They lose their arguments, which
    would name streams that are gone."""
    graph, host, (start, end) = replay.graph, replay.graph.calls, replay.call_times
    kept = np.setdiff1d(np.append(np.flatnonzero(graph.waiting & (host.last_op == NONE)), host.of_op), [NONE])
    # The replay does not time the calls about events. Each keeps its place, a moment before the next of the others.
    events = np.setdiff1d(
        np.flatnonzero(having(roles_of(calls["name"]), Role.RECORDS_EVENT | Role.WAITS_FOR_EVENT)), host.id[kept]
    )
    events = events[events < host.id[kept].max(initial=NONE)]
    following = kept[np.searchsorted(host.id[kept], events)]
    at = start[following] - 1 - places_in(following[::-1])[::-1]
    rows = np.append(host.id[kept], events)
    return schema.with_columns(
        schema.take(calls, rows),
        start_ns=np.append(start[kept], at),
        end_ns=np.append(end[kept], at),
        correlation=np.append(kept + 1, len(host) + 1 + np.arange(len(events))),
        **dict.fromkeys(
            ("stream", "stream_handle", "event_handle", "operator_start_ns", "operator_end_ns"),
            np.full(len(rows), NONE),
        ),
    )


def _moved_ranges(ranges: Table, replay: Schedule) -> Table:
    """Each range keeps the launches that it had."""
    host, (start, end) = replay.graph.calls, replay.call_times
    if not len(host):
        return ranges
    ranges = schema.take(
        ranges, np.flatnonzero((ints(ranges["end_ns"]) > host.start[0]) & (ints(ranges["start_ns"]) <= host.start[-1]))
    )
    first, last = (np.searchsorted(host.start, ints(ranges[name])) for name in ("start_ns", "end_ns"))
    earliest: Ints = np.append(np.minimum.accumulate(start[::-1])[::-1], end.max() + 1)
    correlation = np.full(len(ranges), NONE)
    return schema.with_columns(ranges, start_ns=earliest[first], end_ns=earliest[last], correlation=correlation)
