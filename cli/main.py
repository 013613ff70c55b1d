"""The commands, and the one place where errors become exit statuses."""

import errno
import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from hipstream_trace import __version__
from hipstream_trace.analysis.store.leftovers import leftovers
from hipstream_trace.cli import interrupts
from hipstream_trace.cli.commands import (
    analyze,
    breakdown,
    check,
    compare,
    doctor,
    explain,
    export,
    history,
    ingest,
    list_workloads,
    predict,
    query,
    record,
    report,
    run,
    selftest,
    sweep,
    view,
)
from hipstream_trace.cli.options import with_option_groups
from hipstream_trace.errors import HipstreamError, RunError, UsageError

app = typer.Typer(
    help="Did my HIP streams really overlap; if not, why; and what would fixing that gain?\n\n"
    "Start with: hipstream-trace run overlap",
    epilog="Exit status: 0 done or passed, 1 an assertion failed, 2 bad usage or unreadable input, 3 cannot tell, "
    "4 the workload, program or profiler failed.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "record": record.record,
    "analyze": analyze.analyze,
    "explain": explain.explain,
    "breakdown": breakdown.breakdown,
    "predict": predict.predict,
    "query": query.query,
    "check": check.check,
    "compare": compare.compare,
    "history add": history.add,
    "history show": history.show,
    "history check": history.check,
    "sweep": sweep.sweep,
    "report": report.report,
    "view": view.view,
    "export": export.export,
    "ingest": ingest.ingest,
    "list": list_workloads.list_workloads,
    "doctor": doctor.doctor,
    "selftest": selftest.selftest,
}


def _name_leftovers(paths: list[Path]) -> None:
    for sentence in leftovers([Path(), Path("runs"), *paths, *(path.parent for path in paths)]):
        from hipstream_trace.cli.console import notice

        notice(f"note: {sentence}")


def _with_true_status(command: Callable[..., None]) -> Callable[..., None]:
    """Typer ends with status 1, which reads as a verdict, when a pipe breaks or an input ends."""

    @wraps(command)
    def guarded(**values: Any) -> None:
        try:
            command(**values)
        except (BrokenPipeError, EOFError) as error:
            raise HipstreamError(f"a pipe, connection or file ended early ({error})") from None
        except UnicodeEncodeError as error:
            if not any(os.fsencode(word).decode(errors="replace") != word for word in sys.argv[1:]):
                raise
            raise UsageError(f"'{error.object}' is not UTF-8, so it cannot be written into the result") from None

    return guarded


_history = typer.Typer(help="Keep the metrics of many runs, and find a slow drift.", no_args_is_help=True)
app.add_typer(_history, name="history")
for _name, _command in COMMANDS.items():
    _group, _, _word = _name.rpartition(" ")
    # After `record PROGRAM`, options are the program's.
    _settings = {"allow_interspersed_args": _name != "record"}
    _register = (_history if _group else app).command(_word, context_settings=_settings)
    _register(_with_true_status(with_option_groups(_command, _name_leftovers)))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"hipstream-trace {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    interrupts.listen()
    try:
        app(prog_name="hipstream-trace")
    except SystemExit as stop:
        # Typer's own status for `--help | true` is 1, which here means a failed assertion.
        sys.exit(0 if isinstance(stop.__context__, BrokenPipeError) else stop.code)
    except HipstreamError as error:
        _fail(str(error), 4 if isinstance(error, RunError) else 2)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        file = error.filename or ("standard output" if error.errno == errno.ENOSPC else None)
        _fail(f"{file}: {cause}" if file else cause, 2)
    except MemoryError:
        _fail("out of memory. Try --jobs 1, or a machine with more.", 2)


def _fail(message: str, status: int) -> NoReturn:
    from hipstream_trace.cli.console import notice

    if status == 2 and interrupts.happened():
        sys.exit(interrupts.STATUS)
    notice(f"error: {message}")
    sys.exit(status)
