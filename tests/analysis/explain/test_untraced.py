"""The program without its tracer: against real untraced times, and in scenes whose cost is planted."""

import json
from pathlib import Path
from statistics import median

import pytest
from pytest import approx

import hipstream_trace
from benchmarks.untraced import accuracy
from tests.support.programs import about, finding, in_turn, launches, on_nvidia, synchronize
from tests.support.scene import Scene

RECORDED = accuracy.RECORDINGS
VIT = RECORDED / "vit-inference/before-plain-1.json.gz"


def judged(name, mode="plain"):
    return accuracy.judge(RECORDED / f"{name}/before-{mode}-1.json.gz", accuracy.LISTED["tuning"][name])


def real_ns(name, side):
    runs = json.loads((RECORDED / name / "untraced.json").read_text())
    return median(run["wall_ns"] for run in runs if run["side"] == side)


@pytest.mark.parametrize(
    ("name", "baseline_within", "gain_within"),
    [
        ("resnet18-training", 0.2, 0.05),
        ("gpt2-trainer", 0.03, 0.15),
        ("gpt2-scaler", 0.02, 0.1),
        ("resnet26-loader", 0.1, 0.1),
    ],
)
def test_library_programs_against_their_untraced_times(name, baseline_within, gain_within):
    alone, given = judged(name)
    assert abs(alone.error) < baseline_within and abs(given.error) < 0.025
    assert abs(alone.gaining[0].gain_error) < 0.3 and abs(given.gaining[0].gain_error) < gain_within
    assert alone.names_the_best and given.names_the_best and alone.gaining[0].held


def test_each_way_of_profiling_gives_the_same_findings_and_about_the_same_baseline():
    """The untraced runs just before and after each trace tell the host's pace, which drifts."""
    runs = json.loads((RECORDED / "vit-inference/untraced.json").read_text())
    for mode in ("plain", "gpu", "stack", "shapes", "all"):
        trace = hipstream_trace.load(RECORDED / f"vit-inference/before-{mode}-1.json.gz")
        prediction = trace.predict(graph=True)
        beside = [run["wall_ns"] for run in runs if (run["side"], run["beside"]) == ("before", f"before-{mode}-1")]
        assert 0.85 * min(beside) < prediction["baseline_ns"] < 1.15 * max(beside), mode
        assert prediction["predicted_ns"] == approx(real_ns("vit-inference", "eager"), rel=0.07)
        assert {(one["cause"], one["confidence"]) for one in trace.explain()} == {
            ("host_late", "likely"),
            ("profiler_overhead", "likely"),
        }


def test_the_tracer_stretches_a_graphs_launch_and_its_kernels():
    prediction = hipstream_trace.load(RECORDED / "vit-inference/eager-plain-1.json.gz").predict()
    real = real_ns("vit-inference", "eager")
    assert prediction["recorded_ns"] > 1.06 * real and prediction["baseline_ns"] == approx(real, rel=0.025)


def test_a_fix_that_the_tracer_hides_is_found_and_proven_only_by_a_given_time():
    trace = hipstream_trace.load(RECORDED / "gpt2-trainer/before-plain-1.json.gz")
    first = [
        next(one for one in trace.explain(**known) if one["avoidable"])
        for known in ({"as_traced": True}, {}, {"untraced_step": "42.4ms"})
    ]
    assert [one["cause"] for one in first] == ["host_late", "host_sync", "host_sync"]
    assert [one["confidence"] for one in first[1:]] == ["likely", "proven"]


def test_the_headline_and_what_settles_it(cli):
    said = cli("explain", VIT).text
    assert "Traced 46.6 ms, and without the tracer about 24." in said and "give --untraced-step" in said
    said = cli("predict", VIT, "--untraced-step", "6ms").text
    assert "Recorded 46.6 ms Untraced 23.7 ms, by the time that you gave" in said and "To settle" not in said
    assert "--untraced-step 6ms --graph -o predicted" in said
    document = cli("explain", VIT, "--json").json
    lost = {one["cause"]: one["lost_ns"] for one in document["findings"]}
    assert lost["profiler_overhead"] == document["recorded_ns"] - document["baseline_ns"]
    assert document["baseline_low_ns"] < real_ns("vit-inference", "before") < document["baseline_high_ns"]


def test_the_predicted_run_and_its_page_are_without_the_tracer(cli):
    done = cli("predict", VIT, "--graph", "--untraced-time", "20ms", "-o", "run", "--html", "page.html")
    prediction = cli("predict", VIT, "--graph", "--untraced-time", "20ms", "--json").json
    again = hipstream_trace.load("run").predict()
    assert again["recorded_ns"] == again["baseline_ns"] == prediction["predicted_ns"] and "compare" not in done.text
    assert prediction["baseline_ns"] == about(20_000, 0.002)
    assert "with the tracer&#39;s cost taken out" in Path("page.html").read_text()


