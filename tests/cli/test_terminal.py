import os
import subprocess
import sys

import pytest

from hipstream_trace import __version__
from hipstream_trace.workloads.catalog import WORKLOADS
from tests.support.scene import Scene, pipeline, serial
from tests.support.tools import COMMAND


def test_the_report(cli, save):
    out = cli("analyze", save(pipeline())).out
    assert "50.0% of 60.0 µs hidden behind compute" in out and "at most 2 streams and 2 kernels" in out
    assert "stream 2      |" + " " * 9 + "." + ">" * 10 + "#" * 19 + "<" * 5 + "." + " " * 19 + "|" in out


def test_567_streams_and_long_names_fit_80_columns(cli, save):
    scene = Scene()
    scene.range("名前" * 100, 0, 9000)
    for stream in range(567):
        scene.kernel(10 * stream + 2, 10 * stream + 9, stream, call=(10 * stream, 10 * stream + 1), name="x" * 500)
    lines = cli("analyze", save(scene)).out.partition("Next:")[0].splitlines()
    assert len(lines) < 70 and max(map(len, lines)) <= 80


def test_text_from_a_trace_is_no_markup(cli, save):
    scene = serial()
    scene.range("[red]x[/]\x1b[2J", 0, 100)
    out = cli("analyze", save(scene)).out
    assert r"[red]x[/]\x1b[2J" in out and "\x1b" not in out


def test_a_large_trace_gets_a_pointer_to_explain(cli, save, monkeypatch):
    assert "1. host_sync" in cli("analyze", path := save(serial())).out
    monkeypatch.setattr("hipstream_trace.analysis.explain.explanation.UNASKED_LIMIT", 3)
    assert "run `explain`" in cli("analyze", path).out
    assert "run `hipstream-trace explain`" in cli("check", path, "span < 1ns").text


def test_list_doctor_and_version(cli):
    assert [workload["name"] for workload in cli("list", "--json").json["workloads"]] == list(WORKLOADS)
    assert "elements=100000000" in cli("list").out
    assert "rocprofv3" in cli("doctor").out
    assert cli("--version").out == f"hipstream-trace {__version__}\n"


@pytest.mark.parametrize("module", ["cli.main", "pytest_plugin", "workloads.child"])
def test_start_up_imports_nothing_heavy(module):
    code = f"import sys, hipstream_trace.{module}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pandas", "pyarrow", "rich", "jinja2", *(["numpy"] if module != "workloads.child" else [])}


@pytest.mark.parametrize(
    ("options", "unneeded"),
    [((), set()), (("--json",), {"rich", "pyarrow.parquet", "hipstream_trace.analysis.graph"})],
)
def test_a_small_analysis_imports_only_what_it_needs(save, options, unneeded):
    code = "import sys; from hipstream_trace.cli.main import main\n"
    code += "try: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", code, "analyze", save(pipeline(), "json"), *options]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "numpy" in loaded and not loaded & {"duckdb", "numba", *unneeded}


def test_a_closed_pipe_and_an_ascii_terminal_keep_the_verdict(save):
    reader, writer = os.pipe()
    os.close(reader)
    for options in ((), ("--json",)):
        command = [*COMMAND, "check", save(pipeline()), "span > 1us", *options]
        done = subprocess.run(
            command, stdout=writer, stderr=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=False
        )
        assert (done.returncode, done.stderr) == (0, b"")
    os.close(writer)


def test_progress_shows_on_a_terminal_only(save):
    scene = pipeline()
    for kernel in scene.kernels:
        kernel.name = "x" * 500_000
    command = [*COMMAND, "analyze", save(scene, "csv"), "--json"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    screen, terminal = pytest.importorskip("pty").openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    os.close(terminal)
    assert b"Reading" in os.read(screen, 4096)
    os.close(screen)
