"""Ranks that meet on their hosts, as under MPI, and processes that share a GPU."""

import pytest

import hipstream_trace
from tests.support import writers
from tests.support.programs import FILLS, about
from tests.support.scene import ORIGIN, Scene


def solver(folder, lengths, *, meet=True, apart_ns=0, steps=5):
    """Each rank computes for its length, synchronizes, and then waits for the others in a call that is not traced."""
    for rank, us in enumerate(lengths):
        scene = Scene(pid=100 + rank, host=f"node{rank}", rank=rank, origin=ORIGIN + rank * apart_ns)
        period = 50 + (max(lengths) if meet else us)
        for at in range(0, steps * period, period):
            scene.kernel(at + 10, at + 10 + us, call=(at, at + 5))
            scene.call("hipDeviceSynchronize", at + 6, at + 15 + us)
        scene.kernel(steps * period + 10, steps * period + 20, call=(steps * period, steps * period + 5), name="sum")
        writers.rocpd(scene, folder)
    return folder


@pytest.mark.parametrize("apart_ns", [0, 3_000_000_000])
def test_the_slow_rank_of_an_mpi_job_is_likely_the_straggler(cli, tmp_path, apart_ns):
    job = solver(tmp_path / "job", [500, 500, 900, 500], apart_ns=apart_ns)
    found, trace = cli("analyze", job, "--json").json, hipstream_trace.load(job)
    assert [found["straggler"][key] for key in ("rank", "cause", "confidence")] == [2, "compute", "likely"]
    assert [total["waited_ns"] for total in found["processes"]] == [2_000_000, 2_000_000, 0, 2_000_000]
    assert [(one["cause"], one["confidence"]) for one in trace.explain(as_traced=True)[:1]] == [("straggler", "likely")]
    balanced = hipstream_trace.load(solver(tmp_path / "balanced", [500] * 4)).metrics()["wall_ns"]
    assert trace.predict(without="straggler", as_traced=True)["predicted_ns"] == balanced
    # The waits are no pauses of the hosts that wait.
    assert trace.predict(without="host_late", as_traced=True)["gain_ns"] == 0


@pytest.mark.parametrize("more", [{"meet": False}, {"steps": 2}])
def test_ranks_that_are_not_seen_to_meet_have_no_straggler(cli, tmp_path, more):
    found = cli("analyze", solver(tmp_path / "job", [500, 500, 900, 500], **more), "--json").json
    assert found["straggler"] is None and found["processes"][0]["waited_ns"] is None


def test_processes_that_keep_the_same_beat_on_one_host_do_not_meet(cli, tmp_path):
    for pid, us in enumerate((200, 600, 300)):
        scene = Scene(pid=100 + pid, host="node1")
        for at in range(330 * pid, 8000, 1000):
            scene.kernel(at + 10, at + 10 + us, call=(at, at + 5), device=pid)
        writers.rocpd(scene, tmp_path / "servers")
    assert cli("analyze", "servers", "--json").json["straggler"] is None


def test_the_wait_before_a_meeting_is_needed(tmp_path):
    job = hipstream_trace.load(solver(tmp_path / "job", [500, 500, 900, 500]))
    assert job.predict(without="host_sync", as_traced=True)["gain_ns"] == 0


def tenants(folder, form="rocpd", pause=0, hosts=("node1", "node1")):
    """Two processes whose kernels of 2 ms fill the GPU. Each launches its next once its last has ended."""
    scenes, free, host = [Scene(pid=100 + rank, host=hosts[rank], rank=rank) for rank in range(2)], 0, [0, 1]
    for turn in range(12):
        scene, at = scenes[turn % 2], host[turn % 2]
        start, free = (start := max(at + 10, free + 5)), start + 2000
        scene.kernel(start, free, call=(at, at + 5), **FILLS)
        scene.call("hipDeviceSynchronize", at + 6, free + 5)
        host[turn % 2] = free + 10 + pause
    for scene in scenes:
        writers.FORMATS[form](scene, folder)
    return folder


@pytest.mark.parametrize("form", ["rocpd", "csv", "kineto"])
def test_two_ranks_that_take_turns_have_one_gpu(cli, tmp_path, form):
    job = tenants(tmp_path / "job", form)
    (shared,) = cli("analyze", job, "--json").json["shared_gpus"]
    assert (shared["processes"], shared["busy_ns"], shared["span_ns"]) == (["100", "101"], 24_000_000, about(24_000))
    assert "Trace on Test GPU" in cli("analyze", job).text
    trace = hipstream_trace.load(job)
    (found,) = trace.explain(as_traced=True)
    assert (found["cause"], found["lost_ns"], found["processes"]) == ("shared_gpu", about(10_000, 0.02), ["100", "101"])
    assert trace.predict(speedup="work=2", as_traced=True)["predicted_ns"] == about(11_000)


def test_a_shared_gpu_is_as_full_once_the_pauses_are_gone(tmp_path):
    paused, busy = (hipstream_trace.load(tenants(tmp_path / str(us), pause=us)) for us in (5000, 0))
    predicted = paused.predict(without="host_late", as_traced=True)["predicted_ns"]
    assert predicted == pytest.approx(busy.metrics()["wall_ns"], rel=0.02)


def test_gpus_of_one_number_on_two_hosts_are_two(cli, tmp_path):
    assert cli("analyze", tenants(tmp_path / "job", hosts=("node1", "node2")), "--json").json["shared_gpus"] == []
