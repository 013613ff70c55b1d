"""Traces that contradict themselves, each beside the nearest one that does not."""

import pytest

from tests.support.scene import Scene, handle


@pytest.fixture
def warnings(load):
    return lambda scene, form="rocpd": {warning["code"]: warning["count"] for warning in load(scene, form).warnings}


def add(scene, kind, start, end, stream, call):
    if kind == "kernel":
        scene.kernel(start, end, stream, call=call)
    else:
        scene.copy("h2d", start, end, stream, call=call)


@pytest.mark.parametrize("kind", ["kernel", "copy"])
@pytest.mark.parametrize("wait", ["Device", "Stream", "Event"])
@pytest.mark.parametrize(("end", "count"), [(214, 0), (216, 1), (1_600_000, 1)])
def test_work_ends_before_the_synchronize_that_waited_for_it(warnings, kind, wait, end, count):
    """The clocks may differ by as much as the launch took, 5 µs, and profilers err by up to 10 µs more."""
    scene = Scene()
    add(scene, kind, 5, end, 1, (0, 2))
    scene.call("hipEventRecord", 3, 4, event="0xe", stream=handle(1))
    arguments = {"Device": {}, "Stream": {"stream": handle(1)}, "Event": {"event": "0xe"}}[wait]
    scene.call(f"hip{wait}Synchronize", 10, 200, **arguments)
    assert warnings(scene).get("operation_outlasts_synchronize", 0) == count


def test_a_synchronize_says_nothing_of_other_streams_or_later_launches(warnings):
    scene = Scene()
    scene.kernel(5, 190, 1, call=(0, 2))
    scene.kernel(8, 900, 2, call=(3, 4))
    scene.call("hipStreamSynchronize", 10, 200, stream=handle(1))
    scene.kernel(195, 900, 1, call=(20, 22))
    assert warnings(scene) == {}


@pytest.mark.parametrize(("returned", "count"), [(59, 0), (61, 1)])
def test_a_synchronize_that_returns_at_once_may_be_another_gpus(warnings, returned, count):
    scene = Scene()
    scene.kernel(5, 900, call=(0, 2))
    scene.call("hipDeviceSynchronize", 10, returned)
    assert warnings(scene).get("operation_outlasts_synchronize", 0) == count


@pytest.mark.parametrize(("api", "count"), [("hipMemcpy", 1), ("hipMemcpyAsync", 0)])
def test_a_blocking_download_ends_before_its_call(warnings, api, count):
    scene = Scene()
    scene.copy("d2h", 5, 900, call=(0, 100), api=api)
    assert warnings(scene).get("operation_outlasts_synchronize", 0) == count


@pytest.mark.parametrize("first", ["kernel", "copy"])
@pytest.mark.parametrize("second", ["kernel", "copy"])
@pytest.mark.parametrize(("end", "count"), [(109, 0), (111, 1)])
def test_work_ends_before_the_next_of_its_stream(warnings, first, second, end, count):
    scene = Scene()
    add(scene, first, 10, end, 1, (0, 1))
    add(scene, second, 100, 200, 1, (2, 3))
    assert warnings(scene).get("operation_overruns_next", 0) == count


@pytest.mark.parametrize(("end", "count"), [(190, 0), (250, 1)])
def test_an_nvidia_kernel_may_start_early_but_not_end_early(warnings, end, count):
    scene = Scene()
    scene.kernel(10, end, call=(0, 1))
    scene.kernel(100, 200, call=(2, 3))
    assert warnings(scene, "kineto").get("operation_overruns_next", 0) == count


@pytest.mark.parametrize(
    ("start", "count"), [(4_100, 0), (3_900, 1), (900_000, 0), (1_100_000, 1), (90_000_000_000, 1)]
)
def test_a_kernel_lies_near_its_call(warnings, start, count):
    """Launched at 5 ms, it may seem to start 1 ms before that, or up to 1 s after all else has ended."""
    scene = Scene()
    scene.kernel(10, 20, call=(0, 1))
    scene.kernel(30, 40, call=(2, 3))
    scene.kernel(start, start + 10, 2, call=(5_000, 5_001))
    assert warnings(scene).get("operation_on_other_clock", 0) == count


def test_without_calls_only_a_gap_of_a_day_is_another_clock(warnings):
    def gap(hours):
        scene = Scene()
        for start in (10, 30, hours * 3_600_000_000):
            scene.kernel(start, start + 10)
        return warnings(scene).get("operation_on_other_clock", 0)

    assert [gap(23), gap(25)] == [0, 1]


@pytest.mark.parametrize(("waited", "count"), [(1_000, 4), (200, 0)])
def test_short_graph_replays_are_suspect_only_if_the_host_waits_on(load, waited, count):
    """Four of six replays have 2 nodes of 10. If their synchronize returns with them, they are another graph."""
    scene = Scene()
    for replay in range(6):
        at, whole = 1_100 * replay, replay < 2
        launch = scene.call("hipGraphLaunch", at, at + 5, stream=handle(1))
        for node in range(10 if whole else 2):
            scene.kernel(at + 10 + 100 * node, at + 110 + 100 * node, name=f"node{node}", correlation=launch)
        scene.call("hipStreamSynchronize", at + 6, at + 15 + (1_000 if whole else waited), stream=handle(1))
    trace = load(scene)
    assert [(w["code"], w["count"]) for w in trace.warnings] == [("graph_nodes_missing", 4)][:count]
    assert trace.check("idle < 1s").outcome == ("cannot_tell" if count else "pass")


def test_two_live_streams_with_one_id_are_told_apart(load):
    scene = Scene()
    scene.kernel(10, 20, 1, call=(0, 1))
    scene.kernel(10, 15, 2, call=(2, 3))
    scene.call("hipStreamDestroy", 30, 31, stream=handle(2))
    scene.kernel(50, 150, 1, call=(40, 41))
    scene.kernel(60, 160, 1, queue=3, correlation=scene.call("hipLaunchKernel", 42, 43, stream=handle(3)))
    trace = load(scene)
    assert [warning["code"] for warning in trace.warnings] == ["stream_id_reused"]
    assert trace.select(start="35us").metrics()["peak_streams"] == 2


@pytest.mark.parametrize("count", [1_000, 1_001])
def test_any_number_of_faults_outside_the_selection_leave_it_alone(cli, save, count):
    scene = Scene()
    scene.range("step", 0, 5)
    scene.kernel(10, 20, call=(1, 2))
    for at in range(100, 100 + count):
        scene.call("hipLaunchKernel", at, at + 1)
    cli("ingest", save(scene), "-o", "run")
    assert [cli("check", "run", "span < 1ms", *words).status for words in ((), ("--range", "step"))] == [3, 0]


def test_healthy_real_traces_contradict_nothing(cli, public_traces):
    doubts = ("operation_o", "operation_spans", "graph_nodes", "rank_", "repeated_", "unreadable_", "timestamps_")
    for name in (
        "wave2d-sync",
        "wave2d-async",
        "csv-mi300x-compression",
        "kineto-mi300x-rccl",
        "kineto-b300-early-start",
    ):
        codes = [warning["code"] for warning in cli("analyze", public_traces / name, "--json").json["warnings"]]
        assert not [code for code in codes if code.startswith(doubts)], name
