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
        ("backlog-healthy", None),
        ("ahead-host3", (3, "host_late")),
    ],
)
def test_the_planted_rank_is_named(cli, job, planted):
    found = cli("analyze", JOBS / job, "--json").json["straggler"]
    assert (found and (found["rank"], found["cause"])) == planted


@pytest.mark.parametrize("job", ["fsdp-host2", "interleaved-host2", "interleaved-compute2", "products-most"])
def test_without_its_straggler_a_job_takes_as_long_as_the_healthy_one(job):
    healthy = hipstream_trace.load(JOBS / f"{job.partition('-')[0]}-healthy").metrics()["wall_ns"]
    prediction = hipstream_trace.load(JOBS / job).predict(without="straggler", as_traced=True)
    assert prediction["recorded_ns"] > 1.4 * healthy
    assert prediction["predicted_ns"] == pytest.approx(healthy, rel=0.1)
    assert job == "products-most" or prediction["low_ns"] < healthy < prediction["high_ns"]


@pytest.mark.parametrize("job", ["products-healthy", "queued-healthy"])
def test_the_ranks_are_seen_to_share_their_gpu(cli, job):
    (shared,) = cli("analyze", JOBS / job, "--json").json["shared_gpus"]
    assert len(shared["processes"]) == 4


@pytest.mark.parametrize("job", ["fsdp-host2", "interleaved-host2"])
def test_waits_for_events_are_found_across_threads_and_streams(job):
    causes = [one["cause"] for one in hipstream_trace.load(JOBS / job).explain()]
    assert causes[0] == "straggler" and not {"unknown", "null_stream"} & {*causes}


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


@pytest.mark.parametrize("job", ["fsdp-host2", "interleaved-compute2"])
def test_a_findings_gain_is_the_jobs(job):
    trace = hipstream_trace.load(JOBS / job)
    findings = [one for one in trace.explain() if one["avoidable"]]
    gains = {cause: trace.predict(without=cause)["gain_ns"] for cause in {one["cause"] for one in findings}}
    assert len(gains) > 1 and all(one["gain_ns"] == gains[one["cause"]] for one in findings)


def test_the_options_have_the_stragglers_own():
    assert ["--without", "host_late"] in [
        one["arguments"] for one in hipstream_trace.load(JOBS / "fsdp-host2").predict()["options"]
    ]


@pytest.mark.parametrize("job", [JOBS / "fsdp-host2", JOBS / "interleaved-healthy"], ids=lambda job: job.name)
def test_every_part_of_an_option_pays_for_the_whole_job(job):
    listed = hipstream_trace.load(job).predict()
    gains = {frozenset(",".join(one["arguments"]).split(",")): one["gain_ns"] for one in listed["options"]}
    assert any("straggler" in fixes for fixes in gains) == ("healthy" not in job.name)
    for fixes, gain in gains.items():
        assert gain - max([0, *(gains[other] for other in gains if other < fixes)]) > 0.02 * listed["recorded_ns"]


@pytest.mark.parametrize("job", ["fsdp-healthy", "fsdp-host2", "interleaved-host2"])
def test_predict_and_analyze_agree_on_the_median_step(job):
    trace = hipstream_trace.load(JOBS / job)
    assert trace.predict(graph=True)["recorded_step_time_ns"] == trace.metrics()["step_time_p50_ns"]


def test_steps_and_collectives_are_tables_in_python(cli):
    trace, document = hipstream_trace.load(JOBS / "fsdp-host2"), cli("analyze", JOBS / "fsdp-host2", "--json").json
    assert trace.steps.groupby("step")["time_ns"].max().tolist() == [step["time_ns"] for step in document["steps"]]
    waited = {process["rank"]: process["waited_ns"] for process in document["processes"]}
    assert trace.collectives.groupby("rank")["wait_ns"].sum().to_dict() == waited
