"""Whether a change stands clear of the noise of repeated runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log, sqrt
from statistics import fmean, variance

from hipstream_trace.analysis.gates.results import Outcome

MOST_REPEATS = 100


@dataclass(frozen=True)
class Change:
    """More is worse. It is a share of BASE for a time, and a difference for anything else."""

    outcome: Outcome
    estimate: float
    low: float
    high: float
    """The ends of the 95% confidence interval."""
    repeats_needed: int | None = None
    """On each side, to tell. None if it can be told, or if MOST_REPEATS would not do."""


def judge_change(base: Sequence[float], new: Sequence[float], limit: float, *, relative: bool) -> Change:
    """By Welch's interval. Times are compared by their logarithms, which evens out their long upper tail."""
    before, after = ([log(value) if relative else value for value in side] for side in (base, new))
    estimate, bound = fmean(after) - fmean(before), log(1 + limit) if relative else limit
    known = [variance(side) for side in (before, after) if len(side) > 1]
    noises = known if len(known) == 2 else [sum(known)] * 2  # a single run is taken to be as noisy as the other side
    margin = _margin(noises, [len(before), len(after)])
    past = round(estimate - bound, 12)
    outcome: Outcome = "pass" if past + margin <= 0 else "fail" if past - margin > 0 else "cannot_tell"
    more = range(max(min(len(before), len(after)) + 1, 3), MOST_REPEATS + 1) if outcome == "cannot_tell" else ()
    needed = next((count for count in more if _margin(noises, [count, count]) < abs(past)), None)
    ends = (estimate, estimate - margin, estimate + margin)
    middle, low, high = (exp(min(end, 50)) - 1 if relative else end for end in ends)
    return Change(outcome, middle, low, high, needed)


def _margin(variances: list[float], counts: list[int]) -> float:
    errors = [noise / count for noise, count in zip(variances, counts, strict=True)]
    if not (total := sum(errors)):
        return 0
    freedom = float(max(counts) - 1)
    if min(counts) > 1:
        freedom = 1 / sum((error / total) ** 2 / (count - 1) for error, count in zip(errors, counts, strict=True))
    return student_quantile(1.96, freedom) * sqrt(total)


def student_quantile(normal: float, freedom: float) -> float:
    """For the same probability as that quantile of the normal distribution (Abramowitz and Stegun, 26.7.5)."""
    z = normal
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
