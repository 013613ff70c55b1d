"""Step times: as samples for the metrics, and as the list that reports show."""

from dataclasses import dataclass
from statistics import median_low
from typing import Literal

import numpy as np

from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.columns import NONE, Ints, expand, groups, maxima
from hipstream_trace.analysis.model.inference import STEP_KINDS, Iteration, iteration
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.selection import AUTO, FOREVER, Selection
from hipstream_trace.analysis.results import Step, StepKind

_NOTABLE_SHARE = 0.2
_DEVIATIONS = 5


@dataclass(frozen=True)
class ListedSteps:
    """One process's steps. The first two fields have them all; the rest have a row per selected step."""

    key: Ints
    issued: Ints
    """When the host began it."""
    position: Ints
    """Among all the steps, as --skip counts."""
    names: list[str]
    times: Intervals
    """Grouped by the GPU on which each ends."""
    iterations: list[Iteration]


def step_times(work: Operations, row: Ints) -> StepTimes:
    """For each row, the steps that hold any of its work."""
    if not len(work.view.steps):
        return StepTimes()
    row, step = _steps_of(work, row)
    times = work.view.steps.times[step]
    return StepTimes.of(row, work.view.steps.key[step], times.end - times.start)


def listed_steps(work: Operations) -> ListedSteps | None:
    steps = work.view.steps
    if not len(steps):
        return None
    _, step = _steps_of(work, np.zeros(len(work), np.int64))
    repeats = maxima(steps.name, steps.nth, len(steps.words)) > 0
    names = [
        f"{steps.words[name]} {nth + 1}" if repeats[name] else steps.words[name]
        for name, nth in zip(steps.name[step].tolist(), steps.nth[step].tolist(), strict=True)
    ]
    iterations = [iteration(steps.words[name]) or Iteration(None, None) for name in steps.name[step].tolist()]
    return ListedSteps(steps.key, steps.host.start, step, names, steps.times[step], iterations)


def job_steps(parts: list[tuple[Process, ListedSteps]], selection: Selection) -> list[Step]:
    """Each step once, where it took longest, in time order."""
    if not any(part.names for _, part in parts):
        return []
    key = np.concatenate([part.key[part.position] for _, part in parts])
    owner, index = expand(np.zeros(len(parts), np.int64), np.array([len(part.names) for _, part in parts]))[::-1]
    time = np.concatenate([part.times.end - part.times.start for _, part in parts])
    position = np.concatenate([part.position for _, part in parts])
    by_time = np.argsort(-time, kind="stable")
    number, slowest = groups(key[by_time])
    begun = -maxima(number, -_on_one_clock([part for _, part in parts])[by_time], len(slowest), least=-FOREVER)
    order = np.argsort(begun, kind="stable")
    slowest, position = by_time[slowest[order]], maxima(number, position[by_time], len(slowest))[order]
    steps = []
    iterations = [parts[owner[row]][1].iterations[index[row]] for row in slowest.tolist()]
    # A step with a prompt takes as long as its prompt demands, so only the others can stand out.
    alike = np.flatnonzero([one.kind in (None, "decode") for one in iterations])
    found = _standing_out(time[slowest[alike]], position[alike] - (selection.skip or 0)) if len(alike) else []
    verdicts = dict(zip(slowest[alike].tolist(), found, strict=True))
    for row, (kind, tokens) in zip(slowest.tolist(), iterations, strict=True):
        (process, part), own = parts[owner[row]], index[row]
        steps.append(
            Step(
                name=part.names[own],
                time_ns=int(time[row]),
                start_ns=int(part.times.start[own]),
                end_ns=int(part.times.end[own]),
                at_ns=int(part.times.start[own]) - process.first_ns,
                process=process.label,
                device=int(part.times.group[own]),
                inferred=selection.steps == AUTO,
                stands_out=verdicts.get(row),
                rank=process.rank,
                kind=kind,
                tokens=tokens,
            )
        )
    return steps


def step_kinds(steps: list[Step]) -> list[StepKind]:
    found = []
    for kind in STEP_KINDS:
        if own := [step for step in steps if step.kind == kind]:
            times, count = sorted(step.time_ns for step in own), len(own)
            tokens = None if any(step.tokens is None for step in own) else sum(step.tokens or 0 for step in own)
            mean_ns, speed = (
                (2 * sum(times) + count) // (2 * count),
                1e9 * tokens / sum(times) if tokens and any(times) else None,
            )
            found.append(StepKind(kind, count, sum(times), mean_ns, median_low(times), times[-1], tokens, speed))
    return found


def _on_one_clock(parts: list[ListedSteps]) -> Ints:
    """When the host began each row's step. Hosts' clocks disagree, so each is set by a step that it shares."""
    reference, times = max(parts, key=lambda part: len(part.key)), []
    for part in parts:
        _, theirs, own = np.intersect1d(reference.key, part.key, return_indices=True)
        offset = reference.issued[theirs[0]] - part.issued[own[0]] if len(own) else 0
        times.append(part.issued[part.position] + offset)
    return np.concatenate(times)


def _steps_of(work: Operations, row: Ints) -> tuple[Ints, Ints]:
    """A time window keeps the steps whose middle it holds."""
    stepped = np.flatnonzero(work.step != NONE)
    stepped = stepped[groups(row[stepped], work.step[stepped])[1]]
    times, (first, last) = work.view.steps.times[work.step[stepped]], work.view.window
    middle = times.start + (times.end - times.start) // 2
    kept = stepped[(middle >= first) & (middle < last)]
    return row[kept], work.step[kept]


def _standing_out(time: Ints, position: Ints) -> list[Literal["warm_up", "stall"] | None]:
    """Slow steps that lead the run are its warm-up. Of one or two steps, none is far enough from the median."""
    typical = np.median(time)
    slow = time - typical > max(_NOTABLE_SHARE * typical, _DEVIATIONS * np.median(abs(time - typical)))
    leading = int((slow & (position == np.arange(len(time)))).argmin())
    return ["warm_up" if index < leading else "stall" if is_slow else None for index, is_slow in enumerate(slow)]
