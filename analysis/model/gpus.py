"""What a GPU's model tells, where the trace does not."""

import re

from hipstream_trace.analysis.model.platforms import is_nvidia_gpu
from hipstream_trace.analysis.model.schema import Gpu

PCIE_4, PCIE_5 = 25 * 10**9, 52 * 10**9
"""What pinned copies reach over 16 lanes, in bytes per second."""
_ON_PCIE_5 = re.compile(r"\b(?:G?[HB][123]00|H20|H800|RTX 5\d{3})|MI3\d\d|gfx9[45]")


def host_link_bandwidth(gpu: Gpu) -> int:
    return PCIE_5 if _ON_PCIE_5.search(f"{gpu.name} {gpu.arch}") else PCIE_4


def registers_per_cu(gpu: Gpu) -> int | None:
    """Counts the vector registers of all lanes. From the MI200 on, a CU has 4 SIMDs of 64 lanes with 512 each, by AMD's
    tuning guide. NVIDIA's GPUs report their number to PyTorch. On the others, registers are taken to be no limit."""
    if re.search(r"MI[23]\d\d|gfx9(?:0a|[45])", f"{gpu.name} {gpu.arch}"):
        return 4 * 64 * 512
    return 65_536 if is_nvidia_gpu(gpu.name) else None


def has_sound_async_allocator(gpu: Gpu) -> bool:
    """On RDNA, users report that hipMallocAsync corrupts memory (ROCm/rocm-systems 10943, ROCm/clr 288)."""
    return not re.search(r"gfx1[01]\d\d|gfx120\d|Radeon (?:RX|PRO|Pro|AI|\d)", f"{gpu.name} {gpu.arch}")
