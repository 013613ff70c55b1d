"""The null stream, hardware queues, graphs and capacity."""

import json

import pytest

import hipstream_trace
from tests.support.programs import (
    FILLS,
    about,
    causes,
    finding,
    in_turn,
    on_nvidia,
    predicted,
    synchronize,
    two_kernels,
)
from tests.support.scene import Scene


def test_a_stream_that_only_copies_still_feeds_the_kernels(load):
    scene = Scene()
    scene.copy("h2d", 4, 1000, 1, call=(0, 2))
    synchronize(scene, 1, 3, 1002)
    scene.kernel(1007, 2000, 2, call=(1003, 1005))
    assert causes(load(scene)) == []


def after_null_work(gap=2, creations=()):
    scene = two_kernels(gap=gap)
    scene.kernels[0].stream, scene.calls[0].arguments = 0, {"stream": "0"}
    for number, (name, arguments) in enumerate(creations):
        scene.call(name, number - 9, number - 8.5, **arguments)
    return scene


BLOCKING, NON_BLOCKING = ("hipStreamCreate", {}), ("hipStreamCreateWithFlags", {"flags": "1"})


@pytest.mark.parametrize(
    ("gap", "creations", "expected"),
    [
        (2, [BLOCKING, BLOCKING], ("null_stream", "proven")),
        (2, [], ("null_stream", "likely")),
        (2, [BLOCKING, NON_BLOCKING], ("null_stream", "likely")),  # hipStreamPerThread took an id without a call
        (25, [], ("unknown", "likely")),
    ],
)
def test_the_null_stream_orders_the_blocking_streams(load, gap, creations, expected):
    assert causes(load(after_null_work(gap, creations))) == [expected]


def test_a_stream_that_once_ran_beside_the_null_stream_is_not_ordered_by_it(load):
    scene = after_null_work(creations=[BLOCKING, BLOCKING])
    scene.kernel(900, 910, 0, call=(7.2, 7.5))
    assert causes(load(scene)) == [("unknown", "likely")]


def test_an_event_on_the_null_stream_orders_the_others(load):
    scene = two_kernels()
    scene.call("hipEventRecord", 2, 3, event="0xe", stream="0")
    for at in (-9, -8):
        scene.call("hipStreamCreate", at, at + 0.5)
    assert causes(load(scene)) == [("null_stream", "proven")]


def test_ready_work_behind_another_stream_in_its_queue(load):
    found = finding(load(two_kernels(queue=1)), "shared_queue")
    assert (found["confidence"], found["gain_ns"]) == ("proven", about(487, 0.02)) and "GPU_MAX_HW_QUEUES" in found[
        "remedy"
    ]


def test_a_shared_queue_costs_nothing_if_the_work_was_not_ready(load):
    scene = two_kernels((500.5, 501), queue=1)
    found = finding(load(scene), "shared_queue")
    assert found["gain_ns"] < 1000 and found["pays_with"] == ["host_late"]


def test_a_full_gpu_is_not_blamed_on_the_queue(load):
    assert causes(load(two_kernels(queue=1, **FILLS))) == [("device_full", "proven")]


def in_one_queue(streams, gap=2, overlap=0):
    """Two kernels a stream. On NVIDIA a stream's first starts beside the last of the one before."""
    scene, start = Scene(), 4
    for number in range(2 * streams):
        start += -overlap + gap if number and number % 2 == 0 else 0
        scene.kernel(start, start := start + 1000, 1 + number // 2, call=(3 * number, 3 * number + 2))
    return scene


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        (in_one_queue(3), "shared_queue"),
        (on_nvidia(in_one_queue(3, overlap=1000)), "shared_queue"),
        (in_one_queue(3, gap=25), "unknown"),
        (in_one_queue(2), "unknown"),
    ],
)
def test_without_queue_ids_a_queue_is_inferred_only_among_several_streams(load, scene, cause):
    assert causes(load(scene, "kineto")) == [(cause, "likely")]


def test_kernels_launched_early_that_wait_for_no_visible_reason_are_unknown(load):
    scene = Scene()
    for number in range(4):
        scene.kernel(12 + 1030 * number, 1012 + 1030 * number, 1 + number, call=(6 * number, 6 * number + 5))
    assert [(found["cause"], found["lost_ns"]) for found in load(scene).explain()] == [("unknown", about(3060))]


