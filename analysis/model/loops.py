"""Finding a program's main loop in its sequence of launches, for programs without ranges."""

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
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
# How widely periods are sought. A fixed number of them keeps the time linear; more would only cost time.
_CANDIDATES = 6
_LEVELS = 3
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


def loop_iterations(recording: Recording, within: Intervals | None = None) -> Intervals:
    """The host's time in each iteration; none if nothing repeats. `within` confines the search to those times."""
    token, time, kernels, operations = _tokens(recording)
    if within is not None:
        inside = within.holding(np.zeros(len(time), np.int64), time) != NONE
        token, time, kernels, operations = token[inside], time[inside], kernels[inside], operations[inside]
    launches = np.flatnonzero(operations)
    repetitions = {period: _longest_repetition(token, period) for period in _periods(token)}
    # The longest wins, so an outer loop comes before its inner ones; then the shortest body.
    for period in sorted(repetitions, key=lambda period: (-len(repetitions[period]), period)):
        repetition = repetitions[period]
        body = slice(repetition.start, repetition.start + period)
        may_repeat = len(repetition) > (_LEAST_REPEATS - 1) * period
        if not may_repeat or not kernels[body].any() or _repeats_itself(token[body]):
            continue
        starts = max((_starts(token, first, period) for first in _beginnings(operations, body)), key=len)
        starts = _around(starts, repetition, period)
        body_launches = np.count_nonzero(operations[body])
        # One launch made a few times is a fan-out or a warm-up, unless it is most of the program.
        if body_launches == 1:
            matters = 2 * len(starts) * operations[body].sum() > operations.sum()
        else:
            matters = 3 * len(starts) * kernels[body].sum() >= kernels.sum()
        if matters:
            # What interrupts the loop belongs to the iteration before it, and what follows the loop to none.
            later = launches[np.searchsorted(launches, starts[-1]) + body_launches :]
            end = time[later[0]] if len(later) else time[-1] + 1
            return Intervals.ungrouped(time[starts], np.append(time[starts[1:]], end))
    return Intervals.ungrouped(time[:0], time[:0])


def _beginnings(operations: Ints, body: slice) -> list[int]:
    """Where an iteration may begin. Set-up may end as the body does, so a launch after a synchronize comes first."""
    launch = operations[body] > 0
    after_wait = np.flatnonzero(launch & ~np.roll(launch, 1))
    return [body.start + int(at) for at in (*after_wait[:1], launch.argmax())]


def _starts(token: Ints, first: int, period: int) -> Ints:
    """Of every iteration like the one at `first`, wherever enough of them follow each other."""
    body = token[first : first + period]
    whole = _occurs(token, body)
    last = _occurs(token, np.trim_zeros(body, "b"))  # nothing need wait for the last iteration
    start = np.flatnonzero(whole[: len(token) - (_LEAST_REPEATS - 1) * period])
    for later in range(1, _LEAST_REPEATS):
        start = start[(whole if later < _LEAST_REPEATS - 1 else last)[start + later * period]]
    is_start = np.zeros(len(token), np.bool_)
    is_start[start[:, None] + period * np.arange(_LEAST_REPEATS)] = True
    return np.flatnonzero(is_start)


def _around(starts: Ints, repetition: range, period: int) -> Ints:
    """The loop goes on after an interruption, such as a checkpoint, that is shorter than its longest stretch."""
    loop = np.cumsum(np.diff(starts, prepend=starts[:1]) - period >= len(repetition))
    longest = loop[(starts >= repetition.start) & (starts < repetition.stop)]
    return starts[np.isin(loop, longest[:1])]


def _repeats_itself(body: Ints) -> bool:
    return bool(_occurs(np.tile(body, 2), body)[1 : len(body)].any())


def _occurs(token: Ints, part: Ints) -> Mask:
    """Whether `part` begins at each token. A rolling hash tells that in linear time, however long the part is."""
    powers = np.cumprod(np.full(len(token), _HASH_BASE))
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(token.astype(np.uint64) * powers)])
    wanted = (part.astype(np.uint64) * powers[: len(part)]).sum()
    found = np.zeros(len(token), np.bool_)
    room = len(token) - len(part) + 1
    found[:room] = (sums[len(part) :] - sums[:room]) * _HASH_BASE == wanted * powers[:room]
    return found


def _tokens(recording: Recording) -> tuple[Ints, Ints, Ints, Ints]:
    """Each launch or synchronize in time order: its kind (0 for a synchronize), time, kernels and operations."""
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


def _periods(token: Ints) -> set[int]:
    """Likely lengths of the loop's body: the common distances between equal tokens."""
    found = {1}
    for _ in range(_LEVELS):
        order = order_by(token)
        same = token[order][1:] == token[order][:-1]
        gap = np.zeros(len(token), np.int64)
        gap[order[1:][same]] = np.diff(order)[same]
        uses = np.bincount(gap, minlength=1)
        weight = uses * np.arange(len(uses))
        common = np.argpartition(-weight, min(_CANDIDATES, len(weight) - 1))[:_CANDIDATES]
        found.update(common[weight[common] > 0].tolist())
        # A token that occurs several times in the body is told apart by its distance from its last use.
        token = groups(token, gap)[0]
    return found


def _longest_repetition(token: Ints, period: int) -> range:
    breaks = np.flatnonzero(np.concatenate([[True], token[period:] != token[:-period], [True]]))
    longest = np.diff(breaks).argmax()
    return range(breaks[longest], min(breaks[longest + 1] - 1 + period, len(token)))
