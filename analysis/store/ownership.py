"""Which files of a folder this tool wrote. Nothing else is ever deleted."""

import os
import re
from contextlib import suppress
from pathlib import Path

from hipstream_trace.analysis.model.units import path_text
from hipstream_trace.analysis.readers.discover import siblings
from hipstream_trace.analysis.store.group import GROUP_NAME, is_group_directory, read_group
from hipstream_trace.analysis.store.layout import EMPTY_TABLE, STORED, partition
from hipstream_trace.analysis.store.manifest import INCOMPLETE_NAME, MANIFEST_NAME, is_signed, read_manifest
from hipstream_trace.errors import TraceError

_REPORT, _TIMELINE, _SWEEP = "report.html", "timeline.pftrace", "sweep.parquet"


def own_files(folder: Path) -> set[Path] | None:
    """Relative to the folder. None unless it is provably a run directory, or a group of them."""
    try:
        if is_group_directory(folder):
            members = [Path(Path(name).name) for name in read_group(folder).runs]
            inner = {member / file for member in members if member.name for file in own_files(folder / member) or ()}
            return inner | set(map(Path, (GROUP_NAME, _REPORT, _SWEEP)))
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


def delete_own(folder: Path, own: set[Path]) -> None:
    """With the folders that this empties."""
    for file in (file for file in files_under(folder) if own & {file, Path(path_text(file))}):
        (folder / file).unlink()
        for parent in file.parents[:-1]:
            with suppress(OSError):
                (folder / parent).rmdir()


def move_into(source: Path, target: Path) -> None:
    """All that overwrites nothing. The source goes if that empties it."""
    for entry in list(source.iterdir()):
        there = target / entry.name
        if not os.path.lexists(there):
            entry.rename(there)
        elif entry.is_dir() and there.is_dir() and not entry.is_symlink():
            move_into(entry, there)
    with suppress(OSError):
        source.rmdir()
