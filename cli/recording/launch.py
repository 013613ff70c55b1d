"""Starting a workload or a program once, with its tracer or without."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct

from hipstream_trace.analysis.results import Timing
from hipstream_trace.analysis.store.leftovers import SCRATCH
from hipstream_trace.cli.recording import rocprof
from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.cli.recording.process import Failure, Notify, supervise
from hipstream_trace.errors import RunError, UsageError
from hipstream_trace.workloads.child import Request


class ChildResult(Struct, frozen=True):
    """What a workload's process leaves in its result file."""

    validation: str | None = None
    timings: list[Timing] = []
    notes: list[str] = []
    cautions: list[str] = []
    headline: str | None = None
    error: str | None = None
    usage: bool = False


def launch(
    plan: Plan, raw: Path, notify: Notify, profiler: rocprof.Profiler | None = None, *, traced: bool
) -> tuple[Failure | None, ChildResult]:
    """The other back ends trace themselves, and take no `profiler`."""
    # Beside the trace and not in /tmp, which may be too small for rocprofv3's spool.
    with TemporaryDirectory(prefix=SCRATCH, dir=raw.parent, ignore_cleanup_errors=True) as scratch:
        result_file, command, environment = Path(scratch, "result.json"), plan.program, plan.environment()
        if plan.workload:
            events = str(raw / f"{plan.backend}_events.json") if traced else None
            command = Request(plan.workload, plan.settings, plan.backend, str(result_file), events).command()
        if profiler:
            command = profiler.command(raw, command)
            environment.setdefault("ROCPROF_TMPDIR", scratch)
        failure = supervise(plan, command, environment, raw, notify)
        if profiler and failure and not failure.interrupted and not plan.workload:
            advice = rocprof.mismatch_advice(profiler, plan.program[0], environment, has_trace=any(raw.iterdir()))
            failure = Failure(failure.message + advice)
        written = result_file.read_bytes() if result_file.exists() else b""
    result = msgspec.json.decode(written or b"{}", type=ChildResult)
    if result.usage:
        shutil.rmtree(raw)
        raise UsageError(result.error)
    if result.error:
        return Failure(f"{plan.name}: {result.error}"), result
    if plan.workload and not failure and not written:
        raise RunError(f"rocprofv3 ended without running {plan.name}")
    return failure, result
