"""One GPU's streams and hardware queues."""

from itertools import combinations
from typing import Any

import numpy as np

from hipstream_trace.analysis.columns import NONE, Ints, groups, optional, totals
from hipstream_trace.analysis.intervals import Intervals
from hipstream_trace.analysis.metrics.catalog import LAUNCH_METRICS, values
from hipstream_trace.analysis.metrics.measure import launch_samples
from hipstream_trace.analysis.metrics.tally import Tally
from hipstream_trace.analysis.metrics.work import Work

PAIRED_STREAMS = 6


class Lanes:
    """The work, divided by stream or by queue."""

    def __init__(self, work: Work, ids: Ints) -> None:
        self._work = work
        self._lane, first = groups(ids)
        self.ids = ids[first]
        number, first = groups(work.cell, self._lane) if work.cell.any() else (self._lane, first)
        merged = work.intervals.regrouped(number).merged()
        self._busy = merged.regrouped(work.cell[first][merged.group])
        self._owner = self._lane[first][merged.group]
        self.busy_ns = self._busy.regrouped(self._owner).lengths(len(self.ids))

    def levels(self) -> tuple[Intervals, Ints]:
        return self._busy.levels()

    def rows(self, key: str, span_ns: int, others_key: str, others: Ints) -> list[dict[str, Any]]:
        """Each lane, with its distinct values of another id."""
        seen: list[list[int]] = [[] for _ in self.ids]
        first = groups(self._lane, others)[1]
        first = first[others[first] != NONE]
        for lane, other in zip(self._lane[first].tolist(), others[first].tolist(), strict=True):
            seen[lane].append(other)
        columns = (self.ids.tolist(), np.bincount(self._lane).tolist(), self.busy_ns.tolist(), seen)
        return [
            {key: optional(id), "operations": count, "busy_ns": busy}
            | {"utilisation": busy / span_ns if span_ns else None, others_key: ids}
            for id, count, busy, ids in zip(*columns, strict=True)
        ]

    def shared(self, crowded: Intervals) -> list[float | None]:
        """The share of each lane's busy time that falls in the given, disjoint, intervals."""
        together = totals(self._owner, crowded.cover(self._busy), len(self.ids))
        return [
            part / busy if busy else None for part, busy in zip(together.tolist(), self.busy_ns.tolist(), strict=True)
        ]

    def launches(self) -> list[dict[str, int | float | None]]:
        return values(Tally(len(self.ids), samples=launch_samples(self._work, self._lane)), LAUNCH_METRICS)

    def pairs(self, key: str) -> list[dict[str, Any]]:
        busiest = sorted(np.argsort(-self.busy_ns, kind="stable")[:PAIRED_STREAMS])
        busy = {lane: self._busy[self._owner == lane] for lane in busiest}
        return [
            {key: [optional(self.ids[a]), optional(self.ids[b])], "overlap_ns": busy[a].shared_ns(busy[b])}
            for a, b in combinations(busiest, 2)
        ]
