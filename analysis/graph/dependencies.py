"""All the orders between operations. Each kind is asked only about the waits that those before it leave open."""

import numpy as np

from hipstream_trace.analysis.graph import orders, queues
from hipstream_trace.analysis.graph.capacity import Room
from hipstream_trace.analysis.graph.causes import HANDOVER_NS
from hipstream_trace.analysis.graph.events import distant_event_orders, event_orders
from hipstream_trace.analysis.graph.host import Host
from hipstream_trace.analysis.graph.null_stream import null_stream_orders
from hipstream_trace.analysis.graph.orders import Orders
from hipstream_trace.analysis.graph.streams import Streams
from hipstream_trace.analysis.graph.waits import Waits
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.columns import NONE, Mask, pick
from hipstream_trace.analysis.model.intervals import Intervals


def find_orders(
    work: Work, host: Host, streams: Streams, waits: Waits, room: Room, *, nvidia: bool
) -> tuple[Orders, Mask]:
    """Also gives the operations that were ready, and found no room."""
    blocking = np.append(waits.for_own_copy, False)[host.of_op]
    ready = np.where(blocking, pick(host.start, host.of_op), np.minimum(pick(host.end, host.of_op), work.start))
    found: list[Orders] = []

    def add(proposed: Orders) -> None:
        found.append(kept := proposed[proposed.respected(work)])
        np.maximum.at(ready, kept.target, kept.times(work.start, work.end))

    add(orders.stream_orders(work))
    crowded = (ready < room.full_until) & (work.start - room.full_until <= HANDOVER_NS) & (host.of_op != NONE)
    only_copies, blocked_rows = work.only_copies, host.row[waits.op != NONE]
    add(orders.graph_orders(work))
    add(event_orders(work, host, streams, blocked_rows))
    add(null_stream_orders(work, streams, ready, blocking & only_copies, blocked_rows))
    add(orders.data_orders(work, work.ops.cell, only_copies))
    add(queues.queue_orders(work, nvidia=nvidia))
    add(queues.inferred_queue_orders(work, ready, crowded, nvidia=nvidia))
    if len(streams.waits.time):
        late = np.flatnonzero(work.start - ready > HANDOVER_NS)
        waited = Intervals(work.gate, ready, work.start)[late]
        with_room = waited.end - waited.start - 2 * room.full.merged().cover(waited)
        add(distant_event_orders(work, streams, blocked_rows, late[with_room > HANDOVER_NS]))
        crowded[found[-1].target] = False
    return Orders.join(found), crowded
