"""Which work an event marks, and which work waits for it: from the calls' arguments, or else from their order."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.dependencies import Dependencies
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, pick, search, take_ints, totals
from hipstream_trace.analysis.model.intervals import Intervals, latest
from hipstream_trace.analysis.model.neighbours import previous
from hipstream_trace.analysis.model.schema import H2D
from hipstream_trace.analysis.prepare.order import SKEW_NS

_WIDEST_FORK = 64
"""So many streams can fork from one event, or join in one. The limit only bounds the time that inference takes."""
_MOST_ENDING_TOGETHER = 8
"""Likewise for the operations that end just before a waiter starts."""


def marked_work(trace: Trace, synchronizes: Ints) -> Ints:
    """The operation that each of these event synchronizes is for."""
    if not len(synchronizes):
        return synchronizes
    work, records, time = trace.work, trace.records, trace.calls.start[synchronizes]
    event = take_ints(trace.table["event_handle"], trace.calls.id[synchronizes])
    marked = work.last_launched(trace.stream_of_work, records.stream, records.time)
    guessed = search(work.launched, pick(records.time, search(records.time, time) - 1)) - 1
    return np.where(event == NONE, guessed, pick(marked, trace.record_of(event, time)))


def on_events(trace: Trace, blocked_rows: Ints) -> Dependencies:
    """`blocked_rows` are the calls that blocked the host, which is reason enough for the work after them to be late."""
    work, waits = trace.work, trace.event_waits
    if not len(waits.time):
        return Dependencies.join([])
    record, parts = trace.record_of(waits.event, waits.time), []
    if (record != NONE).any():
        waiter = work.first_launched(trace.stream_of_work, np.where(record == NONE, NONE, waits.stream), waits.time)
        parts = [_between(work, pick(source, record), waiter, inferred=False) for source in _marked(trace)]
    return _judged(work, Dependencies.join([*parts, *_by_order(trace, _unnamed(trace, blocked_rows))]))


def on_distant_events(trace: Trace, blocked_rows: Ints, waiter: Ints) -> Dependencies:
    """Finds events for work that is still late for no reason. Its wait need not be the call before its launch: a
    framework may wait in one thread and launch in another, or wait on several streams long before it uses them."""
    work, times = trace.work, trace.event_waits.time[_unnamed(trace, blocked_rows)]
    time = pick(times, search(times, work.launched[waiter]) - 1)
    since_its_last = time > pick(work.launched, work.before[waiter])
    if not since_its_last.any():
        return Dependencies.join([])
    waiter = waiter[since_its_last]
    found = _between(work, _just_ended(trace, waiter, time[since_its_last]), waiter)
    return _judged(work, found[work.start[waiter] - work.end[found.source] <= thresholds.HANDOVER_NS])


def _unnamed(trace: Trace, blocked_rows: Ints) -> Ints:
    """The event waits whose arguments the trace does not give."""
    waits = trace.event_waits
    return np.flatnonzero(((waits.event == NONE) | (waits.stream == NONE)) & ~np.isin(waits.row, blocked_rows))


def _judged(work: Work, found: Dependencies) -> Dependencies:
    """Keeps the event waits that the recorded times respect. Those that the work needs become data dependencies."""
    found = found[found.respected(work)]
    needed = _needed(work, found)
    kind, cause = (
        np.where(needed, np.int8(Kind.DATA), found.kind),
        np.where(needed, np.int8(Cause.DISPATCH), found.cause),
    )
    return replace(found, kind=kind, cause=cause)


def _marked(trace: Trace) -> tuple[Ints, Ints]:
    """For each record: its stream's last operation, and the last to end of those that the stream then waited for."""
    work, records, waits, of_work = trace.work, trace.records, trace.event_waits, trace.stream_of_work
    own = work.last_launched(of_work, records.stream, records.time)
    wait = latest(waits.stream + 1, waits.time, records.stream + 1, records.time)
    wait = np.where((records.stream != NONE) & (pick(waits.time, wait) > pick(work.launched, own)), wait, NONE)
    record, earlier_wait = trace.record_of(waits.event, waits.time), previous(waits.stream)
    since = pick(work.launched, work.last_launched(of_work, waits.stream, waits.time))
    earlier_wait = np.where(pick(waits.time, earlier_wait) > since, earlier_wait, NONE)

    def later(these: Ints, those: Ints) -> Ints:
        return np.where(pick(work.end, those) > pick(work.end, these), those, these)

    # `reached` has an operation for each wait. Each round follows the waits in a row twice as far back, and a relayed
    # event one stream further.
    reached = pick(own, record)
    while True:
        further = later(later(reached, pick(reached, earlier_wait)), pick(reached, pick(wait, record)))
        if (further == reached).all() and (earlier_wait == NONE).all():
            return own, pick(reached, wait)
        reached, earlier_wait = further, pick(earlier_wait, earlier_wait)


