"""Whether a series of runs has become worse, at once or little by little."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log

import numpy as np

from hipstream_trace.analysis.gates.noise import student_quantile
from hipstream_trace.analysis.gates.results import Outcome
from hipstream_trace.analysis.model.columns import Shares

FEWEST_RUNS = 5
MOST_RUNS = 200
_RECENT = 3
"""A change must show in so many runs."""
_DEVIATIONS = 3.0
"""More than a 95% interval takes, since the best of many shapes is chosen."""


@dataclass(frozen=True)
class Drift:
    outcome: Outcome
    change: float
    """More is worse. It is a share of the earlier level for a time, and a difference for anything else."""
    began: int | None = None
    """The first run that is worse, if that can be told."""


@dataclass(frozen=True)
class _Ramp:
    """A level up to run `start`, a straight line to run `end`, and a level from there on."""

    start: int
    end: int
    before: float
    rise: float
    noise: float
    stands_out: bool


def judge_drift(series: Sequence[float], limit: float, *, relative: bool) -> Drift:
    values, bound, first = (np.log(series), log(1 + limit), 0) if relative else (np.array(series), limit, 0)

    def found(outcome: Outcome, change: float, began: int | None = None) -> Drift:
        return Drift(outcome, exp(change) - 1 if relative else float(change), began)

    # A gain sets a new level, which a later drift must not hide behind.
    while (ramp := _best_ramp(values[first:])).stands_out and ramp.rise < 0:
        if len(values) - (first + ramp.end) < FEWEST_RUNS:
            break
        first += ramp.end
    values, bound = values[first:], bound + 1e-12
    recent, third = float(np.median(values[-_RECENT:])), max(len(values) // 3, 2)
    if ramp.stands_out and min(ramp.rise, recent - ramp.before, values[-1] - ramp.before) > bound:
        return found("fail", ramp.rise, first + ramp.start + 1)
    if (last := values[-1] - np.median(values[-1 - _RECENT : -1])) > bound + _DEVIATIONS * ramp.noise:
        return found("cannot_tell", last, first + len(values) - 1)
    change = min(recent, np.median(values[-third:])) - np.median(values[:third])
    return found("cannot_tell" if change > bound else "pass", change)


def _best_ramp(values: Shares) -> _Ramp:
    """By least squares. The worst run is left out, so that no one outlier decides."""
    runs = np.delete(np.arange(len(values)), values.argmax())
    start, end = np.triu_indices(len(values), 1)
    start, end = (ends[start < len(values) - _RECENT] for ends in (start, end))
    shapes = ((runs - start[:, None]) / (end - start)[:, None]).clip(0, 1)
    centred, level = shapes - shapes.mean(1, keepdims=True), values[runs].mean()
    weights = (centred**2).sum(1).clip(1e-12)
    rises = centred @ (values[runs] - level) / weights
    best, freedom = int((rises**2 * weights).round(12).argmax()), len(runs) - 2
    noise = float(np.sqrt(((values[runs] - level - rises[best] * centred[best]) ** 2).sum() / freedom))
    least = student_quantile(_DEVIATIONS, freedom) * noise / np.sqrt(weights[best])
    before, rise = float(level - rises[best] * shapes[best].mean()), float(rises[best])
    return _Ramp(int(start[best]), int(end[best]), before, rise, noise, stands_out=abs(rise) > max(least, 1e-9))
