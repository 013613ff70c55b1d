"""The host's time that is not the program's steady work: the tracer's stalls, warm-up, and paused tracing."""

from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.model.columns import NEVER, Ints, Mask, Table, ints, matches, take_ints
from hipstream_trace.analysis.model.intervals import Intervals, during
from hipstream_trace.analysis.prepare.roles import Role, Roles, having


class Parts(NamedTuple):
    """Each array has a value for each stretch of time. They are in the order of the columns of Edges."""

    stall_ns: Ints
    warm_up_ns: Ints
    unseen_ns: Ints


class Overhead:
    def __init__(self, calls: Table, roles: Roles) -> None:
        self._paused = _paused(calls, roles)
        self._stalls = during(calls, _stalls(calls)).without(self._paused)
        self._loading = during(calls, having(roles, Role.LOADS_CODE))
        self._any = Intervals.join([self._stalls, self._loading, self._paused]).merged()

    def stalled(self, start: Ints, end: Ints) -> Ints:
        """How long the tracer stalled the host in each stretch."""
        return self._stalls.cover(Intervals.ungrouped(start, np.maximum(start, end)))

    def within(self, start: Ints, end: Ints, starting: Ints | None = None, longest: Ints | int = -NEVER) -> Parts:
        """Warm-up is the loading of code that the tracer saw. In the stretches that are `starting` something, it is
        also all the time beyond `longest`."""
        stretches = Intervals.ungrouped(start, np.maximum(start, end))
        stall, warm_up, unseen = (np.zeros(len(start), np.int64) for _ in Parts._fields)
        rows = np.flatnonzero(self._any.cover(stretches))
        for part, found in ((stall, self._stalls), (warm_up, self._loading), (unseen, self._paused)):
            part[rows] = found.cover(stretches[rows])

        def rest(chosen: Ints) -> Ints:
            return stretches.end[chosen] - start[chosen] - stall[chosen] - unseen[chosen]

        if starting is not None:
            warm_up[starting] = np.maximum(warm_up[starting], rest(starting) - longest)
        warm_up[rows] = np.minimum(warm_up[rows], rest(rows))
        return Parts(stall, warm_up, unseen)


def _stalls(calls: Table) -> Mask:
    """The tracer's work on a thread of its own stalls nobody. PyTorch gives no thread, and writes 0."""
    stalls = matches(calls["domain"], "profiler".__eq__)
    if stalls.any():
        thread = ints(calls["thread"])
        stalls &= (thread <= 0) | np.isin(thread, np.unique(thread[~stalls]))
    return stalls


def _paused(calls: Table, roles: Roles) -> Intervals:
    """From each call that pauses tracing to the next that resumes it."""
    paused = take_ints(calls["start_ns"], np.flatnonzero(having(roles, Role.PAUSES_TRACING)))
    resumed = np.sort(take_ints(calls["end_ns"], np.flatnonzero(having(roles, Role.RESUMES_TRACING))))
    following = np.searchsorted(resumed, paused)
    ends = following < len(resumed)
    return Intervals.ungrouped(paused[ends], resumed[following[ends]]).merged()
