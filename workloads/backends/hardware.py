"""Which back end a machine calls for. Only device files are consulted, so broken software cannot hide a GPU."""

from pathlib import Path

from hipstream_trace.errors import UsageError, suggestion

BACKENDS = ("hip", "cuda", "sim")


def has_amd_gpu(root: Path = Path("/")) -> bool:
    # Not the PCI bus or sysfs: those also show GPUs that a container or a batch job was not given.
    return (root / "dev/kfd").exists()


def has_nvidia_gpu(root: Path = Path("/")) -> bool:
    return any((root / "dev").glob("nvidia[0-9]*")) or (root / "usr/lib/wsl/lib/libcuda.so.1").exists()


def choose(requested: str, root: Path = Path("/")) -> str:
    if requested in BACKENDS:
        return requested
    if requested != "auto":
        raise UsageError(f"there is no back end '{requested}'. {suggestion(requested, BACKENDS)}")
    if has_amd_gpu(root):
        return "hip"
    return "cuda" if has_nvidia_gpu(root) else "sim"
