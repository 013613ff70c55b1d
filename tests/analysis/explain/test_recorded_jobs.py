"""Four NCCL ranks on an H200, from `benchmarks.jobs.record`, without the operators and the calls that only ask."""

import pytest

import hipstream_trace
from tests.support.tools import PROJECT

JOBS = PROJECT / "tests" / "fixtures" / "jobs"


@pytest.mark.parametrize(
    ("job", "planted"),
    [
        ("fsdp-healthy", None),
        ("fsdp-host2", (2, "host_late")),
        ("interleaved-healthy", None),
        ("interleaved-host2", (2, "host_late")),
        ("interleaved-compute2", (2, "compute")),
    ],
)
def test_the_planted_rank_is_named(cli, job, planted):
    found = cli("analyze", JOBS / job, "--json").json["straggler"]
    assert (found and (found["rank"], found["cause"])) == planted


@pytest.mark.parametrize("job", ["fsdp-host2", "interleaved-host2", "interleaved-compute2"])
def test_without_its_straggler_a_job_takes_as_long_as_the_healthy_one(job):
    healthy = hipstream_trace.load(JOBS / f"{job.partition('-')[0]}-healthy").metrics()["wall_ns"]
    prediction = hipstream_trace.load(JOBS / job).predict(without="straggler")
    assert prediction["recorded_ns"] > 1.4 * healthy
    assert prediction["predicted_ns"] == pytest.approx(healthy, rel=0.15)


@pytest.mark.parametrize("job", ["fsdp-host2", "interleaved-host2"])
def test_waits_for_events_are_found_across_threads_and_streams(job):
    findings = [one for one in hipstream_trace.load(JOBS / job).explain() if one["rank"] == 0]
    assert findings[0]["cause"] == "straggler"
    assert all(one["share_of_span"] < 0.1 for one in findings if one["cause"] == "unknown")


def test_an_unknown_process_is_answered_with_the_ranks(cli):
    assert "rank0, rank1, rank2, rank3" in cli("analyze", JOBS / "fsdp-healthy", "--process", "node9").text


def test_a_change_that_leaves_the_straggler_late_leaves_the_others_waiting(cli):
    told = cli("predict", JOBS / "fsdp-host2", "--speedup", "spin=1.5", "-o", "predicted", "--json").json
    stored = cli("analyze", "predicted", "--json").json
    spans = [total["metrics"]["span_ns"] for total in stored["processes"] if total["rank"] != 2]
    assert spans == pytest.approx([told["predicted_ns"]] * 3, rel=0.03) and stored["straggler"]["rank"] == 2


def test_no_rank_waits_longer_than_the_window(cli):
    found = cli("analyze", JOBS / "fsdp-host2", "--from", "250ms", "--to", "300ms", "--json").json
    assert max(total["waited_ns"] for total in found["processes"]) == 50_000_000
