"""Telling which files are traces, and which of them make one run."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import msgspec

from hipstream_trace.analysis.model.schema import CALLS, Recording
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.units import path_text
from hipstream_trace.analysis.prepare import prepare
from hipstream_trace.analysis.readers import READERS, READERS_BY_NAME, refusals
from hipstream_trace.analysis.readers.parsing.files import FileError, blaming, first_bytes
from hipstream_trace.analysis.readers.reader import FileHead, NoTrace, Reader, TraceFile
from hipstream_trace.analysis.results import PassedOver

_RANK = re.compile(r"(?<![a-z])rank[-_]?(\d{1,9})", re.I)
_SQLITE_SIDECAR = re.compile(r"-(?:wal|shm|journal)(?:\.gz)?$")
_Claim: TypeAlias = tuple[Reader, TraceFile]


@dataclass(frozen=True)
class RawSource:
    """The files of one run in one format."""

    container: str
    """The reader's name."""
    files: tuple[Path, ...]
    name: str
    rank: int | None = None

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def read(self, only: Selection | None = None) -> list[Recording]:
        recordings = READERS_BY_NAME[self.container].read(*self.files)
        for number, recording in enumerate(recordings, 1):
            process = recording.process
            process.shares_file = len(recordings) > 1
            process.source = f"{self.name}#{number}" if process.shares_file else self.name
            if process.rank is None and not process.shares_file:
                process.rank = self.rank
            with blaming(self.files[0]):
                prepare(recording)
            if only and not only.needs_all_of(process):  # the calls are most of the memory
                recording.operations = recording.operations.drop_columns(
                    ["workgroups", "workgroup_size", "lds_bytes", "registers"]
                )
                recording.calls = CALLS.empty_table()
        return recordings


@dataclass
class Discovery:
    root: Path
    sources: list[RawSource] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    refusals: list[FileError] = field(default_factory=list)
    """Of files that the user meant to be read."""

    def pass_over(self, file: Path, cause: str, remedy: str = "") -> None:
        self.passed_over.append(PassedOver.of(relative(file, self.root), cause, remedy))


def discover(files: Mapping[Path, bool], root: Path) -> Discovery:
    """`files` tells for each whether the user named it. Sources are named by their paths from `root`."""
    found = Discovery(root)
    claims: dict[Path, _Claim] = {}
    unread = []
    for file, named in files.items():
        database = _SQLITE_SIDECAR.sub("", str(file))
        if database != str(file) and (Path(database) in files or Path(f"{database}.gz") in files):
            continue
        verdict = _judge(file, named)
        if not isinstance(verdict, NoTrace):
            claims[file] = verdict
            continue
        found.pass_over(file, verdict.cause, verdict.remedy)
        unread += [len(found.passed_over) - 1] if verdict.kind != "companion" else []
        if named or verdict.kind == "foreign":
            found.refusals.append(FileError(file, found.passed_over[-1].reason))
    for formats in _runs(claims, found):
        _keep_richest(formats, claims, found)
    _mark_likely_traces(found, unread)
    order = list(READERS_BY_NAME)
    found.sources.sort(key=lambda source: (order.index(source.container), natural_order(source.name)))
    return found


def identify(file: Path) -> _Claim | NoTrace:
    with blaming(file):
        head = FileHead(file, first_bytes(file))
        if refusal := refusals.known(head):
            return refusal
        for reader in READERS:
            if verdict := reader.sniff(head):
                return verdict if isinstance(verdict, NoTrace) else (reader, verdict)
        return refusals.unknown(head)


def siblings(file: Path) -> list[Path]:
    """The files of its run, if it is only a part of one."""
    runs = [(reader, run) for reader in READERS if reader.several_files and (run := reader.run_name(file)) is not None]
    return [other for reader, run in runs for other in sorted(file.parent.iterdir()) if reader.run_name(other) == run]


def _run_name(file: Path) -> str | None:
    return next((name for reader in READERS if (name := reader.run_name(file)) is not None), None)


def _judge(file: Path, named: bool) -> _Claim | NoTrace:
    """A file that ought to be a trace and is not must stop the analysis: without it, the numbers would be wrong."""
    expected = _run_name(file) is not None
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises where it may not look
        return NoTrace("unrecognised", "it cannot be opened" if not os.path.islink(file) else "the link is broken")  # noqa: PTH114
    try:
        verdict = identify(file)
    except FileError as error:
        if named or expected or any(reader.suffix in file.suffixes for reader in READERS):
            raise
        return NoTrace("unrecognised", error.cause)
    if isinstance(verdict, NoTrace) and (
        (expected and verdict.kind == "unrecognised") or (named and verdict.kind != "companion")
    ):
        raise FileError(file, PassedOver.of("", verdict.cause, verdict.remedy).reason)
    return verdict


def _runs(claims: dict[Path, _Claim], found: Discovery) -> list[dict[Reader, list[Path]]]:
    """Each run's files, by format."""
    renamed_mains = Counter(
        file.parent for file, (_, trace) in claims.items() if trace.role == "main" and _run_name(file) is None
    )
    runs: dict[tuple[Path, str], dict[Reader, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file, (reader, trace) in claims.items():
        if (name := _run_name(file)) is None:
            together = trace.role != "whole" and renamed_mains[file.parent] <= 1
            name = "" if together else file.name.removesuffix(".gz")
        if file.suffix == ".gz" and file.with_suffix("") in claims:
            found.pass_over(file, f"the same run as {file.stem}")
        else:
            runs[file.parent, name][reader].append(file)
    return list(runs.values())


def _keep_richest(formats: dict[Reader, list[Path]], claims: dict[Path, _Claim], found: Discovery) -> None:
    for reader, files in list(formats.items()):
        if all(claims[file][1].role == "aside" for file in files):
            for file in formats.pop(reader):
                found.pass_over(file, f"it holds only {claims[file][1].holds}")
    if not formats:
        return
    richest = min(formats, key=READERS.index)
    files = sorted(
        formats.pop(richest), key=lambda file: ("main", "whole", "part", "aside").index(claims[file][1].role)
    )
    name = relative(files[0], found.root)
    found.sources.append(RawSource(richest.name, tuple(files), name, rank_in(name)))
    for file in (file for poorer in formats.values() for file in poorer):
        found.pass_over(file, f"the same run as {name}")


def natural_order(name: object) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))


def relative(file: Path, root: Path) -> str:
    return path_text(Path(os.path.relpath(file, root)).as_posix())


def rank_in(name: str) -> int | None:
    ranks = _RANK.findall(name)
    return int(ranks[-1]) if ranks else None


def _mark_likely_traces(found: Discovery, unread: list[int]) -> None:
    """An entry that could not be read, and is named like a trace beside it, is a part of the job that is missing."""

    def shape(path: Path) -> str:
        return re.sub(r"\d+", "#", str(path))

    read = [Path(source.name) for source in found.sources]
    shapes = {shape(part) for path in read for part in (path, *path.parents[:-1])}
    ranked_suffixes = {path.suffix for path in read if rank_in(path.name) is not None}
    for index in unread:
        path = Path(found.passed_over[index].file)
        has_rank = rank_in(path.name) is not None and path.suffix in ranked_suffixes
        if shape(path) in shapes or _run_name(path) is not None or (has_rank and not _size(found.root / path)):
            found.passed_over[index] = msgspec.structs.replace(found.passed_over[index], likely_trace=True)


def _size(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_size
    return 0
