"""Two single runs, replayed as if one steady host had made both. What still differs is the program's doing.

A *place* is a call of the host, known by its own name and work and by those of the call before it.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from hipstream_trace.analysis.graph.build import build
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.replay import replay
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.model.columns import NONE, Ints, Shares, groups, labels, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import COMM, COMPUTE, COPY, D2H, H2D
from hipstream_trace.analysis.model.view import View

_CALL_SCATTERS, _PLACE_SCATTERS = 50, 15
"""How far chance takes a call from its place's usual time, and a place that is visited once from the other run's.
Chosen on the tuning set of benchmarks/twins."""
_MOST_VISITS = 8
"""More visits make a place's usual time no surer, since it also differs from one process to the next."""
_LONE_PAUSES = 2
"""No twin of the tuning set has more long ones."""
_WIDEST_PACE = 4
"""Beyond this factor, it is not the host. The tuning set's twins differ by up to 3."""


@dataclass(frozen=True)
class Steadied:
    pace: float
    """NEW's host time over BASE's, at a typical call."""
    noise_ns: dict[str, list[int]]
    """By metric: how much of BASE's time, and of NEW's, the steady host takes away."""
    start_up_ns: int
    """The part of BASE's that is warm-up and the profiler's stalls."""
    pause_ns: int
    """The most that the steady host takes off a single call of NEW."""


@dataclass(frozen=True)
class _HostTimes:
    """Of the calls that lead to selected work. In a trace without calls, the gaps before its operations stand in."""

    graph: Graph
    rows: Ints
    previous: Ints
    own: Ints
    """Both are numbers for a call's name with its work's name."""
    ns: Ints
    """Without the profiler's stalls and the warm-up, which no two runs share."""
    overhead_ns: int


def steadied(base: View, new: View) -> Steadied:
    numbers: dict[str, int] = defaultdict(count().__next__)
    sides = [_host_times(view, numbers) for view in (base, new)]
    place, first = groups(*(np.concatenate([getattr(side, key) for side in sides]) for key in ("previous", "own")))
    places = np.split(place, [len(sides[0].rows)])
    times, pace = _steady_times(places, [np.log(side.ns.clip(1)) for side in sides], len(first))
    recorded = [_times_of(Timing.recorded(side.graph)) for side in sides]
    steady = [_times_of(replay(_with_times(side, ns)).timing) for side, ns in zip(sides, times, strict=True)]
    noise = {name: [recorded[side][name] - steady[side][name] for side in (0, 1)] for name in steady[0]}
    return Steadied(pace, noise, sides[0].overhead_ns, int((sides[1].ns - times[1]).max(initial=0)))


