"""The one rule for an output file: it replaces only an empty file, or one of its own kind that this tool wrote."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from hipstream_trace.analysis.readers.parsing.files import FileError, blaming, first_bytes
from hipstream_trace.analysis.readers.refusals import is_our_timeline
from hipstream_trace.analysis.store.atomic import is_stream, new_file, protect, real_path
from hipstream_trace.errors import UsageError

BUNDLE_INDEX = "hipstream-selftest.json"
"""The first file in the zip that `selftest` writes."""


class Kind(StrEnum):
    PAGE = "a page"
    TIMELINE = "a timeline"
    MARKDOWN = "a Markdown summary"
    JUNIT = "a JUnit file"
    BUNDLE = "a bundle"


@dataclass(frozen=True)
class OutputFile:
    path: Path
    kind: Kind
    force: bool = False

    def is_ours(self) -> bool:
        """Whether the file that is there now is an earlier output of this kind."""
        with suppress(FileError), blaming(self.path):
            start = first_bytes(self.path).replace(b"\r\n", b"\n")
            match self.kind:
                case Kind.PAGE:
                    return (
                        start.startswith(b"<!doctype html>") and b"<footer>hipstream-trace " in self.path.read_bytes()
                    )
                case Kind.TIMELINE:
                    return is_our_timeline(start)
                case Kind.MARKDOWN:
                    return start.startswith(b"### hipstream-trace ")
                case Kind.JUNIT:
                    return start.startswith(b'<testsuites>\n  <testsuite name="hipstream-trace')
                case Kind.BUNDLE:
                    return start.startswith(b"PK") and BUNDLE_INDEX.encode() in start[:100]
        return False

    def require_free(self) -> None:
        if self.path.is_dir():
            raise UsageError(f"{self.path} is a folder. Give a file's name.")
        taken = not is_stream(self.path) and self.path.exists() and self.path.stat().st_size
        if taken and not self.force and not self.is_ours():
            raise UsageError(
                f"{self.path} exists, and is not {self.kind} that hipstream-trace wrote. "
                "Choose another name, or replace it with --force."
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        self.require_free()
        with new_file(self.path) as staging:
            yield staging


def require_safe(files: Iterable[OutputFile | None], inputs: Iterable[Path], folder: Path | None = None) -> None:
    """Asked before the work starts. `folder` is one that the command writes too."""
    inputs, names = list(inputs), [real_path(folder)] if folder else []
    for file in filter(None, files):
        protect(inputs, file.path)
        if real_path(file.path) in names and not is_stream(file.path):
            raise UsageError(f"two outputs cannot both be written to {file.path}. Give each its own name.")
        names.append(real_path(file.path))
        file.require_free()
