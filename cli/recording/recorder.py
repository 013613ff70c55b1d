"""From a plan to a run directory."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from hipstream_trace.analysis.model.tracer_costs import EventCosts
from hipstream_trace.analysis.readers.discover import relative
from hipstream_trace.analysis.readers.parsing.files import FileError
from hipstream_trace.analysis.render.perfetto.timeline import export
from hipstream_trace.analysis.store.atomic import new_directory, real_path, visible_beside
from hipstream_trace.analysis.store.group import Group
from hipstream_trace.analysis.store.manifest import INCOMPLETE_NAME
from hipstream_trace.analysis.store.output_files import Kind, OutputFile
from hipstream_trace.analysis.store.raw import remove_environment
from hipstream_trace.analysis.traces.ingest import write_run
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.analysis.traces.search import open_trace_set
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.cli.recording import rocprof
from hipstream_trace.cli.recording.calibration import calibrate, known_machines
from hipstream_trace.cli.recording.launch import launch
from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.cli.recording.process import Failure, Notify


def default_directory(name: str) -> Path:
    stem = f"{name.lstrip('.')}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(path for path in paths if not path.exists())


@contextmanager
def new_run_directory(path: Path, force: bool, notify: Notify) -> Iterator[Path]:
    """If storing fails, the tracer's files are kept beside it: the run may have taken hours."""
    with new_directory(path, force, partial(_rescue, real_path(path), notify), notify) as directory:
        yield directory


def record(plan: Plan, directory: Path, pool: Pool, notify: Notify) -> Failure | None:
    """Fill the directory, which stays empty if nothing was recorded."""
    directory.mkdir(exist_ok=True)
    profiler = rocprof.of(plan)
    record_once = partial(record_with, plan, profiler, calibrate(plan, profiler, notify), pool, notify)
    if plan.repeats == 1:
        return record_once(directory)
    names, failure = [], None
    for number in range(1, plan.repeats + 1):
        notify(f"Repeat {number} of {plan.repeats}")
        (repeat := directory / f"repeat-{number}").mkdir()
        failure = record_once(repeat)
        names += kept_name(repeat)
        if failure:
            break
    if names:
        Group("repeats", names, complete=not failure).write(directory)
    return failure


def kept_name(directory: Path) -> list[str]:
    """Its name if it holds a run; otherwise it is removed."""
    if any(directory.iterdir()):
        return [directory.name]
    directory.rmdir()
    return []


def record_with(
    plan: Plan,
    profiler: rocprof.Profiler | None,
    calibration: EventCosts | None,
    pool: Pool,
    notify: Notify,
    directory: Path,
) -> Failure | None:
    """One run, into a directory that exists."""
    (raw := directory / "raw").mkdir()
    (marker := directory / INCOMPLETE_NAME).touch()
    failure, result = launch(plan, raw, notify, profiler, traced=True)
    if not failure:
        marker.unlink()
    remove_environment(raw, notify)
    timings = list(result.timings)
    if plan.untraced and not failure:
        failure, untraced = launch(plan, raw, notify, traced=False)
        for index, timing in enumerate(untraced.timings[: len(timings)]):
            timings[index] = replace(timings[index], untraced_ns=timing.ns)
    if not any(file.is_file() for file in raw.rglob("*")):
        shutil.rmtree(raw)
        marker.unlink(missing_ok=True)
        return failure or Failure(
            f"{plan.name} ended normally, but rocprofv3 wrote no trace. Did it reach the GPU, or end in _exit?"
        )
    run = replace(
        plan.describe(),
        validation=result.validation,
        timings=timings,
        notes=result.notes,
        cautions=result.cautions,
        headline=result.headline,
    )
    try:
        run = replace(run, failure=failure and failure.message)
        write_run(open_trace_set([raw], pool=pool), directory, run, calibration, known_machines(plan, profiler))
    except FileError as error:
        cause = f"its trace cannot be read: {relative(error.path, directory.resolve())}: {error.cause}"
        message = f"{failure.message}; {cause}" if failure else f"{plan.name} ran, but {cause}"
        failure = Failure(message, interrupted=bool(failure and failure.interrupted))
        write_run(TraceSet([]), directory, replace(run, failure=message))
    timeline = OutputFile(directory / "timeline.pftrace", Kind.TIMELINE)
    export(open_trace_set([directory], pool=pool), timeline, notify=notify)
    return failure


def _rescue(path: Path, notify: Notify, directory: Path) -> bool:
    """Moves the tracer's files into sight. True if some could not be moved, so that the folder must stay."""
    folders = [folder for folder in directory.rglob("raw") if folder.is_dir() and any(folder.iterdir())]
    folders = [folder for folder in folders if not any(outer in folders for outer in folder.parents)]
    whole = folders == [directory / "raw"] and not (directory / INCOMPLETE_NAME).exists()
    rescue = visible_beside(path, "raw")
    try:
        for raw in folders:
            remove_environment(raw, notify)
            (target := rescue / raw.parent.relative_to(directory)).parent.mkdir(parents=True, exist_ok=True)
            raw.rename(target)
        if folders and not whole:
            (rescue / INCOMPLETE_NAME).touch()
    except OSError:
        notify(f"The tracer's files are kept in {directory}{f' and {rescue}' if rescue.exists() else ''}")
        return True
    if folders:
        notify(f"The tracer's files are kept in {rescue}")
    return False
