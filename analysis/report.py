"""All that a report shows, gathered in one pass over the trace."""

from dataclasses import asdict, dataclass
from functools import partial

from hipstream_trace.analysis import explain, summary
from hipstream_trace.analysis.job import Job
from hipstream_trace.analysis.metrics.tally import Samples
from hipstream_trace.analysis.repeats import spreads, typical
from hipstream_trace.analysis.selection import View
from hipstream_trace.analysis.sketch import Size, Sketch, sketches
from hipstream_trace.analysis.summary import Document


@dataclass(frozen=True)
class Report:
    document: Document
    explanation: Document | None
    """None if the trace is too large to explain unasked."""
    sketches: dict[Size, dict[tuple[str, int], Sketch]]
    """By size, and then by process and GPU."""
    launches: list[dict[str, Samples]]


def representative(jobs: list[Job]) -> tuple[Job, Document | None]:
    """Of several repeats the one with the median span, and the spread of them all."""
    if len(jobs) == 1:
        return jobs[0], None
    metrics = [summary.summarise(job, brief=True)["metrics"] for job in jobs]
    shown = typical(metrics)
    spread = {name: each and asdict(each) for name, each in spreads(metrics).items()}
    return jobs[shown], {"count": len(jobs), "shown": shown + 1, "metrics": spread}


def gather(jobs: list[Job], sizes: tuple[Size, ...] = (), explain_up_to: float = 0) -> Report:
    """Findings are added if no process has more than `explain_up_to` operations."""
    job, repeats = representative(jobs)
    limit = explain_up_to if job.largest_stored_process() <= explain_up_to else 0
    parts = job.map(partial(_gather, sizes, limit), whole=limit > 0)
    explained = [(process, found) for process, (_, found, _) in parts if found]
    return Report(
        summary.assemble(job, [(process, found) for process, (found, _, _) in parts]) | {"repeats": repeats},
        explain.assemble(job, explained) if limit and len(explained) == len(parts) else None,
        {
            size: {(process.label, each.device): each for process, (_, _, drawn) in parts for each in drawn[index]}
            for index, size in enumerate(sizes)
        },
        [found.total.samples for _, (found, _, _) in parts],
    )


def _gather(
    sizes: tuple[Size, ...], limit: float, view: View
) -> tuple[summary.ProcessSummary, explain.ProcessExplanation | None, list[list[Sketch]]]:
    explained = explain.explain_process(view) if limit and view.process.operation_count <= limit else None
    return summary.summarise_process(view), explained, [sketches(view, size) for size in sizes]
