"""`record` with a program that starts others, and with the rocprofv3 of another installation."""

import os
import shutil
import sys

import psutil
import pytest

from hipstream_trace.cli.recording import process

# As torchrun does, it gives each worker a process group of its own. As under rocprofv3, it passes no signal on.
LAUNCHER = """
import signal, subprocess, sys
signal.signal(signal.SIGTERM, lambda *_: None)
workers = [subprocess.Popen([sys.executable, "-c", sys.argv[1]], start_new_session=True) for _ in range(2)]
[worker.wait() for worker in workers]
"""
WORKER = """
import os, pathlib, signal, sys, time
def write(*_):
    time.sleep(0.3)
    pathlib.Path(f"wrote{os.getpid()}").touch()
    sys.exit()
signal.signal(signal.SIGTERM, {handler})
pathlib.Path(f"pid{os.getpid()}").touch()
time.sleep(60)
"""


@pytest.mark.parametrize("obeys", [True, False])
def test_stopping_a_launcher_stops_its_workers_and_waits_for_their_traces(cli, rocprofv3, tmp_path, monkeypatch, obeys):
    monkeypatch.setitem(process.GRACE_SECONDS, "hip", 20 if obeys else 0.3)
    worker = WORKER.replace("{handler}", "write" if obeys else "signal.SIG_IGN")
    assert cli("record", "-o", "run", "--timeout", "3s", "--", sys.executable, "-c", LAUNCHER, worker).status == 4
    pids = [int(file.name[3:]) for file in tmp_path.glob("pid*")]
    left = psutil.wait_procs([psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)], timeout=0.5)[1]
    assert len(pids) == 2 and all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
    assert len(list(tmp_path.glob("wrote*"))) == 2 * obeys and (tmp_path / "run/manifest.json").exists() == obeys


@pytest.fixture
def launcher(tmp_path):
    """A script of another Python installation, which fails."""
    (folder := tmp_path / "env/bin").mkdir(parents=True)
    (folder / "python").symlink_to(sys.executable)
    (tmp_path / "torchrun").write_text(f"#!{folder}/python\nraise SystemExit(1)\n")
    (tmp_path / "torchrun").chmod(0o755)
    return tmp_path / "torchrun"


def test_the_rocprofv3_beside_the_programs_python_comes_first(cli, rocprofv3, launcher, tmp_path):
    shutil.copy(tmp_path / "fake/rocprofv3", tmp_path / "env/bin")
    (tmp_path / "fake/rocprofv3").write_text("#!/bin/sh\nexit 9\n")
    done = cli("record", "--", launcher)
    assert "exited with status 1" in done.text and "CONFIGURATION_LOCKED" not in done.text
    assert rocprofv3()[-1] == os.fspath(launcher)


def test_a_mismatched_rocprofv3_is_explained(cli, rocprofv3, launcher, tmp_path):
    assert "CONFIGURATION_LOCKED" not in cli("record", "--", launcher).text
    (library := tmp_path / "env/lib/python3.12/site-packages/torch/lib/librocprofiler-sdk.so").parent.mkdir(
        parents=True
    )
    library.touch()
    assert f"CONFIGURATION_LOCKED, then its Python brings {library}" in cli("record", "--", launcher).text
