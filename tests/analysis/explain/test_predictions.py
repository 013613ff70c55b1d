"""Each change, on programs whose changed time can be worked out by eye."""

import pytest

from hipstream_trace.errors import TraceError, UsageError
from tests.support import writers
from tests.support.programs import FILLS, about, in_turn, launches, on_nvidia, predicted, synchronize
from tests.support.scene import Scene


@pytest.mark.parametrize(
    ("program", "changes", "us"),
    [
        ({"wait": synchronize}, {"without": "host_sync"}, 1000 + 4 * 2000),
        ({"wait": synchronize, "shape": {}}, {"without": "host_sync"}, 4 * 1000 + 2000),
        ({"wait": synchronize}, {"without": "null_stream"}, 12_000),
        ({"wait": synchronize}, {"speedup": "wo.k=2"}, 4 * 2000),
        ({"wait": synchronize}, {"speedup": {"work": 0.5}}, 4 * 5000),
        ({"wait": synchronize}, {"speedup": ["work=4"], "without": "host_sync"}, 4 * 1000 + 500),
        ({"wait": synchronize, "streams": 1}, {"streams": 4}, 12_000),
        ({"wait": synchronize, "streams": 1}, {"streams": 4, "without": "host_sync"}, 9000),
        ({"streams": 1, "shape": {}}, {"streams": 2}, 2 * 3000 + 1000),
        ({"streams": 1, "shape": {}}, {"streams": 4, "queues": 1}, 1000 + 4 * 2000),
        ({"streams": 1, "shape": {"blocks": 100, "threads": 1024}, "up": 10}, {"streams": 4}, 4020),
        ({"streams": 1, "shape": {"blocks": 50, "name": "gemm"}, "up": 10}, {"streams": 4}, 2040),
        ({"streams": 1, "shape": {"blocks": 100, "name": "gemm"}, "up": 10}, {"streams": 4}, 8010),
    ],
)
def test_changes_alone_and_together(load, program, changes, us):
    prediction = load(in_turn(**program)).predict(**changes)
    assert prediction["predicted_ns"] == about(us)
    assert prediction["low_ns"] < 1000 * us < prediction["high_ns"]
    assert prediction["baseline_ns"] - prediction["gain_ns"] == prediction["predicted_ns"]


def side_by_side(streams=4, length=1000, alone=None, **kernel):
    scene = Scene()
    if alone:
        scene.kernel(-alone - 10, -10, call=(-alone - 14, -alone - 12), **kernel)
    for stream in range(streams):
        scene.kernel(4 + stream, 4 + stream + length, 1 + stream, call=(stream, stream + 0.5), **kernel)
    return scene


@pytest.mark.parametrize(
    ("changes", "us"), [({"streams": 1}, 4000), ({"streams": 2}, 2000), ({"queues": 1}, 4000), ({"queues": 2}, 2000)]
)
def test_fewer_streams_or_queues_take_longer(load, changes, us):
    assert predicted(load(side_by_side()), **changes) == about(us)


def test_an_nvidia_queue_waits_only_for_a_start(load):
    assert predicted(load(on_nvidia(side_by_side()), "cupti"), queues=1) == about(1005)


@pytest.mark.parametrize(
    ("nvidia", "streams", "us"), [(False, 4, 2000), (False, 5, 4000), (True, 8, 2000), (True, 9, 3000)]
)
def test_streams_beyond_the_default_queues_share_them(load, nvidia, streams, us):
    """Two kernels of 1 ms for each stream."""
    scene = Scene()
    for number in range(2 * streams):
        scene.kernel(4 + 1001 * number, 1004 + 1001 * number, call=(number, number + 0.5), name="ab"[number % 2])
    assert predicted(load(on_nvidia(scene), "cupti") if nvidia else load(scene), streams=streams) == about(us)


