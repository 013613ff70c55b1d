"""Putting the ranks on one clock, and finding whom each waited for."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, groups, maxima, minima, totals
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.ranks.matching import Matching


@dataclass(frozen=True)
class Arrivals:
    """Each array has a value for each row of the matching."""

    matching: Matching
    start: Ints
    """When the member arrived, on the common clock."""
    wait: Ints
    last: Ints
    """The row of the member that this one waited for."""

    @property
    def together(self) -> Mask:
        """True for the rows of a collective that no member had left before the last one arrived."""
        collective = self.matching.collective
        last_start = maxima(collective, self.start, self.matching.count, least=NEVER)[collective]
        return np.asarray(np.bincount(collective, self.start[self.last] < last_start)[collective] == 0)


def find_arrivals(matching: Matching, *, one_host: bool) -> Arrivals:
    aligned = _arrivals(matching, _shifts(matching))
    # Without groups, the nth collectives of two ranks may be different ones, whose ends say nothing of the clocks.
    doubtful = matching.matched & (matching.rows.group == NONE)
    if not doubtful.any() or not (doubtful := doubtful & _end_apart(aligned)).any():
        return aligned
    recorded = _arrivals(matching, np.zeros(int(matching.member.max()) + 1, np.int64))
    if one_host and (doubtful & recorded.together).any():
        return recorded
    return find_arrivals(matching.without(doubtful), one_host=one_host)


def _arrivals(matching: Matching, shift: Ints) -> Arrivals:
    """A member that has ended waits for nobody: a send may be buffered, and a broadcast's root need not wait."""
    rows, own = matching.rows, np.flatnonzero(matching.matched)
    start, length = rows.start + shift[matching.member], rows.end - rows.start
    last, collective = np.arange(len(rows)), matching.collective[own]
    left_by = start + length + (length * thresholds.EARLY_END).astype(np.int64)
    last[own] = own[latest(collective, start[own], collective, left_by[own])]
    return Arrivals(matching, start, (start[last] - start).clip(0, length), last)


def _end_apart(arrivals: Arrivals) -> Mask:
    """The rows of the channels whose members end so far apart that they cannot be in the same collectives."""
    matching, own = arrivals.matching, np.flatnonzero(arrivals.matching.matched)
    collective, first = groups(matching.collective[own])
    length = (matching.rows.end - matching.rows.start)[own]
    end, count = arrivals.start[own] + length, len(first)
    spread = maxima(collective, end, count, least=NEVER) - minima(collective, end, count)
    channel, channels = matching.channel[own[first]], int(matching.channel.max()) + 1
    longest = maxima(collective, length, count)
    apart = totals(channel, longest * (2 * spread > longest), channels)
    return np.asarray((apart > thresholds.MOST_MISMATCHED * totals(channel, longest, channels))[matching.channel])


def _shifts(matching: Matching) -> Ints:
    """The offset of each member's clock. Each round aligns the members that share a collective with an aligned one."""
    shift = np.zeros(int(matching.member.max()) + 1, np.int64)
    unset = np.bincount(matching.member[matching.matched], minlength=len(shift)) > 0
    while unset.any():
        known = np.flatnonzero(matching.matched & ~unset[matching.member])
        other = maxima(matching.collective[known], known, matching.count, least=NONE)[matching.collective]
        meets = matching.matched & unset[matching.member] & (other != NONE)
        if (rows := np.flatnonzero(meets & ~matching.is_pairwise)).size:
            chosen, found = _by_ends(matching, rows, other[rows], shift)
        elif (rows := np.flatnonzero(meets)).size:
            # A send may be buffered, so the two ends agree only where one side waited for the other.
            length, member = matching.rows.end - matching.rows.start, matching.member[rows]
            longer = np.maximum(length[rows], length[other[rows]])
            telling = rows[2 * longer >= maxima(member, longer, len(shift))[member]]
            chosen, found = _by_ends(matching, telling, other[telling], shift)
        else:
            chosen, found = np.flatnonzero(unset)[:1], np.zeros(1, np.int64)
        shift[chosen], unset[chosen] = found, False
    return shift


def _by_ends(matching: Matching, rows: Ints, other: Ints, shift: Ints) -> tuple[Ints, Ints]:
    """Gives the members of these rows, and their offsets. A collective's members end together, so the offset is the
    median difference of their ends, or 0 if that is lost in the noise."""
    member, end, length = matching.member[rows], matching.rows.end, matching.rows.end - matching.rows.start
    difference = end[other] + shift[matching.member[other]] - end[rows]
    chosen, counts = np.unique(member, return_counts=True)

    def decile(values: Ints, nth: int) -> Ints:
        return values[np.lexsort((values, member))][np.cumsum(counts) - counts + (counts - 1) * nth // 10]

    middle = decile(difference, 5)
    noise = np.minimum(
        2 * (decile(difference, 9) - decile(difference, 1)), decile(np.minimum(length[rows], length[other]), 1)
    )
    return chosen, middle * (abs(middle) > noise)
