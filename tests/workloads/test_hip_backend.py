"""The real hip-python and hiprtc drive every workload against a stand-in HIP runtime. No AMD GPU is involved."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from hipstream_trace.cli.recording import calibration, recorder
from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.cli.selftest import trials
from hipstream_trace.workloads.child import Request
from hipstream_trace.workloads.pitfalls import LESSONS
from tests.cli.test_selftest import words_in
from tests.support import tools
from tests.support.other_writers import SECRET

SMALL = {
    "overlap": {"elements": "1003", "streams": "2", "blocks": "3", "threads": "8", "repeats": "3"},
    "cu-mask": {"elements": "777", "blocks": "2", "threads": "16"},
    "launch": {"streams": "2,3", "dispatches": "2", "warmup_rounds": "1", "warmup_dispatches": "1", "kernel_us": "0"},
    "graph": {"elements": "1000", "steps": "3", "kernels": "2", "threads": "64"},
    "transpose": {},
    "pitfalls": {"elements": "5000", "streams": "2", "kernel_us": "1"},
}


def build(folder, kernels):
    """The variables that make hip-python load the stand-in."""
    rocm, library = tools.rocm(), folder / "lib" / "libamdhip64.so"
    pytest.importorskip("hip")
    library.parent.mkdir()
    source = Path(__file__).with_name("stand_in.cpp")
    subprocess.run(
        [tools.program("g++"), "-std=c++17", "-shared", "-fPIC", f"-I{kernels}", source, "-o", library, "-ldl"],
        check=True,
    )
    library.with_name("librocprofiler-sdk-roctx.so").symlink_to(library)
    library.with_name("libhiprtc.so").symlink_to(rocm / "lib" / "libhiprtc.so")
    return {"ROCM_PATH": str(folder), "LD_LIBRARY_PATH": f"{library.parent}:{rocm / 'lib'}"}


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    return build(tmp_path_factory.mktemp("stand-in"), tools.PROJECT / "kernels")


@pytest.fixture(params=["installed", "7.2"])
def binding(request):
    if request.param == "installed":
        return {}
    return {"PYTHONPATH": str(tools.folder("HIPSTREAM_TEST_HIP_PYTHON_7", "hip-python 7.2"))}


def run(workload, environment, folder, **settings):
    """The workload's result, and the calls that it made."""
    request = Request(workload, SMALL[workload] | settings, "hip", str(folder / "result"), None)
    subprocess.run(request.command(), env=os.environ | environment | {"STAND_IN_LOG": str(folder / "log")}, check=False)
    return json.loads((folder / "result").read_text()), [
        line.strip() for line in (folder / "log").read_text().splitlines()
    ]


@pytest.mark.parametrize("workload", SMALL)
def test_every_workload_validates(stand_in, binding, tmp_path, workload):
    result, calls = run(workload, stand_in | binding, tmp_path)
    assert result.get("validation") == ("nothing to check" if workload == "launch" else "passed"), result
    assert {f"roctxRangePushA {timing['range']}" for timing in result["timings"]} <= set(calls)
    if workload == "cu-mask":
        assert "hipExtStreamCreateWithCUMask 2 88888888 88" in calls and "mask 1: 0x1111111111" in result["notes"]


def test_overlap_makes_its_sources_calls_in_order(stand_in, tmp_path):
    _, calls = run("overlap", stand_in, tmp_path)
    assert [call for call in calls if call.startswith("hip")] == [
        *("hipStreamCreate", "hipStreamCreate", "hipEventRecord 0"),
        *("hipMemcpyAsync 1 4008 0", "hipMemcpyAsync 1 4008 1", "hipMemcpyAsync 1 4016 2"),
        *("hipModuleLaunchKernel 3x1 8x1 1", "hipModuleLaunchKernel 3x1 8x1 2"),
        *("hipMemcpyAsync 2 4008 1", "hipMemcpyAsync 2 4016 2", "hipEventRecord 0", "hipEventSynchronize"),
    ]


@pytest.mark.parametrize(("cause", "fixed"), [*((cause, "false") for cause in LESSONS), ("null_stream", "true")])
def test_every_pitfall_runs(stand_in, binding, tmp_path, cause, fixed):
    result, calls = run("pitfalls", stand_in | binding, tmp_path, cause=cause, fixed=fixed)
    assert result.get("validation") == ("nothing to check" if cause == "shared_queue" else "passed"), result
    assert ("hipStreamCreateWithFlags 1" in calls) == (fixed == "true")


def test_wrong_kernels_fail_validation(tmp_path):
    kernels = shutil.copytree(tools.PROJECT / "kernels", tmp_path / "kernels")
    faults = {
        "cube": ("first + size_t", "size_t(1) + first + size_t"),
        "scale": ("factor *", "float(factor) *"),
        "square": ("value * value", "value"),
    }
    faults |= {"transpose": ("column * width + row", "cell"), "spin": ("+= 1", "+= 2")}
    for name, (right, wrong) in faults.items():
        file = kernels / f"{name}.hip"
        file.write_text(file.read_text().replace(right, wrong))
    broken = build(tmp_path, kernels)
    for workload in SMALL.keys() - {"launch"}:
        assert "validation failed" in run(workload, broken, tmp_path)[0].get("error", ""), workload