def _steady_times(places: list[Ints], logs: list[Shares], count: int) -> tuple[list[Shares], float]:
    """Both sides take the faster host's pace, and at each place the shorter usual time, unless it differs by more than
    chance. A single call likewise keeps its own time only if that is far from its usual one."""
    visits = [np.bincount(place, minlength=count) for place in places]
    sides = list(zip(places, logs, visits, strict=True))
    # Noise only ever adds time, so the lower quartile repeats better than the median.
    usual = [np.exp(_ranked(place, time, (seen - 1) // 4)) for place, time, seen in sides]
    scatter = max(
        _median(abs(time - _ranked(place, time, (seen - 1) // 2)[place])[seen[place] > 2])
        for place, time, seen in sides
    )
    extra = [_stalls(place, time, own, scatter) for (place, time, _), own in zip(sides, usual, strict=True)]

    pace = _pace(np.log(usual[1] / usual[0])[places[1]])
    slow, fast = (1, 0) if pace > 0 else (0, 1)

    def sped_up(slower: Shares, faster: Shares) -> Shares:
        """A sleep or a wait for data does not follow the host's pace, so a place speeds up only as far as it must."""
        return np.asarray(
            np.fmax(np.divide(faster, slower, out=np.ones(count), where=slower > 0), np.exp(-abs(pace))).clip(max=1)
        )

    stalled = [np.bincount(place, ns, count) / seen.clip(1) for (place, _, seen), ns in zip(sides, extra, strict=True)]
    extra[slow] = extra[slow] * sped_up(stalled[slow], stalled[fast])[places[slow]]
    usual[slow] = usual[slow] * sped_up(usual[slow], usual[fast])
    shorter = np.fmin(*usual)
    chance = _PLACE_SCATTERS * scatter / np.sqrt(np.minimum(*visits).clip(1, _MOST_VISITS))
    levels = [shorter * (1 + _beyond(np.log(own / shorter), chance)) for own in usual]
    times = [(level[place] + ns).clip(0) for level, place, ns in zip(levels, places, extra, strict=True)]
    return times, float(np.exp(pace))


def _stalls(place: Ints, log_ns: Shares, usual: Shares, scatter: float) -> Shares:
    """By call: its time beyond its place's usual one, where that is more than chance."""
    extra = usual[place] * _beyond(log_ns - np.log(usual)[place], _CALL_SCATTERS * scatter)
    if not scatter:
        return np.asarray(extra)
    # On a real host, a pause or two that never come back at their place can be a garbage collector's.
    second = _ranked(place, extra, (np.bincount(place, minlength=len(usual)) - 2).clip(0))
    third = np.sort(np.append(np.zeros(_LONE_PAUSES + 1), extra))[-_LONE_PAUSES - 1]
    return np.asarray(np.minimum(extra, np.maximum(second[place], third)))


def _pace(log_ratios: Shares) -> float:
    """The typical one, if three calls in four moved its way. Otherwise the host did not change throughout."""
    pace, known = _median(log_ratios), log_ratios[~np.isnan(log_ratios)]
    throughout = 4 * (known * pace > 0).sum() >= 3 * len(known)
    return float(np.clip(pace, -np.log(_WIDEST_PACE), np.log(_WIDEST_PACE))) if throughout else 0.0


def _beyond(log_ratio: Shares, chance: Shares | float) -> Shares:
    """The relative difference. None of it counts within the reach of chance, and all of it from twice that on."""
    return np.asarray(np.expm1(log_ratio) * (np.expm1(abs(log_ratio)) / np.maximum(chance, 1e-12) - 1).clip(0, 1))


def _median(values: Shares) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else 0.0


def _ranked(place: Ints, values: Shares, rank: Ints) -> Shares:
    """Each place's value of that rank, counted from its least. Not a number where there is none."""
    sizes, ordered = np.bincount(place, minlength=len(rank)), np.append(values[np.lexsort((values, place))], np.nan)
    return np.asarray(ordered[np.where(sizes, np.cumsum(sizes) - sizes + rank, -1)])


def _host_times(view: View, numbers: dict[str, int]) -> _HostTimes:
    graph = build(view)

    def numbered(codes: Ints, names: list[str]) -> Ints:
        return pick(np.array([numbers[name] for name in names], np.int64), codes)

    work, calls, between, inside = graph.work, graph.calls, graph.edges[Kind.BETWEEN_CALLS], graph.edges[Kind.IN_CALL]
    work_name = numbered(work.name, work.names)
    if not len(calls):
        rows = np.flatnonzero(work.selected & (work.before != NONE))
        gaps = (graph.gap_ns + graph.delay_ns)[rows]
        return _HostTimes(graph, rows, work_name[work.before[rows]], work_name[rows], gaps, 0)
    own = numbered(*labels(view.recording.calls["name"]))[calls.id] << 32 | pick(work_name, calls.last_op) - NONE
    rows, fixed = (
        np.flatnonzero(calls.of_next_op(np.append(work.selected, False))),
        between.overhead_ns + inside.overhead_ns,
    )
    ns = between.lag_ns + inside.lag_ns - fixed
    return _HostTimes(graph, rows, pick(own, calls.follows)[rows], own[rows], ns[rows], int(fixed[rows].sum()))


def _with_times(side: _HostTimes, ns: Shares) -> Graph:
    graph, rows, whole = side.graph, side.rows, np.rint(ns).astype(np.int64)
    if not len(graph.calls):
        gap, delay = graph.gap_ns.copy(), graph.delay_ns.copy()
        gap[rows], delay[rows] = 0, whole
        return replace(graph.with_gaps(gap), delay_ns=delay)
    between, inside = (graph.edges[kind].lag_ns.copy() for kind in (Kind.BETWEEN_CALLS, Kind.IN_CALL))
    inside[rows] = np.rint(inside[rows] * (ns / (between[rows] + inside[rows]).clip(1)).clip(max=1))
    between[rows] = whole - inside[rows]
    return graph.with_lags(Kind.BETWEEN_CALLS, between).with_lags(Kind.IN_CALL, inside)


def _times_of(found: Timing) -> dict[str, int]:
    work = found.graph.work
    running, category = Intervals(work.device, found.start, found.end), work.category
    compute = running[category == COMPUTE].merged()
    classes = {"copy": category == COPY, "comm": category == COMM}
    classes |= {"h2d": work.direction == H2D, "d2h": work.direction == D2H}
    exposed = {name: running[chosen & work.measured].merged().without(compute) for name, chosen in classes.items()}
    times = {f"{name}_exposed_ns": int((part.end - part.start).sum()) for name, part in exposed.items()}
    return times | {"wall_ns": found.wall_ns, "step_time_mean_ns": int(found.step_times().means(1)[0])}
