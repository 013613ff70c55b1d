"""Filling a run directory from a trace set."""

import shutil
from functools import partial
from pathlib import Path

from hipstream_trace.analysis.model.schema import PREDICTION, Process
from hipstream_trace.analysis.model.units import path_text
from hipstream_trace.analysis.ranks.identity import distinct_and_labelled
from hipstream_trace.analysis.ranks.trace_set import RecordingSource, TraceSet
from hipstream_trace.analysis.readers.discover import RawSource
from hipstream_trace.analysis.readers.parsing.sqlite_file import journals
from hipstream_trace.analysis.results import Run
from hipstream_trace.analysis.store.layout import EMPTY_TABLE, LAYOUTS, STORED, partition, public_table, write_table
from hipstream_trace.analysis.store.manifest import Manifest
from hipstream_trace.analysis.store.ownership import files_under
from hipstream_trace.analysis.store.source import StoredSource


def copy_raw_files(trace_set: TraceSet, directory: Path) -> None:
    (directory / "raw").mkdir()
    for source in trace_set.sources:
        if isinstance(source, RawSource):
            for file in source.files:
                target = directory / "raw" / file.relative_to(trace_set.root)
                target.parent.mkdir(parents=True, exist_ok=True)
                for ending, part in {"": file, **journals(file)}.items():
                    shutil.copyfile(part, f"{target}{ending}")
    for raw in {source.directory / "raw" for source in trace_set.sources if isinstance(source, StoredSource)}:
        for file in files_under(raw):
            target = directory / "raw" / raw.parent.relative_to(trace_set.root) / file
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(raw / file, target, follow_symlinks=(raw / file).is_file())


def write_run(trace_set: TraceSet, directory: Path, run: Run | None = None) -> Manifest:
    """The tables and the manifest, beside the raw/ folder that is already there."""
    # A process's label depends on all the others, so its tables get their final names only at the end.
    parts = directory / ".parts"
    written = trace_set.pool.map(partial(_write_tables, parts), list(enumerate(trace_set.sources)), trace_set.size())
    passed_over = list(trace_set.passed_over)
    kept = distinct_and_labelled([item for of_source in written for item in of_source], passed_over)
    for name, layout in STORED.items():
        for process, part in kept:
            (target := partition(directory, name, process.label)).parent.mkdir(parents=True)
            (part / name).rename(target)
        if not kept:
            write_table(layout.empty_table(), directory / name / EMPTY_TABLE)
    shutil.rmtree(parts, ignore_errors=True)
    processes, run = [process for process, _ in kept], run or trace_set.run
    manifest = Manifest(
        complete=trace_set.complete and not (run and run.failure),
        simulated=any(process.simulated for process in processes) or bool(run and run.backend == "sim"),
        predicted=any(process.format == PREDICTION for process in processes),
        run=run,
        processes=processes,
        passed_over=passed_over,
        raw_files=sorted(path_text(file.as_posix()) for file in files_under(directory / "raw")),
    )
    manifest.write(directory)
    return manifest


def _write_tables(parts: Path, numbered: tuple[int, RecordingSource]) -> list[tuple[Process, str, Path]]:
    number, source = numbered
    written = []
    for index, recording in enumerate(source.read()):
        part = parts / f"{number}-{index}"
        for name in LAYOUTS:
            write_table(public_table(recording, name), part / name)
        for name in STORED.keys() - LAYOUTS:
            write_table(getattr(recording, name), part / name)
        written.append((recording.process, source.container, part))
    return written
