"""From the paths that a user gives to a trace set: walking folders for run directories and profilers' files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.ranks.pool import Pool
from hipstream_trace.analysis.ranks.trace_set import TraceSet
from hipstream_trace.analysis.readers.discover import discover, natural_order, relative, siblings
from hipstream_trace.analysis.readers.parsing.files import FileError
from hipstream_trace.analysis.store.group import is_group_directory, read_group
from hipstream_trace.analysis.store.layout import LAYOUTS
from hipstream_trace.analysis.store.manifest import MANIFEST_NAME, is_run_directory, read_manifest
from hipstream_trace.analysis.store.source import StoredSource


def open_repeats(paths: Sequence[Path], selection: Selection | None = None, pool: Pool | None = None) -> list[TraceSet]:
    """A set per repeat. Anything but a folder of repeats is one set."""
    if len(paths) == 1 and is_group_directory(paths[0]):
        group = read_group(paths[0])
        if group.hipstream_runs == "repeats" and group.runs:
            repeats = [open_trace_set([paths[0] / Path(name).name], selection, pool) for name in group.runs]
            return [replace(repeat, complete=repeat.complete and group.complete) for repeat in repeats]
    return [open_trace_set(paths, selection, pool)]


def open_trace_set(paths: Sequence[Path], selection: Selection | None = None, pool: Pool | None = None) -> TraceSet:
    paths = [_absolute(path) for path in paths]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    files, directories = _contents(paths)
    found = discover(files, root)
    if not found.sources and not directories:
        others = f" among its {len(found.passed_over):,} file(s)" if found.passed_over else ""
        nothing = FileError(paths[0], f"found no kernel, copy or call trace{others}. Record with --kernel-trace.")
        raise found.refusals[0] if found.refusals else nothing

    manifests = {directory: read_manifest(directory) for directory in directories}
    alone = manifests[directories[0]] if len(directories) == 1 and not found.sources else None
    stored = [
        StoredSource(
            directory=directory,
            format_version=manifest.format_version,
            partition=process.label,
            process=process if alone else replace(process, source=f"{relative(directory, root)}/{process.source}"),
        )
        for directory, manifest in manifests.items()
        for process in manifest.processes
    ]
    started = sum(manifest.run is not None for manifest in manifests.values())
    return TraceSet(
        sources=[*found.sources, *stored],
        root=root,
        passed_over=alone.passed_over if alone else found.passed_over,
        inputs=[file for source in found.sources for file in source.files]
        + [directory / name for directory in directories for name in (MANIFEST_NAME, "raw", *LAYOUTS)],
        run=alone.run if alone else None,
        complete=all(manifest.complete for manifest in manifests.values()),
        separate_runs=started if started > 1 else 0,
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


def _contents(paths: Sequence[Path]) -> tuple[dict[Path, bool], list[Path]]:
    """Each file once, with whether the user named it; and each run directory once."""
    named = [path for path in paths if path.is_file()]
    visited: set[Path] = set()
    others = [entry for path in paths for entry in (_walk(path, visited) if path.is_dir() else siblings(path))]
    distinct: dict[Path, Path] = {}
    for entry in named + others:
        distinct.setdefault(entry.resolve(), entry)
    files = dict.fromkeys((entry for entry in distinct.values() if not entry.is_dir()), False)
    files |= {file: True for file in named if file in files}
    return files, [entry for entry in distinct.values() if entry not in files]


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    if is_run_directory(folder):
        yield folder
        return
    only_runs = is_group_directory(folder)
    for entry in sorted(folder.iterdir(), key=natural_order):
        if entry.name.startswith(".") or entry.name == "__MACOSX" or (only_runs and entry.is_file()):
            continue
        if entry.is_dir():
            yield from _walk(entry, visited)
        elif entry.is_file():
            yield entry
