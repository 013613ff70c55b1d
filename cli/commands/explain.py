"""The `explain` command."""

from hipstream_trace.cli.options import Json, Scope, Traces, Workers


def explain(traces: Traces, scope: Scope, workers: Workers, json: Json = False) -> None:
    """Why work did not overlap, and the time that it cost."""
    from hipstream_trace.analysis.explain.explanation import explain
    from hipstream_trace.analysis.metrics.repeats import representative
    from hipstream_trace.cli.outputs import print_json
    from hipstream_trace.cli.terminal import findings

    explanation = explain(representative(scope.open(traces, workers))[0])
    if json:
        print_json(explanation)
    else:
        findings.show(explanation, [*map(str, traces), *scope.words()])
