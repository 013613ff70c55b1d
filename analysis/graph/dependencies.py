"""All the orders between operations. Each kind is asked only about the waits that those before it leave open."""

import numpy as np

from hipstream_trace.analysis.graph import capacity, orders, queues
from hipstream_trace.analysis.graph.causes import HANDOVER_NS
from hipstream_trace.analysis.graph.events import distant_event_orders, event_orders
from hipstream_trace.analysis.graph.host import Host
from hipstream_trace.analysis.graph.null_stream import null_stream_orders
from hipstream_trace.analysis.graph.orders import Orders
from hipstream_trace.analysis.graph.streams import Streams
from hipstream_trace.analysis.graph.waits import Waits
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, pick
from hipstream_trace.analysis.model.intervals import Intervals


def find_orders(
    work: Work, host: Host, streams: Streams, waits: Waits, fills: Ints, *, nvidia: bool
) -> tuple[Orders, Mask]:
    """Also gives the operations that were ready, and found no room."""
    blocking = np.append(waits.for_own_copy, False)[host.of_op]
    handed = np.where(blocking, pick(host.start, host.of_op), np.minimum(pick(host.end, host.of_op), work.start))
    found = [orders.stream_orders(work)]

    def ready() -> Ints:
        return np.maximum(handed, Orders.join(found).all_met(work.start, work.end))

    def add(proposed: Orders) -> None:
        found.append(proposed[proposed.respected(work)])

    full = capacity.times_full(work, fills)
    until = capacity.full_until(work, full)
    crowded = (ready() < until) & (work.start - until <= HANDOVER_NS) & (host.of_op != NONE)
    only_copies, blocked_rows = work.only_copies, host.row[waits.op != NONE]
    add(orders.graph_orders(work))
    add(event_orders(work, host, streams, blocked_rows))
    add(null_stream_orders(work, streams, ready(), blocking & only_copies, blocked_rows))
    add(orders.data_orders(work, groups(work.ops.device)[0], only_copies))
    add(queues.queue_orders(work, nvidia=nvidia))
    add(queues.inferred_queue_orders(work, ready(), crowded, nvidia=nvidia))
    if len(streams.waits.time):
        waited = Intervals(work.gate, np.minimum(ready(), work.start), work.start)
        with_room = waited.end - waited.start - 2 * full.merged().cover(waited)
        add(distant_event_orders(work, streams, blocked_rows, with_room > HANDOVER_NS))
        crowded[found[-1].target] = False
    return Orders.join(found), crowded
