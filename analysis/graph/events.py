"""Which work an event marks, and which work waits for it: from the calls' arguments, or else from their order."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.graph.host import Host
from hipstream_trace.analysis.graph.orders import Orders
from hipstream_trace.analysis.graph.work import Work, following, previous
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, lookup, matches, pick, take_ints
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.prepare.order import SKEW_NS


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
        self.of_work = self._key(work.ops.stream, work.ops.device)
        self._known = process.has_streams
        self.records, self.waits = self._calls(api_names.RECORD_EVENT), self._calls(api_names.WAIT_EVENT)

    def of_calls(self, stream: Ints, time: Ints) -> Ints:
        device = self._work.ops.device[(np.searchsorted(self._work.launched, time) - 1).clip(0)]
        return self._key(stream, device) if self._known else np.full(len(stream), NONE)

    def _key(self, stream: Ints, device: Ints) -> Ints:
        return np.select([stream == NONE, stream == 0], [NONE, device], stream + self._devices)

    def _calls(self, pattern: api_names.Pattern) -> EventCalls:
        calls = self._work.ops.view.recording.calls
        rows = np.flatnonzero(matches(calls["name"], pattern.match))
        time, stream, event = (take_ints(calls[name], rows) for name in ("start_ns", "stream", "event_handle"))
        return EventCalls(rows, time, self.of_calls(stream, time), event)

    def record_of(self, event: Ints, time: Ints) -> Ints:
        """The latest record of each event. NONE where the trace does not name it, or its stream."""
        number, count = groups(np.append(self.records.event, event))[0], len(self.records.event)
        record = latest(number[:count], self.records.time, number[count:], time)
        return np.where((event != NONE) & (pick(self.records.stream, record) != NONE), record, NONE)


def recorded_work(work: Work, host: Host, streams: Streams, calls: Ints) -> Ints:
    """The operation that each of these event synchronizes is for."""
    if not len(calls):
        return calls
    event, time = host.argument("event_handle")[calls], host.start[calls]
    marked, relayed = _marked(work, streams)
    marked = np.where(pick(work.end, relayed) > pick(work.end, marked), relayed, marked)
    last_record = pick(streams.records.time, np.searchsorted(streams.records.time, time) - 1)
    guessed = np.searchsorted(work.launched, last_record) - 1
    return np.where(event == NONE, guessed, pick(marked, streams.record_of(event, time)))


def event_orders(work: Work, host: Host, streams: Streams, blocked_rows: Ints) -> Orders:
    """`blocked_rows` are the calls that blocked the host, which is reason enough for the work after them to be late."""
    waits = streams.waits
    if not len(waits.time):
        return Orders.join([])
    record = streams.record_of(waits.event, waits.time)
    waiter = work.first_launched(streams.of_work, np.where(record == NONE, NONE, waits.stream), waits.time)
    parts = [_orders(work, pick(source, record), waiter, proven=True) for source in _marked(work, streams)]
    unnamed = (waits.event == NONE) | (waits.stream == NONE)
    # rocprofv3 gives no id to a stream that ran nothing, so what it relays can only be inferred.
    unnamed |= (record == NONE) & np.isin(waits.event, streams.records.event)
    return Orders.join(
        [*parts, *_inferred(work, host, streams, np.flatnonzero(unnamed & ~np.isin(waits.row, blocked_rows)))]
    )


def _marked(work: Work, streams: Streams) -> tuple[Ints, Ints]:
    """By record: its stream's last operation; and the last to end of those that the stream has since waited for."""
    records, waits = streams.records, streams.waits
    own = work.last_launched(streams.of_work, records.stream, records.time)
    wait = latest(waits.stream + 1, waits.time, records.stream + 1, records.time)
    wait = np.where((records.stream != NONE) & (pick(waits.time, wait) > pick(work.launched, own)), wait, NONE)
    record, earlier_wait = streams.record_of(waits.event, waits.time), previous(waits.stream)
    since = pick(work.launched, work.last_launched(streams.of_work, waits.stream, waits.time))
    earlier_wait = np.where(pick(waits.time, earlier_wait) > since, earlier_wait, NONE)

    def later(these: Ints, those: Ints) -> Ints:
        return np.where(pick(work.end, those) > pick(work.end, these), those, these)

    # By wait. Each round follows the waits in a row twice as far back, and a relay one stream further.
    reached = pick(own, record)
    while True:
        further = later(later(reached, pick(reached, earlier_wait)), pick(reached, pick(wait, record)))
        if (further == reached).all() and (earlier_wait == NONE).all():
            return own, pick(reached, wait)
        reached, earlier_wait = further, pick(earlier_wait, earlier_wait)


