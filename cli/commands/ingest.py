"""The `ingest` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import Force, Json, Traces, Workers
from hipstream_trace.errors import UsageError


def ingest(
    traces: Traces,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The run directory to make.")],
    workers: Workers,
    force: Force = False,
    json: Json = False,
) -> None:
    """Store a profiler's files as a run directory of Parquet tables."""
    from hipstream_trace.analysis.model.units import counted
    from hipstream_trace.analysis.ranks.ingest import copy_raw_files, write_run
    from hipstream_trace.analysis.ranks.overview import inventory
    from hipstream_trace.analysis.ranks.search import open_trace_set
    from hipstream_trace.analysis.render import sentences
    from hipstream_trace.analysis.store.atomic import new_directory
    from hipstream_trace.cli import console, outputs
    from hipstream_trace.cli.terminal import layout

    trace_set = open_trace_set(traces, pool=workers.pool())
    if trace_set.separate_runs:
        raise UsageError(
            f"these are {trace_set.separate_runs} separate runs, and already stored. One directory would mix them."
        )
    trace_set.protect_inputs(output)
    with new_directory(output, force, notify=console.notice) as directory:
        copy_raw_files(trace_set, directory)
        processes = write_run(trace_set, directory).processes
    stored = inventory(open_trace_set([output]), processes, output)
    if json:
        outputs.print_json(stored)
        return
    records, whose = stored.records, counted(len(processes), "process", "processes")
    layout.line(f"Stored {records.stored:,} of {counted(records.read, 'record')} from {whose} in {output}")
    layout.remarks(sentences.origin(stored.source))
    layout.remarks(sentences.cautions(stored.warnings, stored.source, stored.run))
    console.next_commands(["analyze", str(output)])