def steps(count=4, launches=20, operators=0, frames=0, sleep=0, sleeps_in=None):
    """Launches of 9 µs come every 60 µs. The host sleeps before each step, or before that one."""
    scene, time = Scene(), 0
    for step in range(count):
        began, time = time, time + sleep * (sleeps_in in (None, step))
        for _ in range(launches):
            for number in range(operators):
                scene.operator("aten::view", time + number, time + number + 0.5)
            for number in range(frames):
                scene.frame("torch/nn/modules/module.py(1): call", time + number, time + number + 0.5)
            scene.kernel(time + 62, time + 64, call=(time + 51, time := time + 60))
        scene.range(f"ProfilerStep#{step}", began, time)
    return on_nvidia(scene)


def baseline(trace, **known):
    return trace.predict(speedup="work=1", **known)["baseline_ns"]


def test_every_recorded_event_counts_for_the_next_call_on_its_thread(load):
    scene = steps(1, 2, operators=3, frames=2)
    scene.operator("[memory]", 70, 70, category="cpu_instant_event")
    scene.operator("aten::pin_memory", 71, 72, thread=9)
    calls = load(scene, "kineto").calls
    assert calls[["operators_before", "frames_before", "allocations_before"]].values.tolist() == [[3, 2, 0], [3, 2, 1]]
    assert load(launches(2)).calls["operators_before"].isna().all()


def test_more_events_in_the_same_time_leave_less_to_the_program(load):
    times = [
        baseline(load(steps(**events), "kineto")) for events in ({}, {"operators": 2}, {"operators": 2, "frames": 4})
    ]
    assert 4_742_000 > times[0] > times[1] > times[2] > 0.3 * 4_742_000


@pytest.mark.parametrize(("operators", "allocations", "cost_us"), [(4, 0, 17.0), (4, 1, 20.2), (400, 0, 0.67 * 51)])
def test_the_cost_of_a_gap_follows_its_events_and_the_hosts_pace(load, operators, allocations, cost_us):
    """As on ROCm, the ids count no omitted calls. Four operators and a call cost 13.35 µs, and the program's own time
    for them is 18 µs. A gap of 51 µs shows a pace of 1.63 and the launch one of 1, whose geometric mean is 1.28."""
    scene = launches(every=60, length=2)
    for call in scene.calls:
        call.end = call.start + 9000
    for time in range(10, 6000, 60):
        for number in range(operators):
            scene.operator("aten::view", time + number / 10, time + number / 10 + 0.05)
        if allocations:
            scene.operator("[memory]", time, time, category="cpu_instant_event")
    prediction = load(scene, "kineto").predict(speedup="work=1")
    assert prediction["recorded_ns"] - prediction["baseline_ns"] == about(99 * (cost_us + 2.7), 0.02)


def test_a_calibration_is_scaled_to_the_traces_launches_and_leaves_kernels_their_time(cli, save):
    """Launches of 4 µs take half the calibration's 8, so each costs half of 1 + 3 µs."""
    costs = {"at_launch_ns": 8000, "at_node_ns": 1, "call_ns": 1000, "launch_ns": 3000, "graph_node_ns": 0}

    def saved_ns(scene, kernel_ns):
        cli("ingest", save(scene), "-o", "run", "--force")
        manifest = json.loads(Path("run/manifest.json").read_text())
        manifest["processes"][0]["calibration"] = costs | {"kernel_ns": kernel_ns}
        Path("run/manifest.json").write_text(json.dumps(manifest))
        prediction = hipstream_trace.load("run").predict(speedup="work=1")
        return prediction["recorded_ns"] - prediction["baseline_ns"]

    assert saved_ns(launches(), 0) == about(99 * 2)
    queued = Scene()
    for number in range(100):
        queued.kernel(10 + 52 * number, 60 + 52 * number, call=(5 * number, 5 * number + 4))
    assert saved_ns(queued, 9000) == about(99 * 2 + 100 * 0.4, 0.02)


def test_sleep_stays_and_so_does_a_least_time_for_each_call(load):
    awake, asleep = (load(steps(operators=8, sleep=sleep), "kineto") for sleep in (0, 5000))
    assert baseline(asleep) - baseline(awake) == about(3 * 5000, 0.03)
    misfit = awake.predict(graph=True, untraced_step="100us")
    assert misfit["baseline_ns"] == baseline(awake) and misfit["baseline_origin"] == "estimated"
    # 20 × (15% of 51 µs, and 40% of 9)
    assert "No cost of the tracer explains a step of 100 µs" in misfit["assumptions"][0]
    assert "allows 225 µs to 1.20 ms" in misfit["assumptions"][0]
    assert "No cost" in awake.predict(graph=True, untraced_time="6ms")["assumptions"][0]


def test_a_graph_launch_that_holds_the_host_is_no_cost_of_the_tracer(load):
    scene = Scene()
    for time in range(0, 60_000, 10_000):
        launch = scene.call("hipGraphLaunch", time, time + 8020)
        for at in range(time + 10, time + 8010, 1000):
            scene.kernel(at, at + 1000, correlation=launch)
    assert baseline(load(on_nvidia(scene), "kineto")) == about(58_000, 0.01)


