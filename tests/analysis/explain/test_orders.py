"""Causes on the GPU's side: events, the null stream, queues and capacity."""

import pytest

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
from tests.support.scene import GPU, Scene, handle


def with_event(scene, *hops):
    for number, (source, waiter) in enumerate(hops or [(1, 2)]):
        scene.call("hipEventRecord", at := 2 + 2 * number, at + 0.5, event=f"0xe{number}", stream=handle(source))
        scene.call("hipStreamWaitEvent", at + 1, at + 1.5, event=f"0xe{number}", stream=handle(waiter))
    return scene


@pytest.mark.parametrize(("form", "confidence"), [("rocpd", "proven"), ("json", "proven"), ("csv", "likely")])
def test_an_event_wait_is_proven_only_by_arguments(cli, save, form, confidence):
    document = cli("explain", save(with_event(two_kernels()), form), "--json").json
    (found,) = document["findings"]
    assert (found["cause"], found["confidence"], found["gain_ns"]) == ("event_wait", confidence, about(487, 0.02))
    assert [item["name"] for item in found["evidence"] if item["role"] == "ordered_by"] == [
        "hipEventRecord",
        "hipStreamWaitEvent",
    ]
    assert any("--output-format rocpd" in lack for lack in document["lacks"]) == (form == "csv")


@pytest.mark.parametrize(("third_works", "confidence"), [(True, "proven"), (False, "likely")])
def test_an_event_is_followed_through_a_third_stream(load, third_works, confidence):
    scene = with_event(two_kernels(), (1, 3), (3, 2))
    if third_works:
        scene.kernel(1, 2, 3, call=(-3, -2))
    assert causes(load(scene)) == [("event_wait", confidence)]


def test_an_event_is_followed_to_another_gpu(load):
    scene = with_event(two_kernels())
    scene.kernels[0].device = GPU + 1
    scene.kernel(1, 2, 2, call=(-3, -2))
    (found,) = load(scene).explain()
    assert (found["cause"], found["device"], found["gain_ns"]) == ("event_wait", GPU, about(490, 0.02))


def test_a_start_a_little_before_the_awaited_end_is_still_a_wait(load):
    assert causes(load(with_event(two_kernels(gap=-0.9)))) == [("event_wait", "proven")]


@pytest.mark.parametrize("form", ["rocpd", "kineto"])
@pytest.mark.parametrize("prefetch_first", [False, True])
def test_an_event_from_an_upload_to_its_kernel_is_needed(load, form, prefetch_first):
    """A stream for each role. A prefetcher launches the next upload between the wait and the kernel."""
    scene = Scene()
    for chunk in range(4):
        at, start = 20 * chunk, 4 + 2001 * chunk
        ahead = 9 * (prefetch_first and chunk > 0)
        scene.copy("h2d", start, start + 2000, 1, call=(at - 1.5 * ahead, at - 1.5 * ahead + 1))
        scene.call("hipEventRecord", at + 3, at + 4, event=f"0xe{chunk}", stream=handle(1))
        scene.call("hipStreamWaitEvent", at + 5, at + 6, event=f"0xe{chunk}", stream=handle(2))
        scene.kernel(start + 2002, start + 3002, 2, call=(at + 9, at + 10))
    trace = load(scene, form)
    assert causes(trace) == [] and predicted(trace, without="event_wait") == about(9000)
    assert predicted(trace, speedup="work=10") == about(8100)


def test_a_collective_needs_the_kernel_before_it(load):
    scene = with_event(two_kernels())
    scene.kernels[1].name = "ncclDevKernel"
    assert causes(load(scene)) == []


def test_a_wait_for_an_older_event_is_found_by_its_time(load):
    scene = Scene()
    scene.kernel(4, 500, 1, call=(0, 1))
    scene.call("hipEventRecord", 2, 3)
    scene.kernel(501, 700, 1, call=(4, 5))
    scene.call("hipEventRecord", 6, 7)
    scene.call("hipStreamWaitEvent", 8, 9)
    scene.kernel(503, 1500, 2, call=(10, 11))
    assert causes(load(scene, "kineto")) == [("event_wait", "likely")]
    del scene.calls[1]  # now no event marks the first kernel
    assert causes(load(scene, "kineto")) == [("unknown", "likely")]


