"""Filling a run directory from a trace set."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

from hipstream_trace.analysis.model.machine import Machine
from hipstream_trace.analysis.model.schema import PREDICTION, Process
from hipstream_trace.analysis.model.tracer_costs import EventCosts
from hipstream_trace.analysis.model.units import path_text
from hipstream_trace.analysis.readers.discover import RawSource
from hipstream_trace.analysis.results import Run
from hipstream_trace.analysis.store.group import GROUP_NAME, SWEEP_TABLE, Group, is_group_directory, read_group
from hipstream_trace.analysis.store.layout import EMPTY_TABLE, LAYOUTS, STORED, partition, public_table, write_table
from hipstream_trace.analysis.store.manifest import Manifest
from hipstream_trace.analysis.store.ownership import files_under
from hipstream_trace.analysis.store.raw import Notify, copy_raw_file, raw_files
from hipstream_trace.analysis.store.source import StoredSource
from hipstream_trace.analysis.traces.identity import distinct_and_labelled
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.analysis.traces.search import open_repeats, open_trace_set
from hipstream_trace.analysis.traces.trace_set import RecordingSource, TraceSet
from hipstream_trace.errors import UsageError

Stored: TypeAlias = tuple[Path, Manifest]


def ingest(paths: Sequence[Path], directory: Path, pool: Pool, notify: Notify) -> list[Stored]:
    """A folder of repeats, or of a sweep, keeps its shape. Gives each run directory that was written."""
    if len(paths) > 1 or not is_group_directory(paths[0]):
        return [_ingest_run(open_trace_set(paths, pool=pool), directory, notify)]
    group, stored = read_group(paths[0]), []
    for name in (Path(name).name for name in group.runs):
        (directory / name).mkdir()
        stored += ingest([paths[0] / name], directory / name, pool, notify)
    if (table := paths[0] / SWEEP_TABLE).is_file():
        copy_raw_file(table, directory / SWEEP_TABLE, notify)
    group.write(directory)
    return stored


def ingest_as_repeats(paths: Sequence[Path], directory: Path, pool: Pool, notify: Notify) -> list[Stored]:
    """Each path is one repeat, or a folder of repeats."""
    repeats = [(path, repeat) for path in paths for repeat in open_repeats([path], pool=pool)]
    if len(repeats) == 1 and len(repeats[0][1].sources) > 1:
        raise UsageError(f"--as-repeats takes each TRACE as one repeat. Name them one by one: {paths[0] / '*'}")
    owners: dict[Path, int] = {}
    for number, (path, repeat) in enumerate(repeats):
        if any(
            owners.setdefault(file.resolve(), number) != number for file in repeat.inputs if file.name != GROUP_NAME
        ):
            raise UsageError(f"{path} is a part of an earlier repeat. Give each run once, as a file or a folder.")
    names, stored = [f"repeat-{number}" for number in range(1, len(repeats) + 1)], []
    for name, (path, repeat) in zip(names, repeats, strict=True):
        (directory / name).mkdir()
        stored.append(_ingest_run(repeat, directory / name, notify))
        first, latest = (_what_ran(manifest) for _, manifest in (stored[0], stored[-1]))
        if other := next((what for what in first if first[what] != latest[what]), None):
            raise UsageError(
                f"{path} has {other} than {paths[0]}, so it is no repeat of it. Give each run as one TRACE."
            )
    Group("repeats", names).write(directory)
    return stored


def _what_ran(manifest: Manifest) -> dict[str, object]:
    """Repeats agree in all of these."""
    processes = manifest.processes
    return {
        "other ranks": {process.rank for process in processes},
        "other GPUs": {process.gpu(device).name for process in processes for device in process.devices} - {None},
        "another tracer": {process.profiler for process in processes},
        "another program": manifest.run.program if manifest.run else None,
    }


def _ingest_run(trace_set: TraceSet, directory: Path, notify: Notify) -> Stored:
    if trace_set.separate_runs:
        raise UsageError(
            f"these are {trace_set.separate_runs} separate runs, and one directory would mix them. "
            "If they repeat one program, name each and add --as-repeats."
        )
    (directory / "raw").mkdir()
    files = [file for source in trace_set.sources if isinstance(source, RawSource) for file in source.files]
    targets = {file: file.relative_to(trace_set.root) for file in files}
    for raw in {source.directory / "raw" for source in trace_set.sources if isinstance(source, StoredSource)}:
        targets |= {raw / file: raw.parent.relative_to(trace_set.root) / file for file in raw_files(raw)}
    for file, target in targets.items():
        copy_raw_file(file, directory / "raw" / target, notify)
    return directory, write_run(trace_set, directory)


def write_run(
    trace_set: TraceSet,
    directory: Path,
    run: Run | None = None,
    calibration: EventCosts | None = None,
    machines: Sequence[Machine] = (),
) -> Manifest:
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
    for process in processes:
        gpus = {process.gpu(device).name for device in process.devices}
        process.calibration = calibration or process.calibration
        process.machine = next((machine for machine in machines if gpus == {machine.gpu}), process.machine)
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
