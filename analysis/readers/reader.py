"""What a file format must provide, and what it is given to tell its files by."""

import codecs
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.readers.parsing import csv_table, sqlite_file


@dataclass(frozen=True)
class FileHead:
    """The start of a file, decompressed."""

    path: Path
    start: bytes

    @property
    def is_database(self) -> bool:
        return self.start.startswith(sqlite_file.MAGIC)

    @cached_property
    def tables(self) -> list[str]:
        """Empty unless it is an SQLite database."""
        return sqlite_file.table_names(self.path) if self.is_database else []

    @cached_property
    def json(self) -> bytes:
        """Empty unless it starts as JSON does."""
        start = self.start.removeprefix(codecs.BOM_UTF8).lstrip()
        return start if start.startswith((b"{", b"[")) else b""

    def csv_columns(self, telling: Collection[str]) -> set[str]:
        """In lower case. Empty unless it has a header with one of the telling columns."""
        header = None if self.json else csv_table.find_header(self.start, telling)
        return set(header.columns if header else ())


@dataclass(frozen=True)
class TraceFile:
    """A file that a reader reads."""

    role: Literal["whole", "main", "part", "aside"] = "whole"
    """Of a run in several files, one is the main one. An aside is no trace without the others."""
    holds: str = ""
    """What an aside holds."""


@dataclass(frozen=True)
class NoTrace:
    kind: Literal["companion", "unrelated", "unrecognised", "foreign"]
    """A companion lies beside traces, and a foreign file is another tool's trace. An unrelated file is sound, and an
    unrecognised one may be a damaged trace."""
    cause: str
    remedy: str = ""


@dataclass(frozen=True)
class Reader:
    name: str
    """`source.format` in the JSON."""
    label: str
    sniff: Callable[[FileHead], TraceFile | NoTrace | None]
    """None for a file that has nothing to do with this format."""
    read: Callable[..., list[Recording]]
    """Given the files of one run, the main one first."""
    suffix: str = ""
    """A file with this suffix that cannot be opened stops the analysis."""
    file_name: str = "(?!)"
    """A pattern for the names that the profiler gives. Its groups tell the files of one run from another's."""
    several_files: bool = False
    """Whether naming one file of a run names its others too."""
    remedies: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What to do in this profiler's terms, by a warning's code or by what a trace lacks: ranges, frames, arguments,
    queues or gpus."""

    def run_name(self, file: Path) -> str | None:
        """None unless the file still has the name that the profiler gave it."""
        parts = re.fullmatch(rf"(?:{self.file_name})(?:\.gz)?", file.name, re.IGNORECASE)
        return "".join(filter(None, parts.groups())) if parts else None