def test_a_graphs_branches_wait_for_each_other_by_design(load):
    scene = Scene()
    launch = scene.call("hipGraphLaunch", 0, 5)
    for number in range(4):
        scene.kernel(10 + 1002 * number, 1010 + 1002 * number, 1 + number, correlation=launch)
    trace = load(scene, "kineto")
    assert causes(trace) == [] and predicted(trace, speedup="work=2") == about(2006)


def test_a_kernel_that_starts_early_still_follows_the_one_before(load):
    scene = Scene()
    for number in range(10):
        scene.kernel(max(10, 100 * number + 5), 100 * number + 110, call=(number / 2, number / 2 + 0.2))
    trace = load(on_nvidia(scene), "kineto")
    assert causes(trace) == [] and predicted(trace, speedup="work=2") == about(500)


def test_copies_in_one_direction_take_turns(load):
    scene = Scene()
    scene.copy("h2d", 10, 500, 1, call=(0, 1))
    scene.copy("h2d", 501, 1000, 2, call=(2, 3))
    assert [(found["cause"], found["lost_ns"]) for found in load(scene).explain()] == [
        ("copy_engine", about(489, 0.02))
    ]


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (FILLS, ("device_full", "proven")),
        ({"blocks": 294, "threads": 1024}, ("device_full", "proven")),
        ({"blocks": 96, "name": "Cijk_Ailk"}, ("device_full", "likely")),
        ({"blocks": 93, "name": "Cijk_Ailk"}, ("unknown", "likely")),
        ({"blocks": 184, "threads": 1024}, ("device_full", "likely")),
        ({"blocks": 176, "threads": 1024}, ("unknown", "likely")),
        ({"blocks": 100}, ("unknown", "likely")),
    ],
)
def test_a_gpu_is_full_from_nine_tenths_of_its_threads_or_a_librarys_workgroup_on_each_cu(load, kernel, expected):
    """It has 100 CUs of 2,048 threads."""
    assert causes(load(two_kernels(**kernel))) == [expected]


def test_pytorch_on_rocm_does_not_make_a_null_stream_of_its_copies(load):
    scene = in_turn(streams=1)
    for copy in scene.copies:
        copy.stream = 0
    assert "null_stream" not in dict(causes(load(scene, "kineto")))


@pytest.mark.parametrize(("flags", "cause"), [(0, "null_stream"), (1, "unknown")])
def test_a_stream_that_is_known_not_to_block_is_believed(tmp_path, flags, cause):
    operations = {"name": ["a", "b"], "category": [None, None], "stream": [0, 5], "correlation": [2, 3]}
    calls = {"name": ["cuStreamCreate", "cuLaunchKernel", "cuLaunchKernel"], "domain": ["runtime"] * 3}
    calls |= {"correlation": [1, 2, 3], "stream": [5, None, None], "flags": [flags, None, None], "thread": [1] * 3}
    document = {"hipstream_events": 1, "tracer": "sim", "pid": 1, "host": None, "ranges": {}}
    document["gpu"] = {"name": "", "arch": "", "cu_count": 1, "threads_per_cu": 1024}
    document["operations"] = operations | {"start_ns": [9000, 501_000], "end_ns": [500_000, 990_000]}
    document["calls"] = calls | {"start_ns": [1000, 3000, 5000], "end_ns": [2000, 4000, 6000]}
    (tmp_path / "events.json").write_text(json.dumps(document))
    assert causes(hipstream_trace.load(tmp_path))[0][0] == cause


def test_a_full_gpu_is_no_sign_of_a_shared_queue(load):
    scene = in_one_queue(3)
    for kernel in scene.kernels:
        kernel.blocks, kernel.threads = FILLS.values()
    assert "shows no shared_queue" in load(scene, "kineto").predict(without="shared_queue")["assumptions"][0]


def test_branches_of_a_graph_may_share_a_stream(load):
    scene = Scene()
    launch = scene.call("hipGraphLaunch", 0, 5)
    for start, end, queue, name in ((10, 1010, 1, "first"), (1012, 2012, 1, "left"), (1013, 3013, 2, "right")):
        scene.kernel(start, end, queue=queue, correlation=launch, name=name)
    assert predicted(load(scene), speedup="first=10") == about(2103)


def test_a_delay_that_another_wait_hid_is_still_unknown(load):
    scene = Scene()
    scene.kernel(4, 1000, 1, call=(0, 1))
    scene.kernel(1506, 1516, 2, call=(2, 3), name="late")
    synchronize(scene, 1, 4, 1002)
    scene.kernel(1006, 2000, 3, call=(1003, 1004))
    assert finding(load(scene), "unknown")["lost_ns"] == about(1483)
