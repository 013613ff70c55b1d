"""Which members of each collective hold which others. A replay of the job joins its ranks there."""

import numpy as np

from hipstream_trace.analysis.model.collectives import BROADCAST, GATHER, REDUCE, SCATTER, SEND
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, groups, maxima, minima
from hipstream_trace.analysis.model.waiting import Barriers
from hipstream_trace.analysis.ranks.arrivals import Arrivals

_ONE_WAY = (SEND, BROADCAST, REDUCE, GATHER, SCATTER)
"""A member of these may only give, and then leaves as soon as a buffer has taken its data."""


def find_barriers(arrivals: Arrivals, world_size: int) -> Barriers:
    """Has a value for each row of the matching."""
    matching, start, last = arrivals.matching, arrivals.start, arrivals.last
    rows, collective, index = matching.rows, matching.collective, np.arange(len(start))
    last_start = maxima(collective, start, matching.count, least=NEVER)[collective]
    left_early = matching.matched & np.isin(rows.kind, _ONE_WAY) & (start + rows.end - rows.start < last_start)
    # One that was seen to leave early is not taken to wait where it merely came last.
    habit = groups(matching.channel, matching.member, rows.kind)[0]
    is_free = (np.bincount(habit, left_early)[habit] > 0) & (
        (arrivals.wait == 0) | (arrivals.wait == rows.end - rows.start)
    )
    for_all = start[last] == last_start
    awaits = np.select([is_free, for_all, arrivals.wait > 0], [NONE, collective, matching.count + last], NONE)
    releases = np.where(np.isin(matching.count + index, awaits), matching.count + index, NONE)

    size = np.where(rows.group == NONE, world_size, rows.group_size)
    has_unread = matching.matched & ~matching.is_pairwise & (np.bincount(collective)[collective] < size)
    for_unread_ns = _waits_for_unread(arrivals, has_unread & (rows.bytes != NONE)) * (awaits == collective)
    held_ns = (arrivals.wait + for_unread_ns) * (awaits != NONE)
    return Barriers(collective, releases, awaits, held_ns, (start == last_start) & (for_unread_ns == 0), has_unread)


def _waits_for_unread(arrivals: Arrivals, chosen: Mask) -> Ints:
    """One that takes over twice as long as a like one, once all that were read have come, waits for another rank."""
    matching, rows = arrivals.matching, arrivals.matching.rows
    if not chosen.any():
        return np.zeros(len(rows), np.int64)
    rest = minima(matching.collective, rows.end - rows.start - arrivals.wait, matching.count)[matching.collective]
    like, first = groups(matching.channel, rows.kind, rows.bytes)
    least = minima(like[chosen], rest[chosen], len(first))[like]
    return np.where(chosen & (rest - least > least), rest - least, 0)
