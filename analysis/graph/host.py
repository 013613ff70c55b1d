"""The host's calls that launch work or may wait for it. All other calls count as the time between these."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER, Cause
from hipstream_trace.analysis.graph.work import Work, following, previous
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Column,
    Ints,
    Mask,
    Numbers,
    T,
    Table,
    at,
    blockwise,
    compact,
    groups,
    ints,
    lookup,
    matches,
    maxima,
    narrow,
    order_by,
    packed,
    pick,
    search,
    take_ints,
    whole,
)
from hipstream_trace.analysis.model.intervals import Intervals, latest

SLOW_CALL_NS = 4 * HANDOVER_NS
"""Far beyond the time of a call that only hands something to the GPU."""


@dataclass(frozen=True)
class Host:
    """In order of start. The calls of one thread do not overlap."""

    work: Work
    table: Table
    row: Ints
    thread: Ints
    start: Ints
    end: Ints
    of_op: Ints
    """By operation: its launching call, or NONE."""

    def __len__(self) -> int:
        return len(self.row)

    def named(self, pattern: api_names.Pattern) -> Mask:
        return matches(self._names, pattern.match)

    @cached_property
    def _names(self) -> Column:
        return packed(whole(self.table["name"]).take(self.row))

    def threads_of(self, rows: Ints) -> Ints:
        """Of any calls in the table. NONE for a thread that neither launches nor waits."""
        first = groups(self.thread)[1]
        known, asked = (take_ints(self.table["thread"], some) + 2 for some in (self.row[first], rows))
        return pick(self.thread[first], lookup(known, asked))

    def of_next_op(self, values: NDArray[T]) -> NDArray[T]:
        """The value of the first operation that was launched from its start on. One more value stands for none."""
        return np.repeat(values, self._calls_before)

    @cached_property
    def _calls_before(self) -> Numbers:
        """By operation: the calls since the launch before."""
        return narrow(np.diff(search(self.start, self.work.launched, "right"), prepend=0, append=len(self)))

    @cached_property
    def amid_selection(self) -> Mask:
        """Whether it lies between two launches of selected work."""
        selected = np.append(self.work.selected, False)
        return self.of_next_op(np.roll(selected, 1) & selected)

    @cached_property
    def op_thread(self) -> Ints:
        return narrow(compact(pick(self.thread, self.of_op)))

    @cached_property
    def launches(self) -> Mask:
        return self.launching(np.ones(len(self.work), np.bool_))

    def launching(self, chosen: Mask) -> Mask:
        """The calls that launched any of the chosen operations."""
        found = np.zeros(len(self) + 1, np.bool_)
        found[self.of_op[chosen]] = True
        return found[:-1]

    @cached_property
    def last_op(self) -> Numbers:
        """The last operation that each call launched, or NONE."""
        last = np.full(len(self) + 1, NONE, np.int32)
        last[self.of_op] = self.work.index  # the last of equals stays
        return last[:-1]

    @cached_property
    def last_of_its_call(self) -> Mask:
        """By operation."""
        return np.asarray(pick(self.last_op, self.of_op) == self.work.index)

    @cached_property
    def before(self) -> Numbers:
        """The call before it on its thread."""
        return narrow(previous(self.thread))

    @cached_property
    def follows(self) -> Numbers:
        """The call whose return let it be made: `before`, or another thread's that handed over, as autograd does."""
        if not self.thread.any():
            return self.before
        by_end = np.argsort(self.end, kind="stable")
        other = pick(by_end, np.searchsorted(self.end[by_end], self.start) - 1)
        after = following(self.thread)[other]
        pause = self.start - self.end[other]
        # Threads that merely run side by side do not fall silent for each other.
        was_silent = (self.before == NONE) | (self.end[self.before] <= self.start[other])
        falls_silent = (after == NONE) | (self.start[after] - self.end[other] > 2 * pause)
        return np.where((other != NONE) & was_silent & falls_silent, other, self.before)

    @cached_property
    def in_a_row(self) -> Mask:
        """Whether it follows the call just before it here, and that is on its own thread."""
        previous_here = np.arange(-1, len(self) - 1, dtype=np.int32)
        return np.asarray((self.follows == previous_here) & (self.before == previous_here) & (previous_here != NONE))

    @cached_property
    def by_thread(self) -> Numbers | slice:
        """Puts the calls of each thread together."""
        return narrow(order_by(self.thread)) if self.thread.any() else slice(None)

    @cached_property
    def continues_its_thread(self) -> Mask:
        """Whether it follows a call of its own thread."""
        return np.asarray((self.before != NONE) & (self.follows == self.before))

    @cached_property
    def ops_before(self) -> Numbers:
        """In the order of `by_thread`: how many operations the calls before each launched. A last value counts all."""
        counts = np.bincount(self.of_op + 1, minlength=len(self) + 1)[1:][self.by_thread]
        return np.cumsum(np.append(0, counts), dtype=np.int32)

    @cached_property
    def cause(self) -> Numbers:
        """What each call is blamed as, if it blocks."""
        cause = np.full(len(self), Cause.IMPLICIT_SYNC, np.int8)
        cause[self.named(api_names.COPY_CALL)] = Cause.BLOCKING_COPY
        cause[self.named(api_names.SYNCHRONIZE) | self.named(api_names.QUERY)] = Cause.HOST_SYNC
        return cause