@pytest.mark.parametrize(("nvidia", "us"), [(False, 9000), (True, 6000)])
def test_a_queue_that_a_synchronize_hid_holds_work_up_once_that_is_gone(load, nvidia, us):
    scene = in_turn(synchronize, shape={"queue": 1})
    assert predicted(load(on_nvidia(scene), "cupti") if nvidia else load(scene), without="host_sync") == about(us)


def test_a_trace_with_more_queues_keeps_them(load):
    assert predicted(load(side_by_side(6)), streams=6) == about(1005)


@pytest.mark.parametrize(("beside", "serial_us"), [(3000, 5 * 500), (560, 5 * 500), (540, 500 + 4 * 540)])
def test_kernels_that_slow_each_other_are_faster_alone(load, beside, serial_us):
    """Up to a tenth more is noise."""
    assert predicted(load(side_by_side(length=beside, alone=500)), streams=1) == about(serial_us + 14)


def test_contention_that_was_seen_limits_new_overlap(load):
    """Two at once took twice as long as one, so the later two gain nothing from overlapping."""
    scene = side_by_side(2, 2000, alone=1000)
    for number in range(2):
        synchronize(scene, 2 + number, *((3, 2007), (2012, 3013))[number])
        scene.kernel(start := 2012 + 1006 * number, start + 1000, 3 + number, call=(start - 4, start - 2))
    assert predicted(load(scene), without="host_sync") == about(5020)


@pytest.mark.parametrize(("kernel", "us"), [({"blocks": 100, "name": "gemm"}, 4000), (FILLS, 1000)])
def test_wide_kernels_that_ran_wholly_side_by_side_had_room_unless_their_threads_say_otherwise(load, kernel, us):
    assert predicted(load(side_by_side(**kernel)), streams=1) == about(us, 0.02)


def test_a_kernel_that_waited_for_a_draining_one_is_shorter_alone(load):
    scene = Scene()
    for number, (start, end) in enumerate([(4, 1104), (904, 2104), (1904, 3004)]):
        scene.kernel(start, end, 1 + number, call=(number, number + 0.5), **FILLS)
    assert predicted(load(scene), streams=1) == about(3000)
    assert predicted(load(scene), speedup="work=2") == about(1500)


def test_copies_in_opposite_directions_slow_each_other(load):
    """40 chunks of 1 ms each way. The first upload and the last download run alone."""
    prediction = load(on_nvidia(in_turn(count=40, streams=1, kernel=1, down=1000)), "kineto").predict(streams=4)
    assert prediction["predicted_ns"] == about(2000 + 39 * 1330)
    assert (prediction["low_ns"], prediction["high_ns"]) == (about(44_900 - 2150, 0.02), about(60_500 + 3230, 0.02))
    assert "33% longer" in " ".join(prediction["assumptions"])


@pytest.mark.parametrize(("size", "us"), [(1 << 20, 4000), ((1 << 20) - 1, 2000 + 2 * 1800 / 1.33)])
def test_large_copies_show_how_much(load, size, us):
    scene = Scene()
    scene.copy("h2d", 4, 1004, 1, call=(0, 1), size=size)
    scene.copy("d2h", 1005, 2005, 1, call=(2, 3), size=size)
    scene.copy("h2d", 2006, 3806, 1, call=(4, 5), size=size)
    scene.copy("d2h", 2006, 3806, 2, call=(2000, 2002), size=size)
    assert predicted(load(scene), streams=1) == about(us)


def pageable(folder, name="Test GPU", pinned_too=False):
    """Four uploads of 52 MB, at 5.2 GB/s."""
    scene = Scene()
    if pinned_too:
        scene.copy("d2h", -1310, -10, call=(-1314, -1312), size=52_000_000)
    for at in range(0, 40_040, 10_010):
        scene.copy("h2d", at + 4, at + 10_004, call=(at, at + 10_006), size=52_000_000)
    path = writers.kineto(scene, folder)
    path.write_text(path.read_text().replace("HtoD (Pinned", "HtoD (Pageable").replace("Test GPU", name))
    return path


