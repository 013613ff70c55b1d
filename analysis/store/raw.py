"""The raw/ folder: the tracer's files, less the program's environment."""

import gzip
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from hipstream_trace.analysis.readers.environment import without_environment
from hipstream_trace.analysis.readers.parsing.files import FileError, is_gzip
from hipstream_trace.analysis.readers.parsing.sqlite_file import journals
from hipstream_trace.analysis.store.atomic import naming, new_file
from hipstream_trace.analysis.store.ownership import files_under
from hipstream_trace.analysis.store.permissions import restrict_like

Notify: TypeAlias = Callable[[str], None]
_OWNER_ONLY = 0o600


def raw_files(folder: Path) -> list[Path]:
    """Relative to the folder. A database's journal is a part of the database, and not listed."""
    files = files_under(folder)
    logs = {log for file in files for log in journals(folder / file).values()}
    return [file for file in files if folder / file not in logs]


def copy_raw_file(file: Path, target: Path, notify: Notify) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not file.is_file():
        shutil.copyfile(file, target, follow_symlinks=False)
        return
    target.touch()
    restrict_like(target, file)
    try:
        if not _write_cleaned(file, target):
            shutil.copyfile(file, target)
    except FileError as error:
        parts = {Path(f"{target}{ending}"): part for ending, part in {"": file, **journals(file)}.items()}
        _keep_private(list(parts), error, notify)
        for copy, part in parts.items():
            shutil.copyfile(part, copy)


def remove_environment(folder: Path, notify: Notify) -> None:
    """From the files that a tracer wrote for this tool. What a link leads to is the user's, and stays as it is."""
    for file in (folder / name for name in raw_files(folder)):
        if file.is_symlink() or not file.is_file():
            continue
        logs = list(journals(file).values())
        try:
            if _write_cleaned(file, file):
                for log in logs:
                    log.unlink()
        except (FileError, OSError) as error:
            _keep_private([file, *logs], error, notify)


def _write_cleaned(file: Path, target: Path) -> bool:
    with naming(target, target), without_environment(file, target.parent) as cleaned:
        if cleaned:
            with new_file(target) as staging, cleaned.open("rb") as content:  # noqa: SIM117
                with gzip.open(staging, "wb", 3) if is_gzip(file) else staging.open("wb") as output:
                    shutil.copyfileobj(content, output)
        return cleaned is not None


def _keep_private(files: list[Path], error: Exception, notify: Notify) -> None:
    """A damaged database cannot be edited, and may be all that is left of a long run."""
    for file in files:
        file.touch()
        file.chmod(_OWNER_ONLY)
    cause = error.cause if isinstance(error, FileError) else error
    notify(f"note: raw/{files[0].name} may still hold the program's environment, so only you can read it: {cause}")
