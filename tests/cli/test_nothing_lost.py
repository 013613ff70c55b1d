"""Once a program has run, nothing costs its trace or the files that it wrote."""

import os
import select
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import hipstream_trace
from hipstream_trace.cli.recording import recorder, series
from tests.support.scene import pipeline
from tests.support.tools import COMMAND, PROJECT, contents

PATIENCE_SECONDS = 120  # only so that a broken product fails, and does not hang


def holds_the_trace(folder):
    return hipstream_trace.load(folder).metrics()["kernel_count"] == 3


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def recording(folder, *options, **streams):
    """A `record` whose program has started, and runs until the block ends."""
    script = "touch started; until [ -e finish ]; do sleep 0.05; done"
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | streams
    with subprocess.Popen([*COMMAND, "record", *options, "--", "sh", "-c", script], cwd=folder, **streams) as command:
        try:
            wait_for((folder / "started").exists)
            yield command
        finally:
            (folder / "finish").touch()


def test_a_program_may_write_into_the_output_folder(cli, rocprofv3, tmp_path):
    done = cli("record", "-o", "r", "--", "sh", "-c", "mkdir -p r/raw; echo hi > r/train.log; echo ho > r/raw/more")
    assert done.status == 0 and holds_the_trace(tmp_path / "r")
    assert [(tmp_path / "r" / name).read_text() for name in ("train.log", "raw/more")] == ["hi\n", "ho\n"]


@pytest.mark.parametrize("name", ["report.html", "manifest.json"])
@pytest.mark.parametrize("again", [False, True])
def test_a_programs_file_with_one_of_our_names_is_kept(cli, rocprofv3, tmp_path, name, again):
    if again:
        cli("record", "-o", "r", "--", "true")
    done = cli("record", "-o", "r", "--force", "--", "sh", "-c", f"mkdir -p r; echo mine > r/{name}")
    (aside,) = (tmp_path / "r").glob("earlier-files-*")
    assert done.status == 0 and holds_the_trace(tmp_path / "r")
    assert contents(aside) == {Path(name): b"mine\n"} and aside.name in done.err


@pytest.mark.parametrize("script", ["echo mine > r", "mkdir data; echo mine > data/x; ln -s data r"])
def test_a_program_that_takes_the_outputs_name(cli, rocprofv3, tmp_path, script):
    done = cli("record", "-o", "r", "--", "sh", "-c", script)
    (kept,) = tmp_path.glob("r-kept-*")
    assert done.status == 2 and kept.name in done.err and holds_the_trace(kept)
    assert (tmp_path / ("data/x" if "data" in script else "r")).read_text() == "mine\n"


@pytest.mark.parametrize("force", [(), ("--force",)])
def test_the_loser_of_two_recordings_is_kept_beside_the_winner(cli, rocprofv3, tmp_path, force):
    if force:
        cli("record", "-o", "r", "--", "true")
    winner = shlex.join([*COMMAND, "record", "-o", "r", *force, "--", "echo", "winner"])
    done = cli("record", "-o", "r", *force, "--", "sh", "-c", f"{winner} && cp -r r as-won")
    (kept,) = tmp_path.glob("r-kept-*")
    assert done.status == 2 and kept.name in done.err and holds_the_trace(kept)
    assert contents(tmp_path / "r") == contents(tmp_path / "as-won")
    assert "was killed" not in done.err  # a command that still runs has left nothing


@pytest.mark.parametrize(("module", "step"), [(recorder, "write_run"), (series, "gather")])
@pytest.mark.parametrize(("error", "status"), [(MemoryError, 2), (KeyboardInterrupt, 130)])
def test_a_failure_after_the_program_keeps_its_trace(
    cli, rocprofv3, tmp_path, monkeypatch, module, step, error, status
):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(module, step, fail)
    done = cli("record", "-o", "r", "--", "true")
    (kept,) = tmp_path.glob("r-raw-*")
    assert done.status == status and kept.name in done.err and holds_the_trace(kept)


def test_a_terminal_that_hangs_up_does_not_cost_the_trace(rocprofv3, tmp_path):
    terminal, its_device = os.openpty()
    heeds_hangups = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with recording(tmp_path, "-o", "r", stderr=its_device, **heeds_hangups) as command:
        os.close(its_device)
        os.close(terminal)
        command.send_signal(signal.SIGHUP)
        assert command.wait(PATIENCE_SECONDS) == 4
    assert holds_the_trace(tmp_path / "r")


def test_what_a_killed_recording_left_is_named_and_can_be_ingested(cli, rocprofv3, tmp_path):
    with recording(tmp_path, "-o", "out/r", "--repeat", "2") as command:
        command.kill()
        command.wait()
        (left,) = (path.relative_to(tmp_path) for path in tmp_path.glob("out/.r.partial-*"))
        assert f"left {left}. It holds no data. Its program may still be running" in cli("analyze", "out").text
    trace = tmp_path / left / "repeat-1/raw/100_results.db"
    size = Path(os.environ["FAKE_TRACE"]).stat().st_size
    wait_for(lambda: trace.exists() and trace.stat().st_size == size)
    note = cli("analyze", "out/r").text
    assert f"holds {size:,} bytes" in note and f"ingest {left}/repeat-1/raw." in note
    assert cli("ingest", trace.parent, "-o", "saved").status == 0 and holds_the_trace(tmp_path / "saved")
    assert cli("check", "saved", "span > 0ns").status == 3  # nobody saw the program end


def test_a_half_replaced_folder_is_not_called_disposable(cli, save, tmp_path):
    (left := tmp_path / ".r.replaced-0123abcd").mkdir()
    (left / "notes.txt").write_text("mine")
    done = cli("analyze", save(pipeline()), "--json")
    assert done.json["metrics"]["kernel_count"] == 3
    assert "notes.txt" in done.err and "Take any files of your own out" in done.err


def announce_and_stay(pipe):
    with Path(pipe).open("w", buffering=1) as file:
        file.write(f"{os.getpid()}\n")
        signal.pause()


def test_no_worker_outlives_a_killed_command(tmp_path):
    os.mkfifo(pipe := tmp_path / "workers")
    code = (
        f"from hipstream_trace.analysis.traces.pool import Pool; from {__name__} import announce_and_stay;"
        f"Pool(2).map(announce_and_stay, [{str(pipe)!r}] * 2, 0)"
    )
    command = subprocess.Popen([sys.executable, "-c", code], cwd=PROJECT, stderr=subprocess.DEVNULL)
    with pipe.open() as announcements:
        workers = [int(announcements.readline()) for _ in range(2)]
        command.kill()
        command.wait()
        # The pipe ends when the last worker does.
        ended = select.select([announcements], [], [], PATIENCE_SECONDS)[0]
    for worker in () if ended else workers:
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)
    assert ended
