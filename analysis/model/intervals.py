"""Half-open intervals in integer nanoseconds. Each belongs to a group, and groups never meet."""

from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    expand,
    groups,
    maxima,
    order_by,
    pick,
    split,
    totals,
)


class _Axis:
    """Lays the groups end to end on one line, so that a single sort or search serves them all."""

    def __init__(self, group_arrays: list[Ints], time_arrays: list[Ints]) -> None:
        self._is_time = not any(group.any() for group in group_arrays)
        if self._is_time:
            return
        groups = max(int(group.max(initial=0)) for group in group_arrays) + 1
        self._origin = min(int(times.min()) for times in time_arrays if len(times))
        self._bits = (max(int(times.max()) for times in time_arrays if len(times)) - self._origin + 1).bit_length()
        self._ranked: Ints | None = None
        if groups << self._bits >= 2**63:
            self._ranked = np.unique(np.concatenate(time_arrays))
            self._bits = len(self._ranked).bit_length()

    def place(self, group: Ints, time: Ints) -> Ints:
        if self._is_time:
            return time
        places = time - self._origin if self._ranked is None else np.searchsorted(self._ranked, time)
        places += group << self._bits
        return places

    def sorted_places(self, group: Ints, time: Ints) -> Ints:
        # Within a group, times are mostly in order already, and then the stable sort takes linear time.
        places = time if self._is_time else self.place(group, time)[order_by(group)]
        return np.sort(places, kind="stable") if (places[1:] < places[:-1]).any() else places

    def group(self, places: Ints) -> Ints:
        return np.zeros(len(places), np.int64) if self._is_time else places >> self._bits

    def time(self, places: Ints) -> Ints:
        if self._is_time:
            return places
        offset = places & ((1 << self._bits) - 1)
        return offset + self._origin if self._ranked is None else self._ranked[offset]


