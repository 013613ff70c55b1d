"""The output of `sweep`."""

from pathlib import Path

from hipstream_trace.analysis.gates.results import Sweep
from hipstream_trace.analysis.render import sentences, sweep_text
from hipstream_trace.cli.console import next_commands, out
from hipstream_trace.cli.terminal import layout


def show(sweep: Sweep) -> None:
    layout.paragraph(f"Sweep of {sweep.subject}", "bold")
    layout.remarks([sentences.SIMULATED] if sweep.simulated else [])
    layout.table(sweep_text.listing(sweep))
    layout.remarks(sweep_text.remarks(sweep), spaced=True)
    out.print()
    layout.line(f"Stored in {sweep.directory}, with sweep.parquet and report.html")
    if sound := [str(Path(sweep.directory, point.run)) for point in sweep.rows if not point.failure]:
        next_commands(["compare", sound[0], sound[-1]] if sound[1:] else ["explain", sound[0]])
