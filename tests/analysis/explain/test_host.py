"""Causes on the host's side: what it waited in, and where its time went."""

from itertools import pairwise

import pytest

from tests.support.programs import about, causes, finding, in_turn, launches, predicted, synchronize, waiting_in
from tests.support.scene import Scene, handle, serial


@pytest.mark.parametrize("form", ["csv", "json", "rocpd", "kineto", "pftrace"])
def test_a_finding_has_its_gain_and_evidence_in_every_format(load_as_traced, form):
    trace = load_as_traced(serial(), form)
    found = finding(trace, "host_sync")
    # The second upload can follow the first at 30 µs, not at 90: 150 µs become 90.
    assert found["lost_ns"] == found["gain_ns"] == about(60, 0.1) and found["count"] == 1
    assert found["gain_ns"] == 150_000 - predicted(trace, without="host_sync")
    evidence = {item["role"]: (item["name"], item["at_ns"]) for item in found["evidence"]}
    assert evidence["blocked_in"] == ("hipStreamSynchronize", -2_000) and evidence["waited"][1] == 80_000
    assert (".item()" if form == "kineto" else "hipStreamWaitEvent") in found["remedy"]


@pytest.mark.parametrize(
    ("name", "cause", "confidence"),
    [
        *[(f"hip{what}Synchronize", "host_sync", "proven") for what in ("Stream", "Device", "Event")],
        ("hipFree", "implicit_sync", "proven"),
        ("hipMalloc", "implicit_sync", "proven"),
        ("hipEventRecord", "implicit_sync", "likely"),
        ("hipStreamWaitEvent", "implicit_sync", "likely"),
    ],
)
def test_any_call_that_blocks_is_named(load, name, cause, confidence):
    (found,) = load(in_turn(waiting_in(name)), "csv").explain()
    assert (found["cause"], found["confidence"], found["gain_ns"]) == (cause, confidence, about(3000))
    assert name in found["summary"] and ("need not" in found["remedy"]) == (confidence == "likely")


@pytest.mark.parametrize(
    ("kernel", "late", "cause"), [(100, 15, "implicit_sync"), (100, 25, "host_late"), (55, 15, "host_late")]
)
def test_a_call_blocks_if_it_is_slow_and_returns_as_work_ends(load, kernel, late, cause):
    scene = Scene()
    scene.kernel(4, 4 + kernel, 1, call=(0, 2))
    scene.call("hipEventRecord", 3, back := 4 + kernel + late)
    scene.kernel(back + 4, back + 4 + kernel, 2, call=(back, back + 2))
    assert causes(load(scene))[0][0] == cause


def test_a_call_that_blocks_on_the_null_stream_is_not_blamed_twice(load):
    scene = in_turn(lambda scene, _, start, end: scene.call("hipEventRecord", start, end, stream="0", event="0xe"))
    for _ in range(4):
        scene.call("hipStreamCreate", -9, -8)
    assert [(found["cause"], found["gain_ns"]) for found in load(scene).explain()] == [("implicit_sync", about(3000))]


def test_a_free_that_found_the_gpu_idle_blocks_once_the_synchronize_is_gone(load):
    def both(scene, stream, start, end):
        synchronize(scene, stream, start, end - 1)
        scene.call("hipFree", end - 1, end)

    trace = load(in_turn(both))
    assert predicted(trace, without="host_sync") == about(12_000)
    assert predicted(trace, without=["host_sync", "implicit_sync"]) == about(9000)
    found = finding(trace, "host_sync")
    assert found["pays_with"] == ["implicit_sync"] and found["lost_ns"] == about(1500, 0.02)


def test_a_free_that_returned_while_work_ran_waits_for_nothing(load):
    scene = Scene()
    scene.kernel(4, 104, 1, call=(0, 2))
    scene.kernel(8, 3000, 2, call=(3, 5), name="other")
    scene.call("hipFree", 200, 201)
    scene.kernel(206, 3000, 3, call=(202, 204))
    assert predicted(load(scene), speedup="work=0.1") == about(200 + 27_940)