def test_a_gain_is_not_proven_if_the_estimate_decides_how_soon_the_host_limits_it(load):
    """The GPU limits the recording. With the copies on a stream of their own, the host does."""
    scene = Scene()
    for number in range(200):
        call, at = 60 * number, 20 + 80 * number
        scene.operator("aten::copy_", call, call + 1)
        scene.copy("h2d", at, at + 39, call=(call + 10, call + 19))
        scene.operator("aten::mul", call + 30, call + 31)
        scene.kernel(at + 40, at + 79, call=(call + 40, call + 49))
    trace = load(on_nvidia(scene), "kineto")
    assert finding(trace, "single_stream")["confidence"] == "likely"
    assert trace.explain(as_traced=True)[0]["confidence"] == "proven"


def test_steady_work_before_every_launch_is_no_slow_host(load):
    scene = on_nvidia(launches(every=2000))
    assert baseline(load(scene, "kineto")) == about(99 * 2000, 0.002)


def test_a_jump_in_the_ids_is_no_flood_of_calls(load):
    scene = steps(2, sleep=5000)
    for record in (*scene.calls[20:], *scene.kernels[20:]):
        record.correlation += 1_000_000
    assert baseline(load(scene, "kineto")) == approx(baseline(load(steps(2, sleep=5000), "kineto")), rel=0.03)


@pytest.mark.parametrize("marked", [True, False])
def test_a_given_step_includes_the_loader_that_the_first_step_lacks(load, marked):
    scene = steps(operators=8, sleep=5000)
    scene.kernels[0].name = scene.kernels[20].name = scene.kernels[40].name = scene.kernels[60].name = "first"
    scene.ranges = scene.ranges * marked
    prediction = load(scene, "kineto").predict(without="host_late", untraced_step="5.6ms")
    assert prediction["baseline_step_time_ns"] == about(5600) and prediction["baseline_origin"] == "given"
    assert prediction["predicted_ns"] == about(4 * 600, 0.05)


def test_one_step_that_stands_out_keeps_its_time_and_does_not_bend_the_fit(load):
    prediction = load(steps(operators=8, sleep=9000, sleeps_in=2), "kineto").predict(graph=True, untraced_step=600_000)
    assert prediction["baseline_ns"] == about(4 * 600 + 9000) and "One step stands out" in prediction["assumptions"][0]


def test_a_time_a_little_short_of_the_gpus_own_is_no_misfit(load):
    trace = load(in_turn(synchronize))
    assert trace.predict(graph=True, untraced_time="11.8ms")["baseline_origin"] == "given"
    assert trace.predict(graph=True, untraced_time="11.5ms")["baseline_origin"] == "guessed"
    assert finding(trace, "host_sync")["confidence"] == "proven"


def test_an_unmeasured_tracer_costs_what_its_cheapest_calls_take(load):
    """Each launch of 4 µs is taken to cost 30% of that, and each of the five calls 0.2 µs."""
    scene = launches()
    for time in range(0, 2000, 5):
        scene.call("hipGetLastError", time + 4.3, time + 4.5)
    prediction = load(scene).predict(speedup="work=1")
    assert prediction["recorded_ns"] - prediction["baseline_ns"] == about(99 * (1.2 + 5 * 0.2))
    assert prediction["baseline_high_ns"] == prediction["recorded_ns"] and prediction["baseline_origin"] == "guessed"
    assert prediction["baseline_low_ns"] < 0.75 * prediction["recorded_ns"]
    assert "never measured" in prediction["assumptions"][0] and "--untraced-time" in prediction["assumptions"][0]
    assert "on NVIDIA only" in load(launches(), "kineto").predict(graph=True)["assumptions"][0]


def test_as_traced_and_a_simulation_keep_their_times(cli, load):
    prediction = load(launches()).predict(speedup="work=1", as_traced=True)
    assert prediction["recorded_ns"] == prediction["baseline_ns"] == prediction["predicted_ns"]
    cli("run", "graph", "--backend", "sim", "--set", "steps=3", "-o", "run")
    prediction = hipstream_trace.load("run").predict(untraced_time="1ms")
    assert prediction["recorded_ns"] == prediction["baseline_ns"] and "not used" in prediction["assumptions"][0]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--as-traced", "--untraced-time", "1ms"], "only one of"),
        (["--untraced-step", "0"], "more than 0"),
        (["--untraced-step", "31.6"], "not a time"),
        (["--untraced-step", "1ms"], "needs steps"),
    ],
)
@pytest.mark.parametrize("command", ["explain", "predict"])
def test_a_time_that_cannot_be_used_is_refused(cli, save, command, options, said):
    done = cli(command, save(launches(1)), *options)
    assert done.status == 2 and said in done.text
