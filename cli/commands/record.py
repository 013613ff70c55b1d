"""The `record` command."""

from typing import Annotated

from typer import Argument, Exit

from hipstream_trace.cli.options import Gate, Json, Running, Scope, Workers, assignments


def record(
    program: Annotated[list[str], Argument(metavar="-- PROGRAM [ARGS]...", help="What to run.")],
    running: Running,
    gate: Gate,
    scope: Scope,
    workers: Workers,
    json: Json = False,
) -> None:
    """Run any program under rocprofv3, and report on it."""
    from hipstream_trace.cli.recording.plan import for_program
    from hipstream_trace.cli.running import record_and_report

    plan = for_program(program, assignments("--env", running.env))
    raise Exit(record_and_report([plan], running, gate, scope, workers, json=json))
