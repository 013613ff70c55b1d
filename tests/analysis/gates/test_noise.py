"""The error rates of the judgements on repeats and on a history, by seeded simulation."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hipstream_trace.analysis.gates.drift import judge_drift
from hipstream_trace.analysis.gates.noise import judge_change, student_quantile

LIMIT, TRIALS = 0.05, 1000
# Each has a deviation of 1.
NOISES = {
    "normal": lambda chance, size: chance.normal(size=size),
    "skewed": lambda chance, size: chance.exponential(size=size) - 1,
    "rare stalls": lambda chance, size: 0.4 * chance.normal(size=size) + 3 * (chance.random(size) < 0.1),
}


def noisy(times, noise, kind, trials=TRIALS, seed=0):
    return np.array(times) * (1 + noise * NOISES[kind](np.random.default_rng(seed), (trials, len(times))))


def rates(outcomes):
    counts = Counter(outcomes)
    return {outcome: counts[outcome] / counts.total() for outcome in ("pass", "fail", "cannot_tell")}


def changes(slowdown, repeats, noise, kind):
    runs = noisy([1] * repeats + [1 + slowdown] * repeats, noise, kind).tolist()
    return [judge_change(times[:repeats], times[repeats:], LIMIT, relative=True) for times in runs]


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("noise", [0.02, 0.05, 0.1])
@pytest.mark.parametrize("repeats", [3, 5, 10])
def test_noise_becomes_neither_a_failure_nor_a_pass(repeats, noise, kind):
    assert rates(change.outcome for change in changes(0, repeats, noise, kind))["fail"] <= 0.02
    assert rates(change.outcome for change in changes(2 * LIMIT, repeats, noise, kind))["pass"] <= 0.05


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize(("slowdown", "right"), [(0, "pass"), (2 * LIMIT, "fail")])
def test_five_quiet_repeats_tell(kind, slowdown, right):
    assert rates(change.outcome for change in changes(slowdown, 5, 0.01, kind))[right] >= 0.95


def test_the_repeats_that_it_asks_for_mostly_settle_it():
    unsure = [change for change in changes(0, 5, 0.05, "normal") if change.outcome == "cannot_tell"]
    asked = int(np.median([change.repeats_needed or 1000 for change in unsure]))
    assert 5 < asked < 40 and rates(change.outcome for change in changes(0, asked, 0.05, "normal"))["pass"] > 0.6


def test_the_interval_is_welchs():
    """The standard error is 1.87, with 3.6 degrees of freedom, for which t is 2.90."""
    change = judge_change([10, 11, 12], [14, 17, 15, 22], 0, relative=False)
    assert (change.low, change.estimate, change.high) == pytest.approx((0.58, 6, 11.42), abs=0.02)


@pytest.mark.parametrize(("freedom", "tabled"), [(2, 4.303), (4, 2.776), (10, 2.228), (30, 2.042)])
def test_students_quantiles(freedom, tabled):
    assert student_quantile(1.96, freedom) == pytest.approx(tabled, rel=0.01)


def test_a_single_run_is_as_noisy_as_the_other_side():
    outcomes = [
        judge_change(base, [108], LIMIT, relative=True).outcome for base in ([99.8, 100, 100.2], [92, 100, 108])
    ]
    assert outcomes == ["fail", "cannot_tell"]


def drifts(percents, noise, kind):
    return [judge_drift(run, LIMIT, relative=True) for run in noisy(1 + np.array(percents) / 100, noise, kind, 600)]


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize("noise", [0.01, 0.05])
def test_thirty_runs_of_noise_pass(noise, kind):
    found = rates(drift.outcome for drift in drifts([0] * 30, noise, kind))
    assert found["pass"] >= 0.9 and found["fail"] <= 0.02


@pytest.mark.parametrize("kind", NOISES)
@pytest.mark.parametrize(
    ("percents", "began"),
    [
        ([*range(13)], 1),
        ([0] * 10 + [*range(1, 13)] + [12] * 6, 10),
        ([0] * 10 + [10] * 3, 10),
        ([30] * 10 + [0] * 5 + [*range(1, 13)], 15),
        ([20] * 10 + [0] * 10 + [20] * 10, 20),
        ([0] * 10 + [50] * 5 + [*range(13)], 16),
        ([0, 0, 100, 0, 0, 100, 100, 0, 0, *range(13)], 10),
    ],
    ids=["from the start", "then level", "at once", "after a gain", "a lost gain", "after a revert", "after outliers"],
)
def test_a_drift_fails_and_its_start_is_found(percents, began, kind):
    found = drifts(percents, 0.01, kind)
    assert rates(drift.outcome for drift in found)["fail"] >= 0.95
    assert np.mean([abs(drift.began - began) <= 2 for drift in found if drift.began]) >= 0.9


@pytest.mark.parametrize(
    ("percents", "outcome"),
    [
        ([0] * 10 + [3] * 10, "pass"),
        ([0] * 10 + [15] * 8 + [0] * 3, "pass"),
        ([0] * 10 + [30], "cannot_tell"),
        ([-30] + [0] * 20, "pass"),
        ([0, -30] + [0] * 6, "pass"),
    ],
    ids=["within the limit", "mended", "one bad run", "a lucky first run", "a lucky second run"],
)
def test_what_is_no_drift(percents, outcome):
    assert rates(drift.outcome for drift in drifts(percents, 0.005, "normal"))[outcome] >= 0.98


def test_two_bad_runs_are_dated_and_sized():
    found = judge_drift([1] * 20 + [1.5] * 2, LIMIT, relative=True)
    assert (found.outcome, found.began, found.change) == ("cannot_tell", 20, pytest.approx(0.5))


@given(st.lists(st.sampled_from([1, 1.04, 1.5, 40]), min_size=5, max_size=12))
def test_any_series_gets_a_verdict_and_one_that_ends_at_its_best_never_fails(series):
    found = judge_drift(series, LIMIT, relative=True)
    assert np.isfinite(found.change) and (found.began or 0) < len(series)
    assert found.outcome != "fail" or series[-1] > 1
