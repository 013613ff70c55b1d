"""Filling a run directory from raw files."""

import shutil
from functools import partial
from pathlib import Path

from hipstream_trace.analysis import store
from hipstream_trace.analysis.job import Job, Source
from hipstream_trace.analysis.manifest import Manifest, Run
from hipstream_trace.analysis.processes import distinct_and_labelled
from hipstream_trace.analysis.readers import RawSource
from hipstream_trace.analysis.schema import Process


def copy_raw_files(job: Job, directory: Path) -> None:
    (directory / "raw").mkdir()
    for source in job.sources:
        if isinstance(source, RawSource):
            for file in source.files:
                (target := directory / "raw" / file.relative_to(job.root)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
    for raw in {source.directory / "raw" for source in job.sources if isinstance(source, store.StoredSource)}:
        if raw.is_dir():
            target = directory / "raw" / raw.parent.relative_to(job.root)
            shutil.copytree(raw, target, copy_function=shutil.copyfile, dirs_exist_ok=True)


def write_run(job: Job, directory: Path, run: Run | None = None) -> Manifest:
    """The tables and the manifest."""
    # A process's label depends on all the others, so its tables get their final names only at the end.
    parts = directory / ".parts"
    written = job.pool.map(partial(_write_tables, parts), list(enumerate(job.sources)), job.size())
    passed_over = dict(job.passed_over)
    kept = distinct_and_labelled([each for of_source in written for each in of_source], passed_over)
    for name, layout in store.LAYOUTS.items():
        for process, part in kept:
            (target := store.partition(directory, name, process.label)).parent.mkdir(parents=True)
            (part / name).rename(target)
        if not kept:
            store.write_table(layout.empty_table(), directory / name / "empty.parquet")
    shutil.rmtree(parts, ignore_errors=True)
    processes, run = [process for process, _ in kept], run or job.run
    complete = job.complete and not (run and run.failure)
    simulated = any(process.simulated for process in processes) or bool(run and run.backend == "sim")
    manifest = Manifest(complete=complete, simulated=simulated, run=run, processes=processes, passed_over=passed_over)
    manifest.write(directory)
    return manifest


def _write_tables(parts: Path, numbered: tuple[int, Source]) -> list[tuple[Process, str, Path]]:
    number, source = numbered
    written = []
    for index, recording in enumerate(source.read()):
        part = parts / f"{number}-{index}"
        for name, rows in store.split(recording).items():
            store.write_table(rows, part / name)
        written.append((recording.process, source.container, part))
    return written
