"""The `run` command."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Exit, Option

from hipstream_trace.cli.options import Backend, BackendOption, Gate, Json, Running, Scope, Workers, assignments


def run(
    workload: Annotated[str, Argument(help="One that `list` shows, or `all` for the five classic ones.")],
    running: Running,
    gate: Gate,
    scope: Scope,
    workers: Workers,
    backend: BackendOption = Backend.AUTO,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter. With `all`, also WORKLOAD.NAME=VALUE."),
    ] = None,
    untraced: Annotated[
        bool, Option("--untraced", help="Also time it without the tracer, for the tracer's cost.")
    ] = False,
    json: Json = False,
) -> None:
    """Run a workload under the tracer, and report on it."""
    from hipstream_trace.cli.recording.plan import for_workload
    from hipstream_trace.cli.running import record_and_report
    from hipstream_trace.workloads.catalog import settings_by_workload

    variables = assignments("--env", running.env)
    plans = [
        replace(for_workload(name, backend.value, own, variables), untraced=untraced)
        for name, own in settings_by_workload(workload, assignments("--set", settings)).items()
    ]
    raise Exit(record_and_report(plans, running, gate, scope, workers, json=json))
