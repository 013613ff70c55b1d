"""The analysis of a whole job: the document that `analyze --json` prints and every other output reads."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from hipstream_trace.analysis import integrity, schema
from hipstream_trace.analysis.columns import groups
from hipstream_trace.analysis.job import Job
from hipstream_trace.analysis.metrics import catalog
from hipstream_trace.analysis.metrics.device import details
from hipstream_trace.analysis.metrics.measure import measure
from hipstream_trace.analysis.metrics.ranges import RangeTally, combine_ranges, measure_ranges
from hipstream_trace.analysis.metrics.tally import Tally, combine
from hipstream_trace.analysis.metrics.work import Work
from hipstream_trace.analysis.schema import Process
from hipstream_trace.analysis.selection import View

SCHEMA_VERSION = 1
Document: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class ProcessSummary:
    total: Tally
    devices: list[Document]
    ranges: RangeTally | None
    warnings: dict[str, int]


def summarise_process(view: View, *, brief: bool = False) -> ProcessSummary:
    """`brief` leaves out all but the metrics of the process and its GPUs."""
    work, process = Work.of(view), view.process
    row, first = groups(work.device)
    gpus = [process.gpu(device) for device in work.device[first].tolist()]
    with ThreadPoolExecutor(2) as thread:  # NumPy lets the parts run side by side
        measured = thread.submit(measure, work, row, len(gpus), has_queues=process.has_queues)
        more = [{} if brief else details(view, work, np.flatnonzero(row == at), thread) for at in range(len(gpus))]
    tally = measured.result()
    devices = [
        {"device": gpu.id, "name": gpu.name, "arch": gpu.arch, "metrics": values, "null_reasons": reasons} | detail
        for gpu, values, reasons, detail in zip(
            gpus, catalog.values(tally), catalog.null_reasons(tally), more, strict=True
        )
    ]
    return ProcessSummary(tally.pooled(), devices, None if brief else measure_ranges(view, work), view.warnings())


def summarise(job: Job, *, brief: bool = False) -> Document:
    return assemble(job, job.map(partial(summarise_process, brief=brief)))


def assemble(job: Job, parts: list[tuple[Process, ProcessSummary]]) -> Document:
    summaries = [summary for _, summary in parts] or [_nothing(job)]
    total = summaries[0].total
    if len(summaries) > 1:
        total = combine([(summary.total, np.zeros(1, np.int64)) for summary in summaries], 1)
    processes: list[Document] = [
        {"process": process.label, "pid": process.pid, "host": process.host, "rank": process.rank}
        | {"file": process.source, "metrics": catalog.values(summary.total)[0]}
        for process, summary in parts
    ]
    working = [row for row, (_, summary) in zip(processes, parts, strict=True) if summary.devices]
    return header(job, [process for process, _ in parts]) | {
        "metrics": catalog.values(total)[0],
        "null_reasons": catalog.null_reasons(total)[0],
        "processes": processes,
        "slowest_process": max(working, key=lambda row: row["metrics"]["span_ns"])["process"]
        if len(working) > 1
        else None,
        "devices": [{"process": process.label} | device for process, summary in parts for device in summary.devices],
        "ranges": _ranges([summary.ranges for summary in summaries if summary.ranges]),
        "warnings": warnings(job, [(process, summary.warnings) for process, summary in parts], has_work=bool(working)),
        "records": _records([process for process, _ in parts]),
    }


def inventory(job: Job, processes: list[Process]) -> Document:
    """What is known without reading the tables."""
    found = warnings(
        job, [(each, each.warnings) for each in processes], has_work=any(each.operation_count for each in processes)
    )
    return header(job, processes) | {"warnings": found, "records": _records(processes)}


def header(job: Job, processes: list[Process]) -> Document:
    """What every JSON document says first."""
    formats = {process.format for process in processes}
    return {
        "schema_version": SCHEMA_VERSION,
        "source": {
            "format": "mixed" if len(formats) > 1 else next(iter(formats), None),
            "simulated": any(process.simulated for process in processes) or bool(job.run and job.run.backend == "sim"),
            "complete": job.complete,
            "passed_over": [{"file": file, "reason": reason} for file, reason in job.passed_over.items()],
        },
        "run": asdict(job.run) if job.run else None,
        "selection": job.selection.document(),
    }


def warnings(job: Job, counts: list[tuple[Process, dict[str, int]]], *, has_work: bool) -> list[Document]:
    """Of these processes together."""
    total = Counter(incomplete_run=int(not job.complete), no_gpu_work=int(not has_work))
    if len(counts) > 1 and has_work:
        total["separate_runs"] = job.separate_runs
        total["rank_without_work"] = len(
            {each.rank for each, _ in counts} - {None} - {each.rank for each, _ in counts if each.devices}
        )
    return integrity.describe(sum((Counter(each) for _, each in counts), total))


def _nothing(job: Job) -> ProcessSummary:
    return summarise_process(View(schema.empty_recording(Process("")), job.selection))


def _ranges(parts: list[RangeTally]) -> list[Document]:
    if not parts:
        return []
    ranges = combine_ranges(parts)
    rows = zip(ranges.names, ranges.counts.tolist(), catalog.values(ranges.tally), strict=True)
    return [{"name": name, "count": count, "metrics": metrics} for name, count, metrics in rows]


def _records(processes: list[Process]) -> Document:
    return {
        "read": sum(process.records_read for process in processes),
        "stored": sum(process.records_stored for process in processes),
        "excluded": sum(integrity.excluded_records(process.warnings) for process in processes),
        "not_used": dict(sorted(sum((Counter(each.records_not_used) for each in processes), Counter()).items())),
    }
