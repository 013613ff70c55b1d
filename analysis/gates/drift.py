"""Whether a series of runs has become worse, at once or little by little."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp, log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hipstream_trace.analysis.gates.noise import student_quantile
from hipstream_trace.analysis.gates.results import Outcome
from hipstream_trace.analysis.model.columns import Shares

FEWEST_RUNS = 5
MOST_RUNS = 200
_RECENT = 3
"""A change must show in so many runs."""
_DEVIATIONS = 3.4
"""More than a 95% interval takes, since the best of many shapes is chosen."""
_DEVIATION_PER_MEDIAN = 1.4826
"""A normal distribution's standard deviation over its median absolute one."""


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
    stands_out: bool


def judge_drift(series: Sequence[float], limit: float, *, relative: bool) -> Drift:
    values, bound = (np.log(series), log(1 + limit)) if relative else (np.array(series), limit)
    bound += 1e-12

    def found(outcome: Outcome, change: float, began: int | None = None) -> Drift:
        return Drift(outcome, exp(change) - 1 if relative else float(change), None if began is None else int(began))

    # Differences between neighbours show the noise, whatever the series does in the long run.
    steps = np.diff(values)
    far = max(bound, _DEVIATIONS * _DEVIATION_PER_MEDIAN * float(np.median(abs(steps - np.median(steps)))) / 2**0.5)
    level = np.pad(np.median(sliding_window_view(values, FEWEST_RUNS), axis=1), FEWEST_RUNS // 2, "edge")
    runs, recent = np.flatnonzero(abs(values - level) <= far), min(np.median(values[-_RECENT:]), values[-1])
    # A gain sets a new level, which a later slowdown must not hide behind.
    gains = np.flatnonzero(np.diff(level) < -far)
    for since in dict.fromkeys([0, *(gains[-1:] + 1)]):
        if len(kept := runs[runs >= since]) >= FEWEST_RUNS and (ramp := _worsening(values[kept], recent, bound)):
            return found("fail", ramp.rise, kept[ramp.start + 1])
    if not len(kept):
        return found("cannot_tell", recent - values[0])
    if (last := values[-1] - np.median(values[kept[-_RECENT:]])) > far + bound:
        return found("cannot_tell", last, min(kept[-1] + 1, len(values) - 1))
    third = max(len(kept) // 3, 2)
    change = min(np.median(values[-_RECENT:]), np.median(values[kept[-third:]])) - np.median(values[kept[:third]])
    return found("cannot_tell" if change > bound else "pass", change)


def _worsening(values: Shares, recent: float, bound: float) -> _Ramp | None:
    """A rise that is past the limit and clear of the noise, and that still holds. A slow gain before it is left out."""
    ramp = _best_ramp(values)
    if ramp.stands_out and ramp.rise < 0 and len(values) - ramp.end >= FEWEST_RUNS:
        later = _worsening(values[ramp.end :], recent, bound)
        return later and replace(later, start=later.start + ramp.end)
    return ramp if ramp.stands_out and min(ramp.rise, recent - ramp.before) > bound else None


def _best_ramp(values: Shares) -> _Ramp:
    """By least squares."""
    start, end = np.triu_indices(len(values), 1)
    start, end = (ends[start < len(values) - _RECENT] for ends in (start, end))
    shapes = ((np.arange(len(values)) - start[:, None]) / (end - start)[:, None]).clip(0, 1)
    centred, deviations = shapes - shapes.mean(1, keepdims=True), values - values.mean()
    weights = (centred**2).sum(1)
    rises = centred @ deviations / weights
    best, freedom = int((rises**2 * weights).round(12).argmax()), len(values) - 2
    noise = float(np.sqrt(((deviations - rises[best] * centred[best]) ** 2).sum() / freedom))
    least = student_quantile(_DEVIATIONS, freedom) * noise / np.sqrt(weights[best])
    before, rise = float(values.mean() - rises[best] * shapes[best].mean()), float(rises[best])
    return _Ramp(int(start[best]), int(end[best]), before, rise, stands_out=abs(rise) > max(least, 1e-9))