def test_work_launched_before_tracing_began_does_not_hide_an_event_wait(load):
    scene = Scene()
    scene.kernel(5, 9, 2)
    scene.kernel(10, 500, 1, call=(0, 1))
    scene.call("hipStreamWaitEvent", 2, 3)
    scene.kernel(502, 1000, 2, call=(7, 8))
    assert causes(load(scene, "kineto")) == [("event_wait", "likely")]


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


def test_a_wait_for_room_counts_only_from_the_event_before_it(load):
    scene = Scene()
    scene.kernel(10, 5000, 1, call=(0, 1), **FILLS)
    scene.call("hipStreamWaitEvent", 2, 3)
    scene.kernel(5302, 9000, 2, call=(4, 5), name="ncclDevKernel")
    scene.kernel(5001, 5300, 1, call=(6, 7), **FILLS)
    assert [(found["cause"], found["lost_ns"]) for found in load(scene, "kineto").explain()] == [
        ("device_full", about(298, 0.03))
    ]


def test_hiding_copies_gains_no_more_than_they_take(load):
    found = finding(load(in_turn(streams=1, shape={})), "single_stream")
    assert found["lost_ns"] == found["gain_ns"] == about(3000) and "dealing" not in found["remedy"]


def test_chunks_that_come_down_again_may_be_independent(load):
    found = finding(load(in_turn(streams=1, up=100, down=100, shape={})), "single_stream")
    assert found["gain_ns"] == about(600, 0.02) and "over 4 streams gains 6.31 ms" in found["remedy"]  # 8.8 less 2.5


@pytest.mark.parametrize("stream", [0, 1, 2])
def test_an_unrelated_kernel_does_not_erase_a_finding(load, stream):
    scene = in_turn(streams=1)
    scene.kernel(-5, -4, stream, call=(-9, -8), name="other")
    assert finding(load(scene), "single_stream")["gain_ns"] == about(3000)


def test_two_causes_pay_only_together(cli, save, load):
    scene = in_turn(synchronize, streams=1)
    found = {found["cause"]: found for found in load(scene).explain()}
    assert sum(found[cause]["lost_ns"] for cause in ("host_sync", "single_stream")) == about(3020)
    assert all(part["gain_ns"] < 30_000 for part in found.values()) and found["host_sync"]["pays_with"] == [
        "single_stream"
    ]
    assert "pays only together with single_stream" in cli("explain", save(scene)).text


def pieces(length=7, size=4096, kernel_between=False):
    scene = Scene()
    for number in range(100):
        at = 4 + number * (length + 3 + 3 * kernel_between)
        scene.copy("h2d", at, at + length, call=(2 * number, 2 * number + 0.5), size=size)
        if kernel_between:
            scene.kernel(at + length + 1, at + length + 3, call=(2 * number + 1, 2 * number + 1.5))
    scene.kernel(at + length + 6, at + length + 506, call=(300, 301))
    return scene


def test_tiny_copies_are_to_be_batched(load):
    found = load(pieces()).explain()[0]
    assert (found["cause"], found["count"]) == ("small_transfers", 99) and found["remedy"].startswith("Batch them")
    # The first copy, 400 KB at 52 GB/s, and the kernel's launch 100 µs later, at which the host is still.
    assert predicted(load(pieces()), without="small_transfers,host_late") == about(7 + 8 + 6 + 500, 0.02)


@pytest.mark.parametrize(
    ("scene", "found"), [(pieces(19), True), (pieces(21), False), (pieces(kernel_between=True), False)]
)
def test_only_small_copies_in_a_row_can_be_batched(load, scene, found):
    assert ("small_transfers" in dict(causes(load(scene)))) == found


def test_a_copy_of_unknown_size_keeps_what_is_beyond_a_fixed_cost(load):
    assert predicted(load(pieces(18), "csv"), without="small_transfers") == about(18 + 99 * 10 + 6 + 500)
