"""Finding rocprofv3, and asking it for the richest trace that it can write."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.errors import RunError

_DOMAINS = ("--kernel-trace", "--memory-copy-trace", "--hip-runtime-trace", "--marker-trace", "--scratch-memory-trace")


@dataclass(frozen=True)
class Profiler:
    path: str
    format: str

    def command(self, folder: Path, program: list[str]) -> list[str]:
        # Children write files of their own, and would overwrite each other's without the pid. 6.2 has no %hostname%.
        name = f"{'%hostname%' if self.format == 'rocpd' else platform.node()}_%pid%"
        return [self.path, *_DOMAINS, "--output-format", self.format, "-d", str(folder), "-o", name, "--", *program]

    def version(self) -> str:
        """Tells installations apart. Before ROCm 7 there is no --version, so it goes by the file."""
        status = (file := Path(self.path).resolve()).stat()
        return f"{file} {status.st_size} {status.st_mtime_ns}"

    def release(self) -> str | None:
        """Of the ROCm that it came with, if that says."""
        with suppress(OSError):
            content = (Path(self.path).resolve().parents[1] / ".info/version").read_text("utf-8", "replace")
            return found[0] if (found := re.match(r"[\d.]+", content)) else None
        return None


def of(plan: Plan) -> Profiler | None:
    """None for a back end that traces itself."""
    return (
        find(plan.environment(), sys.executable if plan.workload else plan.program[0])
        if plan.backend == "hip"
        else None
    )


def find(environment: Mapping[str, str], program: str = "") -> Profiler:
    """The one beside the program's Python comes first: PyTorch may bring ROCm libraries that work with no other."""
    roots = filter(None, [environment.get("ROCM_PATH"), "/opt/rocm"])
    folders = [*_python_folder(program, environment), environment.get("PATH", ""), *(f"{root}/bin" for root in roots)]
    if not (path := shutil.which("rocprofv3", path=os.pathsep.join(folders))):
        raise RunError("rocprofv3 was not found. It comes with ROCm 6.2 and later: put it on PATH, or set ROCM_PATH.")
    try:
        # Before ROCm 7 there is no --version.
        usage = subprocess.run([path, "--help"], capture_output=True, timeout=60, env=environment, check=True).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise RunError(f"rocprofv3 does not work. Check the ROCm installation. {error}") from None
    return Profiler(path, "rocpd" if b"rocpd" in usage else "json")


def mismatch_advice(profiler: Profiler, program: str, environment: Mapping[str, str], *, has_trace: bool) -> str:
    """For a program that failed or hung. Empty if another installation's rocprofv3 is not a likely cause."""
    homes = _python_folder(program, environment)
    if str(Path(profiler.path).parent) in homes:
        return ""
    pattern = "lib/python*/*-packages/*/lib/librocprofiler-sdk.so*"
    own = next((library for home in homes for library in Path(home).parent.glob(pattern)), None)
    if has_trace and not own:
        return ""
    brings = f"its Python brings {own}" if own else "it brings its own rocprofiler-sdk, as PyTorch can"
    return (
        f". If it hung, or reported ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED, then {brings}, which does not work "
        f"with {profiler.path}. Put the rocprofv3 of that ROCm release beside its Python, or first on PATH."
    )


def _python_folder(program: str, environment: Mapping[str, str]) -> list[str]:
    """Empty unless the program is Python, or a script such as torchrun that names its Python."""
    if not program or not (found := shutil.which(program, path=environment.get("PATH", ""))):
        return []
    with suppress(OSError), Path(found).open("rb") as file:
        if script := re.match(rb"#!\s*(?:\S*/env\s+)?(\S*python[\d.]*)\s", file.read(500)):
            found = shutil.which(os.fsdecode(script[1]), path=environment.get("PATH", "")) or found
    return [str(Path(found).absolute().parent)] if Path(found).name.startswith("python") else []
