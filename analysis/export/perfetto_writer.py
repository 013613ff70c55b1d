"""Writing Perfetto packets to a file, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, BinaryIO

import numpy as np
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackDescriptor, TrackEvent

from hipstream_trace.analysis.columns import NONE, Ints, groups
from hipstream_trace.analysis.intervals import Intervals
from hipstream_trace.analysis.readers.identify import TIMELINE_SIGNATURE

BATCH = 1 << 14
_SEQUENCE = 1


@dataclass(frozen=True)
class Slices:
    """In order of start. `intervals.group` indexes the tracks."""

    category: str
    intervals: Intervals
    name: tuple[Ints, list[str]]
    numbers: Mapping[str, Ints] = field(default_factory=dict)
    """Arguments that many slices share, like `words`."""
    words: Mapping[str, tuple[Ints, list[str]]] = field(default_factory=dict)
    correlation: Ints | None = None
    flows: tuple[Ints, Ints] | None = None
    """Rows, in order, and the flow that each begins or ends."""
    flows_end_here: bool = False


class Writer:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._batch, self._uuids = file, Trace(), count(1)
        self._interned: dict[tuple[str, str], int] = {}
        self._batch.packet.add().trace_config.unique_session_name = TIMELINE_SIGNATURE.decode()
        self._packet().sequence_flags = TracePacket.SEQ_INCREMENTAL_STATE_CLEARED

    def track(self, name: str, parent: int | None = None, rank: int = 0, *, counter: bool = False) -> int:
        descriptor = self._packet().track_descriptor
        descriptor.uuid, descriptor.name, descriptor.sibling_order_rank = next(self._uuids), name, rank
        descriptor.child_ordering = TrackDescriptor.EXPLICIT
        if parent:
            descriptor.parent_uuid = parent
        if counter:
            descriptor.counter.SetInParent()
        return int(descriptor.uuid)

    def slices(self, slices: Slices, parent: int, describe: Callable[[int], tuple[str, int]]) -> None:
        """`describe` gives a group's track name and rank."""
        # Perfetto misreads overlapping slices on one track, and shows tracks of one name as one.
        intervals = slices.intervals
        lane, firsts = groups(intervals.group, intervals.lanes())
        tracks = [self.track(name, parent, rank) for name, rank in map(describe, intervals.group[firsts].tolist())]
        shared = [lane, slices.name[0], *slices.numbers.values(), *(codes for codes, _ in slices.words.values())]
        for rows in _batches(len(intervals)):
            # Copying a finished packet is several times quicker than setting its fields.
            kind, firsts = groups(*(column[rows] for column in shared))
            templates = [self._templates(slices, row, tracks[lane[row]]) for row in (firsts + rows.start).tolist()]
            correlations = np.full(len(kind), NONE) if slices.correlation is None else slices.correlation[rows]
            add, begins = self._batch.packet.add, []
            columns = (kind, intervals.start[rows], intervals.end[rows], correlations)
            for which, start, end, correlation in zip(*(column.tolist() for column in columns), strict=True):
                opening, closing = templates[which]
                packet = add()
                packet.MergeFromString(opening)
                packet.timestamp = start
                if correlation != NONE:
                    packet.track_event.debug_annotations.add(name="correlation", int_value=correlation)
                begins.append(packet)
                packet = add()
                packet.MergeFromString(closing)
                packet.timestamp = end
            if slices.flows:
                inside = slice(*np.searchsorted(slices.flows[0], [rows.start, rows.stop]))
                for row, flow in zip(*(each[inside].tolist() for each in slices.flows), strict=True):
                    event = begins[row - rows.start].track_event
                    (event.terminating_flow_ids if slices.flows_end_here else event.flow_ids).append(flow)
            self.flush()

    def counter(self, track: int, time: Ints, value: Ints) -> None:
        templates = {
            level: TracePacket(
                trusted_packet_sequence_id=_SEQUENCE,
                track_event=TrackEvent(type=TrackEvent.TYPE_COUNTER, track_uuid=track, counter_value=level),
            ).SerializeToString()
            for level in np.unique(value).tolist()
        }
        for rows in _batches(len(time)):
            add = self._batch.packet.add
            for moment, level in zip(time[rows].tolist(), value[rows].tolist(), strict=True):
                packet = add()
                packet.MergeFromString(templates[level])
                packet.timestamp = moment
            self.flush()

    def flush(self) -> None:
        self._file.write(self._batch.SerializeToString())
        self._batch = Trace()

    def _packet(self) -> Any:
        return self._batch.packet.add(trusted_packet_sequence_id=_SEQUENCE)

    def _intern(self, kind: str, name: str) -> int:
        if (kind, name) not in self._interned:
            self._interned[kind, name] = len(self._interned) + 1
            getattr(self._packet().interned_data, kind).add(iid=len(self._interned), name=name)
        return self._interned[kind, name]

    def _templates(self, slices: Slices, row: int, track: int) -> tuple[bytes, bytes]:
        packet = TracePacket(trusted_packet_sequence_id=_SEQUENCE)
        event = packet.track_event
        event.type, event.track_uuid = TrackEvent.TYPE_SLICE_END, track
        closing = packet.SerializeToString()
        packet.sequence_flags, event.type = TracePacket.SEQ_NEEDS_INCREMENTAL_STATE, TrackEvent.TYPE_SLICE_BEGIN
        event.name_iid = self._intern("event_names", slices.name[1][slices.name[0][row]])
        event.category_iids.append(self._intern("event_categories", slices.category))
        values: dict[str, dict[str, object]] = {
            name: {"int_value": int(column[row])} for name, column in slices.numbers.items() if column[row] != NONE
        }
        values |= {
            name: {"string_value": words[codes[row]]}
            for name, (codes, words) in slices.words.items()
            if codes[row] != NONE
        }
        for name, value in values.items():
            event.debug_annotations.add(name_iid=self._intern("debug_annotation_names", name), **value)
        return packet.SerializeToString(), closing


def _batches(rows: int) -> Iterator[slice]:
    return (slice(first, first + BATCH) for first in range(0, rows, BATCH))
