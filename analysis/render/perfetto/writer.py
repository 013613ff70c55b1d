"""Writing Perfetto packets to a file, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (
    DebugAnnotation,
    Trace,
    TracePacket,
    TrackDescriptor,
    TrackEvent,
)

from hipstream_trace.analysis.model.columns import NONE, Column, Ints, groups
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.readers.refusals import TIMELINE_SIGNATURE
from hipstream_trace.analysis.render.perfetto import wire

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
    links: tuple[Ints, Ints] | None = None
    """Like `flows`, for those that go on from slice to slice."""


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
        closings = _events(TrackEvent(type=TrackEvent.TYPE_SLICE_END, track_uuid=track) for track in tracks)
        for rows in _batches(len(intervals)):
            # What many slices share is serialized once, and the rest is added a column at a time.
            kind, firsts = groups(*(column[rows] for column in shared))
            openings = _events(self._opening(slices, row, tracks[lane[row]]) for row in (firsts + rows.start).tolist())
            flows = _flows(slices.flows, rows, "terminating_flow_ids" if slices.flows_end_here else "flow_ids")
            links = _flows(slices.links, rows, "flow_ids")
            opening = wire.joined(openings.take(kind), self._correlations(slices, rows), flows, links)
            self._write(
                wire.joined(
                    _packets(intervals.start[rows], opening), _packets(intervals.end[rows], closings.take(lane[rows]))
                )
            )

    def counter(self, track: int, time: Ints, value: Ints) -> None:
        shared = TrackEvent(type=TrackEvent.TYPE_COUNTER, track_uuid=track).SerializeToString()
        for rows in _batches(len(time)):
            self._write(
                _packets(time[rows], wire.joined(shared, wire.number(TrackEvent, "counter_value", value[rows])))
            )

    def flush(self) -> None:
        self._file.write(self._batch.SerializeToString())
        self._batch = Trace()

    def _write(self, packets: Column) -> None:
        self.flush()  # the tracks and names that they refer to
        self._file.write(wire.content(packets))

    def _packet(self) -> Any:
        return self._batch.packet.add(trusted_packet_sequence_id=_SEQUENCE)

    def _intern(self, kind: str, name: str) -> int:
        if (kind, name) not in self._interned:
            self._interned[kind, name] = len(self._interned) + 1
            getattr(self._packet().interned_data, kind).add(iid=len(self._interned), name=name)
        return self._interned[kind, name]

    def _correlations(self, slices: Slices, rows: slice) -> Column:
        if slices.correlation is None:
            return b""
        values = slices.correlation[rows]
        name = DebugAnnotation(name_iid=self._intern("debug_annotation_names", "correlation")).SerializeToString()
        annotation = wire.joined(name, wire.number(DebugAnnotation, "int_value", values))
        return pc.if_else(values == NONE, b"", wire.nested(TrackEvent, "debug_annotations", annotation))

    def _opening(self, slices: Slices, row: int, track: int) -> Any:
        event = TrackEvent(type=TrackEvent.TYPE_SLICE_BEGIN, track_uuid=track)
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
        return event


def _events(events: Iterable[Any]) -> Column:
    return pa.array([event.SerializeToString() for event in events], pa.binary())


def _flows(flows: tuple[Ints, Ints] | None, rows: slice, name: str) -> Column:
    if not flows:
        return b""
    borders = np.searchsorted(flows[0], np.arange(rows.start, rows.stop + 1))
    return wire.repeated_fixed64(TrackEvent, name, flows[1][borders[0] : borders[-1]], borders - borders[0])


def _packets(time: Ints, events: Column) -> Column:
    shared = TracePacket(
        trusted_packet_sequence_id=_SEQUENCE, sequence_flags=TracePacket.SEQ_NEEDS_INCREMENTAL_STATE
    ).SerializeToString()
    packets = wire.joined(
        shared, wire.number(TracePacket, "timestamp", time), wire.nested(TracePacket, "track_event", events)
    )
    return wire.nested(Trace, "packet", packets)


def _batches(rows: int) -> Iterator[slice]:
    return (slice(first, min(first + BATCH, rows)) for first in range(0, rows, BATCH))