@pytest.mark.parametrize(
    ("trace", "options", "us", "words"),
    [
        ({}, (), 4 * 2080, "25 GB/s, a guess"),
        ({"name": "AMD Instinct MI300X"}, (), 4 * 1000, "52 GB/s, a guess"),
        ({"name": "NVIDIA H200"}, ("--link-bandwidth", "13GB/s"), 4 * 4000, "13 GB/s, as given"),
        ({}, ("--link-bandwidth", "1GB/s"), 4 * 10_000, "as given"),
        ({"pinned_too": True}, (), 5 * 1300, "40 GB/s, as the trace's"),
    ],
)
def test_pinned_copies_reach_the_links_speed(cli, tmp_path, trace, options, us, words):
    document = cli("predict", pageable(tmp_path, **trace), "--without", "blocking_copy", *options, "--json").json
    assert document["predicted_ns"] == about(us) and words in " ".join(document["assumptions"])


@pytest.mark.parametrize(("us", "rate", "pinned_us"), [(1400, None, 1400), (1400, 52e9, 1000), (1600, None, 1000)])
def test_a_copy_that_may_be_pinned_already_speeds_up_if_it_is_clearly_slow(load, us, rate, pinned_us):
    scene = Scene()
    scene.copy("h2d", 4, 4 + us, call=(0, 6 + us), api="hipMemcpy", size=52_000_000)
    found = load(scene).predict(without="blocking_copy", link_bandwidth=rate)
    assert found["predicted_ns"] == about(pinned_us) and (rate or found["high_ns"] > 1000 * us)


def test_a_graph_costs_its_launch_and_a_small_gap(load_as_traced):
    """Two bursts of 50 kernels of 5 µs. Between them the host synchronizes, and launches 50 nodes at 0.8 µs."""
    scene = launches(pause=20)
    scene.call("hipDeviceSynchronize", 985, 1019)
    prediction = load_as_traced(on_nvidia(scene), "kineto").predict(graph=True)
    assert prediction["predicted_ns"] == about(2 * (250 + 49 * 0.5) + 28 + 1 + (4 + 40) + 2)
    assert prediction["low_ns"] == about(2 * (244 + 49 * 0.25) + 0.88 * (29 + 4 + 10) + 2)
    assert prediction["high_ns"] == about(2 * (254 + 49) + 1.12 * (29 + 4 + 75) + 2)


def test_a_graph_does_not_remove_a_pause(load):
    assert predicted(load(launches(pause=5000)), graph=True) == about(5000 + 274)


def test_kernels_that_never_queued_get_a_least_gap(load):
    assert predicted(load(launches()), speedup="work=0.1") == about(100 * 50 + 99)


def test_a_traces_own_gaps_are_used_where_it_has_them(load):
    """Back to back its kernels are 8 µs apart."""
    scene = launches()
    for number in range(9):
        scene.kernel(2010 + 108 * number, 2110 + 108 * number, call=(2004 + number, 2004.5 + number), name="late")
    assert predicted(load(scene), speedup="work=0.1") == about(100 * 58 + 9 * 108 - 8)


def test_breadth_first_chunks_are_dealt_too(load):
    def program(second_size):
        scene = Scene()
        for number, kind in enumerate(["h2d", "h2d", "kernel", "kernel", "d2h", "d2h"]):
            times, call = (4 + 1001 * number, 1004 + 1001 * number), (number, number + 0.5)
            size = second_size if number == 1 else 1000
            scene.kernel(*times, call=call) if kind == "kernel" else scene.copy(kind, *times, call=call, size=size)
        return load(scene)

    assert predicted(program(1000), streams=2) == about(4000)
    with pytest.raises(Exception, match="there is only one"):
        program(2000).predict(streams=2)


