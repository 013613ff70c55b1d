"""The `report` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import ForceFile, Scope, Traces, Workers


def report(
    traces: Traces,
    scope: Scope,
    workers: Workers,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")] = Path("report.html"),
    force: ForceFile = False,
) -> None:
    """Write one HTML file that works offline."""
    from hipstream_trace.analysis.render.html import pages
    from hipstream_trace.analysis.render.report import gather
    from hipstream_trace.analysis.store.output_files import Kind, OutputFile, require_safe
    from hipstream_trace.analysis.traces.trace_set import inputs_of
    from hipstream_trace.cli.console import notice
    from hipstream_trace.cli.outputs import write_file

    repeats = scope.open(traces, workers)
    page = OutputFile(output, Kind.PAGE, force)
    require_safe([page], inputs_of(repeats))
    found = gather([repeat.held_if_single() for repeat in repeats], None, pages.EXPLAINED_OPERATIONS)
    write_file(page, pages.report_page(found, list(map(str, traces))))
    label = found.analysis.source.label
    notice(f"Wrote {output}{f' ({label})' if label else ''}")
