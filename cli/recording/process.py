"""Running a child to its end, or stopping it so that its tracer can still write."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.errors import RunError

GRACE_SECONDS = {"hip": 10, "cuda": 120, "sim": 10}
"""How long a stopped child may go without writing to its trace before it is killed. CUPTI writes only at the end."""
_STDERR = 2
Notify = Callable[[str], None]


@dataclass(frozen=True)
class Failure:
    message: str
    interrupted: bool = False


def supervise(
    plan: Plan, command: list[str], environment: Mapping[str, str], trace: Path, notify: Notify
) -> Failure | None:
    timeout, grace = plan.timeout, GRACE_SECONDS[plan.backend]
    try:
        # A session of its own: Ctrl-C reaches only us, and one signal reaches all its descendants.
        child = subprocess.Popen(
            command, env=environment, stdout=_STDERR if plan.quiet else None, start_new_session=True
        )
    except OSError as error:
        raise RunError(f"{command[0]} cannot be started: {error.strerror}") from None
    try:
        status = child.wait(timeout)
    except subprocess.TimeoutExpired:
        _stop(child, trace, grace, notify)
        return Failure(f"{plan.name} timed out after {timeout:g} s, and was stopped")
    except KeyboardInterrupt:
        _stop(child, trace, grace, notify)
        return Failure(f"{plan.name} was interrupted", interrupted=True)
    if status < 0:
        return Failure(f"{plan.name} was killed by signal {-status} ({signal.strsignal(-status)})")
    return Failure(f"{plan.name} exited with status {status}") if status else None


def _stop(child: "subprocess.Popen[bytes]", trace: Path, grace: float, notify: Notify) -> None:
    if not hasattr(os, "killpg"):
        child.kill()
        return
    # The loop ends when no member of the group is left. A second Ctrl-C ends it too.
    with suppress(ProcessLookupError, PermissionError, KeyboardInterrupt):
        os.killpg(child.pid, signal.SIGTERM)
        notify("Stopping it, and waiting for its trace. Ctrl-C gives the trace up.")
        written, deadline = _size(trace), time.monotonic() + grace
        while time.monotonic() < deadline:
            time.sleep(0.05)
            child.poll()
            os.killpg(child.pid, 0)
            if written != (written := _size(trace)):
                deadline = time.monotonic() + grace
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):  # a process stuck in the GPU's driver cannot even be killed
        child.wait(5)


def _size(folder: Path) -> int:
    size = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size
