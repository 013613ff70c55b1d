import pytest

import hipstream_trace
from hipstream_trace.workloads.pitfalls import LESSONS
from tests.support import perfetto
from tests.support.programs import about, in_turn, launches, synchronize
from tests.support.scene import Scene


@pytest.fixture
def trace(save):
    return save(in_turn(synchronize))


def test_the_answer_its_range_and_its_limit(cli, trace):
    text = cli("predict", trace, "--without", "host_sync", "--as-traced").text
    assert "Recorded 12.0 ms Predicted 9.00 ms (8.76 ms to 9.18 ms): 25.2% less time" in text
    assert "Limit then compute kernels, 88.9%" in text and "under the same tracer" in text
    assert "no gain to speak of" in cli("predict", trace, "--graph").text
    assert "1. host_sync: removing it gains 3.02 ms (proven)" in cli("explain", trace).text


def test_the_suggested_command_accepts_what_this_one_did(cli, save):
    scene = in_turn(synchronize)
    scene.call("hipLaunchKernel", 13_000, 13_001)
    trace, accepted = save(scene), ("--ignore-warning", "launch_without_record")
    assert "ignore the warning launch_without_record" in cli("predict", trace).text
    assert cli(*cli("predict", trace, *accepted).out.partition("Next: hipstream-trace ")[2].split()).status == 0


def test_slowdowns_that_multiply_beyond_any_clock_are_refused(cli, save):
    done = cli("predict", save(launches(count=300, every=100, length=90)), *("--speedup", "work=.001") * 3)
    assert done.status == 2 and "over a month" in done.err


def test_a_stored_window_is_not_cut_a_second_time(cli, trace):
    said = cli("predict", trace, "--without", "host_sync", "--from", "3ms", "-o", "out").out
    assert said.partition("Next: hipstream-trace ")[2].split() == ["report", "out"]


def test_the_suggested_command_works(cli, trace):
    words = cli("predict", trace).out.partition("Next: hipstream-trace ")[2].split()
    assert cli(*words, "--json").json["predicted_ns"] == about(9000)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--speedup", "gemm=2"), "matches no kernel. The longest are: work."),
        (("--speedup", "copy=2"), "matches no kernel"),
        *[(("--speedup", f"work={factor}"), "needs a factor") for factor in ("0", "-1", "nan", "inf", "0.0009")],
        *[(("--speedup", given), "REGEX=FACTOR") for given in ("work", "=2", "work=fast")],
        (("--speedup", "(=2"), "not a regular expression"),
        (("--without", "host_synk"), "Did you mean 'host_sync'?"),
        (("--without", "device_full"), "not avoidable"),
        (("--streams", "0"), "1 or more"),
        (("--queues", "2", "--without", "shared_queue"), "cannot be combined"),
        *[(("--link-bandwidth", rate), "such as 55GB/s") for rate in ("55", "0GB/s", "55Gb/s")],
        (("-o", "out"), "Give that change"),
    ],
)
def test_bad_changes_are_refused(cli, trace, options, words):
    done = cli("predict", trace, *options)
    assert done.status == 2 and words in done.text


def test_a_trace_that_cannot_tell_says_what_to_record(cli, save, tmp_path):
    (bare := in_turn(synchronize)).calls.clear()
    counted = save(in_turn(synchronize), "csv")
    (counted / "100_counter_collection.csv").write_text('"Correlation_Id","Counter_Name","Counter_Value"\n1,"SQ",3\n')
    for path, words in (
        (save(bare), "--hip-runtime-trace"),
        (counted, "without --pmc"),
        (save(Scene()), "no GPU work"),
    ):
        done = cli("predict", path, "--without", "host_sync", "-o", "out", "--ignore-warning", "calls_not_traced")
        assert done.status == 3 and words in done.text and not (tmp_path / "out").exists()
        assert cli("predict", path, "--json").json["predicted_ns"] is None


