"""The `analyze` command."""

from hipstream_trace.cli.options import Json, Scope, Traces, Workers


def analyze(traces: Traces, scope: Scope, workers: Workers, json: Json = False) -> None:
    """Concurrency, copy overlap and launch latency of a trace."""
    from hipstream_trace.analysis.metrics.repeats import analyse
    from hipstream_trace.cli.outputs import print_json

    repeats = scope.open(traces, workers)
    if json:
        print_json(analyse(repeats))
        return
    from hipstream_trace.analysis.explain.explanation import UNASKED_LIMIT
    from hipstream_trace.analysis.render.report import gather
    from hipstream_trace.cli.terminal import report, timeline

    report.show(found := gather(repeats, timeline.size(), UNASKED_LIMIT), list(map(str, traces)))
    report.suggest(found, [*map(str, traces), *scope.words()])
