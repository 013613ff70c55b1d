"""Which work an event marks, and which work waits for it: from the calls' arguments, or else from their order."""

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER, Cause
from hipstream_trace.analysis.graph.host import Host
from hipstream_trace.analysis.graph.orders import Orders
from hipstream_trace.analysis.graph.streams import Streams
from hipstream_trace.analysis.graph.work import Work, previous
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, pick, search, take_ints, totals
from hipstream_trace.analysis.model.intervals import Intervals, latest
from hipstream_trace.analysis.model.schema import H2D
from hipstream_trace.analysis.prepare.order import SKEW_NS

_WIDEST_FORK = 64
"""Only bounds the time that this takes."""


def recorded_work(work: Work, host: Host, streams: Streams, calls: Ints) -> Ints:
    """The operation that each of these event synchronizes is for."""
    if not len(calls):
        return calls
    event, time = take_ints(host.table["event_handle"], host.row[calls]), host.start[calls]
    marked = work.last_launched(streams.of_work, streams.records.stream, streams.records.time)
    last_record = pick(streams.records.time, search(streams.records.time, time) - 1)
    guessed = search(work.launched, last_record) - 1
    return np.where(event == NONE, guessed, pick(marked, streams.record_of(event, time)))


def event_orders(work: Work, host: Host, streams: Streams, blocked_rows: Ints) -> Orders:
    """`blocked_rows` are the calls that blocked the host, which is reason enough for the work after them to be late."""
    waits = streams.waits
    if not len(waits.time):
        return Orders.join([])
    record, parts = streams.record_of(waits.event, waits.time), []
    if (record != NONE).any():
        waiter = work.first_launched(streams.of_work, np.where(record == NONE, NONE, waits.stream), waits.time)
        parts = [_orders(work, pick(source, record), waiter, proven=True) for source in _marked(work, streams)]
    return _judged(work, Orders.join([*parts, *_inferred(work, host, streams, _unnamed(streams, blocked_rows))]))


def distant_event_orders(work: Work, streams: Streams, blocked_rows: Ints, waiter: Ints) -> Orders:
    """For work that is still late for no reason. Its wait need not be the call before its launch: PyTorch waits in one
    thread and launches in another, and FSDP waits on several streams long before it uses them."""
    times = streams.waits.time[_unnamed(streams, blocked_rows)]
    time = pick(times, search(times, work.launched[waiter]) - 1)
    since_its_last = time > pick(work.launched, work.before[waiter])
    if not since_its_last.any():
        return Orders.join([])
    waiter = waiter[since_its_last]
    orders = _orders(work, _just_ended(work, streams, waiter, time[since_its_last]), waiter)
    return _judged(work, orders[work.start[waiter] - work.end[orders.source] <= HANDOVER_NS])


def _unnamed(streams: Streams, blocked_rows: Ints) -> Ints:
    waits = streams.waits
    return np.flatnonzero(((waits.event == NONE) | (waits.stream == NONE)) & ~np.isin(waits.row, blocked_rows))


def _judged(work: Work, orders: Orders) -> Orders:
    orders = orders[orders.respected(work)]
    return Orders.of(
        orders.source, orders.target, np.where(_needed(work, orders), Cause.DISPATCH, Cause.EVENT_WAIT), orders.proven
    )


