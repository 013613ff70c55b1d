"""Causes on the GPU's side: events, the null stream, queues and capacity."""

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


@pytest.mark.parametrize(("form", "confidence"), [("rocpd", "proven"), ("csv", "likely")])
@pytest.mark.parametrize("third_works", [True, False])
def test_an_event_is_followed_through_a_third_stream(load, third_works, form, confidence):
    scene = with_event(two_kernels(), (1, 3), (3, 2))
    if third_works:
        scene.kernel(1, 2, 3, call=(-3, -2))
    assert causes(load(scene, form)) == [("event_wait", confidence)]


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


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("name", ["ncclDevKernel", "__amd_rocclr_fillBuffer"])
def test_both_sides_of_a_collective_or_a_memset_need_it(load, which, name):
    scene = with_event(two_kernels())
    scene.kernels[which].name = name
    assert causes(load(scene)) == []


def test_a_download_needs_the_kernel_before_it(load):
    scene = Scene()
    scene.kernel(10, 500, 1, call=(0, 1))
    scene.copy("d2h", 502, 1000, 2, call=(6, 7))
    scene.kernel(1001, 1002, 2, call=(8, 9))
    assert causes(load(with_event(scene))) == []


@pytest.mark.parametrize(("length", "expected"), [(19, []), (21, [("event_wait", "proven")])])
def test_a_short_kernel_after_an_upload_is_a_part_of_it(load, length, expected):
    scene = Scene()
    scene.copy("h2d", 4, 500, 1, call=(-2, -1))
    scene.kernel(501, 501 + length, 1, call=(0, 1))
    scene.kernel(503 + length, 1000, 2, call=(6, 7))
    assert causes(load(with_event(scene))) == expected


def fork_and_join(left=300):
    """100 µs on stream 1, then `left` on stream 2 beside 500 on stream 3, then 100 on stream 1."""
    scene = Scene()
    scene.kernel(4, 104, 1, call=(0, 1))
    scene.call("hipEventRecord", 2, 3, event="0xa", stream=handle(1))
    for at, stream in ((4, 2), (5, 3)):
        scene.call("hipStreamWaitEvent", at, at + 0.5, event="0xa", stream=handle(stream))
    for at, stream, length, name in ((6, 2, left, "left"), (9, 3, 500, "right")):
        scene.kernel(106, 106 + length, stream, call=(at, at + 1), name=name)
        scene.call("hipEventRecord", at + 1.5, at + 2, event=hex(stream), stream=handle(stream))
    for at, stream in ((12, 2), (13, 3)):
        scene.call("hipStreamWaitEvent", at, at + 0.5, event=hex(stream), stream=handle(1))
    scene.kernel(608, 708, 1, call=(14, 15), name="last")
    return scene


@pytest.mark.parametrize("form", ["rocpd", "csv"])
def test_a_fork_and_its_join_are_kept_whole_and_are_needed(load, form):
    assert causes(load(fork_and_join(left=100), form)) == []
    assert "shows no event_wait" in load(fork_and_join(left=100)).predict(without="event_wait")["assumptions"][0]
    trace = load(fork_and_join(), form)
    assert causes(trace) == []
    assert [predicted(trace, speedup=change) for change in ("right=5", "left=0.3", "work=0.1")] == [
        about(504),
        about(1204),
        about(1604),
    ]


def test_streams_that_only_take_turns_by_events_are_a_finding(load):
    scene = with_event(two_kernels())
    scene.calls.pop(2)
    scene.call("hipEventRecord", 8, 9, event="0xb", stream=handle(2))
    scene.call("hipStreamWaitEvent", 10, 11, event="0xb", stream=handle(1))
    scene.kernel(1002, 1500, 1, call=(12, 13))
    assert causes(load(scene)) == [("event_wait", "proven")]


def test_a_relay_passes_on_the_last_of_its_waits(load):
    scene = two_kernels((10, 11))
    scene.kernel(1, 2, 3, call=(-5, -4))
    scene.kernel(2, 3, 4, call=(-3, -2))
    assert causes(load(with_event(scene, (1, 3), (4, 3), (3, 2)))) == [("event_wait", "proven")]


def test_a_wait_is_for_another_stream_than_its_own(load):
    scene = Scene()
    scene.kernel(4, 14, 1, call=(0, 1))
    scene.kernel(6, 100, 2, call=(2, 3), name="own")
    scene.call("hipEventRecord", 4, 5)
    scene.call("hipStreamWaitEvent", 5, 6)
    scene.kernel(101, 1101, 2, call=(7, 8), name="own")
    assert predicted(load(scene, "csv"), speedup="work=0.01") == about(2001)