@dataclass(frozen=True)
class Intervals:
    group: Ints
    start: Ints
    end: Ints

    @staticmethod
    def ungrouped(start: Ints, end: Ints) -> "Intervals":
        return Intervals(np.zeros(len(start), np.int64), start, end)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Mask | Ints) -> "Intervals":
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return Intervals(self.group[rows], self.start[rows], self.end[rows])

    def regrouped(self, group: Ints) -> "Intervals":
        return Intervals(group, self.start, self.end)

    def lengths(self, groups: int) -> Ints:
        """The summed length per group. Merge first for the length of the union."""
        return totals(self.group, self.end - self.start, groups)

    def merged(self, *, join_touching: bool = True) -> "Intervals":
        """The union, in order of group and time."""
        axis, starts, ends = self._edges()
        opens = np.ones(len(starts), np.bool_)
        opens[1:] = starts[1:] > ends[:-1] if join_touching else starts[1:] >= ends[:-1]
        starts, ends = starts[opens], ends[np.roll(opens, -1)]
        return Intervals(axis.group(starts), axis.time(starts), axis.time(ends))

    def levels(self) -> tuple["Intervals", Ints]:
        """The stretches in which a constant number of intervals, one or more, is open; and that number."""
        axis, starts, ends = self._edges()
        edges = np.concatenate([starts, ends])
        order = np.argsort(edges, kind="stable")
        edges, level = edges[order], np.cumsum(np.where(order < len(starts), 1, -1))
        kept = np.flatnonzero((level[:-1] > 0) & (edges[1:] > edges[:-1]))
        return Intervals(axis.group(edges[kept]), axis.time(edges[kept]), axis.time(edges[kept + 1])), level[kept]

    def peaks(self, groups: int) -> Ints:
        """The most intervals open at once, per group."""
        axis, starts, ends = self._edges()
        level = np.arange(1, len(starts) + 1) - np.searchsorted(ends, starts, side="right")
        return maxima(axis.group(starts), level, groups)

    def cover(self, others: "Intervals") -> Ints:
        """How much of each of the others these cover. These must be disjoint and in order, as `merged` gives them."""
        if not len(self) or not len(others):
            return np.zeros(len(others), np.int64)
        axis = _Axis([self.group, others.group], [self.start, self.end, others.start, others.end])
        # By how many have begun: their summed length, and the end of the last.
        starts, ends = axis.place(self.group, self.start), np.append(-(2**62), axis.place(self.group, self.end))
        before, own_ends = np.append(0, np.cumsum(self.end - self.start)), np.append(0, self.end)

        def covered_until(time: Ints) -> Ints:
            places = axis.place(others.group, time)
            begun = np.searchsorted(starts, places, side="right")
            return np.asarray(before[begun] - (ends[begun] > places) * (own_ends[begun] - time))

        return covered_until(others.end) - covered_until(others.start)

    def shared_ns(self, others: "Intervals") -> int:
        """The time that both cover. Both must be as `merged` gives them."""
        few, many = sorted((self, others), key=len)
        return int(many.cover(few).sum())

    def without(self, holes: "Intervals") -> "Intervals":
        """These, less the holes. Both must be as `merged` gives them."""
        axis = _Axis([self.group, holes.group], [self.start, self.end, holes.start, holes.end])
        first = np.searchsorted(axis.place(holes.group, holes.end), axis.place(self.group, self.start), side="right")
        stop = np.searchsorted(axis.place(holes.group, holes.start), axis.place(self.group, self.end))
        hole, owner = expand(first, stop + 1)
        start = np.where(hole == first[owner], self.start[owner], np.append(0, holes.end)[hole])
        end = np.where(hole == stop[owner], self.end[owner], np.append(holes.start, 0)[hole])
        return Intervals(self.group[owner], start, end)[end > start]

    def changes(self) -> tuple[Ints, Ints]:
        """The moments at which the number of open intervals changes, whatever their group; and the new number."""
        times, which = np.unique(np.concatenate([self.start, self.end]), return_inverse=True)
        step = totals(which, np.repeat([1, -1], len(self)), len(times))
        return times[step != 0], np.cumsum(step)[step != 0]

    def loads(self, *weights: Ints) -> tuple[Ints, list[Ints]]:
        """Every start and end, whatever the group; and for each weight, its sum over all that is open from then on."""
        times, which = np.unique(np.concatenate([self.start, self.end]), return_inverse=True)
        return times, [np.cumsum(totals(which, np.append(weight, -weight), len(times))) for weight in weights]

    def integrals(self, times: Ints, level: Ints) -> Ints:
        """Over each interval, of a level that changes at the times that `loads` gave."""
        area = np.append(0, np.cumsum(np.diff(times) * level[:-1]))
        return np.asarray(area[np.searchsorted(times, self.end)] - area[np.searchsorted(times, self.start)])

    def summed_between(self, edges: Ints) -> Ints:
        """The summed length of all the intervals, whatever their group, between each edge and the next."""

        def elapsed_since(times: Ints) -> Ints:
            times = np.sort(times) - edges[0]
            passed = np.searchsorted(times, edges - edges[0])
            return np.asarray(passed * (edges - edges[0]) - np.append(0, np.cumsum(times))[passed])

        return np.diff(elapsed_since(self.start) - elapsed_since(self.end))

    def longest_reaching_earlier(self) -> Ints:
        """For each row, the earlier row of its group that ends last, or NONE."""
        order = order_by(self.group)
        group, end = self.group[order], self.end[order]
        ends = _Axis([group], [end]).place(group, end)
        leader = np.maximum.accumulate(np.where(ends == np.maximum.accumulate(ends), np.arange(len(ends)), 0))
        result = np.full(len(order), NONE)
        result[order[1:]] = np.where(group[1:] == group[:-1], order[leader[:-1]], NONE)
        return result

    def holding(self, group: Ints, time: Ints) -> Ints:
        """For each moment, the row that started last before it in its group, if that is still open; else NONE."""
        rows = latest(self.group, self.start, group, time)
        return np.where(pick(self.end, rows) > time, rows, NONE)

    def innermost(self, group: Ints, time: Ints) -> Ints:
        """For each moment, the row that started last among those of its group that are still open; or NONE."""
        order = np.lexsort((-self.end, self.start, self.group))
        nested = self[order]
        outer = np.where(nested.group == np.roll(nested.group, 1), np.arange(len(order)) - 1, NONE)
        pending = np.flatnonzero(outer != NONE)
        while len(pending := pending[(outer[pending] != NONE) & (nested.end[outer[pending]] < nested.end[pending])]):
            outer[pending] = outer[outer[pending]]
        rows, pending = latest(nested.group, nested.start, group, time), np.arange(len(time))
        while len(pending := pending[(rows[pending] != NONE) & (pick(nested.end, rows[pending]) <= time[pending])]):
            rows[pending] = outer[rows[pending]]
        return pick(order, rows)

    def lanes(self) -> Ints:
        """A lane for each row, such that no lane of a group holds two at once. Rows must be in order of start."""
        lanes = np.zeros(len(self), np.int64)
        collides = pick(self.end, self.longest_reaching_earlier()) > self.start
        crowded = np.flatnonzero(np.isin(self.group, self.group[collides]))
        for group_rows in split(crowded, groups(self.group[crowded])[0]):
            running: list[tuple[int, int]] = []
            free: list[int] = []
            chosen = []
            for start, end in zip(self.start[group_rows].tolist(), self.end[group_rows].tolist(), strict=True):
                while running and running[0][0] <= start:
                    heappush(free, heappop(running)[1])
                chosen.append(heappop(free) if free else len(running))
                heappush(running, (end, chosen[-1]))
            lanes[group_rows] = chosen
        return lanes

    def _edges(self) -> tuple[_Axis, Ints, Ints]:
        """Starts and ends, each sorted alone: which end is whose does not matter to a count."""
        lasting = self.end > self.start
        kept = self if lasting.all() else self[lasting]
        axis = _Axis([kept.group], [kept.start, kept.end])
        return axis, axis.sorted_places(kept.group, kept.start), axis.sorted_places(kept.group, kept.end)

    def hulls(self, part: Ints) -> "Intervals":
        """First start to last end, of each part of each group."""
        number, first = groups(self.group, part)
        latest = int(self.end.max(initial=0))
        start = latest - maxima(number, latest - self.start, len(first))
        return Intervals(self.group[first], start, maxima(number, self.end, len(first)))


def latest(group: Ints, time: Ints, asked_group: Ints, asked_time: Ints) -> Ints:
    """For each asked moment, the row of its group whose time is the latest at or before it, or NONE."""
    if not len(group) or not len(asked_group):
        return np.full(len(asked_group), NONE)
    axis = _Axis([group, asked_group], [time, asked_time])
    places, order = axis.place(group, time), order_by(group)
    order = order[np.argsort(places[order], kind="stable")]
    rows = pick(order, np.searchsorted(places[order], axis.place(asked_group, asked_time), side="right") - 1)
    return np.where(pick(group, rows) == asked_group, rows, NONE)
