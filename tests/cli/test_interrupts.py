"""Ctrl-C goes to the whole process group. The command ends with 130, says nothing and leaves nothing."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.cli.test_nothing_lost import PATIENCE_SECONDS, wait_for
from tests.support import jobs
from tests.support.scene import pipeline
from tests.support.tools import COMMAND


def interrupt(folder, words, ready):
    (scratch := folder / "tmp").mkdir()
    before = set(folder.rglob("*"))
    with subprocess.Popen(
        words,
        cwd=folder,
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            ready(psutil.Process(command.pid))
            os.killpg(command.pid, signal.SIGINT)
            errors = command.communicate(timeout=PATIENCE_SECONDS)[1]  # it ends when the last worker does
        finally:
            with suppress(ProcessLookupError):
                os.killpg(command.pid, signal.SIGKILL)
    assert (command.returncode, errors.decode().strip()) == (130, "") and set(folder.rglob("*")) == before


@pytest.mark.parametrize(
    "endless",
    [
        "SELECT count(*) FROM kernels, range(1e15::BIGINT) WHERE hash(range + id) = 1",
        "SELECT levenshtein(repeat('a', 3000000), repeat('b', 3000000))",
    ],
)
def test_in_a_query(save, tmp_path, endless):
    def running(command):
        wait_for(lambda: any((tmp_path / "tmp").iterdir()))
        time.sleep(1)

    interrupt(tmp_path, [*COMMAND, "query", save(pipeline()), endless], running)


@pytest.mark.parametrize(
    "loading",
    [
        "time.sleep(600)",
        "try: time.sleep(600)\nexcept KeyboardInterrupt: raise ImportError('as a compiled module does') from None",
        "class Slow:\n def __del__(self): time.sleep(600)\nSlow()\nwhile True: time.sleep(0.01)",
    ],
    ids=["plain", "turned into an error", "dropped by a finalizer"],
)
def test_during_start_up(tmp_path, loading):
    (tmp_path / "typer.py").write_text(f"import os, time\nos.chmod('typer.py', 0o400)\n{loading}")

    def importing(_):
        wait_for(lambda: (tmp_path / "typer.py").stat().st_mode & 0o777 == 0o400)
        time.sleep(0.2)

    interrupt(tmp_path, [sys.executable, "-B", *COMMAND[1:], "list"], importing)


def test_while_a_worker_starts(tmp_path):
    jobs.job(tmp_path / "job", [{}] * 4)

    def spawning(command):
        wait_for(lambda: len(command.children()) > 1)  # the first is Python's resource tracker

    interrupt(tmp_path, [*COMMAND, "ingest", "job", "-o", "run", "--jobs", "4"], spawning)
