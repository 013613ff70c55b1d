"""One GPU's streams and hardware queues."""

from itertools import combinations

import numpy as np

from hipstream_trace.analysis.metrics.catalog import LAUNCH_METRICS, values
from hipstream_trace.analysis.metrics.measure import launch_samples
from hipstream_trace.analysis.metrics.tally import Tally
from hipstream_trace.analysis.model.columns import NONE, Ints, distinct_rows, groups, optional, sizes, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.results import Values

PAIRED_STREAMS = 6


class Lanes:
    """The work, divided by stream or by queue. Every list has an item per lane, in order of id."""

    def __init__(self, work: Operations, ids: Ints) -> None:
        self._work = work
        self._lane, first = groups(ids)
        self.ids = [optional(lane) for lane in ids[first].tolist()]
        self.operations: list[int] = sizes(self._lane, len(first)).tolist()
        self._busy = work.intervals.regrouped(self._lane).merged()
        self.busy_ns: list[int] = self._busy.lengths(len(self.ids)).tolist()

    def together(self) -> Intervals:
        """As many are open at each moment as lanes are busy."""
        return self._busy.as_one_group().uncrossed()

    def distinct(self, other_ids: Ints) -> list[list[int]]:
        """The values that another id, such as the queue's, takes on each lane."""
        seen: list[list[int]] = [[] for _ in self.ids]
        first = distinct_rows(self._lane, other_ids)
        first = first[other_ids[first] != NONE]
        for lane, other in zip(self._lane[first].tolist(), other_ids[first].tolist(), strict=True):
            seen[lane].append(other)
        return seen

    def shared(self, crowded: Intervals) -> list[float | None]:
        """The share of each lane's busy time that falls in the given, disjoint, intervals."""
        together = totals(self._busy.group, crowded.cover(self._busy.as_one_group()), len(self.ids))
        return [part / busy if busy else None for part, busy in zip(together.tolist(), self.busy_ns, strict=True)]

    def launches(self) -> list[Values]:
        return values(Tally(len(self.ids), samples=launch_samples(self._work, self._lane)), LAUNCH_METRICS)

    def pairs(self) -> list[tuple[list[int | None], int]]:
        """Each two of the busiest lanes, and how long both were active."""
        busiest = sorted(np.argsort(-np.array(self.busy_ns), kind="stable")[:PAIRED_STREAMS].tolist())
        rows = {lane: slice(*np.searchsorted(self._busy.group, [lane, lane + 1])) for lane in busiest}
        busy = {lane: Intervals.ungrouped(self._busy.start[own], self._busy.end[own]) for lane, own in rows.items()}
        return [([self.ids[a], self.ids[b]], busy[a].shared_ns(busy[b])) for a, b in combinations(busiest, 2)]
