"""The `view` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import By, Scope, Traces, Tracks, Workers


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

    from hipstream_trace.analysis.readers.discover import identify
    from hipstream_trace.analysis.readers.refusals import OUR_TIMELINE
    from hipstream_trace.cli.commands.export import write_timeline
    from hipstream_trace.cli.viewer import serve

    ready = traces[0] / "timeline.pftrace" if traces[0].is_dir() else traces[0]
    as_stored = len(traces) == 1 and not scope.words() and by == Tracks.STREAM
    if as_stored and ready.is_file() and identify(ready) == OUR_TIMELINE:
        serve(ready, port, browser)
        return
    with TemporaryDirectory(prefix="hipstream-") as folder:
        write_timeline(traces, scope, workers, timeline := Path(folder, "timeline.pftrace"), by)
        serve(timeline, port, browser)
