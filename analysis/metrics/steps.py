"""Step times: as samples for the metrics, and as the list that reports show."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal

import numpy as np

from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.columns import NONE, Ints, expand, groups, maxima, order_by
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.selection import FOREVER, Selection
from hipstream_trace.analysis.model.steps import AUTO, Steps
from hipstream_trace.analysis.results import Step

_LEAST_STEPS = 3
_NOTABLE_SHARE = 0.2
_DEVIATIONS = 5


@dataclass(frozen=True)
class ListedSteps:
    """One process's selected steps, a row per step and GPU."""

    key: Ints
    names: list[str]
    times: Intervals
    """Grouped by GPU number."""


def step_times(work: Operations, row: Ints) -> StepTimes:
    """For each row, the steps that hold any of its work."""
    if not len(work.view.steps):
        return StepTimes()
    row, turn = _turns(work, row)
    times = work.view.steps.times[turn]
    return StepTimes.of(row, _keys(work.view.steps)[times.group], times.end - times.start)


def listed_steps(work: Operations) -> ListedSteps | None:
    steps = work.view.steps
    if not len(steps):
        return None
    _, turn = _turns(work, np.zeros(len(work), np.int64))
    step, nth = steps.times.group[turn], _nth(steps)
    repeats = np.bincount(steps.name)[steps.name] > 1
    names = [
        f"{steps.words[steps.name[at]]} {nth[at] + 1}" if repeats[at] else steps.words[steps.name[at]]
        for at in step.tolist()
    ]
    return ListedSteps(_keys(steps)[step], names, steps.times[turn].regrouped(steps.device[turn]))


def job_steps(parts: list[tuple[Process, ListedSteps]], selection: Selection) -> list[Step]:
    """Each step once, where it took longest, in time order."""
    if not parts:
        return []
    key = np.concatenate([part.key for _, part in parts])
    owner, index = expand(np.zeros(len(parts), np.int64), np.array([len(part.key) for _, part in parts]))[::-1]
    time = np.concatenate([part.times.end - part.times.start for _, part in parts])
    at = np.concatenate([part.times.start - process.first_ns for process, part in parts])
    by_time = np.argsort(-time, kind="stable")
    number, slowest = groups(key[by_time])
    earliest = -maxima(number, -at[by_time], len(slowest), least=-FOREVER)
    slowest = by_time[slowest[np.lexsort((time[by_time][slowest], earliest))]]
    steps = []
    for row, verdict in zip(slowest.tolist(), _standing_out(time[slowest]), strict=True):
        (process, part), own = parts[owner[row]], index[row]
        steps.append(
            Step(
                name=part.names[own],
                time_ns=int(time[row]),
                start_ns=int(part.times.start[own]),
                end_ns=int(part.times.end[own]),
                at_ns=int(at[row]),
                process=process.label,
                device=int(part.times.group[own]),
                inferred=selection.steps == AUTO,
                stands_out=verdict,
            )
        )
    return steps


def _turns(work: Operations, row: Ints) -> tuple[Ints, Ints]:
    """A time window keeps the steps whose middle it holds."""
    stepped = np.flatnonzero(work.turn != NONE)
    stepped = stepped[groups(row[stepped], work.turn[stepped])[1]]
    times, (first, last) = work.view.steps.times[work.turn[stepped]], work.view.window
    middle = times.start + (times.end - times.start) // 2
    kept = stepped[(middle >= first) & (middle < last)]
    return row[kept], work.turn[kept]


def _keys(steps: Steps) -> Ints:
    """Equal for the same step of every rank: by its name, and by which of that name it is."""
    name, first = groups(steps.name)
    digests = (blake2b(steps.words[code].encode(), digest_size=7).digest() for code in steps.name[first].tolist())
    return np.array([int.from_bytes(digest) for digest in digests], np.int64)[name] + _nth(steps)


def _nth(steps: Steps) -> Ints:
    order = order_by(steps.name)
    nth = np.empty(len(order), np.int64)
    nth[order] = np.arange(len(order)) - np.searchsorted(steps.name[order], steps.name[order])
    return nth


def _standing_out(time: Ints) -> list[Literal["warm_up", "stall"] | None]:
    """Slow steps that lead the run are its warm-up."""
    if len(time) < _LEAST_STEPS:
        return [None] * len(time)
    typical = np.median(time)
    slow = time - typical > max(_NOTABLE_SHARE * typical, _DEVIATIONS * np.median(abs(time - typical)))
    leading = int(slow.argmin())
    return ["warm_up" if index < leading else "stall" if is_slow else None for index, is_slow in enumerate(slow)]
