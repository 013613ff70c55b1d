"""All that a report shows, gathered in one pass over the trace."""

from dataclasses import dataclass
from functools import partial

import msgspec

from hipstream_trace.analysis.explain import explanation
from hipstream_trace.analysis.explain.explanation import ProcessExplanation
from hipstream_trace.analysis.explain.results import Explanation
from hipstream_trace.analysis.metrics import summary
from hipstream_trace.analysis.metrics.repeats import representative
from hipstream_trace.analysis.metrics.summary import ProcessSummary
from hipstream_trace.analysis.metrics.tally import Samples
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.trace_set import TraceSet
from hipstream_trace.analysis.render.thumbnail import Size, Thumbnail, thumbnails
from hipstream_trace.analysis.results import Analysis


@dataclass(frozen=True)
class Report:
    analysis: Analysis
    explanation: Explanation | None
    """None if the trace is too large to explain unasked."""
    thumbnails: dict[Size, dict[tuple[str, int], Thumbnail]]
    """By size, and then by process and GPU."""
    launches: list[dict[str, Samples]]


@dataclass(frozen=True)
class _ProcessReport:
    summary: ProcessSummary
    explanation: ProcessExplanation | None
    thumbnails: dict[Size, list[Thumbnail]]


def gather(repeats: list[TraceSet], sizes: tuple[Size, ...] = (), explain_up_to: int = 0) -> Report:
    """Findings are added if no process has more than `explain_up_to` operations."""
    trace_set, spread = representative(repeats)
    limit = explain_up_to if trace_set.largest_stored_process() <= explain_up_to else 0
    phases = trace_set.of_measured_phases()
    parts = trace_set.map(partial(_gather_process, sizes, limit, phases.selection), whole=limit > 0)
    analysis = summary.assemble(trace_set, [(process, part.summary) for process, part in parts])
    explained = [(process, part.explanation) for process, part in parts if part.explanation]
    return Report(
        analysis=msgspec.structs.replace(analysis, repeats=spread),
        explanation=explanation.assemble(phases, explained) if limit and len(explained) == len(parts) else None,
        thumbnails={
            size: {(process.label, drawn.device): drawn for process, part in parts for drawn in part.thumbnails[size]}
            for size in sizes
        },
        launches=[part.summary.total.samples for _, part in parts],
    )


def _gather_process(sizes: tuple[Size, ...], limit: int, explained: Selection, view: View) -> _ProcessReport:
    phases = view if explained == view.selection else View(view.recording, explained)
    return _ProcessReport(
        summary=summary.summarise_process(view),
        explanation=explanation.explain_process(phases) if limit and view.process.operation_count <= limit else None,
        thumbnails={size: thumbnails(view, size) for size in sizes},
    )
