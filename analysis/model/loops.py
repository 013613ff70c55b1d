"""Finding a program's main loop in its sequence of launches, for programs without ranges."""

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    coded,
    groups,
    ints,
    labels,
    matches,
    order_by,
    take_ints,
    totals,
)
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import CATEGORIES, COMM, Recording

_LEAST_REPEATS = 3
_CANDIDATES = 6
_LEVELS = 3


def loop_iterations(recording: Recording) -> Intervals:
    """The host's time in each iteration; none if nothing repeats."""
    token, time, kernels, operations = _tokens(recording)
    best = (0, 0, 0)
    for period in _periods(token):
        first, stop = _longest_repetition(token, period)
        covered = slice(first, first + (stop - first) // period * period)
        body_launches = np.count_nonzero(operations[first : first + period])
        # One launch made a few times is a fan-out or a warm-up, unless it is most of the program.
        if body_launches == 1:
            matters = 2 * operations[covered].sum() > operations.sum()
        else:
            matters = 3 * kernels[covered].sum() >= kernels.sum()
        is_loop = stop - first >= _LEAST_REPEATS * period and kernels[covered].any() and matters
        if is_loop and stop - first > best[1] - best[0]:
            best = (first, stop, period)
    first, stop, period = best
    if not period:
        return Intervals.ungrouped(time[:0], time[:0])
    launch, body = operations > 0, np.arange(first, first + period)
    # An iteration begins with a launch. Set-up may end as the body does, so one after a synchronize is preferred.
    after_wait = body[launch[body] & ~np.roll(launch[body], 1)]
    starts = np.arange(after_wait[0] if len(after_wait) else first, stop, period)
    launches_before = np.append(0, np.cumsum(launch))
    ends = np.minimum(starts + period, stop)
    whole = launches_before[ends] - launches_before[starts] == launch[body].sum()
    return Intervals.ungrouped(time[starts], np.append(time, time[-1] + 1)[ends])[whole]


def _tokens(recording: Recording) -> tuple[Ints, Ints, Ints, Ints]:
    """Each launching or synchronizing call in time order: what it is, when, and its kernels and operations."""
    operations, calls = recording.operations, recording.calls
    issued, call = ints(operations["issued_ns"]), ints(operations["call_id"])
    launch, first = groups(np.where(call == NONE, len(calls) + np.arange(len(call)), call))
    size = np.bincount(launch)
    kernels = totals(launch, (coded(operations["category"], CATEGORIES) <= COMM).astype(np.int64), len(first))
    # Streams are left out: a loop may take turns among them.
    kind = groups(labels(operations["name"])[0][first], ints(operations["device"])[first], np.minimum(size, 2))[0]
    traced = issued[first] != NONE
    waits = take_ints(calls["start_ns"], np.flatnonzero(matches(calls["name"], api_names.SYNCHRONIZE.match)))
    nothing = np.zeros(len(waits), np.int64)
    time = np.append(issued[first][traced], waits)
    order = np.argsort(time, kind="stable")
    token, kernels, size = (np.append(values[traced], nothing)[order] for values in (kind + 1, kernels, size))
    return token, time[order], kernels, size


def _periods(token: Ints) -> list[int]:
    """Likely lengths of the loop's body, shortest first: the common distances between equal tokens."""
    found = {1}
    for _ in range(_LEVELS):
        order = order_by(token)
        same = token[order][1:] == token[order][:-1]
        gap = np.zeros(len(token), np.int64)
        gap[order[1:][same]] = np.diff(order)[same]
        uses = np.bincount(gap, minlength=1)
        weight = np.where(uses >= _LEAST_REPEATS - 1, uses * np.arange(len(uses)), 0)
        common = np.argpartition(-weight, min(_CANDIDATES, len(weight) - 1))[:_CANDIDATES]
        found.update(common[weight[common] > 0].tolist())
        # A token that occurs several times in the body is told apart by its distance from its last use.
        token = groups(token, gap)[0]
    return sorted(found)


def _longest_repetition(token: Ints, period: int) -> tuple[int, int]:
    breaks = np.flatnonzero(np.concatenate([[True], token[period:] != token[:-period], [True]]))
    longest = np.diff(breaks).argmax()
    return int(breaks[longest]), min(int(breaks[longest + 1]) - 1 + period, len(token))
