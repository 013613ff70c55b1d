"""Half-open intervals in integer nanoseconds. Each belongs to a group, and groups never meet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np

from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Shares,
    Table,
    at,
    blocks,
    blockwise,
    constant,
    extent,
    groups,
    maxima,
    minima,
    order_by,
    pick,
    search,
    sizes,
    split,
    take_ints,
    totals,
)


class _Axis:
    """Lays the groups end to end on one line, so that a single sort or search serves them all."""

    def __init__(self, group_arrays: list[Ints], time_arrays: list[Ints]) -> None:
        numbers = {number for group in group_arrays if len(group) for number in extent(group)} or {0}
        self.is_time, self._last_group = len(numbers) == 1, max(numbers)
        if self.is_time:
            return
        self._origin = min(int(times.min()) for times in time_arrays if len(times))
        self._bits = (max(int(times.max()) for times in time_arrays if len(times)) - self._origin + 1).bit_length()
        self._ranked: Ints | None = None
        if (self._last_group + 1) << self._bits >= 2**62:  # `_steps` needs one more bit
            self._ranked = np.unique(np.concatenate(time_arrays))
            self._bits = len(self._ranked).bit_length()

    def place(self, group: Ints, time: Ints) -> Ints:
        if self.is_time:
            return time
        places: Ints = np.left_shift(group, self._bits, dtype=np.int64)  # either may come in fewer bits
        places += time if self._ranked is None else np.searchsorted(self._ranked, time)
        places -= self._origin if self._ranked is None else 0
        return places

    def sorted_places(self, group: Ints, *times: Ints) -> Iterator[Ints]:
        # Within a group, times are mostly in order already, and then the stable sort takes linear time.
        order = None if self.is_time or _rises(group) else order_by(group)
        for time in times:
            places = self.place(group, time) if order is None else self.place(group, time).take(order)
            if not _rises(places):
                places = places.copy() if places is time else places
                places.sort(kind="stable")
            yield places

    def group(self, places: Ints) -> Ints:
        return constant(self._last_group, len(places)) if self.is_time else places >> self._bits

    def intervals(self, starts: Ints, ends: Ints) -> "Intervals":
        """It uses the places up."""
        return Intervals(self.group(starts), self.time(starts), self.time(ends))

    def time(self, places: Ints) -> Ints:
        """It uses the places up."""
        if self.is_time:
            return places
        places &= (1 << self._bits) - 1
        if self._ranked is not None:
            return self._ranked[places]
        places += self._origin
        return places


def _steps(starts: Ints, ends: Ints) -> Iterator[tuple[Ints, Ints]]:
    """A stretch at a time: its edges in order, ends first among equals; and how many are open up to each next one."""
    ended = 0
    for rows in blocks(len(starts)):
        begun, later = rows.start, rows.stop
        border = starts[later] if later < len(starts) else ends[-1]
        opening, closing = starts[begun:later], ends[ended : np.searchsorted(ends, border, side="right")]
        edges = np.concatenate([2 * opening + 1, 2 * closing, [2 * border + 1]])  # the last bit marks a start
        edges.sort(kind="stable")
        yield edges >> 1, np.cumsum(2 * (edges[:-1] & 1) - 1) + (begun - ended)
        ended += len(closing)


def _overlaps(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Of sorted edges: those of one interval fewer at each moment. Mostly that leaves few to sweep."""
    rows = np.flatnonzero(starts[1:] < ends[:-1])
    return starts[rows + 1], ends[rows]


def _rises(values: Ints) -> bool:
    return not (values[1:] < values[:-1]).any()


