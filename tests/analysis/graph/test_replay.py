"""An unchanged graph replays to its recording. That is no evidence of accuracy, but all else rests on it."""

import pickle
import random
import sys
from functools import cache

import numpy as np
import pytest

import hipstream_trace
from hipstream_trace.analysis.explain import scenarios
from hipstream_trace.analysis.explain.what_ifs import edited, parse_changes
from hipstream_trace.analysis.graph import compiled
from hipstream_trace.analysis.graph.assumptions import PACES, SHARINGS, Scenario, Sharing
from hipstream_trace.analysis.graph.build import build
from hipstream_trace.analysis.graph.dependencies import Dependencies
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.replay import replay
from hipstream_trace.analysis.model import columns
from hipstream_trace.analysis.model.causes import AVOIDABLE
from hipstream_trace.errors import TraceError
from tests.support.programs import FILLS, in_turn, launches, synchronize
from tests.support.scene import GPU, Scene, handle, pipeline, serial
from tests.support.tools import FIXTURES, PROJECT
from tests.support.views import views

EVERYTHING = parse_changes({"without": [cause.label for cause in AVOIDABLE], "graph": True})


def assert_replays_to_itself(path, sharing=Sharing()):  # noqa: B008
    for view in views(path):
        graph = build(view, sharing)
        found, rows = replay(graph), graph.work.id
        assert (found.timing.start == view.column("start_ns")[rows] + view.column("skew_ns")[rows]).all(), path
        assert (found.timing.end == view.column("end_ns")[rows]).all(), path
        assert (found.call_times[1] == graph.calls.end).all(), path


def test_on_our_own_recordings():
    paths = [*FIXTURES.glob("p*/*.gz"), *PROJECT.glob("examples/h*/*.json")]
    assert len(paths) > 100
    for path in paths:
        assert_replays_to_itself(path)


def test_on_every_public_trace(public_traces):
    unread = ("nsys-2gpu", "rpd-graphs", "other-tools")
    for folder in (folder for folder in public_traces.iterdir() if folder.is_dir() and folder.name not in unread):
        assert_replays_to_itself(folder)


def muddle(seed):
    """Times that no program would give: overlaps, empty operations, lost calls, two threads and two GPUs."""
    chance, scene, host, free = random.Random(seed), pipeline(), 200, {}
    for _ in range(40):
        stream, length, host = chance.randrange(4), chance.choice([0, 5, 80, 400]), host + chance.choice([2, 2, 90])
        start = max(host + 3, free.get(stream, 0) - chance.choice([0, 0.5, 4])) + chance.choice([0, 1, 120])
        free[stream], more = start + length, {"device": GPU + (stream == 3 and seed % 2)}
        call = chance.choice([(host, host + 1)] * 9 + [None, (host, start + length / 2), (host, start + length + 1)])
        if chance.random() < 0.4:
            scene.copy(chance.choice(["h2d", "d2h"]), start, start + length, stream, call=call, **more)
        else:
            more |= chance.choice([{}, FILLS, {"blocks": 100, "threads": 1024}])
            scene.kernel(start, start + length, stream, call=call, queue=1 + stream % 2, **more)
        scene.calls[-1].thread = chance.choice([7, 7, 8])
        for name in chance.sample(["EventRecord", "StreamWaitEvent", "StreamQuery"], chance.randrange(3)):
            scene.call(
                f"hip{name}",
                host + 1.2,
                host + 1.4,
                stream=handle(chance.randrange(4)),
                event=hex(chance.randrange(1, 3)),
            )
        if chance.random() < 0.3:
            name = chance.choice(["hipStreamSynchronize", "hipFree", "hipEventSynchronize", "hipDeviceSynchronize"])
            scene.call(name, host + 1.5, host := max(host + 2, start + length))
    return scene


