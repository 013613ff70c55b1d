"""The `ingest` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import Force, Json, Traces, Workers


def ingest(
    traces: Traces,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The run directory to make.")],
    workers: Workers,
    as_repeats: Annotated[bool, Option("--as-repeats", help="Each TRACE is one repeat of the same program.")] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Store a profiler's files as a run directory of Parquet tables."""
    from hipstream_trace.analysis.model.units import counted
    from hipstream_trace.analysis.render import sentences
    from hipstream_trace.analysis.store.atomic import new_directory, protect
    from hipstream_trace.analysis.traces.ingest import ingest, ingest_as_repeats
    from hipstream_trace.analysis.traces.overview import inventory
    from hipstream_trace.analysis.traces.search import open_trace_set
    from hipstream_trace.cli import console, outputs
    from hipstream_trace.cli.terminal import layout

    protect(open_trace_set(traces).inputs, output)
    with new_directory(output, force, notify=console.notice) as directory:
        runs = (ingest_as_repeats if as_repeats else ingest)(traces, directory, workers.pool(), console.notice)
        stored = inventory([(open_trace_set([run]), manifest.processes) for run, manifest in runs], output)
    if json:
        outputs.print_json(stored)
        return
    whose = counted(len(runs), "run") if runs[1:] else counted(len(runs[0][1].processes), "process", "processes")
    records = stored.records
    layout.line(f"Stored {records.stored:,} of {counted(records.read, 'record')} from {whose} in {output}")
    layout.remarks(sentences.origin(stored.source))
    layout.remarks(sentences.cautions(stored.warnings, stored.source, stored.run))
    console.next_commands(["analyze", str(output)])
