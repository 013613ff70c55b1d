"""Which files of a folder this tool wrote. Nothing else is ever deleted."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from hipstream_trace.analysis.model.units import path_text
from hipstream_trace.analysis.readers.discover import siblings
from hipstream_trace.analysis.store.group import GROUP_NAME, SWEEP_TABLE, is_group_directory, read_group
from hipstream_trace.analysis.store.layout import EMPTY_TABLE, STORED, partition
from hipstream_trace.analysis.store.manifest import INCOMPLETE_NAME, MANIFEST_NAME, is_signed, read_manifest
from hipstream_trace.errors import TraceError

_REPORT, _TIMELINE = "report.html", "timeline.pftrace"
_OF_GROUP = {"all": (), "repeats": (_REPORT,), "sweep": (_REPORT, SWEEP_TABLE)}

Stamp: TypeAlias = tuple[int, int, int]
"""Differs once a file has been written again."""


def own_files(folder: Path) -> set[Path] | None:
    """Relative to the folder. None unless it is provably a run directory, or a group of them."""
    try:
        if is_group_directory(folder):
            group = read_group(folder)
            members = [Path(Path(name).name) for name in group.runs]
            inner = {member / file for member in members if member.name for file in own_files(folder / member) or ()}
            return inner | set(map(Path, (GROUP_NAME, *_OF_GROUP[group.hipstream_runs])))
        manifest = read_manifest(folder) if is_signed(folder) else None
    except TraceError:
        return None
    if manifest is None:
        return None
    files = {Path(MANIFEST_NAME), *(Path(table, EMPTY_TABLE) for table in STORED)}
    files |= {partition(Path(), table, process.label) for table in STORED for process in manifest.processes}
    files |= set(map(Path, (_REPORT, _TIMELINE, INCOMPLETE_NAME) if manifest.run else ()))
    if manifest.raw_files is not None:
        return files | {Path("raw", name) for name in manifest.raw_files}
    # Version 1 names only each process's main file.
    mains = [folder / "raw" / re.sub(r"#\d+$", "", process.source) for process in manifest.processes]
    raw = [file for main in mains if main.is_file() for file in (main, *siblings(main))]
    return files | {file.relative_to(folder) for file in raw}


def files_under(folder: Path) -> list[Path]:
    """Relative to the folder. A link is a file: nothing behind it is ours."""
    return [
        Path(parent, name).relative_to(folder)
        for parent, folders, files in os.walk(folder)
        for name in (*files, *(inner for inner in folders if Path(parent, inner).is_symlink()))
    ]


def stamp(file: Path) -> Stamp | None:
    with suppress(OSError):
        status = file.lstat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def own_stamps(folder: Path) -> dict[Path, Stamp | None]:
    """Taken before a program runs, since it may write a file of its own under one of our names."""
    if not (own := own_files(folder)):
        return {}
    return {file: stamp(folder / file) for file in files_under(folder) if own & {file, Path(path_text(file))}}


def delete_unchanged(folder: Path, stamps: dict[Path, Stamp | None]) -> None:
    """With the folders that this empties. What cannot be deleted stays."""
    for file in (file for file in stamps if stamp(folder / file) == stamps[file]):
        with suppress(OSError):
            (folder / file).unlink()
            for parent in file.parents[:-1]:
                (folder / parent).rmdir()


def move_into(source: Path, target: Path) -> None:
    """All that overwrites nothing, and can be moved. The source goes if that empties it."""
    for entry in list(source.iterdir()):
        there = target / entry.name
        with suppress(OSError):
            if not os.path.lexists(there):
                entry.rename(there)
            elif entry.is_dir() and there.is_dir() and not entry.is_symlink():
                move_into(entry, there)
    with suppress(OSError):
        source.rmdir()
