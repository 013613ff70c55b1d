"""Paused tracing, work from before the trace, and the tracer's own stalls."""

import pytest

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
