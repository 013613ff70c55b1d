"""The `analyze` command."""

from typing import TYPE_CHECKING

from hipstream_trace.cli.options import Json, Scope, Traces, Workers

if TYPE_CHECKING:
    from hipstream_trace.analysis.ranks.job import Job
    from hipstream_trace.analysis.traces.trace_set import TraceSet


def analyze(traces: Traces, scope: Scope, workers: Workers, json: Json = False) -> None:
    """Concurrency, copy overlap and launch latency of a trace."""
    from hipstream_trace.analysis.metrics.repeats import analyse
    from hipstream_trace.cli.outputs import print_json

    repeats = scope.open(traces, workers)
    if json:
        print_json(analyse(repeats, _confirmed))
        return
    from hipstream_trace.analysis.explain.explanation import UNASKED_LIMIT
    from hipstream_trace.analysis.render.report import gather
    from hipstream_trace.cli.terminal import report, timeline

    report.show(found := gather(repeats, timeline.size(), UNASKED_LIMIT), list(map(str, traces)))
    report.suggest(found, [*map(str, traces), *scope.words()])


def _confirmed(trace_set: "TraceSet", job: "Job") -> "Job":
    """The replay's code takes time to load, and few analyses need it."""
    from hipstream_trace.analysis.explain.whole_job import confirmed

    return confirmed(trace_set, job)
