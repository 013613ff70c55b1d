"""Text for people: results to stdout, and notices to stderr. Markup is off, so a trace's text stays text."""

import os
import re
import shlex

from rich.console import Console

from hipstream_trace.analysis.model.units import printable
from hipstream_trace.cli.outputs import silence

WIDEST = 110


class _Console(Console):
    def on_broken_pipe(self) -> None:
        silence(self.file.fileno())


out, errors = (_Console(stderr=stderr, markup=False, highlight=False, emoji=False) for stderr in (False, True))


def width() -> int:
    return min(out.width, WIDEST)


def notice(message: str) -> None:
    try:
        errors.print("\n".join(printable(line, 4000) for line in message.splitlines()), soft_wrap=True)
    except OSError:  # a terminal that has hung up, or a full log, must not cost a recording or a verdict
        errors.on_broken_pipe()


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
