"""Whom each member of a collective waited for."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, groups, maxima, minima, totals
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.ranks.clocks import clock_shifts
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


def find_arrivals(matching: Matching, *, one_host: bool, one_gpu: bool) -> Arrivals:
    """Members that share a GPU share a clock. They may take turns, so that their ends lie apart and would mislead."""
    aligned = _arrivals(matching, 0 * matching.member if one_gpu else clock_shifts(matching))
    # Without groups, the nth collectives of two ranks may be different ones, whose ends say nothing of the clocks.
    doubtful = matching.matched & (matching.rows.group == NONE)
    if not doubtful.any() or not (doubtful := doubtful & _end_apart(aligned)).any():
        return aligned
    recorded = _arrivals(matching, 0 * matching.member)
    if one_host and (doubtful & recorded.together).any():
        return recorded
    return find_arrivals(matching.without(doubtful), one_host=one_host, one_gpu=one_gpu)


def _arrivals(matching: Matching, shift: Ints) -> Arrivals:
    """A member that has ended waits for nobody: a send may be buffered, and a broadcast's root need not wait."""
    rows, own = matching.rows, np.flatnonzero(matching.matched)
    start, length = rows.start + shift, rows.end - rows.start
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
