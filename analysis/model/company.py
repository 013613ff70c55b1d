"""Whether like kernels take longer beside other work than alone.

A run that is long because of its input overlaps more, too. So a run's company is what it would have had if all runs had
been as short as the shortest of their kind.
"""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, minima, pick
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
    """Whether most runs in company took longer than most runs alone, which a spread of inputs would hardly give."""


def compare_company(running: Intervals, lane: Ints, kind: Ints) -> Company:
    """Operations keep each other company within a group of `running`. Those of one lane are in order."""
    length, kinds = running.end - running.start, int(kind.max()) + 1
    # A stream that goes straight on would have been busy however short this run was.
    after = following(groups(running.group, lane)[0])
    goes_on = (after != NONE) & (pick(running.start, after) - running.end <= thresholds.HANDOVER_NS)
    end = np.where(goes_on, running.end, running.start + minima(kind, length, kinds)[kind])
    moments = Intervals(running.group, running.start, end).moments()
    company = moments.means(moments.load(np.ones(len(kind), np.int64)))
    alone, beside = company < thresholds.ALONE_BELOW, company > thresholds.IN_COMPANY_ABOVE
    (_, alone_ns, alone_high), (beside_low, beside_ns, _) = (
        _quartiles(kind[rows], length[rows], kinds) for rows in (alone, beside)
    )
    return Company(alone, beside, alone_ns, beside_ns, beside_low > alone_high)


def _quartiles(kind: Ints, values: Ints, kinds: int) -> list[Ints]:
    ordered, count = values[np.lexsort((values, kind))], np.bincount(kind, minlength=kinds)
    first = np.cumsum(count) - count
    return [pick(ordered, np.where(count > 0, first + (count * quarter + 3) // 4 - 1, NONE)) for quarter in (1, 2, 3)]
