"""The `sweep` command."""

from typing import Annotated

from typer import Argument, Option

from hipstream_trace.cli.options import Backend, BackendOption, Json, Running, Scope, Workers, assignments
from hipstream_trace.errors import RunError, UsageError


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
    from hipstream_trace.cli import console, outputs
    from hipstream_trace.cli.recording.recorder import default_directory
    from hipstream_trace.cli.recording.sweep import combinations_of, record_sweep
    from hipstream_trace.cli.terminal import sweep_report

    points = combinations_of(target, backend.value, assignments("--set", settings), assignments("--env", running.env))
    points = [(values, running.applied_to(plan, quiet=json)) for values, plan in points]
    output = running.output or default_directory(f"sweep-{points[0][1].name}")
    result, failures = record_sweep(
        points, output, force=running.force, selection=scope.selection(), pool=workers.pool(), notify=console.notice
    )
    if json:
        outputs.print_json(result)
    else:
        sweep_report.show(result, scope.words())
    if failures:
        raise RunError(f"{len(failures)} of {len(result.rows)} runs failed. The first: {failures[0]}")
    if not any(point.repeats for point in result.rows):
        raise UsageError(result.rows[0].failure)
