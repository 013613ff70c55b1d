import json
from pathlib import Path

import pytest

import hipstream_trace
from tests.support.tools import FIXTURES

RECORDED = FIXTURES / "breakdown/jax"


def test_a_host_read_is_found_and_its_removal_predicted():
    with_read, without = (hipstream_trace.load(RECORDED / name) for name in ("host-read", "no-read"))
    first = with_read.explain()[0]
    assert (first["cause"], first["sites"][0]["call"]) == ("host_sync", "np.asarray(jax.Array)") and "float()" in first[
        "remedy"
    ]
    assert {finding["cause"] for finding in without.explain()} <= {"host_late", "profiler_overhead"}
    real_ns = json.loads((RECORDED.parent / "untraced_steps_ns.json").read_text())["jax"][1]
    assert with_read.predict(without="host_sync")["step_time_ns"] == pytest.approx(real_ns, rel=0.1)


def test_a_recorded_wait_is_named_and_a_hidden_one_is_not_taken_for_proven_host_work():
    by_function, by_method = (
        {finding["cause"]: finding for finding in hipstream_trace.load(RECORDED / name).explain()}
        for name in ("blocks", "blocks-by-method")
    )
    assert by_function["host_sync"]["sites"][0]["call"] == "block_until_ready"
    seen, hidden = by_function["host_late"], by_method["host_late"]
    assert (seen["confidence"], hidden["confidence"]) == ("proven", "likely")
    assert "block_until_ready" in hidden["remedy"] and "block_until_ready" not in seen["remedy"]


def test_a_folder_with_the_viewers_copy_counts_once(cli):
    found = cli("analyze", RECORDED / "no-read", "--json").json
    assert (len(found["processes"]), found["metrics"]["step_count"], found["categories"][0]["name"]) == (1, 8, "gemm")
    assert cli("check", RECORDED / "no-read", "step_count == 8").status == 0
    assert "Give the .xplane.pb" in cli("analyze", RECORDED / "no-read/vm.trace.json.gz").text


def test_a_profile_that_is_cut_short_is_refused(cli):
    Path("cut.xplane.pb").write_bytes((RECORDED / "no-read/vm.xplane.pb").read_bytes()[:40_000])
    done = cli("analyze", "cut.xplane.pb")
    assert done.status == 2 and "cut short" in done.text


def test_a_real_profile_of_eight_amd_gpus(public_traces):
    trace = hipstream_trace.load(public_traces.parent / "unread/jax-mi300x")
    assert list(trace.kernels.groupby("device").size()) == [25] * 8 and list(trace.copies.device) == [0] * 35
    rows = trace.select(device=1).breakdown("operator")
    assert rows.time_ns.sum() == 3_345_845 and rows.set_index("name").category["cudnn-conv.1"] == "convolution"
