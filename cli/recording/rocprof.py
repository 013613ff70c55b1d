"""Finding rocprofv3, and asking it for the richest trace that it can write."""

import os
import platform
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hipstream_trace.errors import RunError

_DOMAINS = ("--kernel-trace", "--memory-copy-trace", "--hip-runtime-trace", "--marker-trace")


@dataclass(frozen=True)
class Profiler:
    path: str
    format: str

    def command(self, folder: Path, program: list[str]) -> list[str]:
        # Children write files of their own, and would overwrite each other's without the pid. 6.2 has no %hostname%.
        name = f"{'%hostname%' if self.format == 'rocpd' else platform.node()}_%pid%"
        return [self.path, *_DOMAINS, "--output-format", self.format, "-d", str(folder), "-o", name, "--", *program]


def find(environment: Mapping[str, str]) -> Profiler:
    roots = filter(None, [environment.get("ROCM_PATH"), "/opt/rocm"])
    folders = [environment.get("PATH", ""), *(f"{root}/bin" for root in roots)]
    if not (path := shutil.which("rocprofv3", path=os.pathsep.join(folders))):
        raise RunError("rocprofv3 was not found. It comes with ROCm 6.2 and later: put it on PATH, or set ROCM_PATH.")
    try:
        # Before ROCm 7 there is no --version.
        usage = subprocess.run([path, "--help"], capture_output=True, timeout=60, env=environment, check=True).stdout
    except (OSError, subprocess.SubprocessError) as error:
        raise RunError(f"rocprofv3 does not work. Check the ROCm installation. {error}") from None
    return Profiler(path, "rocpd" if b"rocpd" in usage else "json")
