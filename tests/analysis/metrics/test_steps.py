"""Step times, from ranges."""

import pytest

from hipstream_trace import UsageError
from tests.support import writers
from tests.support.scene import GPU, ORIGIN, US, Scene


def stepped(*times, name="ProfilerStep#{}", first=0, **identity):
    """A kernel per step, back to back from 1,000 µs on. The host is far ahead. A step of None launches nothing."""
    scene, end = Scene(**identity), 1000
    for number, time in enumerate(times, first):
        scene.range(name.format(number), 10 * number, 10 * number + 10)
        if time is not None:
            scene.kernel(end, end := end + time, call=(10 * number, 10 * number + 1))
    return scene


def job(folder, *scenes):
    for rank, scene in enumerate(scenes):
        scene.rank, scene.pid, scene.world_size = rank, 100 + rank, len(scenes)
        writers.rocpd(scene, folder)
    return folder


@pytest.fixture
def steps(cli, save):
    def listed(trace, *options, keys=("name", "time_ns")):
        found = cli("analyze", save(trace) if isinstance(trace, Scene) else trace, "--json", *options).json["steps"]
        return [tuple(step[key] / US if key == "time_ns" else step[key] for key in keys) for step in found]

    return listed


def test_a_step_runs_from_the_previous_end_to_its_own(steps):
    """
    µs      100  120  140  160  180
    step 0  ##########
    step 1    ###                      ends before step 0 does
    step 2                             launches nothing
    step 3                 #####       after an idle time
    """
    scene = Scene()
    for number in range(4):
        scene.range(f"ProfilerStep#{number}", 10 * number, 10 * number + 10)
    scene.kernel(100, 140, 1, call=(0, 1))
    scene.kernel(110, 120, 2, call=(10, 11))
    scene.kernel(160, 180, 1, call=(30, 31))
    assert steps(scene) == [("ProfilerStep#0", 40), ("ProfilerStep#1", 0), ("ProfilerStep#3", 40)]
    assert steps(scene, keys=("start_ns", "end_ns", "at_ns"))[2] == (ORIGIN + 140_000, ORIGIN + 180_000, 40_000)


def test_a_matching_range_inside_another_is_part_of_that_step(steps):
    scene = stepped(10, 20, name="iteration")
    scene.range("iteration's end", 15, 20)
    scene.range("iteration's start", 0, 5)
    scene.kernel(1030, 1035, call=(16, 17))
    assert steps(scene, "--steps", "iter*") == [("iteration 1", 10), ("iteration 2", 25)]


def test_skip_counts_steps_with_work_and_leaves_out_what_is_in_no_step(load):
    scene = stepped(None, 50, 10, 20)
    scene.kernel(1080, 1500, call=(900, 901), name="tear-down")
    trace = load(scene).select(skip=1)
    assert [trace.metrics()[name] for name in ("step_count", "step_time_max_ns", "wall_ns")] == [2, 20_000, 30_000]
    assert trace.ranges["name"].tolist() == ["ProfilerStep#2", "ProfilerStep#3"] and len(trace.calls) == 2
    assert load(scene).select(skip=0).metrics()["kernel_count"] == 3


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"skip": 2}, "leaves nothing: there are 2 steps"),
        ({"skip": -1}, "a count"),
        ({"steps": "ProfilerStp#0"}, "Did you mean 'ProfilerStep#0'"),
        ({"steps": ""}, "steps is empty"),
    ],
)
def test_mistakes(load, selection, message):
    with pytest.raises(UsageError, match=message):
        load(stepped(10, 10)).select(**selection).metrics()


@pytest.mark.parametrize(("first", "last", "kept"), [(5, 21, [10, 20]), (6, 21, [20]), (5, 20, [10]), (0, 4, [])])
def test_a_window_keeps_whole_the_steps_whose_middle_it_holds(steps, first, last, kept):
    found = steps(stepped(10, 20, 30), "--from", f"{first}us", "--to", f"{last}us")
    assert [time for _, time in found] == kept


def test_a_step_ends_on_the_gpu_that_finishes_it_last(steps):
    scene = stepped(10, 30)
    scene.kernel(1000, 1020, 2, call=(2, 3), device=GPU + 1)
    scene.kernel(1020, 1025, 2, call=(12, 13), device=GPU + 1)
    assert steps(scene, keys=("time_ns", "device")) == [(20, GPU + 1), (20, GPU)]
    assert steps(scene, "--device", GPU + 1, "--skip", 1) == [("ProfilerStep#1", 5)]


def test_steps_stay_in_order_when_a_gpu_sits_some_out(steps):
    scene = stepped(10, 10, 10, 10)
    scene.kernel(1000, 1005, 2, call=(2, 3), device=GPU + 1)
    scene.kernel(1030, 1035, 2, call=(32, 33), device=GPU + 1)
    assert [name[-1] for name, _ in steps(scene)] == ["0", "1", "2", "3"]


def test_ranks_are_matched_by_step_though_one_idles_in_the_first(steps, tmp_path):
    trace = job(tmp_path / "job", stepped(10, 20, 30, name="step"), stepped(None, 40, 15, name="step"))
    found = steps(trace, "--steps", "step", keys=("name", "time_ns", "process"))
    assert found == [("step 1", 10, "100"), ("step 2", 40, "101"), ("step 3", 30, "100")]


@pytest.mark.parametrize("clock_ns", [-(10**9), 0, 10**9])
def test_ranks_that_profiled_different_steps_on_different_clocks(steps, tmp_path, clock_ns):
    trace = job(tmp_path / "job", stepped(10, 11, 12), stepped(22, 23, 24, first=2, origin=ORIGIN + clock_ns))
    assert [time for _, time in steps(trace)] == [10, 11, 22, 23, 24]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ((300, 200, 100, 100, 100, 400, 100), "WW...S."),
        ((100, 100, 120), "..."),  # a fifth above the median
        ((100, 100, 121), "..S"),
        ((90, 100, 110, 90, 150), "....."),  # five median deviations above it
        ((90, 100, 110, 90, 151), "....S"),
        ((100, 100, 1), "..."),
        ((900, 10), ".."),
    ],
)
def test_steps_that_stand_out(steps, times, expected):
    marks = {"warm_up": "W", "stall": "S", None: "."}
    assert "".join(marks[verdict] for (verdict,) in steps(stepped(*times), keys=("stands_out",))) == expected


def test_a_slow_step_that_only_leads_the_window_is_no_warm_up(steps):
    scene = stepped(10, 50, 10, 10, 10)
    assert steps(scene, "--from", "10us", keys=("stands_out",))[0] == ("stall",)
    assert steps(scene, "--skip", 1, keys=("stands_out",))[0] == ("warm_up",)


def test_a_real_ranks_median_step(cli, public_traces):
    document = cli("analyze", public_traces / "ranks-h100-ddp", "--process", "rank0", "--json").json
    assert (document["metrics"]["step_count"], document["metrics"]["step_time_p50_ns"]) == (4, 229_216_826)
    assert sum(step["time_ns"] for step in document["steps"]) == document["metrics"]["wall_ns"]


def test_a_gpu_that_still_runs_a_skipped_step_is_not_idle(load):
    scene = stepped(100, 100, 100)
    scene.copy("h2d", 1010, 1020, 2, call=(12, 13))  # the second step's upload, far ahead of its kernel
    found = load(scene).select(skip=1).metrics()
    assert (found["span_ns"], found["idle_ns"], found["compute_ns"], found["mean_streams"]) == (290_000, 0, 200_000, 1)
