"""Ways to share a GPU's compute units among streams, and the GPUs on which they misbehave."""

import re
from math import gcd

from hipstream_trace.errors import UsageError

LAYOUTS = ("interleaved", "pairs", "contiguous", "shared")
_SEVERAL_XCCS = re.compile(r"gfx9[45][0-9a-f]")
_RDNA = re.compile(r"gfx1[0-9]{2}[0-9a-f]")
_XCC_COUNTS = {228: 6, 256: 8, 304: 8}  # by CU count: MI300A; MI350X and MI355X; MI300X and MI325X


def masks(layout: str, streams: int, cu_count: int) -> list[int]:
    """A mask per stream, in which bit i stands for CU i."""
    if layout == "shared":
        return [(1 << cu_count) - 1] * streams
    result = [0] * streams
    for cu in range(cu_count):
        owner = {"interleaved": cu % streams, "pairs": cu // 2 % streams, "contiguous": cu * streams // cu_count}
        result[owner[layout]] |= 1 << cu
    if not all(result):
        raise UsageError(f"the {layout} layout of {cu_count} CUs leaves some of {streams} streams without a CU")
    return result


def cautions(cu_masks: list[int], arch: str, cu_count: int) -> list[str]:
    """What public reports say can go wrong with these masks on this GPU."""
    owned = [[cu for cu in range(cu_count) if mask >> cu & 1] for mask in cu_masks]
    if _RDNA.match(arch) and any(cu ^ 1 < cu_count and cu ^ 1 not in cus for cus in owned for cu in cus):
        return [
            f"On RDNA GPUs ({arch}), masks that split a pair of CUs are reported to hang, and the CU count is "
            "one of workgroup processors. Use --set layout=pairs, and --timeout."
        ]
    # HIP does not tell the number of XCCs on every release, so an unknown part is taken to have up to 8.
    xccs = _XCC_COUNTS.get(cu_count, gcd(cu_count, 8))
    if _SEVERAL_XCCS.match(arch) and any(len({cu % xccs for cu in cus}) < xccs for cus in owned):
        return [
            f"On GPUs of several XCCs ({arch}), mask bit i goes to XCC i mod their number, so these masks leave "
            "a stream without a CU on some XCCs, with unknown effect. Use --set layout=contiguous."
        ]
    return []
