"""From a plan to a run directory."""

import json
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hipstream_trace.analysis.atomic import new_directory
from hipstream_trace.analysis.export.timeline import export
from hipstream_trace.analysis.ingest import write_run
from hipstream_trace.analysis.job import Job, open_job
from hipstream_trace.analysis.manifest import Run, Timing
from hipstream_trace.analysis.pool import Pool
from hipstream_trace.analysis.repeats import Group
from hipstream_trace.cli.launch import rocprof
from hipstream_trace.cli.launch.plan import Plan
from hipstream_trace.cli.launch.process import Failure, supervise
from hipstream_trace.errors import RunError, TraceError, UsageError
from hipstream_trace.workloads.child import Request

Notify = Callable[[str], None]


@contextmanager
def new_run_directory(path: Path, force: bool, notify: Notify) -> Iterator[Path]:
    """If storing fails, the tracer's files are kept beside it: the run may have taken hours."""
    with new_directory(path, force) as directory:
        try:
            yield directory
        except BaseException:
            rescue = path.resolve().with_name(f"{path.resolve().name}-raw-{uuid.uuid4().hex[:6]}")
            for raw in [each for each in directory.rglob("raw") if each.is_dir() and any(each.iterdir())]:
                (target := rescue / raw.parent.relative_to(directory)).parent.mkdir(parents=True, exist_ok=True)
                raw.rename(target)
            if rescue.exists():
                notify(f"The tracer's files are kept in {rescue}")
            raise


def record(plan: Plan, directory: Path, pool: Pool, notify: Notify) -> Failure | None:
    """Fill the directory, which stays empty if nothing was recorded."""
    directory.mkdir(exist_ok=True)
    if plan.repeats == 1:
        return _record_once(plan, directory, pool, notify)
    names, failure = [], None
    for number in range(1, plan.repeats + 1):
        notify(f"Repeat {number} of {plan.repeats}")
        (repeat := directory / f"repeat-{number}").mkdir()
        failure = _record_once(plan, repeat, pool, notify)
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


def _record_once(plan: Plan, directory: Path, pool: Pool, notify: Notify) -> Failure | None:
    run, raw = plan.describe(), directory / "raw"
    raw.mkdir()
    failure, result = _launch(plan, raw, traced=True)
    _add_result(run, result)
    if plan.untraced and not failure:
        failure, result = _launch(plan, raw, traced=False)
        for timing, untraced in zip(run.timings, result.get("timings", ()), strict=False):
            timing.untraced_ns = untraced["ns"]
    if not any(each.is_file() for each in raw.rglob("*")):
        shutil.rmtree(raw)
        return failure or Failure(
            f"{plan.name} ended normally, but rocprofv3 wrote no trace. Did it reach the GPU, or end in _exit?"
        )
    run.failure = failure.message if failure else None
    try:
        write_run(open_job([raw], pool=pool), directory, run)
    except TraceError as error:
        cause = f"its trace cannot be read: {str(error).replace(str(raw), 'raw')}"
        failure = (
            Failure(f"{failure.message}; {cause}", failure.interrupted)
            if failure
            else Failure(f"{plan.name} ran, but {cause}")
        )
        run.failure = failure.message
        write_run(Job([]), directory, run)
    export(open_job([directory], pool=pool), directory / "timeline.pftrace", notify=notify)
    return failure


def _launch(plan: Plan, raw: Path, *, traced: bool) -> tuple[Failure | None, dict[str, Any]]:
    # Beside the trace and not in /tmp, which may be too small for rocprofv3's spool.
    with TemporaryDirectory(prefix=".scratch-", dir=raw.parent, ignore_cleanup_errors=True) as scratch:
        result_file, command, environment = Path(scratch, "result.json"), plan.program, plan.environment()
        if plan.workload:
            events = str(raw / f"{plan.backend}_events.json") if traced else None
            command = Request(plan.workload, plan.settings, plan.backend, str(result_file), events).command()
        if traced and plan.backend == "hip":
            command = rocprof.find(environment).command(raw, command)
            environment.setdefault("ROCPROF_TMPDIR", scratch)
        failure = supervise(plan, command, environment, raw)
        result = json.loads(result_file.read_bytes() or b"{}") if result_file.exists() else {}
    if result.get("usage"):
        shutil.rmtree(raw)
        raise UsageError(result["error"])
    if "error" in result:
        return Failure(f"{plan.name}: {result['error']}"), result
    if plan.workload and not failure and not result:
        raise RunError(f"rocprofv3 ended without running {plan.name}")
    return failure, result


def _add_result(run: Run, result: dict[str, Any]) -> None:
    run.validation, run.notes, run.cautions = (
        result.get("validation"),
        result.get("notes", []),
        result.get("cautions", []),
    )
    run.timings = [Timing(**each) for each in result.get("timings", ())]
