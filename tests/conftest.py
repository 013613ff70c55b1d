import json
import os
import shlex
import signal
import sys
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings

import hipstream_trace
from hipstream_trace.analysis.graph import compiled
from hipstream_trace.cli import console
from hipstream_trace.cli.main import main
from hipstream_trace.cli.recording import recorder
from tests.support import writers
from tests.support.scene import pipeline
from tests.support.tools import PROJECT, missing

pytest_plugins = ["pytester"]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """Both streams, without their line breaks."""
        return " ".join(f"{self.out} {self.err}".split())


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Runs a command in this process, in the test's own folder. An uncaught exception fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(console.out, "_width", 80)
    monkeypatch.delenv("GPU_MAX_HW_QUEUES", raising=False)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["hipstream-trace", *map(str, words)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code or 0, *capfd.readouterr())

    numbers = (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM))
    handlers = {number: signal.getsignal(number) for number in numbers}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def save(tmp_path):
    numbers = count(1)
    return lambda scene, form="rocpd": (writers.FORMATS | {"cupti": writers.cupti})[form](
        scene, tmp_path / f"trace{next(numbers)}"
    )


@pytest.fixture
def load(save):
    return lambda scene, form="rocpd": hipstream_trace.load(save(scene, form))


@pytest.fixture
def load_as_traced(load):
    """A scene's times have no tracer's cost in them, so only this gives answers that are exact to the microsecond."""

    def loaded(*scene_and_form):
        trace = load(*scene_and_form)
        trace.explain, trace.predict = (partial(method, as_traced=True) for method in (trace.explain, trace.predict))
        return trace

    return loaded


@pytest.fixture(scope="session")
def public_traces():
    if not os.environ.get("HIPSTREAM_TEST_TRACES"):
        # Where the traces lie beside the checkout, CI must not pass without them.
        stop = missing if (PROJECT.parent / "shared" / "traces").is_dir() else pytest.skip
        stop("HIPSTREAM_TEST_TRACES does not name the folder of public AMD traces")
    return Path(os.environ["HIPSTREAM_TEST_TRACES"]).resolve()


@pytest.fixture(autouse=True)
def compiled_sooner(monkeypatch):
    """The tests share one process, which pays for numba's start only once. test_replay.py compares both ways."""
    monkeypatch.setattr(compiled, "COMPILED_FROM", 2000)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def rocprofv3(tmp_path, monkeypatch):
    """Puts the test double on PATH, uncalibrated. Gives a function that returns the arguments it last got."""
    monkeypatch.setattr(recorder, "calibrate", lambda *_: None)
    folder = tmp_path / "fake"
    monkeypatch.setenv("FAKE_TRACE", str(writers.rocpd(pipeline(), folder)))
    monkeypatch.setenv("FAKE_FORMATS", "csv json rocpd")
    monkeypatch.setenv("FAKE_LOG", str(folder / "log"))
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    script = Path(writers.__file__).with_name("fake_rocprofv3.py")
    (folder / "rocprofv3").write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", str(script)])} "$@"\n')
    (folder / "rocprofv3").chmod(0o755)
    return lambda: json.loads((folder / "log").read_text())
