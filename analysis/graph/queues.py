"""Streams that share a hardware queue take turns in it."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, Cause
from hipstream_trace.analysis.graph.orders import Orders, chain
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, pick
from hipstream_trace.analysis.model.intervals import latest


def default_queues(work: Work, *, nvidia: bool) -> int:
    """The vendor's default, unless the trace shows that the program had more."""
    first = groups(work.ops.device, work.ops.queue)[1]
    return max(8 if nvidia else 4, int(np.bincount(work.ops.device[first]).max()))


def queue_orders(work: Work, *, nvidia: bool) -> Orders:
    queue = np.where(work.ops.queue == NONE, NONE, groups(work.ops.device, work.ops.queue)[0])
    by_end = orders_in_queues(queue, work.lane, from_start=False)
    by_start = replace(by_end, from_start=~by_end.from_start)
    # An AMD queue mostly waits for the end of the kernel before, and NVIDIA's only for its start.
    waits_for_end = by_end.respected(work) & (not nvidia)
    return Orders.join([by_end[waits_for_end], by_start[~waits_for_end & by_start.respected(work)]])


def inferred_queue_orders(work: Work, ready: Ints, crowded: Mask, *, nvidia: bool) -> Orders:
    """Without queue ids: a kernel that was long ready, had room, and started just as another stream let go."""
    kernels, device = np.flatnonzero(~work.on_link), work.ops.device
    if work.ops.view.process.has_queues or len(groups(work.lane[kernels])[1]) <= 2:
        return Orders.join([])
    late = kernels[((work.start - ready > HANDOVER_NS) & ~crowded & (work.ops.call != NONE))[kernels]]
    parts = []
    for from_start in (True, False) if nvidia else (False,):
        time = work.start if from_start else work.end
        source = pick(kernels, latest(device[kernels], time[kernels], device[late], work.start[late] - from_start))
        orders = Orders.of(source, late, Cause.SHARED_QUEUE, proven=False, from_start=from_start)
        fits = orders.respected(work) & (work.start[late] - time[source] <= HANDOVER_NS)
        fits &= work.lane[source] != work.lane[late]
        parts.append(orders[fits])
        late = late[~fits]
    return Orders.join(parts)


def dealt_queues(work: Work, lane: Ints, count: int) -> Ints:
    """Each GPU's streams take its queues in turn, as they are first used. Copy engines need none."""
    queue = np.full(len(work), NONE)
    for number, device in enumerate(np.unique(work.ops.device)):
        kernels = np.flatnonzero((work.ops.device == device) & (~work.on_link | (work.ops.queue != NONE)))
        stream, first = groups(lane[kernels])
        queue[kernels] = number * len(work) + np.argsort(np.argsort(first))[stream] % min(count, len(work))
    return queue


def orders_in_queues(queue: Ints, lane: Ints, *, from_start: bool) -> Orders:
    orders = chain(queue, Cause.SHARED_QUEUE, from_start=from_start)
    return orders[lane[orders.source] != lane[orders.target]]
