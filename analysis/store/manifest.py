"""manifest.json: what a run directory holds, and how it came to be."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec

from hipstream_trace import __version__
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.warnings import FAULTS
from hipstream_trace.analysis.results import PassedOver, Run
from hipstream_trace.analysis.store import migrations
from hipstream_trace.analysis.store.migrations import FORMAT_VERSION
from hipstream_trace.errors import TraceError

MANIFEST_NAME = "manifest.json"
INCOMPLETE_NAME = "hipstream-trace.incomplete"
"""An empty file that marks the traces below its folder as those of a program that did not end well."""
_SIGNATURE = re.compile(rb'"tool"\s*:\s*"hipstream-trace ')


@dataclass
class Manifest:
    format_version: int = FORMAT_VERSION
    tool: str = f"hipstream-trace {__version__}"
    complete: bool = True
    simulated: bool = False
    predicted: bool = False
    run: Run | None = None
    processes: list[Process] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    raw_files: list[str] | None = None
    """What this tool put in raw/, and so may delete."""

    def write(self, directory: Path) -> None:
        (directory / MANIFEST_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


@dataclass
class _Version:
    format_version: Annotated[int, msgspec.Meta(ge=1)]


def is_run_directory(folder: Path) -> bool:
    """A damaged one too, which is then refused by name."""
    manifest = folder / MANIFEST_NAME
    if not manifest.is_file():
        return False
    return any((folder / "kernels").glob("*/data.parquet")) or is_signed(folder)


def read_manifest(directory: Path) -> Manifest:
    """In today's layout. `format_version` stays that of the tables on disk."""
    path = directory / MANIFEST_NAME
    try:
        content = path.read_text("utf-8-sig")
        if (version := msgspec.json.decode(content, type=_Version).format_version) > FORMAT_VERSION:
            raise TraceError(
                f"{directory}: the run directory has format version {version}, which is newer than this release's "
                f"{FORMAT_VERSION}. Upgrade hipstream-trace, or give it the raw/ folder."
            )
        document = msgspec.json.decode(content)
        for migration in migrations.since(version):
            document = migration.manifest(document)
        manifest = msgspec.convert(document, Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError, KeyError, TypeError, AttributeError) as error:
        raise TraceError(f"{path}: the manifest is damaged ({error}). Ingest the raw/ folder again.") from None
    if unknown := {code for process in manifest.processes for code in process.warnings} - FAULTS.keys():
        raise TraceError(f"{path}: this release does not know the warning {min(unknown)!r}. Upgrade hipstream-trace.")
    return manifest


def is_signed(folder: Path) -> bool:
    return (folder / MANIFEST_NAME).is_file() and bool(_SIGNATURE.search((folder / MANIFEST_NAME).read_bytes()))