@dataclass(frozen=True)
class Intervals:
    group: Ints
    start: Ints
    end: Ints

    @staticmethod
    def ungrouped(start: Ints, end: Ints) -> "Intervals":
        return Intervals(constant(0, len(start)), start, end)

    @staticmethod
    def join(parts: Sequence["Intervals"]) -> "Intervals":
        columns = ([getattr(part, name) for part in parts] for name in ("group", "start", "end"))
        return Intervals(*(np.concatenate(column or [np.zeros(0, np.int64)]) for column in columns))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Mask | Ints) -> "Intervals":
        if rows.dtype == np.bool_ and rows.all():
            return self
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return Intervals(at(self.group, rows), self.start[rows], self.end[rows])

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
        if not opens.all():
            starts = starts[opens]
            ends = ends[np.roll(opens, -1)]
        return axis.intervals(starts, ends)

    def uncrossed(self) -> "Intervals":
        """As many are open at each moment, and both ends rise. Sweep these to ask several things for one sort."""
        axis, starts, ends = self._edges()
        return axis.intervals(starts, ends)

    def beyond_the_first(self) -> "Intervals":
        """Uncrossed intervals of which one fewer is open at each moment, if any was."""
        axis, starts, ends = self._edges()
        return axis.intervals(*_overlaps(starts, ends))

    def levels(self) -> tuple["Intervals", Ints]:
        """The stretches in which a constant number of intervals, one or more, is open; and that number."""
        axis, starts, ends = self._edges()
        parts, levels = [], [np.zeros(0, np.int64)]
        for edges, level in _steps(starts, ends):
            kept = np.flatnonzero((level > 0) & (edges[1:] > edges[:-1]))
            parts.append(axis.intervals(edges[kept], edges[kept + 1]))
            levels.append(level[kept])
        return Intervals.join(parts), np.concatenate(levels)

    def time_at_levels(self) -> Ints:
        """Item i is the time, over all groups, for which exactly i + 1 are open."""
        axis, starts, ends = self._edges()
        times, peak = np.zeros(len(starts) + 1, np.int64), min(len(starts), 1)
        for edges, beyond in _steps(*_overlaps(starts, ends)):
            np.add.at(times, beyond + 1, np.diff(axis.time(edges)))
            peak = max(peak, beyond.max() + 1)
        times = times[1 : peak + 1].copy()
        times[:1] = (self.end - self.start).clip(0).sum() - times[1:] @ np.arange(2, peak + 1)
        return times

    def peaks(self, groups: int) -> Ints:
        """The most intervals open at once, per group."""
        axis, starts, ends = self._edges()
        most = (sizes(axis.group(starts), groups) > 0).astype(np.int64)
        for edges, beyond in _steps(*_overlaps(starts, ends)):
            np.maximum.at(most, axis.group(edges[:-1]), beyond + 1)
        return most

    def cover(self, others: "Intervals") -> Ints:
        """How much of each of the others these cover. These must be disjoint and in order, as `merged` gives them."""
        if not len(self) or not len(others):
            return np.zeros(len(others), np.int64)
        axis = _Axis([self.group, others.group], [self.start, self.end, others.start, others.end])
        starts, ends = axis.place(self.group, self.start), axis.place(self.group, self.end)
        idle = self.end - self.start
        np.subtract(self.end, np.cumsum(idle, out=idle), out=idle)  # by row: all the time before it that none covers

        def covered_until(places: Ints, last: Ints) -> Ints:
            inside = starts.take(last)
            inside = axis.time(np.minimum(np.maximum(inside, places, out=inside), ends.take(last), out=inside))
            inside -= idle.take(last)
            return inside

        covered = np.empty(len(others), np.int64)
        for rows in blocks(len(others)):
            opens, closes = (axis.place(others.group[rows], time[rows]) for time in (others.start, others.end))
            last = search(starts[1:], opens, "right")
            earlier = covered_until(opens, last)
            # Searching takes most of the time, and a short interval mostly ends before the next of these begins.
            further = np.flatnonzero((starts.take(last + 1, mode="clip") <= closes) | (closes < opens))
            last[further] = search(starts[1:], closes[further], "right")
            covered[rows] = covered_until(closes, last) - earlier
        return covered

    def shared_ns(self, others: "Intervals") -> int:
        """The time that both cover. Both must be as `merged` gives them."""
        few, many = sorted((self, others), key=len)
        return int(many.cover(few).sum())

    def without(self, holes: "Intervals") -> "Intervals":
        """These, less the holes. Both must be as `merged` gives them."""
        if not len(holes) or not len(self):
            return self
        axis = _Axis([self.group, holes.group], [self.start, self.end, holes.start, holes.end])
        first = search(axis.place(holes.group, holes.end), axis.place(self.group, self.start), "right")
        stop = search(axis.place(holes.group, holes.start), axis.place(self.group, self.end))
        # Each leaves a piece before each of its holes, and one after the last.
        pieces = stop + 1 - first
        opening = np.cumsum(pieces) - pieces
        hole = np.repeat(first - opening, pieces)
        hole += np.arange(len(hole))
        end = holes.start.take(hole, mode="clip")
        start = holes.end.take(np.subtract(hole, 1, out=hole), mode="clip")
        start[opening], end[opening + pieces - 1] = self.start, self.end
        group = constant(self.group[0], len(hole)) if axis.is_time else np.repeat(self.group, pieces)
        return Intervals(group, start, end)[end > start]

    def changes(self) -> tuple[Ints, Ints]:
        """The moments at which the number of open intervals changes, whatever their group; and the new number."""
        times, which = np.unique(np.concatenate([self.start, self.end]), return_inverse=True)
        step = totals(which, np.repeat([1, -1], len(self)), len(times))
        return times[step != 0], np.cumsum(step)[step != 0]

    def moments(self) -> "Moments":
        axis = _Axis([self.group], [self.start, self.end])
        order = order_by(self.group)
        sides = [axis.place(self.group, time).take(order) for time in (self.start, self.end)]
        places = np.concatenate(sides)
        places.sort(kind="stable")
        new = np.ones(len(places), np.bool_)
        np.not_equal(places[1:], places[:-1], out=new[1:])
        places = places[new]
        for side in sides:
            side[order] = search(places, side)
        return Moments(axis.group(places), axis.time(places), *sides)

    def summed_between(self, edges: Ints) -> Ints:
        """The summed length of all the intervals, whatever their group, between each edge and the next."""

        def elapsed_since(times: Ints) -> Ints:
            times = np.sort(times) - edges[0]
            passed = np.searchsorted(times, edges - edges[0])
            return np.asarray(passed * (edges - edges[0]) - np.append(0, np.cumsum(times))[passed])

        return np.diff(elapsed_since(self.start) - elapsed_since(self.end))

    def reach_of_earlier(self) -> Ints:
        """For each row, the latest end among the earlier rows of its group, or NONE."""
        axis, reach = _Axis([self.group], [self.end]), np.full(len(self), NONE)
        if axis.is_time:
            np.maximum.accumulate(self.end[:-1], out=reach[1:])
            return reach
        order = order_by(self.group)
        ends = axis.place(self.group, self.end).take(order)
        group = axis.group(np.maximum.accumulate(ends, out=ends))
        reach[order[1:]] = axis.time(ends[:-1])
        reach[order[1:][group[1:] != group[:-1]]] = NONE
        return reach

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
        collides = self.reach_of_earlier() > self.start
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
        kept = self[self.end > self.start]
        axis = _Axis([kept.group], [kept.start, kept.end])
        starts, ends = axis.sorted_places(kept.group, kept.start, kept.end)
        return axis, starts, ends

    def hulls(self, part: Ints) -> "Intervals":
        """First start to last end, of each part of each group."""
        number, first = groups(self.group, part)
        start = minima(number, self.start, len(first), int(self.end.max(initial=0)))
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
        area = np.zeros(len(self.time), np.int64)
        np.subtract(self.time[1:], self.time[:-1], out=area[1:])
        area[1:] *= level[:-1]
        np.cumsum(area, out=area)
        return blockwise(lambda start, end: area[end] - area[start], self.of_start, self.of_end)

    def means(self, load: Ints) -> Shares:
        """The mean of the load over each interval."""
        return np.asarray(self.integrals(load) / (self.time[self.of_end] - self.time[self.of_start]).clip(1))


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
    begun = search(places[order], axis.place(asked_group, asked_time), "right")
    rows = np.append(NONE, order)[begun]
    return rows if axis.is_time else np.where(group[rows] == asked_group, rows, NONE)
