"""Finding the traces among what a job left behind."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hipstream_trace.analysis.manifest import MANIFEST_NAME, is_group_directory, is_run_directory
from hipstream_trace.analysis.readers import READERS, RawSource
from hipstream_trace.analysis.readers.files import FileError
from hipstream_trace.analysis.readers.identify import Verdict, identify
from hipstream_trace.errors import TraceError

_CSV_NAMES = r"(?:kernel|memory_copy|regions|(?:hip|hsa|marker|rccl)(?:_[a-z]+)*?)_trace|agent_info|counter_collection"
_PROFILER_NAME = re.compile(rf"(.*?)_?(?:(?:{_CSV_NAMES})(.*)\.csv|results\.(?:db|json|pftrace))(?:\.gz)?", re.I)
_HOLDS_A_TRACE = re.compile(r".*(?:\.pt\.trace\.json|\.pftrace|\.rocpd)(?:\.gz)?")
_RANK = re.compile(r"(?<![a-z])rank[-_]?(\d{1,9})", re.I)


@dataclass
class Found:
    sources: list[RawSource] = field(default_factory=list)
    runs: list[Path] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    """Why, by file."""
    root: Path = Path()


def discover(paths: list[Path]) -> Found:
    for path in paths:
        if not (path.is_file() or path.is_dir()):
            raise TraceError(f"{path}: " + ("it is not a regular file" if path.exists() else "no such file or folder"))
    paths = [path.parent if path.name == MANIFEST_NAME and is_run_directory(path.parent) else path for path in paths]
    # Absolute, because a cluster's workers have another current folder. A linked file stays among its siblings.
    paths = [path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in paths]
    folders = [path if path.is_dir() else path.parent for path in paths]
    found = Found(root=Path(os.path.commonpath(folders)))
    traces: dict[Path, Verdict] = {}
    refusals: list[str] = []
    seen: set[Path] = set()
    for file, named in _files(paths):
        if file.resolve() in seen:
            continue
        seen.add(file.resolve())
        if file.is_dir():
            found.runs.append(file)
            continue
        verdict = _judge(file, named)
        if verdict.kind == "trace":
            traces[file] = verdict
            continue
        found.passed_over[relative(file, found.root)] = verdict.detail
        if named or verdict.kind == "foreign":
            refusals.append(f"{file}: {verdict.detail}")
    _group(traces, found)
    if not found.sources and not found.runs:
        others = f" among its {len(found.passed_over):,} file(s)" if found.passed_over else ""
        reason = f"{paths[0]}: found no kernel, copy or call trace{others}. Record with --kernel-trace."
        raise TraceError(refusals[0] if refusals else reason)
    return found


def _files(paths: list[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file and run directory, and whether the user named it."""
    yield from ((path, True) for path in paths if path.is_file())
    visited: set[Path] = set()
    for path in paths:
        if path.is_dir():
            yield from ((each, False) for each in _walk(path, visited))
        elif _is_csv(path) and (run := _run_name(path)) is not None:
            # One CSV file is only a part of its run.
            siblings = sorted(path.parent.iterdir())
            yield from ((each, False) for each in siblings if _is_csv(each) and _run_name(each) == run)


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    if is_run_directory(folder):
        yield folder
        return
    only_runs = is_group_directory(folder)
    for entry in sorted(folder.iterdir(), key=natural_order):
        if entry.name.startswith(".") or entry.name == "__MACOSX" or (only_runs and entry.is_file()):
            continue
        if entry.is_dir():
            yield from _walk(entry, visited)
        elif entry.is_file():
            yield entry


def natural_order(name: object) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))


def _judge(file: Path, named: bool) -> Verdict:
    """A file that ought to be a trace and is not must stop the analysis: without it, the numbers would be wrong."""
    expected = bool(_PROFILER_NAME.fullmatch(file.name) or _HOLDS_A_TRACE.fullmatch(file.name))
    try:
        verdict = identify(file)
    except FileError as error:
        if named or expected or {".db", ".json", ".csv"} & set(file.suffixes):
            raise
        return Verdict("unrecognised", str(error).removeprefix(f"{file}: "))
    broken = verdict.kind == "unrecognised" or (verdict.kind == "companion" and _is_csv(file))
    if (expected and broken and "_stats" not in file.name) or (named and verdict.kind not in ("trace", "companion")):
        raise TraceError(f"{file}: {verdict.detail}")
    return verdict


def _group(traces: dict[Path, Verdict], found: Found) -> None:
    """Gather each run's CSV files, and keep a run that is there in several formats once."""
    renamed = [
        file.parent for file, verdict in traces.items() if verdict.csv_kind == "kernels" and _run_name(file) is None
    ]
    runs: dict[tuple[Path, str], dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file, verdict in traces.items():
        name = _run_name(file)
        if name is None:
            together = verdict.csv_kind and renamed.count(file.parent) <= 1
            name = "" if together else file.name.removesuffix(".gz")
        if file.suffix == ".gz" and file.with_suffix("") in traces:
            found.passed_over[relative(file, found.root)] = f"the same run as {file.stem}"
        else:
            runs[file.parent, name][verdict.detail].append(file)
    for formats in runs.values():
        kinds = {traces[file].csv_kind for file in formats.get("csv", ())}
        if kinds and kinds <= {"agents", "counters"}:
            reason = "hardware counters, which run kernels one at a time" if "counters" in kinds else "a list of GPUs"
            for file in formats.pop("csv"):
                found.passed_over[relative(file, found.root)] = f"it holds only {reason}"
        if not formats:
            continue
        richest = min(formats, key=list(READERS).index)
        files = sorted(formats.pop(richest), key=lambda file: traces[file].csv_kind != "kernels")
        name = relative(files[0], found.root)
        ranks = _RANK.findall(name)
        found.sources.append(RawSource(richest, tuple(files), name, int(ranks[-1]) if ranks else None))
        for file in (file for poorer in formats.values() for file in poorer):
            found.passed_over[relative(file, found.root)] = f"the same run as {name}"
    found.sources.sort(key=lambda source: (list(READERS).index(source.container), natural_order(source.name)))


def _is_csv(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith(".csv")


def _run_name(file: Path) -> str | None:
    """What rocprofv3's -o was, if the file still has the name that rocprofv3 gave it."""
    parts = _PROFILER_NAME.fullmatch(file.name)
    return parts[1] + (parts[2] or "") if parts else None


def relative(file: Path, root: Path) -> str:
    # A name that is not UTF-8 must still fit in JSON and Parquet.
    return os.fsencode(Path(os.path.relpath(file, root)).as_posix()).decode(errors="backslashreplace")
