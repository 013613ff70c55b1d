"""selftest in the simulation, and on bundles. tests/workloads has it on the stand-in HIP runtime."""

import getpass
import json
import platform
from pathlib import Path
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest

from hipstream_trace.analysis.model.machine import Machine
from hipstream_trace.cli.recording import calibration, rocprof
from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.cli.selftest import bundle, trials
from tests.support import writers
from tests.support.programs import about
from tests.support.scene import Scene

INDEX = "hipstream-selftest.json"


def edited(source, target, change):
    """A copy of a bundle, in which `change(name, document)` has seen each JSON file."""
    with ZipFile(source) as old, ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith(".json"):
                change(name, document := json.loads(content))
                content = json.dumps(document)
            new.writestr(name, content)
    return target


def test_a_simulated_one_proves_nothing_and_goes_on_after_a_failure(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(trials, "CAUSES", ["host_sync"])
    monkeypatch.setattr(trials, "GRAPH_RUNS", ["graph"])
    monkeypatch.setitem(trials.SIZES, "cu-mask", {"streams": "5000"})
    monkeypatch.setenv("GPU_MAX_HW_QUEUES", "1")
    done = cli("selftest", "--backend", "sim", "-o", "out", "--json")
    found = done.json
    assert (done.status, found["outcome"]) == (3, "simulated") and not calibration.known_machines(Plan("cuda"), None)
    assert [one["name"] for one in found["workloads"] + found["fixes"] if not one["held"]] == ["cu-mask"]
    # The simulation's own figures.
    machine = found["session"]["machine"]
    assert (machine["queues"], machine["copy_engines"], machine["link_bytes_per_second"]) == (4, 1, about(25e6))
    assert cli("selftest", "--from", "out", "--json").json == found
    assert "proves nothing" in cli("selftest", "--from", "out").text

    def spoil(name, document):
        if name == INDEX:
            document["session"]["backend"], document["session"]["issued"]["overlap"]["kernels"] = "hip", 9
            return
        document["run"]["backend"] = "hip"
        if name.startswith("host_sync-fixed"):
            document["run"]["timings"][0]["untraced_ns"] *= 2

    spoilt = cli("selftest", "--from", edited(Path("out", bundle.FILE_NAME), tmp_path / "spoilt.zip", spoil))
    assert spoilt.status == 1 and "overlap: it issued 9 kernels" in spoilt.text
    assert "host_sync: the predicted gain is over 25" in spoilt.text


def test_the_bundle_of_a_real_h200_holds(cli):
    done = cli("selftest", "--from", Path(__file__).parents[1] / "fixtures/selftest/h200.zip", "--json")
    assert (done.status, done.json["outcome"]) == (0, "held") and len(done.json["fixes"]) == 9
    machine = done.json["session"]["machine"]
    assert (machine["gpu"], machine["queues"], machine["copy_engines"]) == ("NVIDIA H200", 8, 1)


def words_in(file, folder):
    with ZipFile(file) as archive:
        archive.extractall(folder)
        words = " ".join(archive.namelist()) + " ".join(path.read_text() for path in folder.rglob("*.json"))
    return words + " ".join(str(pq.ParquetFile(path).read().to_pydict()) for path in folder.rglob("*.parquet"))


def test_a_message_loses_its_paths_and_names(monkeypatch):
    monkeypatch.setattr(platform, "node", lambda: "node17.example")
    monkeypatch.setattr(getpass, "getuser", lambda: "someone")
    assert (
        bundle._without_names("someone cannot read node17_5.db in /home/x: damaged") == "… cannot read … in … damaged"
    )


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", None])
def test_what_is_no_bundle_is_refused_and_never_replaced(cli, content):
    if content is None:
        with ZipFile("mine.zip", "w") as archive:
            archive.writestr("notes.txt", "mine")
    else:
        Path("mine.zip").write_bytes(content)
    assert "not a bundle" in cli("selftest", "--from", "mine.zip").text
    assert content == b"" or "--force" in cli("selftest", "--backend", "sim", "-o", "mine.zip").text


@pytest.mark.parametrize(("gpu", "us"), [("Test GPU", 2000), ("another GPU", 1000)])
def test_record_stores_what_was_measured_and_predict_uses_it(cli, rocprofv3, monkeypatch, tmp_path, gpu, us):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (scene := Scene()).copy("h2d", 4, 10_004, call=(0, 10_006), api="hipMemcpy", size=52_000_000)
    monkeypatch.setenv("FAKE_TRACE", str(writers.rocpd(scene, tmp_path / "upload")))
    machine = Machine(gpu, 26 * 10**9, 4, True, 1, 3000, 9000, 1200, False, 500)
    calibration.remember(machine, plan := Plan("hip", program=["true"]), rocprof.of(plan))
    assert cli("record", "-o", "run", "--", "true").status == 0
    found = cli("predict", "run", "--without", "blocking_copy", "--json").json
    assert found["predicted_ns"] == about(us)
    assert ("as selftest measured" in " ".join(found["assumptions"])) == (gpu == "Test GPU")
