"""Results that are written as they are, to stdout or to a file."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import msgspec

from hipstream_trace.analysis.store.atomic import is_stream
from hipstream_trace.analysis.store.output_files import Kind, OutputFile

JSON = msgspec.json.Encoder(decimal_format="number")


def silence(descriptor: int) -> None:
    """`| head` must not change the exit status, which is a verdict."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def print_json(result: msgspec.Struct) -> None:
    print_parts([msgspec.json.format(JSON.encode(result)), b"\n"])


def print_parts(parts: Iterable[bytes]) -> None:
    """Stops taking parts once nobody reads them."""
    _write(sys.stdout, parts)


def _write(stream: TextIO, parts: Iterable[bytes]) -> None:
    try:
        stream.buffer.writelines(parts)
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


def planned(path: Path | None, kind: Kind, force: bool) -> OutputFile | None:
    # What the shell has opened for this command's output is not replaced, but written to.
    return OutputFile(path, kind, force or bool(_stream_at(path))) if path else None


def write_file(output: OutputFile, content: str) -> None:
    # Opened a second time, a redirected stream would have two positions, and one text would overwrite the other.
    if stream := _stream_at(output.path):
        _write(stream, [content.encode(errors="backslashreplace")])
        return
    # Appending: /dev/fd/3 may be a file that already holds the shell's output.
    with output.writing() as staging, staging.open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(content)


def empty_earlier_results(*outputs: OutputFile | None) -> None:
    """Or an error would leave the last run's pass for CI to show."""
    for output in filter(None, outputs):
        is_file = os.path.isfile(output.path) and not is_stream(output.path)  # noqa: PTH113
        if is_file and not _stream_at(output.path) and output.is_ours():
            output.path.write_bytes(b"")
