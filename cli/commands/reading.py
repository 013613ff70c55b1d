"""analyze, explain and ingest."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import Force, Json, Scope, Traces, Workers
from hipstream_trace.errors import UsageError


def analyze(traces: Traces, scope: Scope, workers: Workers, json: Json = False) -> None:
    """Concurrency, copy overlap and launch latency of a trace."""
    from hipstream_trace.analysis.report import gather
    from hipstream_trace.cli.console import print_json

    jobs = scope.open(traces, workers)
    if json:
        print_json(gather(jobs).document)
        return
    from hipstream_trace.analysis.explain import UNASKED_LIMIT
    from hipstream_trace.cli.terminal import report, timeline

    report.show(found := gather(jobs, (timeline.size(),), UNASKED_LIMIT))
    report.suggest(found, [*map(str, traces), *scope.words()])


def explain(traces: Traces, scope: Scope, workers: Workers, json: Json = False) -> None:
    """Why work did not overlap, and the time that it cost."""
    from hipstream_trace.analysis.explain import explain
    from hipstream_trace.analysis.report import representative
    from hipstream_trace.cli.console import print_json
    from hipstream_trace.cli.terminal import findings

    document = explain(representative(scope.open(traces, workers))[0])
    if json:
        print_json(document)
    else:
        findings.show(document, [*map(str, traces), *scope.words()])


def ingest(
    traces: Traces,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The run directory to make.")],
    workers: Workers,
    force: Force = False,
    json: Json = False,
) -> None:
    """Store a profiler's files as a run directory of Parquet tables."""
    from hipstream_trace.analysis import answers, summary
    from hipstream_trace.analysis.atomic import new_directory
    from hipstream_trace.analysis.ingest import copy_raw_files, write_run
    from hipstream_trace.analysis.job import open_job
    from hipstream_trace.analysis.units import counted
    from hipstream_trace.cli import console
    from hipstream_trace.cli.terminal import layout

    job = open_job(traces, pool=workers.pool())
    if job.separate_runs:
        raise UsageError(
            f"these are {job.separate_runs} separate runs, and already stored. One directory would mix them."
        )
    job.protect_inputs(output)
    with new_directory(output, force) as directory:
        processes = write_run(job, directory).processes
        copy_raw_files(job, directory)
    document = summary.inventory(open_job([output]), processes)
    if json:
        console.print_json(document | {"directory": str(output)})
        return
    records, whose = document["records"], counted(len(processes), "process", "processes")
    layout.line(f"Stored {records['stored']:,} of {counted(records['read'], 'record')} from {whose} in {output}")
    layout.remarks([answers.SIMULATED] * document["source"]["simulated"] + answers.cautions(document))
    console.next_commands(["analyze", str(output)])
