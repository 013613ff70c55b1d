"""The hidden files and folders in which outputs grow, and finding those that a killed command left."""

import os
import re
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HIDDEN = re.compile(r"\..*\.(?:partial|replaced)-[0-9a-f]{8}", re.DOTALL)
_FILES_NAMED = 3
SCRATCH = ".scratch-"
"""Starts the name of a folder that is there only while a recorded program runs."""


def hidden_beside(path: Path, role: str) -> Path:
    """Hidden, so that a search for traces passes over it."""
    return path.with_name(f".{path.name[:50]}.{role}-{uuid.uuid4().hex[:8]}")


@contextmanager
def claimed(path: Path) -> Iterator[bool]:
    """Locks it for as long as this process lives. False if a running command holds it."""
    if sys.platform == "win32":
        yield True
        return
    import fcntl

    handle, free = os.open(path, os.O_RDONLY), True
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # some network file systems have no locks
            free = not isinstance(error, BlockingIOError)
        yield free
    finally:
        os.close(handle)


def leftovers(folders: Iterable[Path]) -> list[str]:
    """A sentence about each."""
    found = []
    for folder in {os.path.realpath(folder): folder for folder in folders}.values():
        hidden = []
        with suppress(OSError):
            hidden = sorted(entry for entry in folder.iterdir() if _HIDDEN.fullmatch(entry.name))
        for path in hidden:
            with suppress(OSError), claimed(path) as abandoned:
                found += [f"A command that was killed left {path}. {_holds(path)}"] if abandoned else []
    return found


def _holds(path: Path) -> str:
    if not path.is_dir():
        return "It holds an unfinished output, and can be deleted."
    files = sorted((file for file in path.rglob("*") if file.is_file()), key=lambda file: -file.stat().st_size)
    size = sum(file.stat().st_size for file in files)
    names = ", ".join(str(file.relative_to(path)) for file in files[:_FILES_NAMED])
    content = f"It holds {size:,} bytes in {len(files):,} file(s), such as {names}." if size else "It holds no data."
    return f"{content} {_advice(path, files)}"


def _advice(path: Path, files: list[Path]) -> str:
    if path.suffix.startswith(".replaced-"):
        return "It is the folder that was being replaced. Take any files of your own out before you delete it."
    # A recorded program has a session of its own, so it outlives the command.
    running = "Its program may still be running, and write a trace there. " if any(path.rglob(f"{SCRATCH}*")) else ""
    folders = (folder for pattern in ("raw", "*/raw", "*/*/raw") for folder in sorted(path.glob(pattern)))
    if traces := [str(folder) for folder in folders if any(folder in file.parents for file in files)]:
        more = f" and {len(traces) - 1} more like it" if traces[1:] else ""
        return f"{running}To keep the trace, ingest {traces[0]}{more}. Then delete it."
    return f"{running}If not, it can be deleted." if running else "It can be deleted."
