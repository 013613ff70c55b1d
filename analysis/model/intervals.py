"""Half-open intervals in integer nanoseconds. Each belongs to a group, and groups never meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Table,
    expand,
    groups,
    maxima,
    order_by,
    pick,
    split,
    take_ints,
    totals,
)


class _Axis:
    """Lays the groups end to end on one line, so that a single sort or search serves them all."""

    def __init__(self, group_arrays: list[Ints], time_arrays: list[Ints]) -> None:
        self.is_time = not any(group.any() for group in group_arrays)
        if self.is_time:
            return
        groups = max(int(group.max(initial=0)) for group in group_arrays) + 1
        self._origin = min(int(times.min()) for times in time_arrays if len(times))
        self._bits = (max(int(times.max()) for times in time_arrays if len(times)) - self._origin + 1).bit_length()
        self._ranked: Ints | None = None
        if groups << self._bits >= 2**63:
            self._ranked = np.unique(np.concatenate(time_arrays))
            self._bits = len(self._ranked).bit_length()

    def place(self, group: Ints, time: Ints) -> Ints:
        if self.is_time:
            return time
        offsets = time - self._origin if self._ranked is None else np.searchsorted(self._ranked, time)
        places: Ints = np.left_shift(group, self._bits, dtype=np.int64)  # either may come in fewer bits
        places += offsets
        return places

    def sorted_places(self, group: Ints, time: Ints) -> Ints:
        # Within a group, times are mostly in order already, and then the stable sort takes linear time.
        places = time if self.is_time else self.place(group, time)[order_by(group)]
        return np.sort(places, kind="stable") if (places[1:] < places[:-1]).any() else places

    def group(self, places: Ints) -> Ints:
        return np.zeros(len(places), np.int64) if self.is_time else places >> self._bits

    def time(self, places: Ints) -> Ints:
        if self.is_time:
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

    @staticmethod
    def join(parts: Sequence["Intervals"]) -> "Intervals":
        columns = ([getattr(part, name) for part in parts] for name in ("group", "start", "end"))
        return Intervals(*(np.concatenate(column or [np.zeros(0, np.int64)]) for column in columns))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Mask | Ints) -> "Intervals":
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return Intervals(self.group[rows], self.start[rows], self.end[rows])

    def regrouped(self, group: Ints) -> "Intervals":
        return Intervals(group, self.start, self.end)

    def as_one_group(self) -> "Intervals":
        return Intervals.ungrouped(self.start, self.end)

    def near(self, others: "Intervals") -> "Intervals":
        """Those that may meet the others. These must be of one group, and as `merged` gives them."""
        first = np.searchsorted(self.end, others.start.min(initial=2**62))
        rows = slice(first, np.searchsorted(self.start, others.end.max(initial=0)))
        return Intervals(self.group[rows], self.start[rows], self.end[rows])

    def joined_in_a_row(self) -> "Intervals":
        """Each run of rows of one group that continue each other becomes one."""
        opens = np.ones(len(self), np.bool_)
        opens[1:] = (self.group[1:] != self.group[:-1]) | (self.start[1:] != self.end[:-1])
        first, last = np.flatnonzero(opens), np.flatnonzero(np.roll(opens, -1))
        return Intervals(self.group[first], self.start[first], self.end[last])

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

        opens, closes = axis.place(others.group, others.start), axis.place(others.group, others.end)
        begun = np.searchsorted(starts, opens, side="right")
        earlier = before[begun] - (ends[begun] > opens) * (own_ends[begun] - others.start)
        # Searching takes most of the time, and a short interval mostly ends before the next of these begins.
        further = np.flatnonzero((starts.take(begun, mode="clip") <= closes) | (closes < opens))
        begun[further] = np.searchsorted(starts, closes[further], side="right")
        return np.asarray(before[begun] - (ends[begun] > closes) * (own_ends[begun] - others.end) - earlier)

    def shared_ns(self, others: "Intervals") -> int:
        """The time that both cover. Both must be as `merged` gives them."""
        few, many = sorted((self, others), key=len)
        return int(many.cover(few).sum())

    def without(self, holes: "Intervals") -> "Intervals":
        """These, less the holes. Both must be as `merged` gives them."""
        if not len(holes):
            return self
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

    def moments(self) -> "Moments":
        axis = _Axis([self.group], [self.start, self.end])
        by_group = order_by(self.group)
        order = np.concatenate([by_group, by_group + len(self)])
        places = np.concatenate([axis.place(self.group, time)[by_group] for time in (self.start, self.end)])
        in_time = np.argsort(places, kind="stable")
        places, new = places[in_time], np.ones(len(places), np.bool_)
        np.not_equal(places[1:], places[:-1], out=new[1:])
        moment = np.empty(len(order), np.int64)
        moment[order[in_time]] = np.cumsum(new) - 1
        places = places[np.flatnonzero(new)]
        return Moments(axis.group(places), axis.time(places), moment[: len(self)], moment[len(self) :])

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


@dataclass(frozen=True)
class Moments:
    """The distinct times at which some intervals start or end, in order of group and time."""

    group: Ints
    time: Ints
    of_start: Ints
    """By interval: the moment at which it starts."""
    of_end: Ints

    def starting(self, weight: Ints) -> Ints:
        """By moment: the summed weight of the intervals that start at it."""
        return totals(self.of_start, weight, len(self.time))

    def load(self, weight: Ints) -> Ints:
        """By moment: the summed weight of its group's intervals that are open from then on."""
        change = self.starting(weight)
        np.subtract.at(change, self.of_end, weight)
        return np.cumsum(change, out=change)

    def integrals(self, level: Ints) -> Ints:
        """Over each interval, of a level that is given by moment."""
        area = np.append(0, np.cumsum(np.diff(self.time) * level[:-1]))
        return np.asarray(area[self.of_end] - area[self.of_start])


def during(table: Table, chosen: Mask) -> Intervals:
    """The time that the chosen records cover."""
    rows = np.flatnonzero(chosen)
    return Intervals.ungrouped(take_ints(table["start_ns"], rows), take_ints(table["end_ns"], rows)).merged()


def latest(group: Ints, time: Ints, asked_group: Ints, asked_time: Ints) -> Ints:
    """For each asked moment, the row of its group whose time is the latest at or before it, or NONE."""
    if not len(group) or not len(asked_group):
        return np.full(len(asked_group), NONE)
    axis = _Axis([group, asked_group], [time, asked_time])
    places, order = axis.place(group, time), order_by(group)
    order = order[np.argsort(places[order], kind="stable")]
    begun = np.searchsorted(places[order], axis.place(asked_group, asked_time), side="right")
    rows = np.append(NONE, order)[begun]
    return rows if axis.is_time else np.where(group[rows] == asked_group, rows, NONE)
