"""Whether like kernels take longer beside other work than alone.

A run that is long because of its input overlaps more, too. So company counts as the reason only if the runs would have
had it even at the length that they have alone.
"""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Shares, groups, pick, sizes
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.neighbours import following


@dataclass(frozen=True)
class Company:
    """`alone` and `beside` have a value for each operation, and the other arrays for each kind."""

    alone: Mask
    beside: Mask
    alone_ns: Ints
    beside_ns: Ints
    """Both are medians, or NONE."""
    is_clear: Mask
    """Whether most runs in company took longer than most runs alone, and would have had company however short."""


def compare_company(running: Intervals, lane: Ints, kind: Ints, counted: Mask | bool = True) -> Company:
    """Operations keep each other company within a group of `running`. Those of one lane are in order. Of the runs in
    company, only the `counted` ones are compared."""
    length, kinds, company = running.end - running.start, int(kind.max()) + 1, _mean_running(running)
    alone, beside = company < thresholds.ALONE_BELOW, (company > thresholds.IN_COMPANY_ABOVE) & counted
    (_, alone_ns, alone_high), (beside_low, beside_ns, _) = (
        _quartiles(kind[rows], length[rows], kinds) for rows in (alone, beside)
    )
    is_clear = (alone_ns > 0) & (beside_low > alone_high)
    if is_clear.any():
        # A stream that goes straight on would have been busy however short this run was.
        after = following(groups(running.group, lane)[0])
        goes_on = (after != NONE) & (pick(running.start, after) - running.end <= thresholds.HANDOVER_NS)
        end = np.where(goes_on | ~is_clear[kind], running.end, running.start + np.minimum(alone_ns[kind], length))
        between = (thresholds.ALONE_BELOW + thresholds.IN_COMPANY_ABOVE) / 2
        anyway = beside & (_mean_running(Intervals(running.group, running.start, end)) > between)
        is_clear &= 2 * sizes(kind, kinds, anyway) > sizes(kind, kinds, beside)
    return Company(alone, beside, alone_ns, beside_ns, is_clear)


def _mean_running(running: Intervals) -> Shares:
    moments = running.moments()
    return moments.means(moments.load(np.ones(len(running), np.int64)))


def _quartiles(kind: Ints, values: Ints, kinds: int) -> list[Ints]:
    ordered, count = values[np.lexsort((values, kind))], np.bincount(kind, minlength=kinds)
    first = np.cumsum(count) - count
    return [pick(ordered, np.where(count > 0, first + (count * quarter + 3) // 4 - 1, NONE)) for quarter in (1, 2, 3)]
