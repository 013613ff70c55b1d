"""A tally per range name."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.metrics.deep_ranges import measure_deep
from hipstream_trace.analysis.metrics.measure import measure_slices
from hipstream_trace.analysis.metrics.tally import Tally, combine
from hipstream_trace.analysis.model.columns import Ints, groups, ints, labels, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations

DEEP = 16
"""Ranges around the mean operation. From there on, it pays not to measure each range apart."""


@dataclass(frozen=True)
class RangeTally:
    names: list[str]
    """In order of first appearance."""
    counts: Ints
    tally: Tally


def measure_ranges(work: Operations) -> RangeTally:
    view, issued = work.view, work.column("issued_ns")
    rows = view.recording.ranges
    code, words = labels(rows["name"])
    ranges = Intervals(code, ints(rows["start_ns"]), ints(rows["end_ns"]))
    by_issue = np.argsort(issued, kind="stable") if len(ranges) else np.zeros(0, np.int64)
    issued = issued[by_issue]

    def members(intervals: Intervals) -> tuple[Ints, Ints]:
        return np.searchsorted(issued, intervals.start), np.searchsorted(issued, intervals.end)

    first, stop = members(ranges)
    ranges = ranges[stop > first if view.selection.narrows else ranges.end > ranges.start]
    number, first_seen = groups(ranges.group)
    name, appearances = groups(first_seen[number])
    occurrences = ranges.regrouped(name).merged(join_touching=False)
    first, stop = members(occurrences)

    work, row, count = work[by_issue], occurrences.group, len(appearances)
    deep = np.zeros(count, np.bool_)
    if (stop - first).sum() > DEEP * len(work) and not np.ptp(work.occurrence):
        deep = np.bincount(row) == 1
    plain = ~deep[row]
    tally = measure_slices(work, groups(row[plain])[0], first[plain], stop[plain])
    if deep.any():
        parts = [(tally, ~deep), (measure_deep(work, first[~plain], stop[~plain]), deep)]
        tally = combine([(part, np.flatnonzero(chosen)) for part, chosen in parts], count)
    return RangeTally([words[code] for code in ranges.group[appearances]], np.bincount(name), tally)


def combine_ranges(parts: list[RangeTally]) -> RangeTally:
    if len(parts) == 1:
        return parts[0]
    row_of: dict[str, int] = {}
    targets = [np.array([row_of.setdefault(name, len(row_of)) for name in part.names], np.int64) for part in parts]
    counts = totals(np.concatenate(targets), np.concatenate([part.counts for part in parts]), len(row_of))
    tally = combine([(part.tally, target) for part, target in zip(parts, targets, strict=True)], len(row_of))
    return RangeTally(list(row_of), counts, tally)
