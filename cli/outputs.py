"""Results that are written as they are, to stdout or to a file."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import msgspec

from hipstream_trace.analysis.store.atomic import is_stream, new_file


def silence(descriptor: int) -> None:
    """`| head` must not change the exit status, which is a verdict."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def print_json(result: msgspec.Struct) -> None:
    _write(sys.stdout, msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(result)), b"\n")


def print_text(content: str) -> None:
    """As it is, in UTF-8."""
    _write(sys.stdout, content.encode())


def _write(stream: TextIO, *content: bytes) -> None:
    try:
        stream.buffer.writelines(content)
        stream.buffer.flush()
    except BrokenPipeError:
        silence(stream.fileno())


def _stream_at(path: Path) -> TextIO | None:
    """The standard stream that the path names, as /dev/stdout does."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(stream.fileno())):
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