def _marked(work: Work, streams: Streams) -> tuple[Ints, Ints]:
    """By record: its stream's last operation; and the last to end of those that the stream has since waited for."""
    records, waits, of_work = streams.records, streams.waits, streams.of_work
    own = work.last_launched(of_work, records.stream, records.time)
    wait = latest(waits.stream + 1, waits.time, records.stream + 1, records.time)
    wait = np.where((records.stream != NONE) & (pick(waits.time, wait) > pick(work.launched, own)), wait, NONE)
    record, earlier_wait = streams.record_of(waits.event, waits.time), previous(waits.stream)
    since = pick(work.launched, work.last_launched(of_work, waits.stream, waits.time))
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
    """A wait is for the next launch. It is for the work that was launched last on another stream before the last
    record, or for what ended just before the waiter started. Several waits in a row fork, or join."""
    if not len(chosen):
        return []
    time, row = streams.waits.time[chosen], streams.waits.row[chosen]
    thread = host.threads_of(row)
    recorded = pick(streams.records.time, search(streams.records.time, time) - 1)
    last = search(work.launched, np.where(recorded == NONE, time, recorded)) - 1
    waiter = work.first_launched(host.op_thread, thread, time)
    changes = np.append(True, work.lane[1:] != work.lane[:-1])
    run, run_starts = np.cumsum(changes) - 1, np.append(np.flatnonzero(changes), NONE)

    def next_stream(op: Ints) -> Ints:
        return np.where(op == NONE, NONE, run_starts[run[op] + 1])

    def other_stream(op: Ints, than: Ints) -> Ints:
        return np.where((op != NONE) & (work.lane[op] == work.lane[than]), run_starts[run[op]] - 1, op)

    source, second = other_stream(last, waiter), next_stream(waiter)
    direct, fed = _orders(work, source, waiter), _orders(work, other_stream(last, second), second)
    # A prefetcher launches the next upload between the wait and the kernel that it is for.
    no_wait_between = search(time, work.launched[second]) == search(time, work.launched[waiter])
    prefetches = no_wait_between & (work.ops.engine[waiter] == H2D) & (work.ops.engine[fed.source] == H2D)
    parts = [direct[~prefetches], fed[prefetches], _orders(work, _just_ended(work, streams, waiter, time), waiter)]

    in_a_row, older, further = np.bincount(waiter + 1)[waiter + 1], source, waiter
    for count in range(1, min(int(in_a_row.max()), _WIDEST_FORK)):
        older, further = other_stream(other_stream(older, older), waiter), next_stream(further)
        parts += [_orders(work, older, waiter)[in_a_row > count], _orders(work, source, further)[in_a_row > count]]
    return parts


def _just_ended(work: Work, streams: Streams, waiter: Ints, time: Ints) -> Ints:
    """The last work to end before each waiter, if an event marked it: it was its stream's last at some record."""
    nowhere, records = np.zeros(len(work), np.int64), streams.records.time
    ended = work.last_ended(nowhere, nowhere[waiter], work.start[waiter] + SKEW_NS)
    marked_at = np.append(records, -NEVER)[search(records, work.launched[ended])]
    successor = work.after[ended]
    marked = (marked_at <= time) & ((successor == NONE) | (work.launched[successor] > marked_at))
    return np.where(marked & (work.end[ended] > work.launched[waiter]), ended, NONE)


def _orders(work: Work, source: Ints, waiter: Ints, *, proven: bool = False) -> Orders:
    return Orders.of(np.where(work.lane[source] == work.lane[waiter], NONE, source), waiter, Cause.EVENT_WAIT, proven)


def _needed(work: Work, orders: Orders) -> Mask:
    """An event that carries data is no finding. Nor is one that forks or joins kernels which then run side by side."""
    before, lanes = work.before[orders.source], int(work.lane.max()) + 1
    # A short kernel straight after an upload converts it, and is a part of it.
    converts = (before != NONE) & (work.ops.engine[before] == H2D) & ~work.on_link[orders.source]
    converts &= (work.end - work.start)[orders.source] <= HANDOVER_NS
    source, target = (work.lane[ops].astype(np.int64) for ops in (orders.source, orders.target))
    between_kernels = ~work.on_link[orders.source] & ~work.on_link[orders.target]
    mutual = np.isin(target * lanes + source, (source * lanes + target)[between_kernels])
    if (forks := between_kernels & mutual).any():
        in_company = _in_company(work, lanes)
        forks &= in_company[source] | in_company[target]
    # A long branch is mostly alone, but shares its trunk with a short one that is not.
    trunks = np.append(source[forks], target[forks])
    forks = between_kernels & mutual & (np.isin(source, trunks) | np.isin(target, trunks))
    return np.asarray(work.feeds(np.where(converts, before, orders.source), orders.target) | forks)


def _in_company(work: Work, lanes: int) -> Mask:
    """By lane: whether its kernels ran beside others for most of their time."""
    kernels = Intervals(work.lane, work.start, work.end)[~work.on_link]
    on_gpu = kernels.regrouped(work.ops.device[~work.on_link])
    together = on_gpu.beyond_the_first().merged()
    return np.asarray(2 * totals(kernels.group, together.cover(on_gpu), lanes) > kernels.lengths(lanes))
