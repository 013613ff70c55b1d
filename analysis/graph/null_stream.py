"""Work on the null stream waits for the blocking streams, and they for it."""

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, Cause
from hipstream_trace.analysis.graph.orders import Orders
from hipstream_trace.analysis.graph.streams import Streams
from hipstream_trace.analysis.graph.work import Work, nearest, previous
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, ints, lookup, matches, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import take

_NON_BLOCKING = 1


def null_stream_orders(work: Work, streams: Streams, ready: Ints, blocking_copy: Mask, blocked_rows: Ints) -> Orders:
    """`ready` is when each operation's launch, stream and events had let it go."""
    process, device = work.ops.view.process, work.ops.cell
    known = (work.ops.call != NONE) & (work.ops.stream != NONE)
    if process.profiler == "PyTorch":  # on ROCm it files every DMA copy under stream 0
        known &= ~(work.on_link & (work.ops.stream == 0))
    is_null = known & (work.ops.stream == process.null_stream)
    others = np.flatnonzero(known & ~is_null)
    nulls = np.where(is_null, device, NONE)
    before, after = np.full(len(work), NONE), np.full(len(work), NONE)
    before[others] = nearest(nulls, device[others], others)
    after[others] = nearest(nulls, device[others], others, forward=True)
    first, last = np.flatnonzero(pick(before, work.before) != before), np.flatnonzero(pick(after, work.after) != after)
    orders = Orders.join(
        [
            Orders.of(before[first], first, Cause.NULL_STREAM),
            Orders.of(last, after[last], Cause.NULL_STREAM),
            _through_events(work, streams, others, blocked_rows),
        ]
    )
    orders = orders[orders.complete]
    if not len(orders):
        return orders

    op = np.where(is_null[orders.target], orders.source, orders.target)
    flags, certain = _creation_flags(work)
    said_blocking = (flags != NONE) & (flags & _NON_BLOCKING == 0)
    met = work.end[orders.source]
    held_up = (met > ready[orders.target]) & (work.start[orders.target] - met <= HANDOVER_NS)
    seen_blocking = np.isin(work.lane, work.lane[op[held_up]]) & ~(certain & (flags != NONE))
    broke_the_rule = np.isin(work.lane, work.lane[op[~orders.respected(work)]])
    blocking = (said_blocking | seen_blocking) & ~broke_the_rule
    # A synchronous copy goes through the null stream, and is the thing to change.
    cause = np.where(blocking_copy[orders.source] | blocking_copy[orders.target], Cause.BLOCKING_COPY, orders.cause)
    return Orders.of(orders.source, orders.target, cause, said_blocking[op])[blocking[op]]


def _through_events(work: Work, streams: Streams, others: Ints, blocked_rows: Ints) -> Orders:
    """An event that is recorded on the null stream orders the other streams too, unless its call did the waiting."""
    records = streams.records
    on_null = (records.stream != NONE) & (records.stream <= work.ops.device.max())
    barriers = records.time[on_null & ~np.isin(records.row, blocked_rows)]
    if not len(barriers):
        return Orders.join([])
    barrier = np.searchsorted(barriers, work.launched[others]) - 1
    end = np.append(work.end[others], 0)
    last_to_end = Intervals(np.append(work.ops.device[others], work.ops.device[0]), end, end).longest_reaching_earlier()
    source = pick(others, pick(last_to_end, pick(np.searchsorted(work.launched[others], barriers), barrier)))
    first = pick(barrier, previous(work.lane[others])) != barrier
    return Orders.of(source, others, Cause.NULL_STREAM)[first & (work.lane[source] != work.lane[others])]


def _creation_flags(work: Work) -> tuple[Ints, bool]:
    """Those of each operation's stream, or NONE; and whether the calls named their streams."""
    calls, stream, listed = work.ops.view.recording.calls, work.ops.stream, work.ops.view.process.stream_flags
    if listed:
        return pick(np.array([*listed.values()]), lookup(np.array([*listed]), stream)), True
    creations = take(calls, np.flatnonzero(matches(calls["name"], api_names.CREATE_STREAM.match)))
    ids = ints(creations["stream"])
    certain = bool((ids != NONE).any())
    # A thread's own stream is a blocking one. It takes the next id when it is first used, and no call creates it.
    of_threads = np.unique(ints(calls["stream"])[ints(calls["stream_handle"]) == api_names.PER_THREAD_STREAM])
    of_threads = of_threads[of_threads > 0]
    in_order = np.setdiff1d(np.arange(1, len(ids) + len(of_threads) + 1), of_threads)[: len(ids)]
    if not certain and np.setdiff1d(stream, of_threads).max(initial=0) <= in_order.max(initial=0):
        ids = in_order  # rocprofv3 numbers streams as they are created, and it saw them all
    takes_flags = matches(creations["name"], api_names.TAKES_STREAM_FLAGS.search)
    flags = pick(np.where(takes_flags, ints(creations["flags"]), 0), lookup(ids, stream))
    return np.where(np.isin(stream, of_threads), 0, flags), certain
