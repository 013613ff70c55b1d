"""report, view and export."""

from enum import StrEnum
from pathlib import Path
from shlex import quote
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import Scope, Traces, Workers


class Tracks(StrEnum):
    STREAM = "stream"
    QUEUE = "queue"


By = Annotated[Tracks, Option(help="What each GPU track stands for.")]


def report(
    traces: Traces,
    scope: Scope,
    workers: Workers,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")] = Path("report.html"),
) -> None:
    """Write one HTML file that works offline."""
    from hipstream_trace.analysis.export import pages
    from hipstream_trace.analysis.report import gather
    from hipstream_trace.cli.console import notice, write_file

    jobs = scope.open(traces, workers)
    for job in jobs:
        job.protect_inputs(output)
    found = gather(jobs, (pages.SKETCH,), pages.EXPLAINED_OPERATIONS)
    write_file(output, pages.report_page(found))
    notice(f"Wrote {output}{' (simulated)' if found.document['source']['simulated'] else ''}")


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

    _export(traces, scope, workers, output, by)
    notice(f"Wrote {output}. Open it at https://ui.perfetto.dev, or with: hipstream-trace view {quote(str(output))}")


def view(
    traces: Traces,
    scope: Scope,
    workers: Workers,
    by: By = Tracks.STREAM,
    port: Annotated[
        int, Option(min=1, max=65535, metavar="N", help="To listen on. Any but 9001 needs a tunnel.")
    ] = 9001,
    browser: Annotated[bool, Option(help="Open a browser, if there is one.")] = True,
) -> None:
    """Open the timeline in the Perfetto UI."""
    from tempfile import TemporaryDirectory

    from hipstream_trace.analysis.readers.identify import is_timeline
    from hipstream_trace.cli.viewer import serve

    ready = traces[0] / "timeline.pftrace" if traces[0].is_dir() else traces[0]
    if len(traces) == 1 and not scope.words() and by == Tracks.STREAM and ready.is_file() and is_timeline(ready):
        serve(ready, port, browser)
        return
    with TemporaryDirectory(prefix="hipstream-") as folder:
        _export(traces, scope, workers, timeline := Path(folder, "timeline.pftrace"), by)
        serve(timeline, port, browser)


def _export(traces: list[Path], scope: Scope, workers: Workers, output: Path, by: Tracks) -> None:
    from hipstream_trace.analysis.export import timeline
    from hipstream_trace.analysis.report import representative
    from hipstream_trace.cli.console import notice

    job, _ = representative(scope.open(traces, workers))
    job.protect_inputs(output)
    timeline.export(job.held_if_single(), output, "queue" if by == Tracks.QUEUE else "stream", notice)
