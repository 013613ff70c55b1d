"""Status 1 means that an assertion failed, and nothing else. Trouble around the result never changes the verdict."""

import errno
import json
import os
import resource
import shlex
import subprocess
from pathlib import Path

import pytest

from hipstream_trace.analysis.traces.pool import Pool
from tests.support import writers
from tests.support.scene import pipeline
from tests.support.tools import COMMAND

PASSES, FAILS = "'span > 0ns'", "'span < 1ns'"
NOT_UTF_8 = os.fsdecode(b"caf\xe9")
needs_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def trace(tmp_path):
    return writers.rocpd(pipeline(), tmp_path / "trace")


@pytest.fixture
def shell(tmp_path):
    """Runs the real command, with the shell's redirections. A traceback fails the test."""

    def run(line, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        done = subprocess.run(f"{shlex.join(COMMAND)} {line}", shell=True, cwd=tmp_path, check=False, **options)
        assert b"Traceback" not in (done.stderr or b"")
        return done

    return run


@pytest.fixture
def unread_pipe():
    """What `| true` gives, without the race."""
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("output", ["loop", "loop/inside"])
@pytest.mark.parametrize(
    "line",
    [
        "ingest trace -o",
        "report trace -o",
        "export trace -o",
        "run overlap --backend sim -o",
        f"check trace {PASSES} --junit",
        "compare trace trace --markdown",
    ],
)
def test_an_output_on_a_loop_of_links(cli, tmp_path, line, output):
    (tmp_path / "loop").symlink_to("loop")
    done = cli(*shlex.split(line), output)
    assert (done.status, done.err) == (2, f"error: {output}: {os.strerror(errno.ELOOP)}\n")


@pytest.mark.parametrize("form", writers.FORMATS)
def test_a_trace_in_a_folder_whose_name_is_not_utf_8(cli, tmp_path, form):
    writers.FORMATS[form](pipeline(), tmp_path / "job" / NOT_UTF_8)
    run = f"{NOT_UTF_8}/run"
    for _ in range(2):
        assert cli("ingest", "job", "-o", run, "--force", "--json").json["directory"] == "caf\\xe9/run"
    assert not list((tmp_path / run).glob("earlier-*"))
    for given in ("job", run):
        assert cli("check", given, "kernel_count == 3", "--json", "--junit", f"{NOT_UTF_8}/x.xml").status == 0
    assert cli("report", run, "-o", f"{NOT_UTF_8}/x.html").status == 0


def test_recording_with_a_folder_whose_name_is_not_utf_8(cli, rocprofv3):
    assert cli("record", "-o", NOT_UTF_8, "--json", "--", "true").json["directory"] == "caf\\xe9"
    done = cli("sweep", "--env", f"DATA=a,{NOT_UTF_8}", "--json", "--", "true")
    assert done.status == 0 and len(done.json["rows"]) == 2


def test_the_next_command_can_be_pasted_whatever_the_folders_name(cli):
    assert "analyze $'caf\\xe9'" in cli("ingest", "trace", "-o", NOT_UTF_8).out


def test_a_pattern_that_is_not_utf_8(cli):
    done = cli("analyze", "trace", "--comm", NOT_UTF_8, "--json")
    assert done.status == 2 and "is not UTF-8" in done.err


@pytest.mark.parametrize(
    ("line", "status"), [(f"check trace {PASSES} <&- >&- 2>&-", 0), (f"check trace {FAILS} --json >&-", 1)]
)
def test_a_closed_stdout_leaves_the_verdict(shell, line, status):
    assert shell(line).returncode == status


@pytest.mark.parametrize("stderr", ["2>&-", pytest.param("2>/dev/full", marks=needs_dev_full)])
def test_a_useless_stderr_leaves_the_json(shell, stderr):
    done = shell(f"run transpose --backend sim --json {stderr}")
    assert done.returncode == 0 and json.loads(done.stdout)["metrics"]["kernel_count"] == 2


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (f"check trace {PASSES} --markdown /dev/stdout", 0),
        (f"check trace {FAILS} --junit /dev/stdout --json", 1),
        ("export trace -o /dev/stdout", 0),
        ("--help", 0),
        ("check --no-such-option 2>&1", 2),
    ],
)
def test_a_reader_that_has_gone_leaves_the_status(shell, unread_pipe, line, status):
    assert shell(line, stdout=unread_pipe).returncode == status


@pytest.mark.parametrize("error", [BrokenPipeError, EOFError])
def test_a_connection_that_breaks_is_no_verdict(cli, monkeypatch, error):
    def broken(*_):
        raise error(errno.EPIPE, "to a worker")

    monkeypatch.setattr(Pool, "map", broken)
    done = cli("check", "trace", "span < 1ns")
    assert done.status == 2 and "to a worker" in done.err


def test_markdown_on_a_redirected_stdout_overwrites_nothing(shell, tmp_path):
    line = f"check trace {PASSES} --markdown /dev/stdout"
    piped = shell(line).stdout
    assert piped.startswith(b"### hipstream-trace") and piped.endswith(b"1 passed.\n")
    shell(f"{line} > log")
    shell(f"check trace {PASSES} --markdown /dev/fd/1 >> log")
    assert (tmp_path / "log").read_bytes() == 2 * piped


def test_an_unreadable_folder_is_named_and_stops_no_search(cli, tmp_path, monkeypatch):
    def iterdir(folder, real=Path.iterdir):
        if folder.name == "lost+found":  # permissions would not stop root
            raise PermissionError(errno.EACCES, "Permission denied", str(folder))
        return real(folder)

    (tmp_path / "trace/lost+found").mkdir()
    (tmp_path / "trace/loop").symlink_to("loop")
    monkeypatch.setattr(Path, "iterdir", iterdir)
    assert cli("check", "trace", "kernel_count == 3").status == 0
    assert "lost+found" in cli("analyze", "trace", "--json").out


@needs_dev_full
@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"check trace {PASSES} > /dev/full", "standard output"),
        (f"check trace {FAILS} --junit /dev/full", "/dev/full"),
    ],
)
def test_a_full_disk_is_no_verdict(shell, line, name):
    done = shell(line)
    assert (done.returncode, done.stderr.decode()) == (2, f"error: {name}: No space left on device\n")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("ingest trace -o run", "run/raw/100_results.db"),
        ("report trace -o page.html", "page.html"),
        ("export trace -o timeline", "timeline"),
    ],
)
def test_a_write_without_room_names_its_file_and_leaves_nothing(shell, tmp_path, line, name):
    done = shell(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)), env=without_bytecode())
    assert (done.returncode, done.stderr.decode()) == (2, f"error: {name}: {os.strerror(errno.EFBIG)}\n")
    assert [path.name for path in tmp_path.iterdir()] == ["trace"]


def without_bytecode():
    """Under a limit on file sizes, Python would leave truncated .pyc files."""
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
