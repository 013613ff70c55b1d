"""A tally per range name."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.metrics.measure import measure
from hipstream_trace.analysis.metrics.tally import Tally, combine
from hipstream_trace.analysis.model.columns import Ints, expand, groups, ints, labels, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations

# An operation counts once for each range around it, so deep nesting is measured a few names at a time.
_OPERATIONS_AT_ONCE = 1_000_000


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

    sizes = totals(occurrences.group, stop - first, len(appearances))
    borders = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // _OPERATIONS_AT_ONCE)) + 1
    parts = []
    for low, high in zip([0, *borders], [*borders, len(sizes)], strict=True):
        batch = slice(*np.searchsorted(occurrences.group, [low, high]))
        member, occurrence = expand(first[batch], stop[batch])
        inside = work[by_issue[member]]
        row = occurrences.group[batch][occurrence] - low
        inside.cell, inside.occurrence = groups(row, inside.device)[0], groups(occurrence, inside.occurrence)[0]
        parts.append((measure(inside, row, high - low), np.arange(low, high)))
    tally = parts[0][0] if len(parts) == 1 else combine(parts, len(sizes))
    return RangeTally([words[code] for code in ranges.group[appearances]], np.bincount(name), tally)


def combine_ranges(parts: list[RangeTally]) -> RangeTally:
    if len(parts) == 1:
        return parts[0]
    row_of: dict[str, int] = {}
    targets = [np.array([row_of.setdefault(name, len(row_of)) for name in part.names], np.int64) for part in parts]
    counts = totals(np.concatenate(targets), np.concatenate([part.counts for part in parts]), len(row_of))
    tally = combine([(part.tally, target) for part, target in zip(parts, targets, strict=True)], len(row_of))
    return RangeTally(list(row_of), counts, tally)
