"""--graph counts only what a graph can hold."""

import pytest

import hipstream_trace
from benchmarks.untraced.accuracy import RECORDINGS
from tests.support.programs import finding, on_nvidia
from tests.support.scene import Scene


@pytest.mark.parametrize("mode", ["plain", "gpu"])
def test_an_eager_mixture_of_experts_is_not_told_to_capture_a_graph(mode):
    trace = hipstream_trace.load(RECORDINGS / f"mixtral-inference/before-{mode}-1.json.gz")
    assert (
        "no graph can hold them: they depend on values that the host reads back"
        in finding(trace, "host_late")["remedy"]
    )
    prediction = trace.predict(graph=True)
    assert (
        prediction["gain_ns"] < 0.3 * prediction["baseline_ns"] and "No graph can hold" in prediction["assumptions"][-1]
    )


def rounds(blocks, operator=None, steps=False):
    """Each round reads a value back, and then launches 20 kernels of that many workgroups."""
    scene = Scene()
    for number, size in enumerate(blocks):
        time = 500 * number
        scene.kernel(time + 6, time + 8, call=(time, time + 4), name="count")
        scene.copy("d2h", time + 16, time + 18, call=(time + 10, time + 14), size=4)
        scene.call("hipStreamSynchronize", time + 15, time + 20)
        if operator:
            scene.operator(operator, time + 9, time + 21)
        for at in range(time + 40, time + 440, 20):
            scene.kernel(at + 6, at + 8, call=(at, at + 4), blocks=size)
        if steps:
            scene.range(f"ProfilerStep#{number}", time + 30, time + 530)
    return on_nvidia(scene)


@pytest.mark.parametrize(
    ("scene", "can_capture"),
    [
        (rounds([5, 5, 5, 5]), True),
        (rounds([5, 5, 5, 5], "aten::_local_scalar_dense"), True),
        (rounds([5, 5, 5, 5], "aten::nonzero"), False),
        (rounds([5, 9, 2, 7]), False),
        (rounds([5, 6, 7, 8], steps=True), True),  # a value that ends a step is its result
    ],
)
def test_launches_that_a_read_back_sizes_stay_as_they_are(load, scene, can_capture):
    trace = load(scene, "kineto")
    prediction = trace.predict(graph=True)
    assert (prediction["gain_ns"] > 0.5 * prediction["baseline_ns"]) == can_capture
    assert can_capture or prediction["gain_ns"] < 0.02 * prediction["baseline_ns"]
    assert ("capture a graph" in finding(trace, "host_late")["remedy"]) == can_capture
