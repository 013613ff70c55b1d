"""The `export` command."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import By, Scope, Traces, Tracks, Workers


def export(
    traces: Traces,
    scope: Scope,
    workers: Workers,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The timeline to write; .gz compresses it.")
    ] = Path("timeline.pftrace"),
    by: By = Tracks.STREAM,
) -> None:
    """Write the timeline as a Perfetto file."""
    from hipstream_trace.cli.console import notice

    write_timeline(traces, scope, workers, output, by)
    notice(
        f"Wrote {output}. Open it at https://ui.perfetto.dev, or with: hipstream-trace view {shlex.quote(str(output))}"
    )


def write_timeline(traces: list[Path], scope: Scope, workers: Workers, output: Path, by: Tracks) -> None:
    from hipstream_trace.analysis.metrics.repeats import representative
    from hipstream_trace.analysis.render.perfetto import timeline
    from hipstream_trace.cli.console import notice

    trace_set, _ = representative(scope.open(traces, workers))
    trace_set.protect_inputs(output)
    timeline.export(trace_set.held_if_single(), output, "queue" if by == Tracks.QUEUE else "stream", notice)
