"""Where the GPU's time goes, and what tuning each part would gain."""

from dataclasses import dataclass, replace
from functools import partial

from hipstream_trace.analysis.explain import support
from hipstream_trace.analysis.explain.gains import Walls, replay_rows, with_gains
from hipstream_trace.analysis.explain.results import Breakdown, RooflineGpu
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.whole_job import nothing, replay_together
from hipstream_trace.analysis.metrics.breakdown.grouping import WAYS, By
from hipstream_trace.analysis.metrics.breakdown.rows import ProcessRows, measure_rows
from hipstream_trace.analysis.model.peaks import GivenPeaks, Peaks
from hipstream_trace.analysis.model.schema import Gpu, Process
from hipstream_trace.analysis.model.tracer_costs import GivenTime
from hipstream_trace.analysis.model.units import counted, duration, percent, printable
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import with_job
from hipstream_trace.analysis.readers import remedy_for
from hipstream_trace.analysis.results import SCHEMA_VERSION, BreakdownRow
from hipstream_trace.analysis.traces.overview import source_of, warnings_of
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.errors import UsageError

_LEAST_REPLAYED_ROWS = 10


@dataclass(frozen=True)
class _Part:
    rows: ProcessRows
    warnings: dict[str, int]
    obstacles: list[str]
    walls: Walls | None = None


def breakdown(trace_set: TraceSet, by: By, peaks: GivenPeaks, known: GivenTime) -> Breakdown:
    if by not in WAYS:
        raise UsageError(f"by is one of {', '.join(WAYS)}, not {by!r}")
    trace_set, job = with_job(trace_set.held_if_single())
    parts = trace_set.map(partial(_of_process, by, peaks, None if job.is_joined else known))
    working = [(process, part) for process, part in parts if part.rows.sums]
    counts = [(process, part.warnings) for process, part in parts]
    warnings = warnings_of(trace_set, counts, job.warnings, has_work=bool(working))
    obstacles = [code for _, part in working for code in part.obstacles]
    obstacles += support.job_obstacles(warnings, (own for _, own in counts))
    walls, notes = [part.walls for _, part in working if part.walls], []
    if job.is_joined and not obstacles and any(_has_roofline(part.rows) for _, part in working):
        whole = replay_together(trace_set, job, known, nothing)
        if whole.notes:
            notes.append("No gains, since the job is too large to replay whole. Select fewer steps, with --skip.")
        elif whole.scenarios:
            by_source = {process.source: part.rows for process, part in working}
            walls = [replay_rows(whole.scenarios, by_source, _LEAST_REPLAYED_ROWS, more=True)]
    walls = walls if not obstacles and (job.is_joined or len(walls) == len(working)) else []
    rows = with_gains([part.rows for _, part in working], walls)
    gpus = {replace(gpu, id=0): found for _, part in working for gpu, found in part.rows.gpus.items()}
    if obstacles and any(row.bound for row in rows):
        notes.append(f"No gains, since the trace cannot be replayed (see the warning {obstacles[0]}).")
    has_shapes = any(part.rows.has_shapes for _, part in working)
    return Breakdown(
        schema_version=SCHEMA_VERSION,
        source=source_of(trace_set, [process for process, _ in parts]),
        run=trace_set.run,
        selection=trace_set.selection,
        by=by,
        rows=rows,
        time_ns=sum(row.time_ns for row in rows),
        without_formula_ns=sum(row.without_formula_ns for row in rows),
        baseline_ns=max((one.baseline_ns for one in walls), default=None),
        gpus=[_described(gpu, found) for gpu, found in gpus.items()],
        notes=notes + _notes(rows, gpus, bool(walls))
        if has_shapes
        else [no_shapes(process) for process, _ in working[:1]],
        warnings=warnings,
    )


def no_shapes(process: Process) -> str:
    if process.records_shapes:
        advice = "Kernels in a graph have none, nor has an earlier release's run without its raw files."
    else:
        advice = remedy_for(process, "shapes") or "The PyTorch profiler records them, with record_shapes=True."
    return f"The trace has no shapes, so there are no FLOPs, bytes, rooflines or gains. {advice}"


def _of_process(by: By, peaks: GivenPeaks, known: GivenTime | None, view: View) -> _Part:
    """Without `known`, it is replayed later, together with the other ranks."""
    rows = measure_rows(view, by, peaks)
    part = _Part(rows, view.warnings(), support.obstacles(view) if len(view.rows) else [])
    if not known or part.obstacles or not len(view.rows) or not (_has_roofline(rows) or view.has_peers):
        return part
    walls = replay_rows(Scenarios.of(view, known), {view.process.source: rows}, _LEAST_REPLAYED_ROWS, more=True)
    return replace(part, walls=walls)


def _has_roofline(rows: ProcessRows) -> bool:
    return any(sums.bounds for sums in rows.sums.values())


def _described(gpu: Gpu, peaks: Peaks | None) -> RooflineGpu:
    if not peaks:
        return RooflineGpu(gpu.name)
    shares = {name: getattr(peaks.reach, name) for name in ("products", "attention", "bandwidth")}
    return RooflineGpu(gpu.name, peaks.model, peaks.flops, peaks.bytes_per_second, peaks.source, shares)


def _notes(rows: list[BreakdownRow], gpus: dict[Gpu, Peaks | None], has_gains: bool) -> list[str]:
    notes = []
    for gpu, peaks in gpus.items():
        if not peaks:
            name = printable(gpu.name or "An unnamed GPU") + f" with {gpu.cu_count} compute units" * bool(gpu.cu_count)
            notes.append(f"{name} is unknown or partitioned. For a roofline, give --peak-flops and --peak-bandwidth.")
            continue
        reach = peaks.reach
        notes.append(
            f"The peaks of {printable(peaks.model)} are from {peaks.source}. A gain is the wall time saved "
            f"if that row alone reaches {reach.products:.0%} of the peak in products, "
            f"{reach.attention:.0%} in attention and convolutions, and {reach.bandwidth:.0%} of the bandwidth. "
            f"Those shares are {reach.source}."
        )
    if left_out := sum(row.without_formula_ns for row in rows):
        share = percent(left_out / sum(row.time_ns for row in rows))
        notes.append(f"Kernels without shapes or a formula take {duration(left_out)}, {share} of the time.")
    if above := sum(row.above_peak for row in rows):
        notes.append(
            f"In {counted(above, 'row')} some calls run above the peak, and count in no share or gain: a cache "
            "served the data, the kernel skipped work, or the peak is too low."
        )
    if has_gains and (small := sum(bool(row.bound) and row.gain_ns is None for row in rows)):
        notes.append(
            f"The gain is left out for {counted(small, 'row')} with least to save. A shorter selection has all."
        )
    return list(dict.fromkeys(notes))
