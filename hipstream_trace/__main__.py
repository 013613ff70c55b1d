"""The start of the command's own process, with settings that a library must not make for its users."""

import atexit
import gc
import os
import sys

from hipstream_trace.cli import interrupts

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class _WithoutPandas:
    """pyarrow imports pandas whenever it can, which takes longer than most commands, and none of them needs it."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def start() -> None:
    status: str | int | None = None
    # It runs last. The interpreter's own shutdown would wait for a query that does not heed its interrupt.
    atexit.register(lambda: status == interrupts.STATUS and os._exit(interrupts.STATUS))
    try:
        interrupts.listen()
        sys.unraisablehook = interrupts.repeat_if_lost
        _reopen_closed_streams()
        _tune_for_speed()
        from hipstream_trace.cli.main import main

        main()
    except SystemExit as stop:
        status = stop.code
    except BaseException as error:
        # Python's own status for an error is 1, which CI would read as a failed assertion.
        status = interrupts.STATUS if isinstance(error, KeyboardInterrupt) or interrupts.happened() else 2
        if status == 2:
            sys.excepthook(*sys.exc_info())
            sys.stderr.write("error: hipstream-trace has a bug. Please report the lines above.\n")
    interrupts.ignore()
    _flush_or_drop()
    gc.freeze()  # or Python's exit searches every module for cycles
    sys.exit(status)


def _tune_for_speed() -> None:
    import ctypes
    import platform

    sys.meta_path.insert(0, _WithoutPandas)
    # Not through os.environ, which a recorded program inherits. There is no linear algebra to start threads for.
    os.putenv("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(1_000_000)  # importing and decoding make many objects, and no cycles
    if platform.libc_ver()[0] == "glibc":
        # One heap for NumPy and Arrow, which reuses freed columns: faulting in new pages is a third of the time.
        os.putenv("ARROW_DEFAULT_MEMORY_POOL", os.environ.get("ARROW_DEFAULT_MEMORY_POOL", "system"))
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 64 << 20), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, size)


def _reopen_closed_streams() -> None:
    """Otherwise the first file that is opened takes a closed stream's number, and gets what is printed."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))


def _flush_or_drop() -> None:
    """If Python's last flush fails, it replaces the exit status with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


if __name__ == "__main__":
    start()