def test_a_synchronize_waits_for_all_that_its_stream_is_dealt_into(load):
    """Two rounds of a long and a short chunk."""
    scene = Scene()
    for at in (0, 3500):
        scene.copy("h2d", at + 4, at + 104, call=(at, at + 1))
        scene.kernel(at + 105, at + 3105, call=(at + 2, at + 3))
        scene.copy("h2d", at + 3106, at + 3206, call=(at + 4, at + 5))
        scene.kernel(at + 3207, at + 3497, call=(at + 6, at + 7), name="short")
        synchronize(scene, 1, at + 8, at + 3499)
    assert predicted(load(scene), streams=4) == about(2 * 3105)


def test_the_range_comes_from_what_is_unsure(load_as_traced):
    on_the_gpu = load_as_traced(in_turn(synchronize, up=1)).predict(without="host_sync")
    assert (on_the_gpu["low_ns"], on_the_gpu["high_ns"]) == (about(8000 * 0.975, 0.003), about(8000 * 1.015, 0.003))
    on_the_link = load_as_traced(in_turn(synchronize, kernel=1, up=2000)).predict(without="host_sync")
    assert (on_the_link["low_ns"], on_the_link["high_ns"]) == (about(8000 * 0.96, 0.003), about(8000 * 1.06, 0.003))
    on_the_host = load_as_traced(launches()).predict(speedup="work=2")
    assert (on_the_host["low_ns"], on_the_host["high_ns"]) == (about(1982 * 0.88, 0.003), about(1982 * 1.12, 0.003))
    in_gaps = load_as_traced(launches(length=0.5)).predict(graph=True)
    assert (in_gaps["low_ns"], in_gaps["high_ns"]) == (about(49 + 25), about(51 + 99))
    wide = load_as_traced(in_turn(streams=1, up=10, shape={"blocks": 100})).predict(streams=4)
    assert (wide["predicted_ns"], wide["high_ns"]) == (about(2040), about(8040))
    round_trips = load_as_traced(in_turn(streams=1, up=100, down=100, shape={})).predict(without="single_stream")
    assert (round_trips["low_ns"], round_trips["predicted_ns"]) == (about(2500 - 210, 0.03), about(8200))


def with_steps(scene, step_ns=3009):
    for number, launch in enumerate(call for call in list(scene.calls) if call.name == "hipMemcpyAsync"):
        scene.range(f"ProfilerStep#{number}", at := (launch.start - scene.origin) / 1000, at + 8)
    return scene


def test_steps_and_selections(load):
    trace = load(with_steps(in_turn(synchronize)))
    whole = trace.predict(without="host_sync")
    assert (whole["recorded_step_time_ns"], whole["step_time_ns"]) == (about(3010), about(2000))
    for selection, us in (
        ({"skip": 2}, 5000),
        ({"range": "ProfilerStep#1"}, 3000),
        ({"start": "4ms", "end": "8ms"}, 3000),
    ):
        part = trace.select(**selection)
        prediction = part.predict(without="host_sync")
        assert (prediction["recorded_ns"], prediction["predicted_ns"]) == (part.metrics()["wall_ns"], about(us))


def test_a_job_takes_as_long_as_its_slowest_rank(cli, tmp_path):
    writers.rocpd(in_turn(synchronize, pid=1), tmp_path / "job")
    writers.rocpd(in_turn(synchronize, pid=2, host="node2", up=10, kernel=2500), tmp_path / "job")
    assert cli("predict", "job", "--without", "host_sync", "--json").json["predicted_ns"] == about(10_010)
    assert [option["predicted_ns"] for option in cli("predict", "job", "--json").json["options"]] == [about(10_010)]


def test_the_options_are_the_changes_that_pay_best_first(load):
    scene = in_turn(synchronize, streams=1, up=400, down=100, shape={})
    options = load(scene).predict()["options"]
    assert [(" ".join(option["arguments"]), option["predicted_ns"]) for option in options] == [
        ("--without host_sync --streams 4", about(4 * 400 + 2100)),
        ("--without host_sync,single_stream", about(400 + 8000 + 100)),
    ]
    assert [option["limit"]["work"] for option in options] == ["compute", "compute"]


