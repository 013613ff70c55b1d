"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar, on a terminal only, and the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from hipstream_trace.cli.console import errors

    columns = (
        [BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()] if total > 1 else [BarColumn(), TimeElapsedColumn()]
    )
    with Progress(what, *columns, console=errors, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total if total > 1 else None)
        yield lambda: bar.advance(task)
