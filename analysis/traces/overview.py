"""What is known of a trace set without its tables: where it came from, its warnings, and its records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from hipstream_trace.analysis.model.schema import PREDICTION, Process
from hipstream_trace.analysis.model.units import path_text
from hipstream_trace.analysis.model.warnings import FAULTS, excluded_records
from hipstream_trace.analysis.readers import remedy_for
from hipstream_trace.analysis.results import SCHEMA_VERSION, Inventory, Records, Source, TraceWarning
from hipstream_trace.analysis.traces.completeness import job_warnings
from hipstream_trace.analysis.traces.trace_set import TraceSet


def source_of(trace_set: TraceSet, processes: Sequence[Process]) -> Source:
    formats, run = {process.format for process in processes}, trace_set.run
    return Source(
        format="mixed" if len(formats) > 1 else next(iter(formats), None),
        simulated=any(process.simulated for process in processes) or bool(run and run.backend == "sim"),
        complete=trace_set.complete,
        passed_over=list(trace_set.passed_over),
        predicted=PREDICTION in formats,
    )


def warnings_of(
    trace_set: TraceSet,
    counts: Sequence[tuple[Process, Mapping[str, int]]],
    more: Sequence[TraceWarning] = (),
    *,
    has_work: bool,
) -> list[TraceWarning]:
    """Of these processes together, as a job."""
    total = Counter(no_gpu_work=int(not has_work))
    total["separate_runs"] = trace_set.separate_runs if len(counts) > 1 and has_work else 0
    for _, own in counts:
        total.update(own)
    processes = [process for process, _ in counts]
    # In a folder of several formats, a remedy fits the first process that has the warning.
    affected = {code: process for process, own in reversed(counts) for code in own}
    affected |= {"no_gpu_work": processes[0]} if processes else {}
    return in_order(trace_set, total, [*job_warnings(trace_set, processes), *more], affected)


def records_of(processes: Sequence[Process]) -> Records:
    not_used = sum((Counter(process.records_not_used) for process in processes), Counter[str]())
    return Records(
        read=sum(process.records_read for process in processes),
        stored=sum(process.records_stored for process in processes),
        excluded=sum(excluded_records(process.warnings) for process in processes),
        not_used=dict(sorted(not_used.items())),
    )


def inventory(runs: Sequence[tuple[TraceSet, Sequence[Process]]], directory: Path) -> Inventory:
    """Of several runs: all their records, and each kind of warning from the first run that has it."""
    warnings: dict[str, TraceWarning] = {}
    for trace_set, own in runs:
        has_work = any(process.operation_count for process in own)
        for warning in warnings_of(trace_set, [(process, process.warnings) for process in own], has_work=has_work):
            warnings.setdefault(warning.code, warning)
    first, processes = runs[0][0], [process for _, own in runs for process in own]
    return Inventory(
        schema_version=SCHEMA_VERSION,
        source=replace(source_of(first, processes), complete=all(trace_set.complete for trace_set, _ in runs)),
        run=first.run,
        selection=first.selection,
        warnings=list(warnings.values()),
        records=records_of(processes),
        directory=path_text(directory),
    )


def in_order(
    trace_set: TraceSet, counts: Mapping[str, int], of_job: list[TraceWarning], affected: Mapping[str, Process]
) -> list[TraceWarning]:
    counts = {**counts, "incomplete_run": int(not trace_set.complete)}
    found = {code: TraceWarning.of(FAULTS[code], count) for code, count in counts.items() if count}
    for code in found.keys() & affected.keys():
        found[code] = replace(found[code], remedy=remedy_for(affected[code], code) or found[code].remedy)
    found |= {warning.code: warning for warning in of_job}
    return [found[code] for code in FAULTS if code in found]
