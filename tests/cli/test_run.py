import json
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from hipstream_trace.cli.recording import process, recorder
from hipstream_trace.workloads.backends import hardware
from tests.support import writers
from tests.support.scene import pipeline
from tests.support.tools import COMMAND

SIM = ("--backend", "sim")


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_run_stores_reports_and_says_simulated(cli, tmp_path):
    done = cli("run", "overlap", *SIM)
    (folder,) = (tmp_path / "runs").iterdir()
    assert done.status == 0 and folder.name.startswith("overlap-")
    assert {item.name for item in folder.iterdir()} == {
        "manifest.json",
        "raw",
        "counters",
        "messages",
        "kernels",
        "copies",
        "calls",
        "ranges",
        "faults",
        "timeline.pftrace",
        "report.html",
    }
    order = [
        done.out.index(words)
        for words in ("Concurrency", "Copy overlap", "Launch latency", "Timeline", "pipeline", "Next:")
    ]
    assert order == sorted(order) and "validation: not run" in done.out and "\x1b" not in done.text
    for words in (("analyze",), ("explain",), ("check", "span > 0ns", "--allow-simulated"), ("compare", folder)):
        assert "simulated" in cli(words[0], folder, *words[1:]).out.lower()
    assert b"simulated" in (folder / "timeline.pftrace").read_bytes()


@pytest.mark.parametrize(
    ("options", "status"), [((), 3), (("--allow-simulated",), 0), (("--allow-simulated", "--set", "streams=1"), 1)]
)
def test_require(cli, options, status):
    done = cli("run", "overlap", *SIM, "--require", "copy_overlap >= 60%", "--range", "pipeline", "--json", *options)
    assert done.status == status and len(done.json["check"]["results"]) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("overlpa",), "Did you mean 'overlap'"),
        (("overlap", "--set", "stream=2"), "Did you mean 'streams'"),
        (("overlap", "--set", "streams=0"), "from 1"),
        (("overlap", "--set", "streams"), "NAME=VALUE"),
        (("overlap", "--require", "span < 3"), "unit"),
        (("overlap", "--timeout", "soon"), "not a time"),
        (("overlap", "--env", "GPU_MAX_HW_QUEUES=0"), "from 1 up"),
        (("cu-mask", "--set", "streams=200"), "without a CU"),
    ],
)
def test_bad_usage_leaves_nothing(cli, tmp_path, words, message):
    done = cli("run", *words, *SIM, "-o", "out")
    assert done.status == 2 and message in done.err and not list(tmp_path.iterdir())


def test_run_all(cli, tmp_path):
    runs = cli(
        "run",
        "all",
        *SIM,
        "-o",
        "all",
        "--json",
        "--set",
        "streams=2",
        "--set",
        "overlap.streams=3",
        "--set",
        "steps=4",
    ).json["runs"]
    assert {run["run"]["workload"]: run["metrics"]["kernel_count"] for run in runs} == {
        "overlap": 3,
        "cu-mask": 3,
        "launch": 220,
        "graph": 200,
        "transpose": 2,
    }
    assert all(manifest(tmp_path / run["directory"])["complete"] for run in runs)


def test_repeats_and_the_tracers_cost(cli):
    done = cli("run", "transpose", *SIM, "--repeat", "3", "--untraced", "-o", "r")
    assert "Over 3 repeats" in done.out and "tracer cost" in done.out
    assert cli("check", "r", "kernel_count == 2", "--allow-simulated", "--json").json["repeats"] == 3


@pytest.mark.parametrize(("formats", "asked"), [("csv json rocpd", "rocpd"), ("csv json", "json")])
def test_record_asks_for_the_richest_format(cli, rocprofv3, monkeypatch, formats, asked):
    monkeypatch.setenv("FAKE_FORMATS", formats)
    done = cli("record", "--json", "--env", "WORD=hello", "--", "sh", "-c", 'echo "$WORD" "$0"', "--json")
    words = rocprofv3()
    assert words[words.index("--output-format") + 1] == asked and "%pid%" in words[words.index("-o") + 1]
    assert done.json["metrics"]["copy_overlap"] == 0.5 and "hello --json" in done.err


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("exit 7", (), "status 7"),
        ("kill -ABRT $$", (), "signal 6"),
        ("sleep 60", ("--timeout", "2s"), "timed out after 2 s"),
    ],
)
def test_a_failed_program_keeps_its_trace(cli, rocprofv3, tmp_path, script, options, message):
    done = cli("record", "-o", "run", *options, "--require", "span > 0ns", "--", "sh", "-c", script)
    assert done.status == 4 and message in done.err and manifest(tmp_path / "run")["complete"] is False
    assert cli("check", "run", "span > 0ns").status == 3


