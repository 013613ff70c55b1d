"""Paused tracing, work from before the trace, and the tracer's own stalls."""

import pytest

import hipstream_trace
from tests.support import writers
from tests.support.programs import about, causes, finding, on_nvidia
from tests.support.scene import Scene


def paused():
    """Two kernels of 1 ms, with 20 ms of paused tracing between them."""
    scene = Scene()
    scene.kernel(10, 1010, call=(0, 4))
    scene.call("hipDeviceSynchronize", 5, 1012)
    scene.call("roctxProfilerPause", 1015, 1016, domain="MARKER_CONTROL_API")
    scene.call("roctxProfilerResume", 21014, 21015, domain="MARKER_CONTROL_API")
    scene.kernel(21030, 22030, call=(21020, 21024))
    return scene


@pytest.mark.parametrize("form", ["csv", "json", "rocpd", "pftrace"])
def test_paused_tracing_is_no_late_host_and_no_fix_shortens_it(cli, save, load, form):
    trace = load(paused(), form)
    assert causes(trace) == [("not_traced", "proven")] and finding(trace, "not_traced")["lost_ns"] == about(20_000)
    assert trace.predict(without="host_late,host_sync", graph=True)["predicted_ns"] == about(22_020)
    assert "20.0 ms of 22.0 ms was not traced" in cli("explain", save(paused(), form)).text


@pytest.mark.parametrize(
    ("form", "drained", "cause"),
    [("kineto", False, "not_traced"), ("kineto", True, "unknown"), ("csv", False, "unknown")],
)
def test_a_streams_first_kernel_may_wait_for_work_from_before_the_trace(load, form, drained, cause):
    scene = Scene()
    scene.kernel(10, 20, 1, call=(0, 4))
    if drained:
        scene.call("hipDeviceSynchronize", 5, 22)
    scene.kernel(9000, 10000, 2, call=(30, 34))
    assert causes(load(scene, form)) == [(cause, "likely")]


def pipeline_with(direction, call_us, stall_us):
    """The second copy's call is slow, and returns as that copy ends."""
    scene = Scene()
    scene.kernel(10, 100, 1, call=(0, 4))
    scene.copy(direction, 10 + call_us - 8, 10 + call_us - 1, 1, call=(10, 10 + call_us))
    if stall_us:
        scene.call("Activity Buffer Request", 12, 12 + stall_us, domain="overhead")
    scene.kernel(call_us + 30, call_us + 1030, 1, call=(call_us + 20, call_us + 24))
    return on_nvidia(scene)


def test_a_stall_inside_a_pinned_copys_call_is_the_tracers(load):
    scene = Scene()
    scene.copy("h2d", 10, 2010, 1, call=(0, 3200))
    scene.call("Activity Buffer Request", 20, 3020, domain="overhead")
    scene.kernel(3220, 9220, 1, call=(3210, 3214))
    trace = load(on_nvidia(scene), "kineto")
    assert causes(trace) == [("profiler_overhead", "proven")] and trace.predict()["baseline_ns"] == about(8000)


def test_a_stall_before_a_synchronous_copy_begins_is_the_tracers(load):
    scene = pipeline_with("h2d", 3100, 3000)
    scene.copy("h2d", 4, 8, 1, call=(-9, 9), api="cudaMemcpy")  # so the slow one is not the first of its kind
    scene.calls[1].name = "cudaMemcpy"
    assert causes(load(scene, "kineto"))[0] == ("profiler_overhead", "proven")


@pytest.mark.parametrize("direction", ["h2d", "d2d"])
def test_a_call_that_is_slow_on_an_idle_gpu_does_not_wait_for_its_pinned_copy(load, direction):
    trace = load(pipeline_with(direction, 500, 0), "kineto")
    assert "blocking_copy" not in dict(causes(trace))
    assert trace.predict(speedup="work=0.1")["predicted_ns"] == about(900 + 7 + 10_000, 0.002)


@pytest.mark.parametrize(("thread", "cause"), [(7, "profiler_overhead"), (0, "profiler_overhead"), (99, "host_late")])
def test_the_tracers_work_on_a_thread_of_its_own_stalls_nobody(load, thread, cause):
    scene = Scene()
    scene.kernel(10, 100, call=(0, 4))
    scene.call("Buffer Flush", 5, 9000, domain="overhead", thread=thread)
    scene.kernel(9020, 9100, call=(9010, 9014))
    assert causes(load(on_nvidia(scene), "kineto"))[0][0] == cause


def test_waits_for_a_rank_that_its_tracer_stalls_are_the_tracers_too(tmp_path):
    """Without the stalls of 3 ms, each of the 8 steps takes 1.32 ms."""
    for rank in range(4):
        scene, late = Scene(pid=rank + 1, rank=rank, world_size=4), 3000 * (rank == 2)
        for time in range(0, 8 * 4320, 4320):
            scene.kernel(time + 10, time + 1010, call=(time, time + 5))
            if late:
                scene.call("Activity Buffer Request", time + 1010, time + 4005, domain="overhead")
            launch = time + 1010 + late
            scene.kernel(launch + 10, time + 4300, call=(launch, launch + 5), name="ncclDevKernel_AllReduce_Sum_f32")
            scene.call("hipStreamSynchronize", launch + 6, time + 4305)
        writers.kineto(on_nvidia(scene), tmp_path)
    trace = hipstream_trace.load(tmp_path)
    assert trace.predict(graph=True)["baseline_ns"] == about(8 * 1320, 0.02) and "straggler" not in dict(causes(trace))


def test_a_window_that_holds_only_the_ends_of_kernels_can_be_predicted(load):
    assert load(paused()).select(start="0.999ms", end="5ms").predict(graph=True)["low_ns"] == 0
