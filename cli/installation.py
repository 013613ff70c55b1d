"""What this machine has of what each back end needs."""

import os
import platform
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version

import msgspec
from msgspec import Struct

from hipstream_trace import __version__
from hipstream_trace.analysis.results import SCHEMA_VERSION
from hipstream_trace.cli.recording import rocprof
from hipstream_trace.errors import RunError
from hipstream_trace.workloads.backends import hardware

_HIP, _CUDA = "The hip back end, and record", "The cuda back end"
_Probe = tuple[str, bool, str]


class Component(Struct, frozen=True):
    purpose: str = msgspec.field(name="for")
    name: str
    ok: bool
    detail: str


class Installation(Struct, frozen=True):
    schema_version: int
    backend: str
    ready: bool
    verdict: str
    checks: list[Component]


def survey() -> Installation:
    amd, nvidia, backend = hardware.has_amd_gpu(), hardware.has_nvidia_gpu(), hardware.choose("auto")
    extra = "pip install '.[{}]' in the project's folder"
    groups = {
        "Analysis": [
            ("hipstream-trace", True, f"{__version__} on Python {platform.python_version()}"),
            _package("distributed", f"only for --scheduler: {extra.format('dask')}"),
        ],
        _HIP: [
            _amd_gpu(amd),
            _package("hip-python", "pip install hip-python (x86-64 Linux)"),
            _loads("HIP runtime", "from hip import hip; hip.hipRuntimeGetVersion()"),
            _loads("hiprtc", "from hip import hiprtc; hiprtc.hiprtcVersion()"),
            _profiler(),
        ],
        _CUDA: [
            ("NVIDIA GPU", nvidia, "present" if nvidia else "no /dev/nvidia0"),
            _package("cuda-bindings", extra.format("cuda")),
            _package("cupti-python", extra.format("cuda")),
        ],
    }
    missing = [name for name, ok, _ in groups.get({"hip": _HIP, "cuda": _CUDA}.get(backend, ""), ()) if not ok]
    verdict = f"`run` uses the {backend} back end" + (f", which lacks: {', '.join(missing)}." if missing else ".")
    if backend == "sim":
        verdict = "There is no GPU here, so `run` is simulated. Reading traces needs no GPU."
    checks = [Component(purpose, *probe) for purpose, probes in groups.items() for probe in probes]
    return Installation(SCHEMA_VERSION, backend, ready=not missing, verdict=verdict, checks=checks)


def _amd_gpu(present: bool) -> _Probe:
    if present and not os.access("/dev/kfd", os.R_OK | os.W_OK):
        return "AMD GPU", False, "no access to /dev/kfd: join the render group"
    return "AMD GPU", present, "present" if present else "no /dev/kfd"


def _package(name: str, remedy: str) -> _Probe:
    try:
        return name, True, version(name)
    except PackageNotFoundError:
        return name, False, remedy


def _loads(name: str, code: str) -> _Probe:
    """In a process of its own: a broken runtime may crash or hang."""
    try:
        subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, timeout=30, check=True)
    except subprocess.SubprocessError:
        return name, False, "install ROCm, or set ROCM_PATH to it"
    return name, True, "loads"


def _profiler() -> _Probe:
    try:
        found = rocprof.find(os.environ)
    except RunError as error:
        return "rocprofv3", False, str(error)
    return "rocprofv3", True, f"{found.path}, writing {found.format}"