def is_slow(start: Ints, end: Ints) -> Mask:
    return np.asarray(end - start > SLOW_CALL_NS)


def read_host(work: Work) -> Host:
    calls = work.ops.view.recording.calls
    start, end, call = ints(calls["start_ns"]), ints(calls["end_ns"]), work.ops.call
    launching = np.zeros(len(calls), np.bool_)
    launching[call[call != NONE]] = True
    may_wait = (api_names.SYNCHRONIZE, api_names.QUERY, api_names.COPY_CALL, api_names.SYNCHRONIZES_IMPLICITLY)
    wanted = matches(calls["name"], lambda name: any(pattern.match(name) for pattern in may_wait))
    wanted |= blockwise(is_slow, start, end)
    wanted &= matches(calls["domain"], lambda domain: domain == "runtime")
    launches = start[call[call != NONE]]
    wanted &= (start >= launches.min(initial=-NEVER)) & (start <= launches.max(initial=0))
    rows = np.flatnonzero(wanted | launching)
    if ((ordered := start[rows])[1:] <= ordered[:-1]).any():
        rows = rows[np.lexsort((-end[rows], ordered))]  # equal starts change places, so these stay as they are
    thread, start, end = groups(compact(take_ints(calls["thread"], rows)))[0], ordered, end[rows]

    # A call inside another, such as CUDA's driver inside its runtime, is a part of it.
    holder = np.arange(len(rows), dtype=np.int32)
    outermost = np.ones(len(rows), np.bool_)
    if (start[1:] < end[:-1]).any():
        outermost = Intervals(thread, start, end).reach_of_earlier() <= start
        outer, inner = np.flatnonzero(outermost), np.flatnonzero(~outermost)
        holder[inner] = outer[latest(thread[outer], start[outer], thread[inner], start[inner])]
        end = maxima(holder.astype(np.intp), end, len(rows))
    place = np.full(len(calls) + 1, NONE, np.int32)
    place[rows] = holder
    host = Host(work, calls, narrow(rows), narrow(thread), start, end, narrow(place[call]))
    return _with_polling_joined(_only(host, outermost), work)


def _only(host: Host, kept: Mask) -> Host:
    if kept.all():
        return host
    of_op, thread = narrow(pick(np.cumsum(kept) - 1, host.of_op)), at(host.thread, kept)
    return Host(host.work, host.table, host.row[kept], thread, host.start[kept], host.end[kept], of_op)


def _with_polling_joined(host: Host, work: Work) -> Host:
    """Queries that repeat until some work ends become one call. Any others wait for nothing."""
    is_query = host.named(api_names.QUERY) & ~host.launches
    if not is_query.any():
        return host
    repeats = is_query & is_query[host.before] & (host.before != NONE)
    after = following(host.thread)
    first, last = np.flatnonzero(is_query & ~repeats), np.flatnonzero(is_query & ~(repeats[after] & (after != NONE)))
    first, last = (rows[np.argsort(host.thread[rows], kind="stable")] for rows in (first, last))
    asked_before, answered = host.start[host.before[last]], host.end[last]
    ended = pick(work.end, work.last_ended(np.zeros(len(work), np.int64), np.zeros(len(last), np.int64), answered))
    steady = 2 * (host.start[last] - asked_before) <= answered - host.start[first]
    polled = repeats[last] & steady & (ended >= asked_before - HANDOVER_NS)
    end, kept = host.end.copy(), ~is_query
    end[first[polled]], kept[first[polled]] = answered[polled], True
    return _only(replace(host, end=end), kept)
