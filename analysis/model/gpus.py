"""What a GPU's model tells, where the trace does not."""

import re

from hipstream_trace.analysis.model.schema import Gpu

PCIE_4, PCIE_5 = 25 * 10**9, 52 * 10**9
"""What pinned copies reach over 16 lanes, in bytes per second."""
_ON_PCIE_5 = re.compile(r"\b(?:G?[HB][123]00|H20|H800|RTX 5\d{3})|MI3\d\d|gfx9[45]")


def host_link_bandwidth(gpu: Gpu) -> int:
    return PCIE_5 if _ON_PCIE_5.search(f"{gpu.name} {gpu.arch}") else PCIE_4
