"""Ctrl-C ends a command with status 130, whatever a library makes of it on the way."""

import _thread
import signal
import sys
from typing import Any, NoReturn

STATUS = 130
_seen: list[int] = []


def listen() -> None:
    """SIGTERM and SIGHUP act like Ctrl-C. One that is ignored, as under nohup, stays so."""
    _seen.clear()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), _interrupt)


def ignore() -> None:
    """For when the command has ended, and its status is settled."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def happened() -> bool:
    """Compiled libraries turn KeyboardInterrupt into errors of their own."""
    return bool(_seen)


def repeat_if_lost(unraisable: Any) -> None:
    """Python drops an exception that is raised in a finalizer."""
    if unraisable.exc_type is KeyboardInterrupt:
        _thread.start_new_thread(_thread.interrupt_main, ())
    else:
        sys.__unraisablehook__(unraisable)


def _interrupt(number: int, _: object) -> NoReturn:
    _seen.append(number)
    raise KeyboardInterrupt
