"""The host's calls that launch work or may wait for it. All other calls count as the time between these."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER, Cause
from hipstream_trace.analysis.graph.work import Work, following, previous
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Table,
    groups,
    ints,
    matches,
    maxima,
    pick,
    take_ints,
)
from hipstream_trace.analysis.model.intervals import Intervals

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
    def _names(self) -> Table:
        return self.table["name"].take(self.row)

    def argument(self, name: str) -> Ints:
        return take_ints(self.table[name], self.row)

    @cached_property
    def next_op(self) -> Ints:
        """The first operation that was launched from its start on, or the number of operations."""
        return np.searchsorted(self.work.launched, self.start)

    @cached_property
    def next_start(self) -> Ints:
        """The earliest start of all that was launched after its return."""
        return self.work.first_start_after(self.end)

    @cached_property
    def amid_selection(self) -> Mask:
        """Whether it lies between two launches of selected work."""
        selected = np.append(self.work.selected, False)
        return np.asarray(selected[self.next_op - 1] & selected[self.next_op])

    @cached_property
    def op_thread(self) -> Ints:
        return pick(self.thread, self.of_op)

    @cached_property
    def last_op(self) -> Ints:
        """The last operation that each call launched, or NONE."""
        launched = np.flatnonzero(self.of_op != NONE)
        return maxima(self.of_op[launched], launched, len(self), least=NONE)

    @cached_property
    def before(self) -> Ints:
        """The call before it on its thread."""
        return previous(self.thread)

    @cached_property
    def follows(self) -> Ints:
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
    def cause(self) -> Ints:
        """What each call is blamed as, if it blocks."""
        cause = np.select(
            [self.named(api_names.SYNCHRONIZE) | self.named(api_names.QUERY), self.named(api_names.COPY_CALL)],
            [Cause.HOST_SYNC, Cause.BLOCKING_COPY],
            Cause.IMPLICIT_SYNC,
        )
        return np.asarray(cause, np.int8)


def read_host(work: Work) -> Host:
    calls = work.ops.view.recording.calls
    start, end, call = ints(calls["start_ns"]), ints(calls["end_ns"]), work.ops.call
    launching = np.zeros(len(calls), np.bool_)
    launching[call[call != NONE]] = True
    may_wait = (api_names.SYNCHRONIZE, api_names.QUERY, api_names.COPY_CALL, api_names.SYNCHRONIZES_IMPLICITLY)
    wanted = matches(calls["name"], lambda name: any(pattern.match(name) for pattern in may_wait))
    wanted = (wanted | (end - start > SLOW_CALL_NS)) & matches(calls["domain"], lambda domain: domain == "runtime")
    wanted &= (start >= start.min(where=launching, initial=-NEVER)) & (start <= start.max(where=launching, initial=0))
    rows = np.flatnonzero(wanted | launching)
    rows = rows[np.lexsort((-end[rows], start[rows]))]
    thread, start, end = groups(take_ints(calls["thread"], rows))[0], start[rows], end[rows]

    # A call inside another, such as CUDA's driver inside its runtime, is a part of it.
    outermost = pick(end, Intervals(thread, start, end).longest_reaching_earlier()) <= start
    outer = np.flatnonzero(outermost)
    holder = np.where(outermost, np.arange(len(rows)), NONE)
    inner = np.flatnonzero(~outermost)
    holder[inner] = outer[
        Intervals(thread, start, np.full(len(rows), -NEVER))[outer].holding(thread[inner], start[inner])
    ]
    host = Host(work, calls, rows, thread, start, maxima(holder, end, len(rows)), of_op=call)
    place = np.full(len(calls) + 1, NONE)
    place[rows] = holder
    return _with_polling_joined(_only(replace(host, of_op=place[call]), outermost), work)


def _only(host: Host, kept: Mask) -> Host:
    if kept.all():
        return host
    of_op = pick(np.cumsum(kept) - 1, host.of_op)
    return Host(host.work, host.table, host.row[kept], host.thread[kept], host.start[kept], host.end[kept], of_op)


def _with_polling_joined(host: Host, work: Work) -> Host:
    """Queries that repeat until some work ends become one call. Any others wait for nothing."""
    is_query = host.named(api_names.QUERY) & (host.last_op == NONE)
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
