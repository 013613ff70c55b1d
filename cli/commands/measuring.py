"""run, record and sweep."""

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
    from dataclasses import replace

    from hipstream_trace.cli.launch.plan import for_workload
    from hipstream_trace.cli.launch.series import Series
    from hipstream_trace.workloads.catalog import settings_by_workload

    variables, chosen = (
        assignments("--env", running.env),
        settings_by_workload(workload, assignments("--set", settings)),
    )
    plans = [
        replace(for_workload(name, backend.value, own, variables), untraced=untraced) for name, own in chosen.items()
    ]
    raise Exit(Series(running, gate, scope, workers, json).run(plans))


def record(
    program: Annotated[list[str], Argument(metavar="-- PROGRAM [ARGS]...", help="What to run.")],
    running: Running,
    gate: Gate,
    scope: Scope,
    workers: Workers,
    json: Json = False,
) -> None:
    """Run any program under rocprofv3, and report on it."""
    from hipstream_trace.cli.launch.plan import for_program
    from hipstream_trace.cli.launch.series import Series

    raise Exit(
        Series(running, gate, scope, workers, json).run([for_program(program, assignments("--env", running.env))])
    )


def sweep(
    target: Annotated[list[str], Argument(metavar="WORKLOAD | -- PROGRAM [ARGS]...", help="What to run.")],
    running: Running,
    scope: Scope,
    workers: Workers,
    backend: BackendOption = Backend.AUTO,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=A,B", help="Values of a parameter, or of {NAME} in the arguments."),
    ] = None,
    json: Json = False,
) -> None:
    """Run over several values of parameters or variables.

    For example: hipstream-trace sweep overlap --env GPU_MAX_HW_QUEUES=1,2,4,8
    """
    from hipstream_trace.cli.launch import sweeping

    points = sweeping.points(target, backend.value, assignments("--set", settings), assignments("--env", running.env))
    sweeping.run(points, running, scope, workers, json)
