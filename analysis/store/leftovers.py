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
        with suppress(OSError):
            for path in sorted(entry for entry in folder.iterdir() if _HIDDEN.fullmatch(entry.name)):
                with claimed(path) as abandoned:
                    found += [f"A command that was killed left {path}. {_holds(path)}"] if abandoned else []
    return found


def _holds(path: Path) -> str:
    if not path.is_dir():
        return "It holds an unfinished output, and can be deleted."
    files = sorted((file for file in path.rglob("*") if file.is_file()), key=lambda file: -file.stat().st_size)
    if not (size := sum(file.stat().st_size for file in files)):
        return "It holds no data, and can be deleted."
    names = ", ".join(str(file.relative_to(path)) for file in files[:_FILES_NAMED])
    return (
        f"It holds {size:,} bytes in {len(files):,} file(s), such as {names}. "
        "Ingest its raw/ folder to keep the trace, and then delete it."
    )
