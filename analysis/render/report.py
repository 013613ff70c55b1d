"""All that a report shows, gathered in as few passes over the trace as can be."""

from dataclasses import dataclass, replace
from functools import partial

import msgspec

from hipstream_trace.analysis.explain import explanation
from hipstream_trace.analysis.explain.explanation import ProcessExplanation
from hipstream_trace.analysis.explain.results import Explanation
from hipstream_trace.analysis.explain.whole_job import MOST_CONFIRMED, confirmed
from hipstream_trace.analysis.metrics import summary
from hipstream_trace.analysis.metrics.repeats import representative
from hipstream_trace.analysis.metrics.summary import ProcessSummary
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import Job
from hipstream_trace.analysis.render.thumbnail import Size, Thumbnail, thumbnails
from hipstream_trace.analysis.results import Analysis
from hipstream_trace.analysis.traces.trace_set import TraceSet


@dataclass(frozen=True)
class Report:
    trace_set: TraceSet
    """Of several repeats, the one that is shown."""
    analysis: Analysis
    explanation: Explanation | None
    """None if the trace is too large to explain unasked."""
    summaries: list[tuple[Process, ProcessSummary]]
    job: Job
    thumbnails: dict[tuple[str, int], Thumbnail]
    """By process and GPU."""


@dataclass(frozen=True)
class _ProcessReport:
    summary: ProcessSummary
    explanation: ProcessExplanation | None
    thumbnails: list[Thumbnail]


def gather(repeats: list[TraceSet], thumbnail: Size | None = None, explain_up_to: int = 0) -> Report:
    """Findings are added if no process has more than `explain_up_to` operations."""
    trace_set, spread = representative(repeats)
    limit = explain_up_to if trace_set.largest_stored_process() <= explain_up_to else 0
    phases = trace_set.of_measured_phases()
    parts = (trace_set.map if limit else trace_set.measure)(
        partial(_gather_process, thumbnail, limit, phases.selection)
    )
    summaries = [(process, part.summary) for process, part in parts]
    job = summary.whole_job(trace_set, summaries)
    explained = [(process, part.explanation) for process, part in parts if part.explanation]
    found = None
    if limit and all(process.operation_count <= limit for process, _ in parts):
        if len(explained) == len(parts) and not job.is_joined:
            found = explanation.assemble(phases, explained, job)
        elif job.size.operations <= max(limit, MOST_CONFIRMED):
            found = explanation.explain(trace_set)
    if found and found.selection == trace_set.selection:
        job = replace(job, straggler=found.straggler, unequal_stage=found.unequal_stage)
    else:
        job = confirmed(trace_set, job)
    analysis = summary.assemble(trace_set, summaries, job)
    return Report(
        trace_set=trace_set,
        analysis=msgspec.structs.replace(analysis, repeats=spread),
        explanation=found,
        summaries=summaries,
        job=job,
        thumbnails={(process.label, drawn.device): drawn for process, part in parts for drawn in part.thumbnails},
    )


def _gather_process(thumbnail: Size | None, limit: int, explained: Selection, view: View) -> _ProcessReport:
    phases = view if explained == view.selection else View(view.recording, explained)
    # One that communicates is explained later, together with the other ranks.
    now = limit and view.process.operation_count <= limit and not view.communicates
    return _ProcessReport(
        summary=summary.summarise_process(view),
        explanation=explanation.explain_process(phases) if now else None,
        thumbnails=thumbnails(view, thumbnail) if thumbnail else [],
    )
