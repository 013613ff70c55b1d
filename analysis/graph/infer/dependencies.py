"""All the dependencies between operations. Each kind is asked only about the waits that those before it leave open."""

import numpy as np

from hipstream_trace.analysis.graph.dependencies import Dependencies, on_data
from hipstream_trace.analysis.graph.infer import events, hardware_queues, stream_order
from hipstream_trace.analysis.graph.infer.capacity import Room
from hipstream_trace.analysis.graph.infer.null_stream import through_null_stream
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.waits import Waits
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Mask, pick, pick_mask
from hipstream_trace.analysis.model.intervals import Intervals


def find_dependencies(trace: Trace, waits: Waits, room: Room) -> tuple[Dependencies, Mask]:
    """Keeps only what the recorded times respect. Also gives the operations that were ready, and found no room."""
    work, calls, runtime = trace.work, trace.calls, trace.platform.runtime
    blocking = pick_mask(waits.for_own_work, calls.of_op)
    ready = np.where(blocking, pick(calls.start, calls.of_op), np.minimum(pick(calls.end, calls.of_op), work.start))
    found: list[Dependencies] = []

    def add(proposed: Dependencies) -> None:
        found.append(kept := proposed[proposed.respected(work)])
        np.maximum.at(ready, kept.target, kept.met(work))

    add(stream_order.in_streams(work))
    crowded = (ready < room.full_until) & (work.start - room.full_until <= thresholds.HANDOVER_NS)
    crowded &= calls.of_op != NONE
    blocked_rows = calls.id[waits.op != NONE]
    add(stream_order.in_graph_launches(work))
    add(events.on_events(trace, blocked_rows))
    add(through_null_stream(trace, ready, blocking & work.on_copy_stream, blocked_rows))
    add(on_data(work, work.gpu, work.on_copy_stream))
    add(hardware_queues.by_queue_ids(work, runtime))
    if not trace.process.has_queues:
        add(hardware_queues.by_elimination(work, runtime, ready, crowded))
    if len(trace.event_waits.time):
        late = np.flatnonzero(work.start - ready > thresholds.HANDOVER_NS)
        waited = Intervals(work.engine_number, ready, work.start)[late]
        mostly_with_room = waited.end - waited.start - 2 * room.full.merged().cover(waited) > thresholds.HANDOVER_NS
        add(events.on_distant_events(trace, blocked_rows, late[mostly_with_room]))
        crowded[found[-1].target] = False
    return Dependencies.join(found), crowded
