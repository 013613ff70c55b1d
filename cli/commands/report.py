"""The `report` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import Scope, Traces, Workers


def report(
    traces: Traces,
    scope: Scope,
    workers: Workers,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")] = Path("report.html"),
) -> None:
    """Write one HTML file that works offline."""
    from hipstream_trace.analysis.render.html import pages
    from hipstream_trace.analysis.render.report import gather
    from hipstream_trace.cli.console import notice
    from hipstream_trace.cli.outputs import write_file

    repeats = scope.open(traces, workers)
    for repeat in repeats:
        repeat.protect_inputs(output)
    found = gather([repeat.held_if_single() for repeat in repeats], None, pages.EXPLAINED_OPERATIONS)
    write_file(output, pages.report_page(found, list(map(str, traces))))
    label = found.analysis.source.label
    notice(f"Wrote {output}{f' ({label})' if label else ''}")
