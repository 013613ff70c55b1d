"""Event waits: finding them, and telling the needed from the needless."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.pairs import accuracy
from hipstream_trace.analysis.explain.scenarios import Scenarios, without
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.model.schema import with_columns
from hipstream_trace.analysis.model.view import View
from tests.support.programs import (
    FILLS,
    about,
    causes,
    finding,
    predicted,
    synchronize,
    two_kernels,
)
from tests.support.scene import GPU, Scene, handle
from tests.support.views import views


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
    assert causes(load(scene)) == [("exposed_comm", "likely")] * name.startswith("nccl")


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


def test_a_wait_for_room_counts_only_from_the_event_before_it(load):
    scene = Scene()
    scene.kernel(10, 5000, 1, call=(0, 1), **FILLS)
    scene.call("hipStreamWaitEvent", 2, 3)
    scene.kernel(5302, 9000, 2, call=(4, 5), name="__amd_rocclr_fillBuffer")
    scene.kernel(5001, 5300, 1, call=(6, 7), **FILLS)
    assert [(found["cause"], found["lost_ns"]) for found in load(scene, "kineto").explain()] == [
        ("device_full", about(298, 0.03))
    ]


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
    assert predicted(trace, without="host_sync,event_wait") == predicted(trace, without="host_sync") == about(4110)
    assert trace.predict(without="event_wait")["gain_ns"] == 0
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


def test_without_any_event_the_wait_is_unknown_and_names_what_it_followed(load):
    summary = finding(load(two_kernels()), "unknown")["summary"]
    assert "as soon as work on stream 1" in summary and "no record orders the two" in summary


@pytest.mark.parametrize("bystander", [False, True])
def test_a_very_short_waiter_is_not_its_own_predecessor(load, bystander):
    """As in DDP, three kernels get an event each, and are only then waited for one by one."""
    scene = Scene()
    for number in range(3):
        scene.kernel(10 + 1000 * number, 1009 + 1000 * number, 1, call=(10 * number, 10 * number + 4), name="long")
        scene.call("hipEventRecord", 10 * number + 5, 10 * number + 6)
    for number in range(3):
        scene.call("hipStreamWaitEvent", 40 + 10 * number, 41 + 10 * number)
        scene.kernel(at := 1012 + 1000 * number, at + 0.5, 2, call=(42 + 10 * number, 46 + 10 * number), name="tiny")
    if bystander:
        scene.kernel(1000, 1011, 3, call=(990, 994), name="unrelated")
    assert load(scene, "csv").predict(speedup="long=2")["predicted_ns"] == about(1505)


def test_an_unexplained_wait_widens_the_range(load):
    scene = Scene()
    scene.kernel(10, 1010, 1, call=(0, 4), name="first")
    scene.kernel(2000, 3000, 2, call=(6, 9), name="second")
    prediction = load(scene).predict(speedup="first=2")
    assert (prediction["low_ns"], prediction["predicted_ns"]) == (about(1000, 0.03), about(2990))


def with_and_without_arguments(name):
    [view] = views(accuracy.RECORDINGS / f"{name}.json.gz")
    calls = view.recording.calls
    hidden = dict.fromkeys(("stream", "stream_handle", "event_handle"), np.full(len(calls), NONE))
    bare = replace(view.recording, calls=with_columns(calls, **hidden))
    return Scenarios.of(view), Scenarios.of(View(bare, view.selection))


@pytest.mark.parametrize(
    "name", ["chunks-chained", "branches-full-chained", "roles", "roles-lockstep", "ring", "ring-1-slot"]
)
def test_the_inferred_event_waits_of_real_programs_are_the_true_ones(name):
    def event_waits(scenarios):
        edges = (scenarios.subjects[0].graph.edges[kind] for kind in (Kind.EVENT, Kind.DATA))
        return {pair for some in edges for pair in zip(some.source.tolist(), some.target.tolist(), strict=True)}

    true, inferred = map(event_waits, with_and_without_arguments(name))
    assert true and inferred == true


def test_a_guessed_event_that_a_synchronize_hid_widens_the_range():
    """Each upload waits for the frame before the last. Behind the synchronize, nothing tells that from the last."""
    told, bare = with_and_without_arguments("ring-sync")
    [(low_ns, high_ns)] = bare.bounds([changes := without([Cause.HOST_SYNC])])
    assert low_ns < told.wall_ns(changes) < high_ns
