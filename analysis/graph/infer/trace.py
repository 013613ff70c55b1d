"""What inference knows of a process: its nodes, its tables, and the streams and events that its calls name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.infer.calls import read_calls
from hipstream_trace.analysis.graph.infer.operations import read_work
from hipstream_trace.analysis.graph.infer.overhead import Overhead
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    compact,
    groups,
    ints,
    lookup,
    numbered_together,
    pick,
    take_ints,
)
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.prepare.roles import Role, having, roles_of


@dataclass(frozen=True)
class EventCalls:
    """The calls that record an event, or those that make a stream wait for one."""

    row: Ints
    time: Ints
    stream: Ints
    event: Ints


class Trace:
    """Calls and operations share a key for each stream. Ids are unique in a process, but each GPU has a stream 0."""

    def __init__(self, view: View) -> None:
        self.view, self.process, self.platform, self.table = view, view.process, view.platform, view.recording.calls
        self.work, self.operations = read_work(view)
        self.roles = roles_of(self.table["name"])
        """The roles of every call in the table."""
        self.overhead = Overhead(self.table, self.roles)
        self.calls = read_calls(self.work, self.table, self.roles)
        self.records, self.event_waits = self._event_calls(Role.RECORDS_EVENT), self._event_calls(Role.WAITS_FOR_EVENT)

    @cached_property
    def stream_of_work(self) -> Ints:
        return self._key(self.work.stream_id, self.work.device)

    def stream_of_calls(self, stream_id: Ints, time: Ints) -> Ints:
        """A call's null stream is that of the GPU on which work was launched last."""
        null, device = np.flatnonzero(stream_id == 0), np.zeros(len(stream_id), np.int64)
        device[null] = self.work.device[(np.searchsorted(self.work.launched, time[null]) - 1).clip(0)]
        return self._key(stream_id, device) if self.process.has_streams else np.full(len(stream_id), NONE)

    def record_of(self, event: Ints, time: Ints) -> Ints:
        """The latest record of each event. NONE where the trace does not name the event, or its stream."""
        recorded, asked = numbered_together(self.records.event, event)
        record = latest(recorded, self.records.time, asked, time)
        return np.where((event != NONE) & (pick(self.records.stream, record) != NONE), record, NONE)

    def threads_of(self, rows: Ints) -> Ints:
        """The thread numbers of any calls in the table. A thread that neither launches nor waits gets NONE."""
        first = groups(self.calls.thread)[1]
        known, asked = (take_ints(self.table["thread"], some) + 2 for some in (self.calls.id[first], rows))
        return pick(self.calls.thread[first], lookup(known, asked))

    def _key(self, stream_id: Ints, device: Ints) -> Ints:
        return np.select([stream_id == NONE, stream_id == 0], [NONE, device], stream_id + self.work.device.max() + 1)

    def _event_calls(self, role: Role) -> EventCalls:
        rows = np.flatnonzero(having(self.roles, role))
        time, stream, event, handle = (
            take_ints(self.table[name], rows) for name in ("start_ns", "stream", "event_handle", "stream_handle")
        )
        # A stream that ran nothing may have no id, and can still relay an event.
        handles = np.sort(ints(self.table["stream_handle"].unique()))
        first_free_id = int(ints(self.table["stream"].unique()).max(initial=self.work.stream_id.max())) + 2
        stream = np.where((stream == NONE) & (handle != NONE), first_free_id + np.searchsorted(handles, handle), stream)
        return EventCalls(rows, time, compact(self.stream_of_calls(stream, time)), event)
