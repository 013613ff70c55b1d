"""The streams and events that calls name, in the same terms as the operations' streams."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    compact,
    ints,
    matches,
    narrow,
    numbered_together,
    pick,
    take_ints,
)
from hipstream_trace.analysis.model.intervals import latest


@dataclass(frozen=True)
class EventCalls:
    row: Ints
    time: Ints
    stream: Ints
    event: Ints


class Streams:
    """Names streams alike for calls and operations. An id is unique in a process, but each GPU has a null stream."""

    def __init__(self, work: Work) -> None:
        self._work, process = work, work.ops.view.process
        self._devices = int(work.ops.device.max()) + 1
        self._known = process.has_streams
        calls = work.ops.view.recording.calls
        self._handles = np.sort(ints(calls["stream_handle"].unique()))
        self._first_free_id = int(ints(calls["stream"].unique()).max(initial=work.ops.stream.max())) + 2
        self.records, self.waits = self._calls(api_names.RECORD_EVENT), self._calls(api_names.WAIT_EVENT)

    @property
    def of_work(self) -> Ints:
        return self._key(self._work.ops.stream, self._work.ops.device)

    def of_calls(self, stream: Ints, time: Ints) -> Ints:
        null, device = np.flatnonzero(stream == 0), np.zeros(len(stream), np.int64)
        device[null] = self._work.ops.device[(np.searchsorted(self._work.launched, time[null]) - 1).clip(0)]
        return self._key(stream, device) if self._known else np.full(len(stream), NONE)

    def _key(self, stream: Ints, device: Ints) -> Ints:
        return np.select([stream == NONE, stream == 0], [NONE, device], stream + self._devices)

    def _calls(self, pattern: api_names.Pattern) -> EventCalls:
        calls = self._work.ops.view.recording.calls
        rows = np.flatnonzero(matches(calls["name"], pattern.match))
        time, stream, event = (take_ints(calls[name], rows) for name in ("start_ns", "stream", "event_handle"))
        # rocprofv3 gives no id to a stream that ran nothing, but it can still relay an event.
        handle = take_ints(calls["stream_handle"], rows)
        idle = (stream == NONE) & (handle != NONE)
        stream = np.where(idle, self._first_free_id + np.searchsorted(self._handles, handle), stream)
        return EventCalls(narrow(rows), time, compact(self.of_calls(stream, time)), event)

    def record_of(self, event: Ints, time: Ints) -> Ints:
        """The latest record of each event. NONE where the trace does not name it, or its stream."""
        recorded, asked = numbered_together(self.records.event, event)
        record = latest(recorded, self.records.time, asked, time)
        return np.where((event != NONE) & (pick(self.records.stream, record) != NONE), record, NONE)
