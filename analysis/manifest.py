"""manifest.json: what a run directory holds, and how it came to be."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from hipstream_trace import __version__
from hipstream_trace.analysis.integrity import FAULTS
from hipstream_trace.analysis.schema import Process
from hipstream_trace.errors import TraceError

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"
GROUP_NAME = "runs.json"


@dataclass
class Timing:
    """A time that a workload measured itself, and the range that covers the same work."""

    label: str
    ns: int
    range: str
    untraced_ns: int | None = None


@dataclass
class Run:
    """What `run` or `record` started."""

    backend: str
    workload: str | None = None
    parameters: dict[str, str] = field(default_factory=dict)
    command: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    validation: str | None = None
    timings: list[Timing] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    failure: str | None = None


@dataclass
class Manifest:
    format_version: int = FORMAT_VERSION
    tool: str = f"hipstream-trace {__version__}"
    complete: bool = True
    simulated: bool = False
    run: Run | None = None
    processes: list[Process] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)

    def write(self, directory: Path) -> None:
        (directory / MANIFEST_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


@dataclass
class _Version:
    format_version: int


def is_run_directory(folder: Path) -> bool:
    manifest = folder / MANIFEST_NAME
    return manifest.is_file() and ((folder / "kernels").is_dir() or b'"hipstream-trace ' in manifest.read_bytes())


def is_group_directory(folder: Path) -> bool:
    """Whether it holds the runs of `run all`, `--repeat` or `sweep`."""
    return (folder / GROUP_NAME).is_file() and b'"hipstream_runs"' in (folder / GROUP_NAME).read_bytes()


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST_NAME
    try:
        content = path.read_text("utf-8-sig")
        if (version := msgspec.json.decode(content, type=_Version).format_version) > FORMAT_VERSION:
            raise TraceError(
                f"{directory}: the run directory has format version {version}, which is newer than this release's "
                f"{FORMAT_VERSION}. Upgrade hipstream-trace, or give it the raw/ folder."
            )
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TraceError(f"{path}: the manifest is damaged ({error}). Ingest the raw/ folder again.") from None
    if unknown := {code for process in manifest.processes for code in process.warnings} - FAULTS.keys():
        raise TraceError(f"{path}: this release does not know the warning {min(unknown)!r}. Upgrade hipstream-trace.")
    return manifest