@pytest.mark.parametrize("seed", range(30))
def test_on_muddled_scenes(cli, save, seed):
    path = save(muddle(seed), ("rocpd", "kineto", "csv")[seed % 3])
    assert_replays_to_itself(path, (Sharing(), *SHARINGS)[seed // 10])
    for selection in ((), ("--from", "300us", "--to", "2ms"), ("--range", "step"), ("--range", "*")):
        document = cli("explain", path, "--json", *selection).json
        spans = [device["metrics"]["span_ns"] for device in cli("analyze", path, "--json", *selection).json["devices"]]
        assert [sum(device["critical_path"].values()) for device in document["devices"]] == spans
        parts = {device["device"]: device["critical_path"] for device in document["devices"]}
        assert all(min(of_gpu.values(), default=1) > 0 for of_gpu in parts.values())


@pytest.mark.parametrize("seed", range(2))
def test_the_avoidable_time_is_at_least_what_any_one_fix_gains(cli, save, seed):
    path = save(muddle(seed))
    trace, labels = hipstream_trace.load(path), [cause.label for cause in AVOIDABLE]
    tolerated = [warning["code"] for warning in trace.warnings]
    for gpu in cli("explain", path, "--json").json["devices"]:
        alone = trace.select(device=gpu["device"])
        gains = [alone.predict(without=cause, ignore_warnings=tolerated)["gain_ns"] for cause in labels]
        assert 0 < max(gains) <= sum(gpu["critical_path"].get(cause, 0) for cause in labels) < gpu["span_ns"]


@pytest.mark.parametrize("seed", range(10))
def test_a_changed_graph_runs_all_its_work_and_numba_agrees(save, monkeypatch, seed):
    (view,) = views(save(muddle(seed)))
    for changes in (EVERYTHING, parse_changes({"streams": 2, "queues": 1, "speedup": "work=3"})):
        graph = edited(build(view), Scenario(changes, PACES[seed % 2], SHARINGS[seed % 2]))
        monkeypatch.setattr(compiled, "COMPILED_FROM", 10**9)
        plain = replay(graph)
        monkeypatch.setattr(compiled, "COMPILED_FROM", 0)
        assert (replay(graph).time == plain.time).all() and compiled._compiled.cache_info().currsize
        assert plain.time.min() >= view.recording.calls["start_ns"][0].as_py()
        assert (plain.timing.end >= plain.timing.start).all()


@pytest.mark.parametrize("seed", range(3))
def test_what_a_large_graph_does_for_speed_changes_no_result(cli, save, monkeypatch, seed):
    path = save(muddle(seed))
    tolerated = [
        word
        for found in cli("analyze", path, "--json").json["warnings"]
        for word in ("--ignore-warning", found["code"])
    ]
    commands = [("explain",), ("explain", "--range", "*"), ("predict", *tolerated)]
    expected = [cli(command, path, "--json", *more).json for command, *more in commands]
    assert expected[0]["findings"] and expected[2]["options"]
    monkeypatch.setattr(columns, "ROWS_AT_ONCE", 5 + seed)
    monkeypatch.setattr(compiled, "COMPILED_FROM", 0)
    assert [cli(command, path, "--json", *more).json for command, *more in commands] == expected


def test_time_between_calls_is_one_stretch_though_a_kernel_hides_its_middle(load_as_traced):
    (found,) = load_as_traced(launches(count=9, every=9, length=1)).explain()
    assert found["summary"].endswith("8.00 µs after the work before it ended.")


def test_a_cycle_is_an_error(save):
    graph = build(*views(save(serial())))
    backwards = Dependencies.of(np.array([1]), np.array([0]), Kind.DATA)
    with pytest.raises(TraceError, match="form a cycle"):
        replay(graph.with_dependencies(backwards))


def test_a_graph_can_be_sent_to_another_process_without_its_trace(save):
    graph = build(*views(save(serial())))
    sent = pickle.dumps(graph)
    assert b"pyarrow" not in sent and b"model.view" not in sent
    without_sync = Scenario(parse_changes({"without": "host_sync"}))
    assert replay(edited(pickle.loads(sent), without_sync)).timing.wall_ns == 90_000


@pytest.mark.parametrize("cause", ["host_sync", "single_stream"])
@pytest.mark.parametrize("down", [0, 1000])
@pytest.mark.parametrize("shape", [FILLS, {"blocks": 1}, {"blocks": 400, "threads": 64}])
def test_a_replay_that_the_range_leaves_out_would_not_have_widened_it(save, monkeypatch, cause, down, shape):
    scene = (
        in_turn(synchronize, down=down, shape=shape)
        if cause == "host_sync"
        else in_turn(streams=1, down=down, shape=shape)
    )
    trace = hipstream_trace.load(save(scene))
    found = trace.predict(without=cause)
    monkeypatch.setattr(scenarios, "with_sharing", lambda _, __, sharing, view: build(view, sharing))
    assert trace.predict(without=cause) == found


def test_a_graphs_branch_on_the_same_stream_does_not_change_what_came_before_each_operation(save):
    scene = Scene()
    launch = scene.call("hipGraphLaunch", 0, 2)
    for start, end in ((5, 100), (10, 50), (60, 70)):
        scene.kernel(start, end, 1, correlation=launch, queue=1 + (start > 5))
    assert build(views(save(scene))[0], Sharing()).work.before.tolist() == [-1, 0, 1]


def test_a_numba_that_cannot_be_imported_is_done_without(save, monkeypatch, caplog, tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs an older NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "numba", raising=False)
    monkeypatch.setattr(compiled, "COMPILED_FROM", 0)
    monkeypatch.setattr(compiled, "_has_numba", cache(compiled._has_numba.__wrapped__))
    assert_replays_to_itself(save(pipeline()))
    assert ["older NumPy" in words for words in caplog.messages] == [True]


def test_numba_is_not_needed_but_a_large_trace_asks_for_it(save, monkeypatch, caplog):
    monkeypatch.setattr(compiled, "COMPILED_FROM", 0)
    monkeypatch.setattr(compiled, "_has_numba", lambda: False)
    monkeypatch.setattr(compiled, "_compiled", None)
    assert_replays_to_itself(path := save(pipeline()))
    assert not caplog.messages
    monkeypatch.setattr(compiled, "SLOW_FROM", 10)
    for _ in range(2):
        assert_replays_to_itself(path)
    assert "pip install '.[fast]'" in caplog.messages[0] and caplog.messages[1].startswith("Pass 2")


@pytest.mark.parametrize(("gap", "unexplained_us"), [(19, 0), (21, 998)])
def test_a_copy_that_is_overtaken_in_a_short_gap_is_still_waiting_for_the_link(save, gap, unexplained_us):
    scene = Scene()
    scene.copy("h2d", 4, 1000, 1, call=(0, 1))
    scene.copy("h2d", 2002 + gap, 3000, 2, call=(2, 3))
    scene.copy("h2d", 1000 + gap, 2000 + gap, 3, call=(997 + gap, 998 + gap))
    assert build(views(save(scene))[0], Sharing()).delay_ns.sum() == 1000 * unexplained_us
