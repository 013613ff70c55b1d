"""Running a child to its end, or stopping it so that its tracer can still write."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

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
        # A session of its own: Ctrl-C reaches only us.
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


class _Family:
    """A process and its descendants, remembered so that none is lost when its parent ends."""

    def __init__(self, pid: int) -> None:
        self._members: set[psutil.Process] = set()
        for process in psutil.process_iter():
            with suppress(OSError):  # those whose parent has ended already are still in its session
                if process.pid == pid or (hasattr(os, "getsid") and os.getsid(process.pid) == pid):
                    self._members.add(process)

    def living(self) -> set[psutil.Process]:
        found = set()
        for process in self._members:
            with suppress(psutil.Error):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    found |= {process, *(() if process in found else process.children(recursive=True))}
        self._members = found
        return found

    def signal(self, send: Callable[[psutil.Process], None]) -> None:
        """Parents first, so that none goes on because its child has died."""
        for process in sorted(self.living(), key=lambda process: (process.create_time(), process.pid)):
            with suppress(psutil.Error):
                send(process)


def _stop(child: "subprocess.Popen[bytes]", trace: Path, grace: float, notify: Notify) -> None:
    """torchrun gives each worker a process group of its own, and rocprofv3 passes no signal on, but waits for all."""
    family = _Family(child.pid)
    with suppress(KeyboardInterrupt):  # a second Ctrl-C gives up
        family.signal(psutil.Process.terminate)
        notify("Stopping it, and waiting for its trace. Ctrl-C gives the trace up.")
        written, deadline = _size(trace), time.monotonic() + grace
        while time.monotonic() < deadline and family.living():
            time.sleep(0.05)
            if written != (written := _size(trace)):
                deadline = time.monotonic() + grace
    family.signal(psutil.Process.kill)
    with suppress(subprocess.TimeoutExpired):  # a process stuck in the GPU's driver cannot even be killed
        child.wait(5)


def _size(folder: Path) -> int:
    size = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size