def test_the_limit_names_the_next_cause(load):
    limit = load(in_turn(synchronize, streams=1)).predict(without="host_sync")["limit"]
    assert (limit["work"], limit["ns"], limit["cause"], limit["gain_ns"]) == (
        "compute",
        about(8000),
        "single_stream",
        about(3000),
    )
    assert load(launches(length=18)).predict(speedup="work=1.1")["limit"]["work"] == "host_late"


@pytest.mark.parametrize(("count", "refused"), [(99, True), (101, False)])
def test_one_launch_in_a_hundred_may_lack_its_record(load, count, refused):
    scene = launches(count + 1)
    del scene.kernels[40]
    if refused:
        with pytest.raises(TraceError, match="no GPU record"):
            load(scene).predict(graph=True)
    prediction = load(scene).predict(graph=True, ignore_warnings=["launch_without_record"] * refused)
    assert "calls without a GPU record" in " ".join(prediction["assumptions"])


def test_a_copy_without_a_record_matters_only_amid_the_work(cli, save):
    statuses = []
    for at in (-50, 7):
        (scene := in_turn(synchronize)).call("hipMemcpy", at, at + 1)
        statuses.append(cli("predict", save(scene)).status)
    assert statuses == [0, 3]


def test_a_graph_launch_takes_no_longer_than_the_launches_did(load):
    scene = Scene()
    for at in (0, 150):
        for number in range(100):
            scene.kernel(at + 1 + number * 1.4, at + 2 + number * 1.4, call=(at + number / 10, at + number / 10 + 0.05))
        scene.call("hipDeviceSynchronize", at + 10, at + 149)
    assert predicted(load(scene), graph=True) == about(290 + 10)


def test_a_graphs_nodes_that_run_during_its_launch_can_be_faster(load):
    scene = Scene()
    launch = scene.call("hipGraphLaunch", 0, 1000)
    for node in range(10):
        scene.kernel(10 + 100 * node, 110 + 100 * node, correlation=launch)
    assert predicted(load(scene), speedup="work=10") == about(100)


def test_a_hand_over_between_engines_that_was_never_seen_takes_as_long_as_a_launch(load):
    scene = Scene()
    for at in range(0, 1000, 100):
        scene.kernel(at + 12, at + 22, call=(at, at + 2))
        scene.copy("h2d", at + 62, at + 72, call=(at + 50, at + 52))
    assert predicted(load(scene), speedup="work=0.01") == about(10 * (1000 + 10 + 2 * 10) - 10, 0.001)


def test_kernels_that_were_mostly_in_company_count_as_contended(load):
    """Each takes 500 µs alone, and so 700 alone and beside the other: 300 + 700 / 3.5."""
    scene = side_by_side(0, alone=500)
    scene.kernel(4, 1004, 1, call=(0, 1))
    scene.kernel(304, 1304, 2, call=(300, 301))
    assert predicted(load(scene), streams=1) == about(3 * 500 + 14, 0.15)


def test_full_kernels_that_did_not_slow_each_other_are_believed(load):
    assert predicted(load(side_by_side(alone=1000, **FILLS)), streams=1) == about(5014)


def test_a_small_kernel_that_slips_in_does_not_make_room_for_a_large_one(load):
    scene = Scene()
    scene.kernel(4, 2004, 1, call=(0, 2), **FILLS)
    scene.copy("d2h", 2005, 4005, 1, call=(3, 4))
    scene.kernel(10, 12, 2, call=(6, 8), name="small")
    synchronize(scene, 1, 9, 4007)
    scene.kernel(4012, 6012, 3, call=(4008, 4010), **FILLS)
    assert predicted(load(scene), without="host_sync") == about(4002)