def test_a_prefetcher_waits_for_its_upload_and_not_for_the_last_kernel(load):
    """It synchronizes each step, so the times alone would allow both readings."""
    scene = Scene()
    scene.copy("h2d", -1000, -10, 2, call=(-1004, -1002))
    for at in range(0, 4080, 1020):
        scene.call("hipEventRecord", at, at + 1)
        scene.call("hipStreamWaitEvent", at + 2, at + 3)
        scene.copy("h2d", at + 8, at + 1008, 2, call=(at + 4, at + 6))
        scene.kernel(at + 11, at + 1011, 1, call=(at + 7, at + 9))
        scene.call("hipStreamSynchronize", at + 10, at + 1015)
    trace = load(scene, "csv")
    assert "shows no event_wait" in " ".join(trace.predict(without="event_wait")["assumptions"])
    # The uploads take 5 ms. The last kernel, now of 0.5 ms, cannot start before the fourth has ended.
    scene.copies[-1].end -= 900_000
    assert predicted(load(scene, "csv"), without="host_sync", speedup="work=2") == about(4500, 0.02)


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
    ("scene", "found"), [(pieces(390), True), (pieces(410), False), (pieces(kernel_between=True), False)]
)
def test_only_small_copies_in_a_row_can_be_batched(load, scene, found):
    assert ("small_transfers" in dict(causes(load(scene)))) == found


@pytest.mark.parametrize(("form", "size", "each_us"), [("csv", 1, 10), ("rocpd", 65_537, 10), ("rocpd", 65_536, 1.26)])
def test_a_copy_keeps_what_is_beyond_a_fixed_cost_unless_it_is_known_to_be_tiny(load, form, size, each_us):
    assert predicted(load(pieces(18, size), form), without="small_transfers") == about(18 + 99 * each_us + 6 + 500)


@pytest.mark.parametrize(("length", "blocks"), [(27, False), (29, True)])
def test_a_batch_of_blocking_copies_still_blocks_for_its_bytes(load, length, blocks):
    scene = Scene()
    for at in range(0, 2000, 100):
        scene.copy("h2d", at + 4, at + 4 + length, call=(at, at + 99), api="hipMemcpy")
    assert (predicted(load(scene, "csv"), without="small_transfers") > 1_500_000) == blocks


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


def test_all_uploads_first_on_one_stream_still_take_turns(load):
    scene = Scene()
    for number, kind in enumerate(["h2d", "h2d", "kernel", "kernel", "d2h", "d2h"]):
        times, call = (4 + 1001 * number, 1004 + 1001 * number), (number, number + 0.5)
        scene.kernel(*times, call=call) if kind == "kernel" else scene.copy(kind, *times, call=call)
    assert finding(load(scene), "single_stream")["gain_ns"] == about(2000)


def test_a_stream_with_many_copies_and_all_the_kernels_is_a_single_stream(load):
    scene = Scene()
    for at in (0, 20_000):
        for number in range(20):
            scene.copy(
                "h2d", at + 4 + 500 * number, at + 504 + 500 * number, call=(at / 400 + number, at / 400 + number + 0.5)
            )
        scene.kernel(at + 10_004, at + 20_004, call=(at / 400 + 21, at / 400 + 22))
    assert finding(load(scene), "single_stream")["gain_ns"] == about(10_000)


def test_tiny_downloads_do_not_make_chunks_independent(load):
    assert "dealing" not in finding(load(in_turn(streams=1, down=19, shape={})), "single_stream")["remedy"]


def test_a_fix_that_makes_things_worse_does_not_hide_one_that_helps(load):
    """Without the event, the second kernel would take the GPU first and hold up the long download."""
    scene = Scene()
    scene.kernel(-1010, -5, 3, call=(-1014, -1012), name="before")
    synchronize(scene, 3, -1011, -3)
    scene.copy("h2d", 4, 104, 1, call=(-2, -1))
    scene.kernel(105, 1105, 1, call=(0, 1), **FILLS)
    scene.kernel(1107, 4107, 2, call=(6, 7), **FILLS)
    scene.copy("d2h", 1106, 4106, 1, call=(8, 9))
    trace = load(with_event(scene))
    assert predicted(trace, without="host_sync,event_wait") == about(7000, 0.02)
    assert finding(trace, "host_sync")["lost_ns"] == about(1010, 0.02)


def test_a_wait_that_leads_nowhere_back_is_no_fork(load):
    scene = with_event(two_kernels())
    scene.kernel(3, 500, 3, call=(-2, -1), name="beside")
    assert causes(load(scene)) == [("event_wait", "proven")]


def test_an_upload_that_waits_for_its_buffer_is_no_prefetch(load):
    """Each upload waits for the kernel before it, long after that has ended, and then its kernel waits for it."""
    scene = Scene()
    for at in range(0, 400, 100):
        for offset in (0, 6):
            scene.call("hipEventRecord", at + offset, at + offset + 1)
            scene.call("hipStreamWaitEvent", at + offset + 1, at + offset + 2)
        scene.copy("h2d", at + 7, at + 17, 2, call=(at + 3, at + 5))
        scene.kernel(at + 19, at + 29, 1, call=(at + 9, at + 11))
    assert predicted(load(scene, "csv"), speedup="work=0.01") == about(4 * 1014, 0.003)


def test_a_delay_that_another_wait_hid_is_still_unknown(load):
    scene = Scene()
    scene.kernel(4, 1000, 1, call=(0, 1))
    scene.kernel(1506, 1516, 2, call=(2, 3), name="late")
    synchronize(scene, 1, 4, 1002)
    scene.kernel(1006, 2000, 3, call=(1003, 1004))
    assert finding(load(scene), "unknown")["lost_ns"] == about(1483)