def _by_order(trace: Trace, chosen: Ints) -> list[Dependencies]:
    """A wait holds up the next launch. It waits for the work that was launched last on another stream before the last
    record, or for what ended just before the waiter started. Several waits in a row fork, or join."""
    if not len(chosen):
        return []
    work, time = trace.work, trace.event_waits.time[chosen]
    recorded = pick(trace.records.time, search(trace.records.time, time) - 1)
    last = search(work.launched, np.where(recorded == NONE, time, recorded)) - 1
    waiter = work.first_launched(trace.calls.op_thread, trace.threads_of(trace.event_waits.row[chosen]), time)
    changes = np.append(True, work.stream[1:] != work.stream[:-1])
    run, run_starts = np.cumsum(changes) - 1, np.append(np.flatnonzero(changes), NONE)

    def next_stream(op: Ints) -> Ints:
        return np.where(op == NONE, NONE, run_starts[run[op] + 1])

    def other_stream(op: Ints, than: Ints) -> Ints:
        return np.where((op != NONE) & (work.stream[op] == work.stream[than]), run_starts[run[op]] - 1, op)

    source, second = other_stream(last, waiter), next_stream(waiter)
    direct, fed = _between(work, source, waiter), _between(work, other_stream(last, second), second)
    # A prefetcher launches the next upload between the wait and the kernel that the wait is for.
    no_wait_between = search(time, work.launched[second]) == search(time, work.launched[waiter])
    prefetches = no_wait_between & (work.engine[waiter] == H2D) & (work.engine[fed.source] == H2D)
    parts = [direct[~prefetches], fed[prefetches], _between(work, _just_ended(trace, waiter, time), waiter)]

    in_a_row, older, further = np.bincount(waiter + 1)[waiter + 1], source, waiter
    for count in range(1, min(int(in_a_row.max()), _WIDEST_FORK)):
        older, further = other_stream(other_stream(older, older), waiter), next_stream(further)
        parts += [_between(work, older, waiter)[in_a_row > count], _between(work, source, further)[in_a_row > count]]
    return parts


def _just_ended(trace: Trace, waiter: Ints, time: Ints) -> Ints:
    """The last work to end before each waiter that an event marked: it was its stream's last at some record.

    Other work may end at about the same moment, and so may the waiter itself if it is very short.
    """
    work, records = trace.work, trace.records.time
    marked_at = np.append(records, -NEVER)[search(records, work.launched)]
    if not len(records):  # PyTorch on ROCm leaves them out, so one may have come after any launch
        marked_at = work.launched.copy()
    marked_at[(work.after != NONE) & (work.launched[work.after] <= marked_at)] = -NEVER
    by_end, start, found = np.argsort(work.end, kind="stable"), work.start[waiter], np.full(len(waiter), NONE)
    last = np.searchsorted(work.end[by_end], start + SKEW_NS, "right") - 1
    for back in range(_MOST_ENDING_TOGETHER):
        ended = by_end[(last - back).clip(0)]
        fits = (back <= last) & (marked_at[ended] <= time) & (work.end[ended] > work.launched[waiter])
        fits &= (work.stream[ended] != work.stream[waiter]) & (
            not back or start - work.end[ended] <= thresholds.HANDOVER_NS
        )
        found = np.where((found == NONE) & fits, ended, found)
    return found


def _between(work: Work, source: Ints, waiter: Ints, *, inferred: bool = True) -> Dependencies:
    source = np.where(work.stream[source] == work.stream[waiter], NONE, source)
    return Dependencies.of(source, waiter, Kind.EVENT, inferred)


def _needed(work: Work, found: Dependencies) -> Mask:
    """An event that carries data is no finding. Nor is one that forks or joins kernels which then run side by side."""
    before, streams = work.before[found.source], int(work.stream.max()) + 1
    converts = (before != NONE) & (work.engine[before] == H2D) & ~work.on_link[found.source]
    converts &= work.length[found.source] <= thresholds.CONVERSION_NS
    source, target = work.stream[found.source], work.stream[found.target]
    between_kernels = ~work.on_link[found.source] & ~work.on_link[found.target]
    mutual = between_kernels & np.isin(target * streams + source, (source * streams + target)[between_kernels])
    forks = mutual
    if mutual.any():
        in_company = _in_company(work, streams)
        forks = mutual & (in_company[source] | in_company[target])
    # A long branch is mostly alone, but shares its trunk with a short one that is not.
    trunks = np.append(source[forks], target[forks])
    forks = mutual & (np.isin(source, trunks) | np.isin(target, trunks))
    return np.asarray(work.feeds(np.where(converts, before, found.source), found.target) | forks)


def _in_company(work: Work, streams: int) -> Mask:
    """For each stream, whether its kernels ran beside others for most of their time."""
    kernels = Intervals(work.stream, work.start, work.end)[~work.on_link]
    on_gpu = kernels.regrouped(work.device[~work.on_link])
    together = on_gpu.beyond_the_first().merged()
    return np.asarray(2 * totals(kernels.group, together.cover(on_gpu), streams) > kernels.lengths(streams))
