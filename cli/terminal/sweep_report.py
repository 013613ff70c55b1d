"""The output of `sweep`."""

from pathlib import Path

from hipstream_trace.analysis.gates.results import Sweep
from hipstream_trace.analysis.render import sentences, sweep_text
from hipstream_trace.cli.console import next_commands, out
from hipstream_trace.cli.terminal import layout


def show(sweep: Sweep, scope: list[str]) -> None:
    layout.paragraph(f"Sweep of {sweep.subject}", "bold")
    layout.remarks([sentences.SIMULATED] if sweep.simulated else [])
    layout.table(sweep_text.listing(sweep))
    layout.remarks(sweep_text.remarks(sweep), spaced=True)
    out.print()
    layout.line(f"Stored in {sweep.directory}, with sweep.parquet and report.html")
    if points := sweep_text.fastest_first(sweep):
        slowest, fastest = (str(Path(sweep.directory, point.run)) for point in (points[-1], points[0]))
        next_commands(["compare", slowest, fastest, *scope] if points[1:] else ["explain", fastest, *scope])
