"""Conclusions against real recordings: a planted cause, or the program once it was changed."""

from statistics import median

import pytest

import hipstream_trace
from benchmarks.pairs import accuracy
from hipstream_trace.analysis.explain.explanation import explain
from hipstream_trace.analysis.traces.search import open_trace_set
from hipstream_trace.workloads.pitfalls import LESSONS
from tests.support.tools import FIXTURES, PROJECT


@pytest.mark.parametrize("tracer", ["cupti", "torch"])
@pytest.mark.parametrize("cause", LESSONS)
def test_planted_causes_in_recordings_from_an_h100(tracer, cause):
    broken, fixed = (
        hipstream_trace.load(FIXTURES / f"pitfalls/{tracer}-{cause}-{side}.json.gz") for side in ("broken", "fixed")
    )
    first, real = broken.explain()[0], fixed.metrics()["wall_ns"]
    assert (first["cause"], first["avoidable"]) == (cause, True)
    assert not any(finding["avoidable"] for finding in fixed.explain())
    prediction = broken.predict(as_traced=True, **{"streams": 4} if cause == "single_stream" else {"without": cause})
    assert prediction["gain_ns"] == pytest.approx(prediction["recorded_ns"] - real, rel=0.1)


@pytest.mark.parametrize(
    ("loop", "avoidable"),
    [
        ("pageable", ["blocking_copy", "single_stream"]),  # w @ x.to("cuda", non_blocking=True)
        ("single", ["single_stream"]),  # the same, pinned
        ("prefetch", []),  # the same, uploaded on a side stream
        ("item", ["host_sync"]),  # the same, with .item() after each product
        ("empty_cache", ["implicit_sync"]),  # four streams, with empty_cache() after each product
        ("pipelined", []),  # four streams: up, multiply, down
        ("full", []),  # four streams of products that each fill the GPU
    ],
)
def test_ordinary_pytorch_loops_on_an_h200(loop, avoidable):
    findings = hipstream_trace.load(FIXTURES / f"pytorch/{loop}.json.gz").explain()
    assert [finding["cause"] for finding in findings if finding["avoidable"]] == avoidable


def test_a_healthy_pipeline_gets_its_limit(cli):
    path = PROJECT / "examples/h100/overlap.json"
    assert "Nothing avoidable. The limit is compute kernels" in cli("explain", path).text
    assert "None of the fixes" in cli("predict", path).text


def test_predictions_as_traced_meet_their_targets():
    outcomes = [accuracy.judge(accuracy.RECORDINGS, *pair) for pair in accuracy.PAIRS]
    errors = [abs(outcome.error) for outcome in outcomes]
    assert median(errors) <= 0.03 and median(outcome.width for outcome in outcomes) <= 0.15
    assert min(sum(error <= 0.05 for error in errors), sum(outcome.held for outcome in outcomes)) >= 0.75 * len(errors)


@pytest.mark.parametrize(
    ("name", "cause", "share"),
    [
        ("wave2d-sync", "blocking_copy", (0.45, 0.7)),  # the fixed program takes 52% of its time
        ("wave2d-async", "host_sync", (0.2, 0.6)),
        ("csv-mi300x-compression", "small_transfers", (0.3, 0.7)),
        ("kineto-mi300x-stacks", "implicit_sync", (0.8, 0.92)),
        ("kineto-mi300x-warm-up", "warm_up", (0.9, 1)),
        ("kineto-a100-start-up", "warm_up", (0.9, 1)),
    ],
)
def test_the_first_finding_of_public_traces(public_traces, name, cause, share):
    first, *others = hipstream_trace.load(public_traces / name).explain()
    assert first["cause"] == cause and share[0] < first["share_of_span"] < share[1]
    if cause in ("warm_up", "blocking_copy"):
        assert not [
            one for one in others if one["avoidable"] and (one["cause"] != "host_late" or "graph" in one["remedy"])
        ]


def test_kernels_that_start_early_are_no_shared_queue(public_traces):
    findings = hipstream_trace.load(public_traces / "kineto-b300-early-start").explain()
    assert findings and "shared_queue" not in [finding["cause"] for finding in findings]


def test_kernels_that_are_long_by_their_input_do_not_slow_each_other():
    """The longer ones overlap more, which is not why they are longer."""
    outcome = accuracy.judge(accuracy.RECORDINGS, "uneven-pauses", "uneven", "--without host_late")
    assert abs(outcome.error) < 0.02
    explained = explain(open_trace_set([accuracy.RECORDINGS / "uneven-pauses.json.gz"]))
    assert explained.devices[0].contention.slowdown == 1


@pytest.mark.parametrize(
    ("side", "cause"), [("branches-full-chained", "event_wait"), ("chunks-1-queue", "shared_queue")]
)
def test_no_removal_makes_a_program_slower(side, cause):
    assert accuracy.typical(accuracy.RECORDINGS, side).predict(without=cause)["gain_ns"] == 0