@pytest.mark.parametrize(
    ("scene", "change"),
    [
        (in_turn(synchronize), ("--without", "host_sync")),
        (in_turn(streams=1, down=500), ("--streams", "3")),
        (in_turn(streams=1, down=500), ("--without", "single_stream")),
        (launches(), ("--graph",)),
    ],
)
def test_the_stored_timeline_is_the_prediction(cli, save, scene, change):
    scene.range("all", -1, 20_000)
    prediction = cli("predict", save(scene), *change, "-o", "out", "--json").json
    stored = cli("analyze", "out", "--range", "all", "--json").json
    assert stored["metrics"]["wall_ns"] == prediction["predicted_ns"] and stored["warnings"] == []
    assert stored["metrics"]["kernel_count"] == len(scene.kernels)
    assert stored["metrics"]["stream_count"] == {"host_sync": 4, "3": 3, "single_stream": 3, "--graph": 1}[change[-1]]


def test_a_predicted_run_is_always_labelled_and_passes_no_gate(cli, trace, tmp_path):
    cli("predict", trace, "--without", "host_sync", "-o", "out")
    cli("ingest", "out", "-o", "again")
    for run in ("out", "again"):
        source = cli("analyze", run, "--json").json["source"]
        assert (source["format"], source["simulated"], source["predicted"]) == ("prediction", True, True)
    assert all("Predicted: these times are simulated" in cli(command, "out").text for command in ("analyze", "explain"))
    cli("report", "out")
    assert "program:" not in cli("compare", trace, "out", "--html", "compare.html").text
    assert "Predicted: these times" in (tmp_path / "report.html").read_text()
    assert "BASE is a real recording. NEW is predicted" in (tmp_path / "compare.html").read_text()
    cli("export", "out")
    with perfetto.loaded(tmp_path / "timeline.pftrace") as query:
        assert query("SELECT count(*) AS n FROM track WHERE name GLOB '*(predicted)'") == [(2,)]
    for gate in (("check", "out", "wall < 10ms"), ("compare", trace, "out"), ("compare", "out", "again")):
        refused, allowed = cli(*gate), cli(*gate, "--allow-simulated")
        assert (refused.status, allowed.status) == (3, 0) and "(predicted" in allowed.text


@pytest.mark.parametrize("cause", LESSONS)
def test_each_simulated_pitfall_is_predicted_to_take_what_its_fix_takes(cli, cause):
    """The simulation has a scheduler of its own, which knows the program and not just its trace."""
    broken = cli("run", "pitfalls", "--backend", "sim", "--set", f"cause={cause}", "-o", "broken")
    cli("run", "pitfalls", "--backend", "sim", "--set", f"cause={cause}", "--set", "fixed=true", "-o", "fixed")
    assert f"1. {cause}: removing it gains" in broken.text
    change = ("--streams", "4", "--queues", "5") if cause == "single_stream" else ("--without", cause)
    real = hipstream_trace.load("fixed").select(range="pipeline").metrics()["wall_ns"]
    assert cli("predict", "broken", *change, "--json").json["predicted_ns"] == pytest.approx(real, rel=0.03)


def test_the_stored_timeline_keeps_the_work_between_a_ranges_occurrences(cli, save):
    scene = in_turn(synchronize)
    for copy in scene.copies[::3]:
        scene.range("some", at := (copy.start - scene.origin) / 1000 - 4.5, at + 8)
    prediction = cli("predict", save(scene), "--range", "some", "--speedup", "work=2", "-o", "out", "--json").json
    assert cli("analyze", "out", "--json").json["metrics"]["kernel_count"] == 4
    assert cli("analyze", "out", "--range", "some", "--json").json["metrics"]["wall_ns"] == prediction["predicted_ns"]


@pytest.mark.parametrize(
    "pattern", ["a{99999999999}", "(" * 2000 + ")" * 2000, "(?a)(?u)x"], ids=["count", "depth", "flags"]
)
@pytest.mark.parametrize(("option", "factor"), [("--speedup", "=2"), ("--comm", "")])
def test_a_pattern_that_python_cannot_compile_is_bad_usage(cli, trace, pattern, option, factor):
    done = cli("predict", trace, option, pattern + factor)
    assert done.status == 2 and option in done.err
