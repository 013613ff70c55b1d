"""Aligning the ranks' clocks. A collective's members end together, so their ends show the offset and the drift."""

from collections.abc import Sequence

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, Shares, groups, maxima, places_in
from hipstream_trace.analysis.ranks.matching import Matching

_FEWEST_FOR_DRIFT = 8
"""Fewer ends have no spread by which to judge a trend."""


def clock_shifts(matching: Matching) -> Ints:
    """What to add to each row's times. Each round aligns the members that share a collective with an aligned one."""
    member, length = matching.member, matching.rows.end - matching.rows.start
    shift, unset = np.zeros(len(member), np.int64), np.bincount(member, matching.matched) > 0
    while unset.any():
        known = np.flatnonzero(matching.matched & ~unset[member])
        other = maxima(matching.collective[known], known, matching.count, least=NONE)[matching.collective]
        meets = matching.matched & unset[member] & (other != NONE)
        if not (rows := np.flatnonzero(meets & ~matching.is_pairwise)).size and (rows := np.flatnonzero(meets)).size:
            # A send may be buffered, so the two ends agree only where one side waited for the other.
            longer = np.maximum(length[rows], length[other[rows]])
            rows = rows[2 * longer >= maxima(member[rows], longer, len(unset))[member[rows]]]
        if not rows.size:
            unset[unset.argmax()] = False
            continue
        aligned = np.bincount(member[rows], minlength=len(unset)) > 0
        own = np.flatnonzero(aligned[member])
        shift[own], unset[aligned] = _by_ends(matching, rows, other[rows], shift, own), False
    return shift


def _by_ends(matching: Matching, rows: Ints, other: Ints, shift: Ints, wanted: Ints) -> Ints:
    """The shifts of the wanted rows, whose members are those of `rows`. What is lost in the noise is taken as 0."""
    end, length = matching.rows.end, matching.rows.end - matching.rows.start
    member, first = groups(matching.member[rows])
    difference, counts = end[other] + shift[other] - end[rows], np.bincount(member)

    def spread(values: Ints) -> Ints:
        return _decile(member, values, 9) - _decile(member, values, 1)

    def drifted(rate: Shares, whose: Ints, time: Ints) -> Ints:
        return np.asarray(rate[whose] * (time - end[rows[first]][whose]), np.int64)

    rate, enough = np.zeros(len(counts)), counts >= _FEWEST_FOR_DRIFT
    telling = enough[member]
    half = groups(member[telling], (2 * places_in(member) // counts[member])[telling])[0]
    rise, run = (np.diff(_decile(half, values[telling], 5))[::2] for values in (difference, end[rows]))
    rate[enough] = rise / run.clip(1)
    rate[enough] *= abs(rise) > 2 * spread(difference - drifted(rate, member, end[rows]))[enough]
    difference = difference - drifted(rate, member, end[rows])
    middle = _decile(member, difference, 5)
    noise = np.minimum(2 * spread(difference), _decile(member, np.minimum(length[rows], length[other]), 1))
    whose = np.searchsorted(matching.member[rows[first]], matching.member[wanted])
    return np.asarray((middle * (abs(middle) > noise))[whose] + drifted(rate, whose, end[wanted]))


def _decile(group: Ints, values: Ints, nth: int) -> Ints:
    counts = np.bincount(group)
    return values[np.lexsort((values, group))][np.cumsum(counts) - counts + (counts - 1) * nth // 10]


def first_on_its_host(hosts: Sequence[str | None]) -> Ints:
    """For each, the first that has its host and so its clock. Those that name none are taken to share one."""
    _, first, host = np.unique([name or "" for name in hosts], return_index=True, return_inverse=True)
    return first[host]