def test_a_kernel_that_took_the_last_room_does_not_hold_an_empty_gpu(load):
    """Two fit at a time. Once the first is held up by a slower kernel, the second and third run together."""
    scene, half = Scene(), {"blocks": 100, "threads": 1024}
    scene.kernel(4, 14, 1, call=(0, 1), name="before")
    scene.kernel(15, 1015, 1, call=(2, 3), **half)
    scene.kernel(20, 1020, 2, call=(16, 17), **half)
    scene.kernel(1016, 2016, 3, call=(18, 19), **half)
    scene.copy("d2h", 2017, 4017, 3, call=(20, 21))
    assert predicted(load(scene), speedup="before=0.01") == about(3020)


def test_new_streams_start_no_earlier_than_the_first_work_could(load):
    scene = Scene()
    for number in range(4):
        scene.kernel(5000 + 1001 * number, 6000 + 1001 * number, call=(number, number + 0.5))
    assert predicted(load(scene), streams=4) == about(1000)


@pytest.mark.parametrize(("up", "streams"), [(600, 4), (100, 8)])
def test_the_fewest_streams_that_pay_are_offered(load, up, streams):
    scene = in_turn(count=8, streams=1, up=up, kernel=1800, down=30, shape={})
    offered = [option["changes"]["streams"] for option in load(on_nvidia(scene), "cupti").predict()["options"]]
    assert offered[0] == streams


def test_a_list_without_options_says_what_it_cannot_see(cli, save):
    scene = Scene()
    scene.kernel(4, 100, call=(0, 1), name="ncclDevKernel")
    scene.kernel(900, 1000, call=(2, 3), name="__amd_rocclr_fillBuffer")
    text = cli("predict", save(scene)).text
    assert "None of the fixes" in text and "count wholly as transfer" in text and "780 µs of waits" in text


def test_copies_that_were_seldom_opposed_count_as_alone(load):
    scene, size = Scene(), 1 << 20
    scene.copy("h2d", 4, 1004, 1, call=(0, 1), size=size)
    scene.copy("d2h", 1000, 2000, 2, call=(996, 998), size=size)
    scene.copy("h2d", 2006, 3806, 1, call=(2002, 2004), size=size)
    scene.copy("d2h", 2006, 3806, 2, call=(2000, 2002), size=size)
    assert predicted(load(scene), streams=1) == about(4000)


def test_unblocked_copies_can_then_leave_their_kernels_stream(load):
    scene = Scene()
    for at in range(0, 24_120, 2010):
        scene.kernel(at + 4, at + 1004, 1, call=(at, at + 2))
        scene.copy("d2h", at + 1006, at + 2006, 0, call=(at + 3, at + 2008), api="hipMemcpy")
    trace = load(scene)
    assert predicted(trace, without="blocking_copy") == about(24_000)
    assert predicted(trace, without="blocking_copy,single_stream") == about(13_000)


def test_tiny_copies_need_no_assumption_about_the_link(load):
    assumptions = load(in_turn(synchronize, down=19)).predict(without="host_sync")["assumptions"]
    assert assumptions and not [words for words in assumptions if "opposite way" in words]


def test_kernels_that_wait_for_room_are_limited_by_the_kernels_that_take_it(load):
    scene = Scene()
    for stream, start, end in ((1, 10, 1000), (2, 900, 1900), (3, 1800, 2800)):
        scene.kernel(start, end, stream, call=(stream, stream + 0.5), queue=stream, **FILLS)
    limit = load(scene).predict(speedup="work=1")["limit"]
    assert (limit["work"], limit["ns"]) == ("compute", 2_790_000)


def test_check_calls_a_prediction_a_prediction(cli, save):
    cli("predict", save(in_turn(synchronize)), "--without", "host_sync", "-o", "predicted")
    done = cli("check", "predicted", "span > 1us")
    assert done.status == 3 and "The run is predicted" in done.text and "is simulated" not in done.text


@pytest.mark.parametrize("given", [{"graph": "false"}, {"queues": True}, {"speedup": 2}, {"without": 3}], ids=str)
def test_a_keyword_of_the_wrong_type_is_a_usage_error(load, given):
    with pytest.raises(UsageError):
        load(launches()).predict(**given)
