"""Where output goes: results to stdout, notices and progress to stderr. Markup is off, so a trace's text stays text."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from rich.console import Console

from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.store.atomic import is_stream, new_file

WIDEST = 110


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # `| head` must not change the exit status, which is a verdict.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


out, _errors = (_Console(stderr=stderr, markup=False, highlight=False, emoji=False) for stderr in (False, True))


def width() -> int:
    return min(out.width, WIDEST)


def notice(message: str) -> None:
    try:
        _errors.print("\n".join(printable(line, 4000) for line in message.splitlines()), soft_wrap=True)
    except OSError:  # a terminal that has hung up, or a full log, must not cost a recording or a verdict
        _errors.on_broken_pipe()


def print_json(result: msgspec.Struct) -> None:
    _write(out, msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(result)), b"\n")


def print_text(content: str) -> None:
    """As it is, in UTF-8."""
    _write(out, content.encode())


def _write(stream: Console, *content: bytes) -> None:
    buffer = (sys.stderr if stream.stderr else sys.stdout).buffer
    try:
        buffer.writelines(content)
        buffer.flush()
    except BrokenPipeError:
        stream.on_broken_pipe()


def _stream_at(path: Path) -> Console | None:
    """The standard stream that the path names, as /dev/stdout does."""
    for stream in (out, _errors):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(stream.file.fileno())):
                return stream
    return None


def write_file(path: Path, content: str) -> None:
    # Opened a second time, a redirected stream would have two positions, and one text would overwrite the other.
    if stream := _stream_at(path):
        _write(stream, content.encode(errors="backslashreplace"))
        return
    # Appending: /dev/fd/3 may be a file that already holds the shell's output.
    with new_file(path) as staging, staging.open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(content)


def next_commands(*commands: list[str]) -> None:
    out.print()
    for index, words in enumerate(commands):
        line = printable(" ".join(map(_shell_word, ["hipstream-trace", *words])), 4000)
        out.print(f"{'     ' if index else 'Next:'} {line}", soft_wrap=True)


def _shell_word(word: str) -> str:
    """Spelt byte by byte where a terminal cannot show it, so that the command can still be pasted."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + re.sub(rb"[^\w./-]", lambda byte: rb"\x%02x" % ord(byte[0]), os.fsencode(word)).decode() + "'"


@contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar, on a terminal only, and the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (
        [BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()] if total > 1 else [BarColumn(), TimeElapsedColumn()]
    )
    with Progress(what, *columns, console=_errors, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total if total > 1 else None)
        yield lambda: bar.advance(task)


def empty_earlier_results(*paths: Path | None) -> None:
    """Or an error would leave the last run's pass for CI to show."""
    for path in (path for path in paths if path and os.path.isfile(path)):  # noqa: PTH113
        if is_stream(path) or _stream_at(path):
            continue
        with path.open("rb") as file:
            ours = file.read(100).startswith(
                (b'<testsuites>\n  <testsuite name="hipstream-trace', b"### hipstream-trace ")
            )
        if ours:
            path.write_bytes(b"")
