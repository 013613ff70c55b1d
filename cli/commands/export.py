"""The `export` command."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import By, ForceFile, Scope, Traces, Tracks, Workers


def export(
    traces: Traces,
    scope: Scope,
    workers: Workers,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The timeline to write; .gz compresses it.")
    ] = Path("timeline.pftrace"),
    by: By = Tracks.STREAM,
    force: ForceFile = False,
) -> None:
    """Write the timeline as a Perfetto file."""
    from hipstream_trace.cli.console import notice

    write_timeline(traces, scope, workers, output, by, force)
    notice(
        f"Wrote {output}. Open it at https://ui.perfetto.dev, or with: hipstream-trace view {shlex.quote(str(output))}"
    )


def write_timeline(
    traces: list[Path], scope: Scope, workers: Workers, output: Path, by: Tracks, force: bool = False
) -> None:
    from hipstream_trace.analysis.metrics.repeats import representative
    from hipstream_trace.analysis.render.perfetto import timeline
    from hipstream_trace.analysis.store.output_files import Kind, OutputFile, require_safe
    from hipstream_trace.analysis.traces.trace_set import inputs_of
    from hipstream_trace.cli.console import notice

    repeats, file = scope.open(traces, workers), OutputFile(output, Kind.TIMELINE, force)
    require_safe([file], inputs_of(repeats))
    trace_set, _ = representative(repeats)
    timeline.export(trace_set.held_if_single(), file, "queue" if by == Tracks.QUEUE else "stream", notice)
