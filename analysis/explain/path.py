"""The critical path: from the last operation to end, back along what released each."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.explain.causes import Cause
from hipstream_trace.analysis.explain.releasers import Releasers
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, maxima, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations


@dataclass(frozen=True)
class Path:
    """Steps, each a gap and then a run. They tile the span of each occurrence of the selection."""

    op: Ints
    first: Mask
    """Of its occurrence."""
    cause: Ints
    gap_start: Ints
    start: Ints
    stop: Ints
    """The operation's end, or the next step's start if that is earlier."""

    def __len__(self) -> int:
        return len(self.op)

    @property
    def previous(self) -> Ints:
        return np.where(self.first, NONE, np.roll(self.op, 1))


def critical_path(ops: Operations, releasers: Releasers, window: tuple[int, int]) -> Path:
    chosen = np.flatnonzero(ops.occurrence != NONE)
    start, end = ops.start.clip(*window), ops.end.clip(*window)
    cell, firsts = groups(ops.occurrence[chosen])
    # Behind the host, or behind work outside the selection, the path goes on with whatever ran last.
    previous = np.full(len(ops), NONE)
    previous[chosen] = pick(chosen, Intervals(cell, start[chosen], end[chosen]).longest_reaching_earlier())
    inside = (releasers.blocker != NONE) & (pick(ops.occurrence, releasers.blocker) == ops.occurrence)
    previous = np.where(inside, releasers.blocker, previous)

    ends_last = end[chosen] == maxima(cell, end[chosen], len(firsts))[cell]
    op = _ancestors(previous, maxima(cell[ends_last], chosen[ends_last], len(firsts)))
    op = op[np.argsort(ops.occurrence[op], kind="stable")]
    first = previous[op] == NONE
    stop = np.where(np.roll(first, -1), end[op], np.minimum(end[op], np.roll(start[op], -1)))
    cause = np.where(inside[op] | (releasers.blocker[op] == NONE), releasers.cause[op], Cause.UNKNOWN)
    return Path(
        op, first, np.where(first, Cause.DISPATCH, cause), np.where(first, start[op], np.roll(stop, 1)), start[op], stop
    )


def _ancestors(previous: Ints, last: Ints) -> Ints:
    """These and all before them, in order. Each round doubles the distance covered."""
    reached, jump = np.zeros(len(previous), np.bool_), previous
    reached[last] = True
    while len(further := jump[reached & (jump != NONE)]):
        reached[further] = True
        jump = pick(jump, jump)
    return np.flatnonzero(reached)
