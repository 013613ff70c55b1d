"""For each of one GPU's operations, another that may have held it up."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, pick
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.model.operations import Operations


@dataclass(frozen=True)
class Release:
    """One thing that each operation may have waited for."""

    cause: int
    blocker: Ints
    """NONE where this does not apply."""
    proven: Mask | bool


def last_to_end(ops: Operations, among: Mask, *keys: Ints) -> Ints:
    """For each operation, the one among these, with the same keys, that ended last before it began."""
    group = groups(*keys)[0] if keys else np.zeros(len(ops), np.int64)
    rows = np.flatnonzero(among & (ops.end > ops.start))
    return pick(rows, latest(group[rows], ops.end[rows], group, ops.start))


def last_issued(ops: Operations, lane: Ints, time: Ints) -> Ints:
    """The operation that each lane had last been given at each moment."""
    number, _ = groups(np.concatenate([ops.lane, lane]))
    found = latest(number[: len(ops)], ops.issued, number[len(ops) :], time)
    return np.where(lane == NONE, NONE, found)


def first_issued(ops: Operations, key: Ints, asked_key: Ints, time: Ints) -> Ints:
    """The first operation with each key (a lane or a thread) that was issued at or after each moment."""
    number, _ = groups(np.concatenate([key, asked_key]))
    backwards = np.arange(len(ops))[::-1]
    return pick(backwards, latest(number[backwards], -ops.issued[backwards], number[len(ops) :], -time))
