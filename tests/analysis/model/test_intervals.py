"""The interval code against sets of nanoseconds."""

from collections import Counter, defaultdict
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hipstream_trace.analysis.model import columns
from hipstream_trace.analysis.model.intervals import Intervals, latest

GROUPS = 3
rows = st.lists(st.tuples(st.integers(0, GROUPS - 1), st.integers(0, 30), st.integers(0, 12)), max_size=14)
origins = st.sampled_from([0, 2**53 + 1])


@pytest.fixture(scope="module", autouse=True, params=[3, columns.ROWS_AT_ONCE])
def rows_at_once(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "ROWS_AT_ONCE", request.param)
        yield


def make(rows, origin=0):
    group, start, length = np.array(rows, np.int64).reshape(-1, 3).T
    return Intervals(group, origin + start, origin + start + length)


def items(intervals):
    return list(zip(intervals.group.tolist(), intervals.start.tolist(), intervals.end.tolist(), strict=True))


def depth(intervals):
    return Counter((group, time) for group, start, end in items(intervals) for time in range(start, end))


@given(rows, origins)
def test_merged_covers_the_same_time_once(rows, origin):
    merged = make(rows, origin).merged()
    assert depth(merged) == dict.fromkeys(depth(make(rows, origin)), 1)
    assert all((a[0], a[2]) < (b[0], b[1]) for a, b in pairwise(items(merged)))


@given(rows, origins)
def test_levels_and_peaks(rows, origin):
    intervals = make(rows, origin)
    stretches, level = intervals.levels()
    found = {(group, time): n for (group, a, b), n in zip(items(stretches), level, strict=True) for time in range(a, b)}
    assert found == depth(intervals)
    assert intervals.peaks(GROUPS).tolist() == [
        max((n for (g, _), n in found.items() if g == group), default=0) for group in range(GROUPS)
    ]


@given(rows, origins)
def test_time_at_levels_and_the_sweeps_that_keep_the_count(rows, origin):
    intervals = make(rows, origin)
    at_level = Counter(depth(intervals).values())
    assert intervals.time_at_levels().tolist() == [at_level[n] for n in range(1, max(at_level, default=0) + 1)]
    assert depth(intervals.uncrossed()) == depth(intervals)
    assert depth(intervals.beyond_the_first()) == {key: n - 1 for key, n in depth(intervals).items() if n > 1}


@given(rows, origins)
def test_reach_of_earlier(rows, origin):
    found = items(intervals := make(rows, origin))
    assert intervals.reach_of_earlier().tolist() == [
        max((end for other, _, end in found[:row] if other == group), default=-1)
        for row, (group, _, _) in enumerate(found)
    ]


@given(rows, rows, origins)
def test_cover_and_without(some, others, origin):
    a, b = make(some, origin).merged(), make(others, origin)
    assert a.cover(b).tolist() == [
        sum((group, time) in depth(a) for time in range(start, end)) for group, start, end in items(b)
    ]
    assert depth(a.without(b.merged())) == dict.fromkeys(depth(a).keys() - depth(b).keys(), 1)


@given(rows, origins)
def test_hulls_and_sums_between_edges(rows, origin):
    intervals = make(rows, origin)
    part, by_part = np.arange(len(rows)) % 2, defaultdict(list)
    for row, (group, start, end) in enumerate(items(intervals)):
        by_part[group, row % 2].append((start, end))
    assert items(intervals.hulls(part)) == [
        (group, min(start for start, _ in times), max(end for _, end in times))
        for (group, _), times in sorted(by_part.items())
    ]
    edges = origin + np.array([0, 7, 8, 25, 50])
    expected = [sum(n for (_, time), n in depth(intervals).items() if a <= time < b) for a, b in pairwise(edges)]
    assert intervals.summed_between(edges).tolist() == expected


@given(rows)
def test_no_lane_holds_two_at_once(rows):
    intervals = make(sorted(rows, key=lambda row: row[1]))
    for (a, lane_a), (b, lane_b) in combinations(zip(items(intervals), intervals.lanes(), strict=True), 2):
        assert a[0] != b[0] or lane_a != lane_b or a[2] <= b[1]


@given(rows, rows)
def test_latest(some, asked):
    known, asked = make(some), make(asked)
    for row, (group, time, _) in zip(
        latest(known.group, known.start, asked.group, asked.start), items(asked), strict=True
    ):
        earlier = [start for g, start, _ in items(known) if g == group and start <= time]
        assert (known.start[row], known.group[row]) == (max(earlier), group) if earlier else row == -1


def test_groups_far_apart_in_time_do_not_overflow():
    intervals = make([(0, 0, 10), (0, 5, 10), (2, 2**62 - 20, 10), (1, 2**61, 3)])
    assert intervals.merged().lengths(GROUPS).tolist() == [15, 3, 10]


def test_the_innermost_interval_is_the_latest_that_is_still_open():
    chance = np.random.default_rng(0)
    for count in range(60):
        group, start = chance.integers(0, 2, count), chance.permutation(200)[:count]
        end = start + chance.integers(0, 90, count)
        asked, time = chance.integers(0, 3, 50), chance.integers(0, 300, 50)
        expected = [
            max(np.flatnonzero((group == own) & (start <= at) & (end > at)), key=start.__getitem__, default=-1)
            for own, at in zip(asked, time, strict=True)
        ]
        assert Intervals(group, start, end).innermost(asked, time).tolist() == expected


@given(rows, origins)
def test_loads_and_their_integrals(rows, origin):
    intervals = make(rows, origin)
    moments, weight = intervals.moments(), np.arange(1, len(rows) + 1)

    def load(group, time):
        return sum(
            w for w, (g, start, end) in zip(weight, items(intervals), strict=True) if g == group and start <= time < end
        )

    places = list(zip(moments.group.tolist(), moments.time.tolist(), strict=True))
    assert places == sorted({(group, time) for group, *times in items(intervals) for time in times})
    assert moments.load(weight).tolist() == [load(*place) for place in places]
    assert moments.integrals(moments.load(weight)).tolist() == [
        sum(load(group, time) for time in range(start, end)) for group, start, end in items(intervals)
    ]


@given(rows, rows)
def test_only_what_is_near_can_cover(some, others):
    a, b = make(some).as_one_group().merged(), make(others).as_one_group()
    assert a.near(b).cover(b).tolist() == a.cover(b).tolist()


def test_rows_are_joined_if_they_continue_one_of_their_group():
    assert items(make([(0, 0, 2), (0, 2, 3), (1, 5, 1), (1, 7, 1), (1, 8, 0)]).joined_in_a_row()) == [
        (0, 0, 5),
        (1, 5, 6),
        (1, 7, 8),
    ]


def test_times_of_32_bits_do_not_overflow():
    group, time = np.array([0, 2**20]), np.array([5, 2**20], np.int32)
    assert latest(group, time, group[::-1], time[::-1] + 1).tolist() == [1, 0]
    assert latest(group, time, np.array([0, 2**19]), time[::-1]).tolist() == [0, -1]