def test_the_whole_command(cli, stand_in, rocprofv3, tmp_path):
    variables = (f"--env={name}={value}" for name, value in (stand_in | {"STAND_IN_LOG": tmp_path / "log"}).items())
    done = cli("run", "transpose", "--backend", "hip", "--untraced", "--json", *variables)
    assert done.json["run"]["validation"] == "passed" and done.json["run"]["timings"][0]["untraced_ns"] > 0
    assert "hipstream_trace.workloads.child" in rocprofv3()


def test_the_tracer_is_calibrated_once_for_each_version(cli, stand_in, rocprofv3, tmp_path, monkeypatch):
    """The test double makes each launch 300 µs slower. Its trace is a made-up one."""
    script = Path(shutil.which("rocprofv3"))
    refusing = 'case "$HIP_LAUNCH_BLOCKING $*" in 1*calibration*) exit 1;; esac\nexec'
    script.write_text(script.read_text().replace("exec", refusing))
    monkeypatch.setattr(recorder, "calibrate", calibration.calibrate)
    monkeypatch.setattr(calibration, "_PROCESSES", 1)
    for name, value in (stand_in | {"STAND_IN_LOG": tmp_path / "log", "FAKE_COST_US": 300}).items():
        monkeypatch.setenv(name, str(value))

    def record(folder):
        said = cli("record", "-o", folder, "--env", "HIP_LAUNCH_BLOCKING=1", "--", "true").err
        [process] = json.loads(Path(folder, "manifest.json").read_text())["processes"]
        return "Calibrating" in said, process["calibration"]

    calibrated, costs = record("first")
    assert calibrated and costs["launch_ns"] > 250_000 > 10 * costs["call_ns"] and rocprofv3()[-1] == "true"
    assert record("second") == (False, costs)
    prediction = cli("predict", "second", "--json").json
    assert prediction["baseline_origin"] == "calibrated" and prediction["baseline_ns"] < prediction["recorded_ns"]

    script.write_text(script.read_text().replace("1*calibration", "*calibration"))
    assert [record("third"), record("fourth")] == [(True, None), (False, None)]


def test_a_slow_process_does_not_pass_for_the_tracers_cost(monkeypatch):
    paces = iter([1, 2, 2, 1, 2, 2, 2, 2])

    def timings(*_, traced):
        pace = next(paces)
        return {
            name: (1000 + 500 * traced * (name == "launch")) * pace
            for name in ("launch", "call", "graph_node", "kernel")
        }

    monkeypatch.setattr(calibration, "_timings", timings)
    costs = calibration.calibrate(Plan("cuda"), None, print, again=True)
    assert (costs.launch_ns, costs.call_ns) == (500, 0)


def test_selftest_reports_a_trace_that_is_not_the_workloads_and_keeps_names_out(
    cli, stand_in, rocprofv3, tmp_path, monkeypatch
):
    """The workloads run and validate, but the test double's trace is a made-up one."""
    for name, value in (stand_in | {"STAND_IN_LOG": tmp_path / "log", "HIP_VISIBLE_DEVICES": "0"}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(calibration, "calibrate", lambda *_, **__: None)
    monkeypatch.setattr(trials, "SIZES", SMALL)
    monkeypatch.setattr(trials, "CAUSES", ["host_sync"])
    monkeypatch.setattr(trials, "GRAPH_RUNS", ["graph"])
    done = cli("selftest", "--backend", "hip", "-o", "sent.zip", "--json")
    assert done.status == 1 and "phase 'queues'" in done.json["session"]["failures"]["probe"]
    assert {(one["validation"], one["held"], one["kernels"]) for one in done.json["workloads"]} == {
        ("passed", False, 3),
        ("nothing to check", False, 3),
    }
    words = words_in("sent.zip", tmp_path / "unpacked")
    assert "hipLaunchKernel" in words
    assert [word for word in (SECRET, "node1", str(tmp_path), "_results.db", "VISIBLE") if word in words] == []


def test_a_calibration_that_cannot_reach_the_gpu_does_not_stop_the_run(cli, rocprofv3, monkeypatch):
    monkeypatch.setattr(recorder, "calibrate", calibration.calibrate)
    done = cli("record", "-o", "run", "--env", "HIP_VISIBLE_DEVICES=-1", "--", "true")
    assert done.status == 0 and "cannot be calibrated" in done.text
    assert cli("predict", "run", "--json").json["baseline_origin"] == "guessed"


def test_the_real_runtime_without_a_gpu_names_the_remedy(cli, rocprofv3):
    rocm = tools.rocm()
    variables = {"ROCM_PATH": rocm, "LD_LIBRARY_PATH": rocm / "lib", "HIP_VISIBLE_DEVICES": "-1", "FAKE_TRACE": ""}
    done = cli("run", "transpose", "--backend", "hip", *(f"--env={name}={value}" for name, value in variables.items()))
    assert done.status == 4 and "HIP sees no GPU" in done.err
