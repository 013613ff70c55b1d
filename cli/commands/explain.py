"""The `explain` command."""

from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import Json, Scope, Timed, Traces, Workers


def explain(
    traces: Traces,
    timed: Timed,
    scope: Scope,
    workers: Workers,
    everything: Annotated[
        bool, Option("--all", help="Show every finding with its evidence, the critical path, and all the notes.")
    ] = False,
    json: Json = False,
) -> None:
    """Why work did not overlap, and what each fix gains."""
    from hipstream_trace.analysis.explain.explanation import explain
    from hipstream_trace.analysis.metrics.repeats import representative
    from hipstream_trace.cli.outputs import print_json
    from hipstream_trace.cli.terminal import findings

    known = timed.known()
    explanation = explain(representative(scope.open(traces, workers))[0], known)
    if json:
        print_json(explanation)
    else:
        findings.show(explanation, [*map(str, traces), *scope.words()], timed.words(), everything=everything)