def poll(every):
    def wait(scene, stream, start, end):
        for at in (*range(int(start), int(end) - every // 2, every), end - 1):
            scene.call("hipStreamQuery", at, at + 1, stream=handle(stream))

    return wait


@pytest.mark.parametrize("every", [5, 500])
def test_polling_is_a_synchronize(load, every):
    (found,) = load(in_turn(poll(every))).explain()
    assert (found["cause"], found["gain_ns"]) == ("host_sync", about(3000)) and "hipStreamQuery" in found["summary"]


@pytest.mark.parametrize("times", [(10, 5000), (10, 12, 5000), (3000, 4000, 5000)])
def test_queries_around_a_pause_are_no_polling(load, times):
    scene = Scene()
    scene.kernel(4, 1000, call=(0, 2))
    for at in times:
        scene.call("hipEventQuery", at, at + 1)
    scene.kernel(5006, 6000, call=(5002, 5004))
    assert [(found["cause"], found["gain_ns"]) for found in load(scene).explain()] == [("host_late", about(4005))]


def test_a_synchronize_holds_up_the_thread_that_takes_over(load):
    scene = in_turn(synchronize)
    for number, call in enumerate(scene.calls):
        call.thread = 7 + number // 3 % 2
    assert [(found["cause"], found["gain_ns"]) for found in load(scene).explain()] == [("host_sync", about(3000))]


def test_threads_that_run_side_by_side_do_not_wait_for_each_other(load):
    """One launches every 100 µs. The other does too, but only because it synchronizes."""
    scene = Scene()
    for at in range(0, 2000, 100):
        scene.kernel(at + 4, at + 9, 1, correlation=scene.call("hipLaunchKernel", at, at + 2), name="tick")
        scene.kernel(at + 54, at + 145, 2, correlation=scene.call("hipLaunchKernel", at + 50, at + 52, thread=8))
        scene.call("hipStreamSynchronize", at + 53, at + 149, thread=8)
    assert predicted(load(scene, "csv"), speedup="work=0.5") == about(50 + 20 * 191)
    trace = load(scene, "csv")
    assert predicted(trace, speedup="work=10") == about(1905)


def test_a_call_inside_another_counts_once(load):
    scene = in_turn(synchronize)
    for call in list(scene.calls):
        scene.calls.append(
            type(call)("cuInner" + call.name[3:], call.start + 100, call.end - 100, 900 + call.correlation)
        )
        scene.calls[-1].name = "cuStreamSynchronize" if "Sync" in call.name else "cuCtxGetCurrent"
    (found,) = load(scene, "kineto").explain()
    assert (found["count"], found["gain_ns"]) == (3, about(3000))


@pytest.mark.parametrize(("api", "confidence"), [("hipMemcpy", "proven"), ("hipMemcpyAsync", "likely")])
def test_a_blocking_upload_holds_up_another_stream(load, api, confidence):
    scene = Scene()
    scene.copy("h2d", 15, 3015, 1, call=(0, 3020), api=api)
    scene.kernel(3026, 3126, 1, call=(3022, 3024))
    scene.kernel(3029, 6029, 2, call=(3025, 3027))
    (found,) = load(scene).explain()
    assert (found["cause"], found["confidence"], found["gain_ns"]) == ("blocking_copy", confidence, about(2914))
    assert ("pageable" in found["remedy"]) == (confidence == "likely")


def test_an_async_copy_that_waits_for_its_stream_is_a_blocking_copy(load):
    scene = Scene()
    for stream in range(1, 5):
        at = 1030 * stream
        scene.kernel(at + 12, at + 1012, stream, call=(at, at + 5))
        scene.copy("h2d", at + 1026, at + 1030, stream, call=(at + 7, at + 1022), size=4)
    assert [(found["cause"], found["gain_ns"]) for found in load(scene).explain()] == [("blocking_copy", about(3045))]


def test_synchronous_copies_take_their_kernels_stream(load):
    """Neither the null stream nor one kernel on it is a second cause."""
    scene = Scene()
    scene.kernel(-20, -19, 0, call=(-24, -22))
    for chunk in range(12):
        at = 3020 * chunk
        scene.copy("h2d", at + 4, at + 1004, 0, call=(at, at + 1006), api="hipMemcpy")
        scene.kernel(at + 1011, at + 2011, 1 + chunk % 4, call=(at + 1007, at + 1009))
        scene.copy("d2h", at + 2015, at + 2115, 0, call=(at + 1010, at + 2117), api="hipMemcpy")
    trace = load(scene)
    assert {cause for cause, _ in causes(trace)} == {"blocking_copy", "host_late"}
    assert predicted(trace, without="blocking_copy,host_late") == about(12_000 + 1100 + 12 * 25, 0.02)


def test_pytorchs_blocking_upload_includes_its_synchronize(load):
    scene = Scene()
    for at in range(0, 12_000, 3000):
        scene.copy("h2d", at + 4, at + 2985, 1, call=(at, at + 2986), api="hipMemcpy")
        scene.call("hipStreamSynchronize", at + 2987, at + 2989)
        scene.kernel(at + 2994, at + 5994, 2, call=(at + 2990, at + 2992))
    for form, cause in (("kineto", "blocking_copy"), ("csv", "host_sync")):
        said = " ".join(load(scene, form).predict(without="host_sync")["assumptions"])
        assert ("shows no host_sync" in said) == (cause == "blocking_copy")


def test_a_wait_before_the_final_read_back_is_no_fault(load):
    scene = Scene()
    scene.kernel(4, 3000, 1, call=(0, 2))
    scene.kernel(8, 1000, 2, call=(3, 5))
    scene.call("hipDeviceSynchronize", 6, 3002)
    scene.copy("d2h", 3007, 4000, 3, call=(3003, 3005))
    assert causes(load(scene)) == []


@pytest.mark.parametrize(("pause", "gain"), [(140, 0), (224, 112), (304, 304), (5000, 5000)])
def test_a_pause_counts_from_ten_usual_gaps_on_and_wholly_from_twenty(load_as_traced, pause, gain):
    """The usual gap between two calls is 16 µs."""
    assert 1_985_000 + 1000 * pause - predicted(load_as_traced(launches(pause=pause)), without="host_late") == about(
        gain
    )


@pytest.mark.parametrize(
    ("every", "pause", "gain"), [(5, 39, 0), (5, 79, 79), (1004, 0, 99 * 999), (204, 0, 99 * 199), (44, 0, 0)]
)
def test_a_pause_is_long_in_itself_too(load_as_traced, every, pause, gain):
    trace = load_as_traced(launches(every=every, length=1, pause=pause))
    assert trace.predict(without="host_late")["gain_ns"] == about(gain)


@pytest.mark.parametrize(("ahead", "us"), [(19, 2100), (21, 3100)])
def test_a_synchronize_waits_for_work_that_seems_to_end_just_after_it(load, ahead, us):
    """The GPU's clock is ahead of the host's. Further than the tolerance, the times refute the wait."""
    scene = Scene()
    scene.kernel(10, 2010, call=(0, 2))
    scene.call("hipStreamSynchronize", 3, 2010 - ahead, stream=handle(1))
    scene.kernel(2110, 4110, call=(2100, 2102))
    trace = load(scene)
    found = trace.predict(speedup="work=2", ignore_warnings=["operation_outlasts_synchronize"])
    assert found["predicted_ns"] == about(us)


def test_one_long_pause_does_not_keep_the_shorter_ones_from_being_counted(load):
    scene, time = Scene(), 0
    for pause in (0, 15, 50, 50, 9000):
        time += 5 + pause
        scene.kernel(time + 4, time + 9, call=(time, time + 2))
    assert finding(load(scene), "host_late")["count"] == 3


def test_steady_gaps_become_pauses_without_a_cliff(load):
    gaps = range(30, 151, 10)
    gains = [load(launches(count=11, every=4 + gap, length=1)).predict(without="host_late")["gain_ns"] for gap in gaps]
    pauses_us = [gain / 10_000 for gain in gains]
    assert pauses_us[0] == 0 and pauses_us[-1] > 145
    assert all(0 <= longer - shorter <= 30 for shorter, longer in pairwise(pauses_us))


def test_a_longer_usual_gap_does_not_suddenly_make_the_others_pauses(load):
    gains = [
        load(launches(count=11, every=4 + gap, length=1, pause=200, at=5)).predict(without="host_late")["gain_ns"]
        for gap in (39, 42)
    ]
    assert gains[0] == 0 and 0 < gains[1] < 20_000


def test_a_launch_bound_loop_is_told_to_capture_a_graph(load_as_traced):
    (found,) = load_as_traced(launches()).explain()
    assert (found["cause"], found["lost_ns"], found["gain_ns"]) == ("host_late", about(99 * 15), 0)
    assert "capture a graph, which gains 1.44 ms" in found["remedy"]  # 100 × 5.5 µs are left
    assert "host's work out of the loop" in finding(load_as_traced(launches(pause=5000)), "host_late")["remedy"]


def test_a_program_that_uses_graphs_is_not_told_to(load_as_traced):
    scene = Scene()
    for at in range(0, 1950, 325):
        launch = scene.call("hipGraphLaunch", at, at + 320)
        for node in range(5):
            scene.kernel(at + 325 + 40 * node, at + 364 + 40 * node, name=f"node{node}", correlation=launch)
    (found,) = (trace := load_as_traced(scene)).explain()
    assert (found["cause"], found["lost_ns"]) == ("host_late", about(5 * 126, 0.04))
    assert "inside hipGraphLaunch" in found["remedy"] and "capture" not in found["remedy"]
    assert trace.predict()["options"] == []
    scene = launches()
    scene.calls[0].name = "hipGraphLaunch"
    assert "graph" not in finding(load_as_traced(scene), "host_late")["remedy"]


@pytest.mark.parametrize(("name", "cause"), [("new", "warm_up"), ("work", "host_late")])
def test_only_a_kernels_first_launch_is_warm_up(load, name, cause):
    scene = Scene()
    scene.kernel(4, 14, call=(0, 2))
    scene.kernel(5002, 5012, call=(20, 5000), name=name)
    found = load(scene).explain()[0]
    assert (found["cause"], found["avoidable"], found["lost_ns"]) == (cause, cause == "host_late", about(4940))


@pytest.mark.parametrize(
    ("call", "name", "expected"),
    [
        ("hipFree", "new", {"warm_up": 5000, "implicit_sync": 1000}),
        ("hipFree", "work", {"implicit_sync": 6000}),
        ("hipStreamCreate", "work", {"warm_up": 6000}),
    ],
)
def test_a_slow_call_on_an_idle_gpu_before_a_new_kernel_is_a_library_starting(load, call, name, expected):
    scene = Scene()
    scene.kernel(4, 14, call=(0, 2))
    scene.call(call, 20, 6020)
    scene.kernel(6025, 6035, call=(6021, 6023), name=name)
    assert {found["cause"]: found["lost_ns"] for found in load(scene).explain()} == {
        cause: about(us, 0.02) for cause, us in expected.items()
    }


def test_the_first_copys_start_up_survives_pinning(load):
    scene = Scene()
    scene.kernel(4, 14, call=(0, 2))
    scene.copy("h2d", 9020, 9120, call=(20, 9125), api="hipMemcpy")
    assert predicted(load(scene), without="blocking_copy") == about(8120)


@pytest.mark.parametrize(
    ("record", "cause"), [("Activity Buffer Request", "profiler_overhead"), ("Lazy Function Loading", "warm_up")]
)
def test_the_profilers_own_records_are_believed(load_as_traced, record, cause):
    scene = Scene()
    scene.kernel(10, 100, call=(0, 1))
    scene.call("hipFree", 101, 899)
    scene.kernel(905, 1000, call=(900, 901))
    assert causes(load_as_traced(scene, "kineto"))[0][0] == "implicit_sync"
    scene.call(record, 102, 898, domain="overhead")
    found = load_as_traced(scene, "kineto").explain()[0]
    assert (found["cause"], found["lost_ns"]) == (
        cause,
        about(700),
    )  # without the pause before it, the kernel hides 100


@pytest.mark.parametrize(("form", "name"), [("kineto", "work"), ("csv", "at::native::add")])
def test_pytorchs_own_overhead_is_no_pause(load_as_traced, form, name):
    """Up to 400 µs between launches are the framework's. Of a longer time, its usual 40 stay."""
    gains = [
        load_as_traced(launches(every=every, name=name), form).predict(without="host_late")["gain_ns"]
        for every in (404, 1004)
    ]
    assert gains == [0, about(99 * 960)]


def test_a_busy_thread_does_not_wait_for_anothers_last_call(load_as_traced):
    scene = Scene()
    scene.kernel(4, 1000, 2, correlation=scene.call("hipLaunchKernel", 0, 2, thread=8))
    scene.call("hipStreamSynchronize", 3, 1004, thread=8)
    for at in range(10, 3000, 20):
        scene.kernel(at + 4, at + 9, 1, call=(at, at + 2), name="tick")
    assert predicted(load_as_traced(scene, "csv"), speedup="work=0.5") == about(3000)


@pytest.mark.parametrize(("form", "wake"), [("csv", 10), ("rocpd", 50)])
def test_a_synchronize_is_not_for_work_that_merely_ends_meanwhile(load, form, wake):
    scene = Scene()
    scene.kernel(4, 1002, 2, call=(0, 1), name="other")
    scene.kernel(6, 1000, 1, call=(2, 3))
    synchronize(scene, 1, 4, 1000 + wake)
    scene.kernel(1004 + wake, 2004 + wake, 1, call=(1001 + wake, 1002 + wake), name="last")
    assert predicted(load(scene, form), speedup="work=10") == about(1105 + wake)


def test_a_synchronize_that_wakes_late_still_waited(load):
    scene = Scene()
    scene.kernel(4, 1000, 1, call=(0, 1))
    scene.kernel(6, 10, 2, call=(2, 3), name="other")
    scene.call("hipStreamSynchronize", 4, 1050)
    scene.kernel(1054, 2054, 3, call=(1051, 1052), name="last")
    assert predicted(load(scene, "csv"), speedup="work=10") == about(1154)


@pytest.mark.parametrize("what", ["Stream", "Event"])
def test_a_synchronize_that_did_not_block_would_for_slower_work(load, what):
    scene = Scene()
    scene.kernel(4, 14, 1, call=(0, 2))
    scene.call("hipEventRecord", 3, 4)
    scene.call(f"hip{what}Synchronize", 20, 21)
    scene.kernel(26, 1026, 2, call=(22, 24), name="last")
    assert predicted(load(scene, "csv"), speedup="work=0.01") == about(2006)


@pytest.mark.parametrize(("returned", "cause"), [(400, "host_late"), (600, "blocking_copy")])
def test_a_slow_async_copy_blocks_if_it_lasts_through_half_of_its_transfer(load, returned, cause):
    scene = Scene()
    scene.copy("h2d", -20, -19, 1, call=(-24, -22))
    scene.kernel(-18, -17, 1, call=(-21.5, -21))
    scene.copy("h2d", 4, 1000, 1, call=(0, returned))
    scene.kernel(returned + 4, returned + 2000, 2, call=(returned + 1, returned + 2))
    assert ("blocking_copy" in dict(causes(load(scene)))) == (cause == "blocking_copy")


def test_a_first_copy_that_waits_for_a_kernel_is_no_warm_up(load):
    scene = Scene()
    scene.kernel(4, 9000, call=(0, 2))
    scene.copy("d2h", 9002, 9100, call=(3, 9102), api="hipMemcpy")
    assert predicted(load(scene), speedup="work=10") == about(1000)


def test_a_synchronize_before_downloads_on_the_kernels_own_streams_is_needless(load):
    scene = Scene()
    scene.kernel(4, 1000, 1, call=(0, 1))
    scene.kernel(6, 3000, 2, call=(2, 3))
    scene.call("hipDeviceSynchronize", 4, 3002)
    scene.copy("d2h", 3006, 4006, 1, call=(3003, 3004))
    scene.copy("d2h", 4007, 5007, 2, call=(3005, 3006))
    assert finding(load(scene), "host_sync")["gain_ns"] == about(1005)


def test_the_final_read_back_still_needs_every_stream(load):
    scene = Scene()
    scene.kernel(4, 3000, 1, call=(0, 1))
    scene.kernel(6, 1000, 2, call=(2, 3))
    scene.copy("d2h", 3002, 4002, 0, call=(4, 4004), api="hipMemcpy")
    assert predicted(load(scene), without="blocking_copy") == about(4000)


def test_calls_that_cost_next_to_nothing_are_not_counted(load):
    def both(scene, _, start, end):
        scene.call("hipMalloc", start, start + 1)
        scene.call("hipFree", start + 1, end)

    assert finding(load(in_turn(both)), "implicit_sync")["count"] == 3


def test_a_host_that_the_gpu_never_waited_for_is_not_late(load):
    """Its launches take 950 µs. Once the two kernels run side by side, the GPU would idle for them."""
    scene = Scene()
    for number in range(10):
        at = 2000 * number
        scene.kernel(at + 4, at + 1004, 1, queue=1, call=(1900 * number - 1898, 1900 * number))
        scene.kernel(at + 1004, at + 2004, 2, queue=1, call=(1900 * number, 1900 * number + 2))
    assert [cause for cause, _ in causes(load(scene))] == ["shared_queue"]


def test_selecting_a_gpu_does_not_hide_what_the_host_does(load):
    scene = in_turn(synchronize, count=8, streams=2, up=1)
    for record in scene.kernels + scene.copies:
        record.device += record.stream - 1
    found = finding(load(scene).select(device=3), "host_sync")
    assert (found["device"], found["gain_ns"]) == (3, about(3 * 2020))


def test_a_prediction_spans_gpus_that_take_turns(load):
    scene = in_turn(synchronize, count=2)
    scene.kernels[1].device = scene.copies[1].device = 3
    found = load(scene).predict(without="host_sync")
    assert (found["recorded_ns"], found["predicted_ns"]) == pytest.approx((6_010_000, 3_010_000), rel=0.002)


def test_what_a_call_takes_before_the_span_is_not_its_loss(load):
    scene = Scene()
    scene.copy("h2d", 100, 8998, 1, call=(0, 1))
    scene.call("hipFree", 2, 9000)
    for start in (9010, 10_010, 11_010):
        scene.kernel(start, start + 10, call=(start - 5, start - 4))
        scene.call("hipFree", start - 3, start + 990 - start // 100)
    scene.kernel(12_010, 12_020, call=(12_005, 12_006))
    found = finding(load(scene).select(start="8800us"), "implicit_sync")
    assert "903 µs spent in hipFree" in found["summary"]


def test_a_launch_does_not_wait_for_empty_work_that_ties_with_its_own(load):
    scene = Scene()
    scene.copy("d2h", 624, 1024, 0, call=(135, 136))
    scene.copy("d2h", 1324, 1324, 0, call=(1127, 1128))
    scene.kernel(1324, 1324, 0, call=(1130, 1324))
    assert predicted(load(scene), graph=True) <= 700_000


@pytest.mark.parametrize(
    ("slow", "before_upload", "pause", "gain"), [(100, False, 900, 0), (100, True, 900, 900), (300, False, 3000, 3000)]
)
def test_a_millisecond_amid_a_frameworks_uneven_gaps_is_its_own_code(load_as_traced, slow, before_upload, pause, gain):
    """Every fourth gap is slow, as that before a product is."""
    scene, time = Scene(), 0
    for number in range(100):
        time += (slow + 4 if number % 4 == 3 else 24) + pause * (number == 50)
        if before_upload and number == 50:
            scene.copy("h2d", time + 6, time + 8, call=(time, time + 4))
        else:
            scene.kernel(time + 6, time + 8, call=(time, time + 4))
    assert load_as_traced(scene, "kineto").predict(without="host_late")["gain_ns"] == about(gain)
