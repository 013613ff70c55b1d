"""From the paths that a user gives to a trace set: walking folders for run directories and profilers' files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.readers.discover import discover, natural_order, rank_in, relative, siblings
from hipstream_trace.analysis.readers.parsing.files import FileError
from hipstream_trace.analysis.readers.parsing.sqlite_file import journals
from hipstream_trace.analysis.results import PassedOver
from hipstream_trace.analysis.store.group import GROUP_NAME, is_group_directory, read_group
from hipstream_trace.analysis.store.layout import STORED
from hipstream_trace.analysis.store.manifest import (
    INCOMPLETE_NAME,
    MANIFEST_NAME,
    is_run_directory,
    is_signed,
    read_manifest,
)
from hipstream_trace.analysis.store.source import StoredSource
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.errors import TraceError


def open_repeats(paths: Sequence[Path], selection: Selection | None = None, pool: Pool | None = None) -> list[TraceSet]:
    """A set per repeat. Anything but a folder of repeats is one set."""
    if len(paths) == 1 and is_group_directory(paths[0]):
        group = read_group(paths[0])
        if group.hipstream_runs == "repeats" and group.runs:
            repeats = [open_trace_set([paths[0] / Path(name).name], selection, pool) for name in group.runs]
            return [
                replace(
                    repeat, complete=repeat.complete and group.complete, inputs=[*repeat.inputs, paths[0] / GROUP_NAME]
                )
                for repeat in repeats
            ]
    return [open_trace_set(paths, selection, pool)]


def open_trace_set(paths: Sequence[Path], selection: Selection | None = None, pool: Pool | None = None) -> TraceSet:
    paths = [_absolute(path) for path in paths]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    walk = _Walk(complete=not any(map(_lies_in_failed_run, paths)))
    files, directories = walk.contents(paths)
    found = discover(files, root)
    if not found.sources and not directories:
        others = f" among its {len(found.passed_over):,} file(s)" if found.passed_over else ""
        nothing = FileError(paths[0], f"found no kernel, copy or call trace{others}. Record with --kernel-trace.")
        raise found.refusals[0] if found.refusals else nothing

    manifests = {directory: read_manifest(directory) for directory in directories}
    alone = manifests[directories[0]] if len(directories) == 1 and not found.sources else None
    started = [directory for directory, manifest in manifests.items() if manifest.run]
    stored, passed_over = [], found.passed_over if not alone else []
    for directory, manifest in manifests.items():
        prefix = "" if alone else f"{relative(directory, root)}/"
        passed_over += [msgspec.structs.replace(entry, file=prefix + entry.file) for entry in manifest.passed_over]
        for process in manifest.processes:
            placed = replace(
                process, source=prefix + process.source, run=prefix if manifest.run and started[1:] else ""
            )
            stored.append(StoredSource(directory, manifest.format_version, partition=process.label, process=placed))
    holding = {
        parent for path in (*(source.files[0] for source in found.sources), *directories) for parent in path.parents
    }
    passed_over += [
        PassedOver.of(relative(folder, root), "the folder holds no trace", likely_trace=True)
        for folder in walk.rank_folders
        if folder not in holding
        and any(other.parent == folder.parent and other in holding for other in walk.rank_folders)
    ]
    return TraceSet(
        sources=[*found.sources, *stored],
        root=root,
        passed_over=passed_over,
        inputs=[part for source in found.sources for file in source.files for part in (file, *journals(file).values())]
        + [directory / name for directory in directories for name in (MANIFEST_NAME, "raw", *STORED)]
        + walk.lists,
        run=alone.run if alone else None,
        complete=walk.complete and all(manifest.complete for manifest in manifests.values()),
        separate_runs=len(started) if started[1:] else 0,
        selection=selection or Selection(),
        pool=pool or Pool(),
    )


def _absolute(path: Path) -> Path:
    """Because a cluster's workers have another current folder. A linked file stays among its siblings."""
    if not (path.is_file() or path.is_dir()):
        raise FileError(path, "it is not a regular file" if path.exists() else "no such file or folder")
    if path.name == MANIFEST_NAME and is_run_directory(path.parent):
        path = path.parent
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _lies_in_failed_run(path: Path) -> bool:
    """The raw files of a program that failed are no more complete for being named directly."""
    for folder in (path, *path.parents):
        with suppress(OSError, TraceError):
            if (folder / INCOMPLETE_NAME).exists():
                return True
            if folder.name == "raw" and is_signed(folder.parent):
                return not read_manifest(folder.parent).complete
    return False


@dataclass
class _Walk:
    complete: bool
    rank_folders: list[Path] = field(default_factory=list)
    lists: list[Path] = field(default_factory=list)
    """Of the folders of runs."""
    visited: set[Path] = field(default_factory=set)
    runs: set[Path] = field(default_factory=set)

    def contents(self, paths: Sequence[Path]) -> tuple[dict[Path, bool], list[Path]]:
        """Each file once, with whether the user named it; and each run directory once."""
        named = [path for path in paths if path.is_file()]
        others = [entry for path in paths for entry in (self._below(path) if path.is_dir() else siblings(path))]
        distinct: dict[str, Path] = {}
        for entry in named + others:
            distinct.setdefault(os.path.realpath(entry), entry)
        files = dict.fromkeys((entry for entry in distinct.values() if entry not in self.runs), False)
        files |= {file: True for file in named if file in files}
        return files, [entry for entry in distinct.values() if entry in self.runs]

    def _below(self, folder: Path) -> Iterator[Path]:
        """A folder that cannot be opened and a broken link are given as files, to be passed over by name."""
        if folder.resolve() in self.visited:
            return
        self.visited.add(folder.resolve())
        try:
            entries = sorted(folder.iterdir(), key=natural_order)
            is_run, is_group = is_run_directory(folder), is_group_directory(folder)
        except PermissionError:
            yield folder
            return
        if is_run:
            self.runs.add(folder)
            yield folder
            return
        if is_group:
            group = read_group(folder)
            self.lists.append(folder / GROUP_NAME)
            self.complete &= group.complete and all((folder / Path(name).name).is_dir() for name in group.runs)
        self.rank_folders += [folder] if rank_in(folder.name) is not None else []
        for entry in entries:
            self.complete &= entry.name != INCOMPLETE_NAME
            if entry.name.startswith(".") or entry.name in ("__MACOSX", INCOMPLETE_NAME):
                continue
            if os.path.isdir(entry):  # noqa: PTH112 - Path.is_dir raises where it may not look
                yield from self._below(entry)
            elif not is_group and (entry.is_symlink() or entry.is_file()):
                yield entry
