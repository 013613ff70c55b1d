"""When the host's threads were blocked, and in what."""

import numpy as np

from hipstream_trace.analysis.explain.causes import HANDOVER_NS, HOST_BLOCKS, Cause
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, ints, lookup, matches, take_ints
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import Recording


class Host:
    def __init__(self, recording: Recording) -> None:
        self._calls = calls = recording.calls
        pageable, slow = _blocking_async_copies(recording)
        synchronous = matches(calls["name"], lambda name: api_names.COPY_CALL.match(name) and "Async" not in name)
        self.rows = {
            Cause.HOST_SYNC: np.flatnonzero(matches(calls["name"], api_names.SYNCHRONIZE.match)),
            Cause.BLOCKING_COPY: np.union1d(np.flatnonzero(synchronous), np.union1d(pageable, slow)),
            Cause.IMPLICIT_SYNC: np.flatnonzero(matches(calls["name"], api_names.SYNCHRONIZES_IMPLICITLY.match)),
            Cause.PROFILER_OVERHEAD: np.flatnonzero(matches(calls["domain"], lambda domain: domain == "profiler")),
        }
        self.guessed_copies = slow
        self._threads = np.unique(
            take_ints(calls["thread"], np.concatenate([self.rows[cause] for cause in HOST_BLOCKS]))
        )
        stalls = self._intervals(Cause.PROFILER_OVERHEAD)
        self._stalls = Intervals.ungrouped(stalls.start, stalls.end).merged()
        stall, thread = np.divmod(np.arange(len(self._stalls) * len(self._threads)), max(len(self._threads), 1))
        on_every_thread = self._stalls[stall].regrouped(thread + 1).merged()
        self._blocked = {cause: self._intervals(cause).merged().without(on_every_thread) for cause in HOST_BLOCKS}

    def is_blocking_copy(self, call: Ints) -> Mask:
        return np.isin(call, self.rows[Cause.BLOCKING_COPY])

    def stalled(self, first: Ints, last: Ints) -> Ints:
        """How long the profiler itself was at work in each stretch."""
        return self._stalls.cover(Intervals.ungrouped(first, last))

    def blocked(self, cause: Cause, thread: Ints, first: Ints, last: Ints) -> Ints:
        """How long each thread sat in calls of this kind in each stretch, the profiler's stalls aside."""
        return self._blocked[cause].cover(Intervals(self._group(thread), first, np.maximum(first, last)))

    def longest(self, cause: Cause, thread: int, first: int, last: int) -> Ints:
        """The row of the call of this kind that takes most of the stretch, if any."""
        calls = self._intervals(cause)
        inside = np.minimum(calls.end, last) - np.maximum(calls.start, first)
        if cause != Cause.PROFILER_OVERHEAD:
            inside[calls.group != self._group(np.array([thread]))] = 0
        return self.rows[cause][[inside.argmax()]] if inside.max(initial=0) > 0 else np.zeros(0, np.int64)

    def _intervals(self, cause: Cause) -> Intervals:
        thread, start, end = (
            take_ints(self._calls[name], self.rows[cause]) for name in ("thread", "start_ns", "end_ns")
        )
        return Intervals(self._group(thread), start, end)

    def _group(self, thread: Ints) -> Ints:
        # Shifted, so that an unknown thread is a key too; a thread that never blocked gets the empty group 0.
        return lookup(self._threads + 2, thread + 2) + 1


def _blocking_async_copies(recording: Recording) -> tuple[Ints, Ints]:
    """The calls known to copy pageable memory, and those that only look like it: they last as long as their copy."""
    operations = recording.operations
    call, pinned = ints(operations["call_id"]), ints(operations["pinned"])
    is_async = np.append(matches(recording.calls["name"], api_names.is_async_copy), False)[call]
    start, end, call_end = (ints(operations[name]) for name in ("start_ns", "end_ns", "call_end_ns"))
    slow = (call_end - ints(operations["call_start_ns"]) >= HANDOVER_NS) & (call_end >= start + (end - start) // 2)
    return call[is_async & (pinned == 0)], call[is_async & (pinned == NONE) & slow]
