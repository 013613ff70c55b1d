"""The `query` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hipstream_trace.cli.options import Json, Scope, Workers
from hipstream_trace.errors import UsageError


def query(
    trace: Annotated[Path, Argument(metavar="TRACE", help="A run directory, a profiler's file, or a folder of them.")],
    scope: Scope,
    workers: Workers,
    sql: Annotated[str | None, Argument(metavar="[SQL]", help="Without it, the tables and columns are listed.")] = None,
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
    json: Json = False,
) -> None:
    """SQL over the kernels, copies, calls, ranges, steps and collectives."""
    from hipstream_trace.analysis.metrics.repeats import representative
    from hipstream_trace.analysis.sql.engine import TABLES_QUERY, ask
    from hipstream_trace.cli.terminal import rows

    if csv and json:
        raise UsageError("give --csv or --json, not both")
    with ask(representative(scope.open([trace], workers))[0], TABLES_QUERY if sql is None else sql) as answer:
        if json:
            rows.as_json(answer)
            return
        rows.cautions(answer)
        (rows.as_csv if csv else rows.as_tables if sql is None else rows.as_table)(answer)
