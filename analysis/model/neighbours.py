"""Finding a row's neighbours in its group. NONE is in no group."""

import numpy as np

from hipstream_trace.analysis.model.columns import FEW_GROUPS, NONE, Ints, order_by, pick
from hipstream_trace.analysis.model.intervals import latest

_SEARCH_COST = 10
"""A search takes about as long as so many rows of a table."""


def nearest(group: Ints, asked_group: Ints, index: Ints, *, forward: bool = False) -> Ints:
    """The member of the asked group at that index, or the nearest before it (or after it)."""
    members, sign = np.flatnonzero(group != NONE), -1 if forward else 1
    if len(members) and (group[members] == (only := group[members[0]])).all():  # one GPU, or one thread
        choices = np.append(members, NONE) if forward else np.append(NONE, members)
        if _SEARCH_COST * len(index) < len(group):
            found = choices[np.searchsorted(members, index, "left" if forward else "right")]
        else:  # a table by index plus one, so that it reaches beyond both ends
            counts = np.diff(members + 1 + forward, prepend=0, append=len(group) + 2)
            found = np.repeat(choices, counts).take(index + 1, mode="clip")
        found[asked_group != only] = NONE
        return found
    found = pick(members, latest(group[members], sign * members, asked_group.clip(0), sign * index))
    return np.where(asked_group == NONE, NONE, found)


def previous(group: Ints) -> Ints:
    """The member of the same group before each, or NONE."""
    if len(group) and group[0] != NONE and (group == group[0]).all():
        return np.arange(NONE, len(group) - 1)
    found = np.full(len(group), NONE)
    if (count := int(group.max(initial=NONE)) + 1) <= FEW_GROUPS:
        for rows in (np.flatnonzero(group == number) for number in range(count)):
            found[rows[1:]] = rows[:-1]
        return found
    order = order_by(group + 1)
    in_order = group[order]
    found[order[1:]] = np.where((in_order[1:] == in_order[:-1]) & (in_order[1:] != NONE), order[:-1], NONE)
    return found


def following(group: Ints) -> Ints:
    """The member of the same group after each, or NONE."""
    backwards = previous(group[::-1])[::-1]
    return np.where(backwards == NONE, NONE, len(group) - 1 - backwards)
