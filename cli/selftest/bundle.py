"""The zip that a user sends in: the table, the versions, and run directories without anything of their machine.

The tracer's own files stay out, since they name the host, the command and the libraries' paths in many places.
"""

import getpass
import platform
import re
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec
from msgspec import Struct, structs

from hipstream_trace.analysis.store.layout import STORED
from hipstream_trace.analysis.store.manifest import MANIFEST_NAME, is_run_directory, read_manifest
from hipstream_trace.analysis.store.output_files import BUNDLE_INDEX
from hipstream_trace.cli.selftest.results import Selftest, Session
from hipstream_trace.errors import TraceError
from hipstream_trace.workloads.catalog import CLASSICS, WORKLOADS
from hipstream_trace.workloads.pitfalls import LESSONS

FILE_NAME = "hipstream-selftest.zip"
_MOST_BYTES = 1 << 28
"""A simulated bundle unpacks to 0.6 MB."""


class _Index(Struct):
    session: Session


def file_at(path: Path) -> Path:
    """A path that is no zip is the folder that holds one."""
    return path if path.suffix == ".zip" or path.is_file() else path / FILE_NAME


def write(result: Selftest, folder: Path, target: Path) -> None:
    with ZipFile(target, "w", ZIP_DEFLATED) as archive:
        archive.writestr(BUNDLE_INDEX, msgspec.json.format(msgspec.json.encode(_anonymous(result))))
        for directory in sorted(filter(is_run_directory, folder.iterdir())):
            if manifest := _anonymous_manifest(directory):
                archive.writestr(f"{directory.name}/{MANIFEST_NAME}", manifest)
                for file in sorted(file for table in STORED for file in (directory / table).rglob("*.parquet")):
                    archive.writestr(file.relative_to(folder).as_posix(), file.read_bytes())


def unpack(file: Path, folder: Path) -> Session:
    try:
        with ZipFile(file) as archive:
            session = msgspec.json.decode(archive.read(BUNDLE_INDEX), type=_Index).session
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                raise TraceError(f"{file} is far too large for a bundle")
            archive.extractall(folder)
    except (BadZipFile, KeyError, OSError, RuntimeError, zlib.error, msgspec.DecodeError) as error:
        raise TraceError(f"{file} is not a bundle of selftest, or it is damaged ({error})") from None
    if unknown := [*(session.issued.keys() - WORKLOADS.keys()), *({*session.causes} - LESSONS.keys())]:
        raise TraceError(f"{file} has a part that this release does not know: {unknown[0]!r}. Upgrade hipstream-trace.")
    if session.issued.keys() != {workload.name for workload in CLASSICS} or not session.causes:
        raise TraceError(f"{file} lacks some of the selftest's parts")
    return session


def _anonymous(result: Selftest) -> Selftest:
    failures = {name: _without_names(words) for name, words in result.session.failures.items()}
    return structs.replace(
        result,
        session=structs.replace(result.session, failures=failures),
        workloads=[
            structs.replace(one, problem=one.problem and _without_names(one.problem)) for one in result.workloads
        ],
        fixes=[structs.replace(one, problem=one.problem and _without_names(one.problem)) for one in result.fixes],
    )


def _anonymous_manifest(directory: Path) -> bytes | None:
    """None if a process is labelled by its host or its file, since its tables' folders would then say so too."""
    manifest = read_manifest(directory)
    if not all(process.label.isdigit() for process in manifest.processes):
        return None
    run = manifest.run and structs.replace(manifest.run, environment={}, cautions=[], failure=None)
    processes = [replace(process, host=None, guid=None, source=process.label) for process in manifest.processes]
    return msgspec.json.encode(replace(manifest, run=run, processes=processes, passed_over=[], raw_files=[]))


def _without_names(words: str) -> str:
    names = {platform.node(), platform.node().partition(".")[0]}
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
    return re.sub("|".join([r"\S*/\S*", *(rf"\S*{re.escape(name)}\S*" for name in names if name)]), "…", words)