def _inferred(work: Work, host: Host, streams: Streams, chosen: Ints) -> list[Orders]:
    """A wait is for the next launch, or the next on another stream. It is for work that was launched just before
    the last record, or that ended just before the waiter started."""
    if not len(chosen):
        return []
    time, calls = streams.waits.time[chosen], work.ops.view.recording.calls
    thread = pick(
        host.thread, lookup(host.argument("thread") + 2, take_ints(calls["thread"], streams.waits.row[chosen]) + 2)
    )
    recorded = pick(streams.records.time, np.searchsorted(streams.records.time, time) - 1)
    last = np.searchsorted(work.launched, np.where(recorded == NONE, time, recorded)) - 1
    changes = np.append(True, work.lane[1:] != work.lane[:-1])
    run = np.cumsum(changes) - 1
    run_starts = np.append(np.flatnonzero(changes), NONE)
    next_op = work.first_launched(host.op_thread, thread, time)
    ready = np.maximum(pick(work.end, previous(work.lane)), work.launched)
    after = following(work.lane)
    candidates = []
    for waiter in (next_op, np.where(next_op == NONE, NONE, run_starts[run[next_op] + 1])):
        same_stream = (last != NONE) & (work.lane[last] == work.lane[waiter])
        in_order = np.where(same_stream, run_starts[run[last]] - 1, last)
        in_time = work.last_ended(
            np.zeros(len(work), np.int64), np.zeros(len(waiter), np.int64), work.start[waiter] + SKEW_NS
        )
        # An event marks a stream's last work, so that was launched before some record, and its successor after it.
        record = np.searchsorted(streams.records.time, work.launched[in_time])
        marked_at = np.append(streams.records.time, time.max())[record] if len(streams.records.time) else time
        is_marked = (work.launched[in_time] < time) & (marked_at <= time)
        is_marked &= (after[in_time] == NONE) | (work.launched[after[in_time]] > marked_at)
        in_time = np.where(is_marked & (work.end[in_time] > ready[waiter]), in_time, NONE)
        candidates.append(
            [_orders(work, source, waiter, proven=False, keep_all=True) for source in (in_order, in_time)]
        )
    (first, first_timed), (second, second_timed) = candidates

    def convincing(orders: Orders) -> Ints:
        valid = orders.respected(work)
        held_up = work.end[orders.source] > ready[orders.target]
        return np.asarray(valid * (1 + (orders.cause == Cause.DISPATCH) + 2 * held_up), np.int64)

    use_second = np.maximum(convincing(second), convincing(second_timed)) > np.maximum(
        convincing(first), convincing(first_timed)
    )
    # The next launch's own need is the likelier reading, whatever the one after it looks like.
    use_second &= ~(first.respected(work) & (first.cause == Cause.DISPATCH))
    return [
        orders[orders.respected(work) & (use_second == is_second)]
        for orders, is_second in ((first, False), (first_timed, False), (second, True), (second_timed, True))
    ]


def _orders(work: Work, source: Ints, waiter: Ints, *, proven: bool, keep_all: bool = False) -> Orders:
    """An event that carries data is no finding."""
    source = np.where(work.lane[source] == work.lane[waiter], NONE, source)
    orders = Orders.of(source, waiter, np.where(work.feeds(source, waiter), Cause.DISPATCH, Cause.EVENT_WAIT), proven)
    return orders if keep_all else orders[orders.respected(work)]