def test_a_child_that_ignores_signals_is_killed(cli, rocprofv3, tmp_path, monkeypatch):
    monkeypatch.setitem(process.GRACE_SECONDS, "hip", 0.3)
    done = cli("record", "-o", "run", "--timeout", "1", "--", "sh", "-c", "trap '' TERM; sleep 60")
    assert done.status == 4 and "Nothing was recorded" in done.err and not (tmp_path / "run").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_kept(rocprofv3, tmp_path, number):
    command = [*COMMAND, "record", "-o", "run", "--", "sh", "-c", "touch started; exec sleep 60"]
    heeds_interrupts = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **heeds_interrupts
    ) as child:
        while not (tmp_path / "started").exists() and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(number)
        assert b"was interrupted" in child.communicate()[1] and child.returncode == 4
    assert manifest(tmp_path / "run")["processes"][0]["operation_count"] == 7


def test_an_unreadable_trace_is_kept(cli, rocprofv3, tmp_path, monkeypatch):
    trace = writers.rocprof_json(pipeline(), tmp_path / "cut")
    trace.write_bytes(trace.read_bytes()[:900])
    monkeypatch.setenv("FAKE_TRACE", str(trace))
    done = cli("record", "-o", "run", "--", "true")
    assert done.status == 4 and "cut short" in done.err and (tmp_path / "run/raw" / trace.name).exists()


def test_the_tracers_files_survive_a_failure_to_store(cli, rocprofv3, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "")

    monkeypatch.setattr(recorder, "export", full)
    assert cli("record", "-o", "run", "--", "true").status == 2
    assert not (tmp_path / "run").exists() and len(list(tmp_path.glob("run-raw-*/100_results.db"))) == 1


def test_missing_things_name_their_remedy(cli, rocprofv3, monkeypatch):
    assert "was not found" in cli("record", "--", "no-such-program").err
    monkeypatch.delenv("FAKE_TRACE")
    assert "wrote no trace" in cli("record", "--", "true").err


def test_a_gpu_without_its_software_is_an_error_and_never_a_simulation(cli, monkeypatch):
    monkeypatch.setattr(hardware, "has_amd_gpu", lambda *_: True)
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    done = cli("run", "overlap")
    assert done.status == 4 and "set ROCM_PATH" in done.err


@pytest.mark.parametrize(("values", "ties"), [("1,2", "X=2."), ("1,2,3,4,5,6,7", "X=2; X=3; X=4; X=5; and 2 more.")])
def test_a_sweep_names_its_ties(cli, values, ties):
    said = cli("sweep", "transpose", *SIM, "--env", f"X={values}", "-o", "s").text
    assert f"Shortest wall time: X=1. About as short: {ties}" in said


def test_a_sweep_suggests_comparing_its_slowest_with_its_fastest(cli):
    said = cli("sweep", "overlap", *SIM, "--set", "streams=2,4,1", "--range", "pipeline", "-o", "s").out
    words = said.partition("Next: hipstream-trace ")[2].split()
    assert words == ["compare", "s/point-3", "s/point-2", "--range", "pipeline"] and said.count("point-2") == 2


def test_sweep_of_a_workload(cli, tmp_path):
    done = cli(
        "sweep",
        "overlap",
        *SIM,
        "--env",
        "GPU_MAX_HW_QUEUES=1,4",
        "--set",
        "streams=2,8",
        "--set",
        "null_copy=no",
        "-o",
        "s",
    )
    table = pd.read_parquet(tmp_path / "s/sweep.parquet")
    assert table[["streams", "GPU_MAX_HW_QUEUES", "copy_count", "peak_kernels"]].to_numpy().tolist() == [
        [2, 1, 4, 1],
        [2, 4, 4, 2],
        [8, 1, 16, 1],
        [8, 4, 16, 4],
    ]
    assert table["simulated"].all() and "Shortest wall time: streams=8 GPU_MAX_HW_QUEUES=4" in done.out


def test_sweep_of_a_program_goes_on_after_a_failure(cli, rocprofv3):
    done = cli("sweep", "--set", "code=3,0", "--json", "--", sys.executable, "-c", "exit({code})")
    assert done.status == 4 and [row["metrics"]["span_ns"] for row in done.json["rows"]] == [None, 130_000]


def test_options_after_the_program_are_the_programs(cli, rocprofv3, tmp_path):
    cli("record", "-o", "run", "true", "-o", "other")
    assert rocprofv3()[-3:] == ["true", "-o", "other"] and (tmp_path / "run").exists()
