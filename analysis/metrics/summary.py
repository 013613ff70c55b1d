"""Measuring each process, and adding the processes up to the analysis that every output reads."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import msgspec
import numpy as np

from hipstream_trace.analysis.metrics import catalog
from hipstream_trace.analysis.metrics.breakdown.grouping import category_totals, combine_categories
from hipstream_trace.analysis.metrics.device import details
from hipstream_trace.analysis.metrics.lookalikes import lookalike_warnings, lookalikes
from hipstream_trace.analysis.metrics.measure import measure_gpus
from hipstream_trace.analysis.metrics.operators import combine_operators, operator_totals
from hipstream_trace.analysis.metrics.ranges import RangeTally, combine_ranges, measure_ranges
from hipstream_trace.analysis.metrics.steps import ListedSteps, job_steps, listed_steps, step_kinds
from hipstream_trace.analysis.metrics.tally import Tally, combine
from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.columns import groups
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import Contribution, Job, contribution, find_job, with_job
from hipstream_trace.analysis.ranks.shared_gpus import measure_shared
from hipstream_trace.analysis.results import (
    SCHEMA_VERSION,
    Analysis,
    CategoryTotal,
    Device,
    OperatorTotal,
    ProcessTotal,
    RangeTotal,
)
from hipstream_trace.analysis.traces.overview import records_of, source_of, warnings_of
from hipstream_trace.analysis.traces.trace_set import TraceSet


@dataclass(frozen=True)
class ProcessSummary:
    total: Tally
    by_gpu: Tally
    devices: list[Device]
    """They do not name their process yet: its label depends on all the others."""
    warnings: dict[str, int]
    ranges: RangeTally | None = None
    steps: ListedSteps | None = None
    operators: list[OperatorTotal] = field(default_factory=list)
    contribution: Contribution = field(default_factory=Contribution)
    lookalikes: list[str] = field(default_factory=list)
    categories: list[CategoryTotal] = field(default_factory=list)
    has_shapes: bool = False


def summarise(trace_set: TraceSet, *, brief: bool = False) -> Analysis:
    return assemble(trace_set, trace_set.measure(partial(summarise_process, brief=brief)))


def summarise_process(view: View, *, brief: bool = False) -> ProcessSummary:
    """`brief` leaves out all but the metrics of the process and its GPUs."""
    work = Operations.selected(view)
    row, first = groups(work.device)
    gpus = [view.process.gpu(device) for device in work.device[first].tolist()]
    with ThreadPoolExecutor(1) as thread:  # NumPy lets the two run side by side
        measured = thread.submit(measure_gpus, work, row, len(gpus))
        parts = thread.submit(lambda: Contribution() if brief else contribution(view))
        additions = [] if brief else [details(work[work.device == gpu.id]) for gpu in gpus]
    tally, total = measured.result()
    devices = [
        Device(process="", device=gpu.id, name=gpu.name, arch=gpu.arch, metrics=metrics, null_reasons=reasons)
        for gpu, metrics, reasons in zip(gpus, catalog.values(tally), catalog.null_reasons(tally), strict=True)
    ]
    if brief:
        return ProcessSummary(
            total, tally, devices, view.warnings(), steps=listed_steps(work) if view.steps.have_kinds else None
        )
    devices = [add(device) for add, device in zip(additions, devices, strict=True)]
    return ProcessSummary(
        total=total,
        by_gpu=tally,
        devices=devices,
        warnings=view.warnings(),
        ranges=measure_ranges(work),
        steps=listed_steps(work),
        operators=operator_totals(work),
        contribution=parts.result(),
        lookalikes=lookalikes(work),
        categories=category_totals(work),
        has_shapes=view.has_shapes,
    )


def _job_among(trace_set: TraceSet, parts: list[tuple[Process, ProcessSummary]]) -> Job:
    return find_job(trace_set, [(process, summary.contribution) for process, summary in parts])


def whole_job(trace_set: TraceSet, parts: list[tuple[Process, ProcessSummary]]) -> Job:
    """If one process is selected, the others are read too: only they can tell its waits."""
    if trace_set.selection.process is not None and parts:
        return with_job(trace_set)[1]
    return _job_among(trace_set, parts)


def assemble(trace_set: TraceSet, parts: list[tuple[Process, ProcessSummary]], job: Job | None = None) -> Analysis:
    job = job or _job_among(trace_set, parts)
    processes = [process for process, _ in parts]
    summaries = [summary for _, summary in parts] or [_nothing(trace_set.selection)]
    total = summaries[0].total
    if len(summaries) > 1:
        total = combine([(summary.total, np.zeros(1, np.int64)) for summary in summaries], 1)
    rows = [
        ProcessTotal(
            process=process.label,
            pid=process.pid,
            host=process.host,
            rank=process.rank,
            file=process.source,
            metrics=catalog.values(summary.total)[0],
            waited_ns=job.waited_ns.get(process.source),
            caused_ns=job.caused_ns.get(process.source),
        )
        for process, summary in parts
    ]
    working = [row for row, (_, summary) in zip(rows, parts, strict=True) if summary.devices]
    notes = [*job.warnings, *lookalike_warnings(name for summary in summaries for name in summary.lookalikes)]
    has_steps = any(row.metrics["step_count"] for row in rows)
    counts = [
        (process, summary.warnings | _left_out(process, row, trace_set.selection, job_has_steps=has_steps))
        for row, (process, summary) in zip(rows, parts, strict=True)
    ]
    steps = job_steps([(process, summary.steps) for process, summary in parts if summary.steps], trace_set.selection)
    return Analysis(
        schema_version=SCHEMA_VERSION,
        source=source_of(trace_set, processes),
        run=trace_set.run,
        selection=trace_set.selection,
        metrics=catalog.values(total)[0],
        null_reasons=catalog.null_reasons(total)[0],
        processes=rows,
        devices=[
            msgspec.structs.replace(device, process=process.label, rank=process.rank)
            for process, summary in parts
            for device in summary.devices
        ],
        ranges=_ranges([summary.ranges for summary in summaries if summary.ranges]),
        steps=steps,
        step_kinds=step_kinds(steps),
        categories=combine_categories([total for summary in summaries for total in summary.categories]),
        warnings=warnings_of(trace_set, counts, notes, has_work=bool(working)),
        records=records_of(processes),
        straggler=job.straggler,
        unequal_stage=job.unequal_stage,
        shared_gpus=measure_shared(trace_set, job.shared),
        collectives=job.collectives,
        operators=combine_operators(total for summary in summaries for total in summary.operators),
    )


def _left_out(process: Process, total: ProcessTotal, selection: Selection, *, job_has_steps: bool) -> dict[str, int]:
    """A process that worked must not drop out of a job's figures unnoticed."""
    if not any(selection.device in (None, device) for device in process.devices):
        return {}
    if not total.metrics["wall_ns"]:
        return {"process_not_selected": int(bool(selection.skip or (selection.ranges and process.rank is not None)))}
    return {"process_without_steps": int(job_has_steps and not total.metrics["step_count"])}


def _nothing(selection: Selection) -> ProcessSummary:
    return summarise_process(View(schema.recording(Process("")), selection))


def _ranges(parts: list[RangeTally]) -> list[RangeTotal]:
    if not parts:
        return []
    ranges = combine_ranges(parts)
    return list(map(RangeTotal, ranges.names, ranges.counts.tolist(), catalog.values(ranges.tally)))
