"""What Kineto's two back ends for ROCm record wrongly, or in their own way."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, coded, lookup, matches, pick, pick_mask, text
from hipstream_trace.analysis.model.schema import D2D, D2H, DIRECTIONS, H2H, Gpu
from hipstream_trace.analysis.readers.kineto.events import MEMCPY
from hipstream_trace.analysis.readers.kineto.sdk_streams import true_places
from hipstream_trace.analysis.readers.rocprof import Part


def corrected(operations: Part, calls: Part, *, from_sdk: bool) -> Part:
    call = lookup(calls["correlation"], operations["correlation"])
    # roctracer takes a pinned buffer for the GPU's own.
    asked, direction = pick(coded(calls["direction"], DIRECTIONS), call), coded(operations["direction"], DIRECTIONS)
    direction = np.where((direction == D2D) & (asked != NONE), asked, direction)

    # A kernel's grid is copied from its call, and so is in work-items if that one's is.
    in_items = pick_mask(matches(calls["name"], api_names.GRID_IN_WORK_ITEMS.match), call)
    own, size, of_call = operations["workgroups"], operations["workgroup_size"], pick(calls["workgroups"], call)
    converted = np.where((own == NONE) | (size == NONE), NONE, -(-own // size))
    operations = operations | {
        "direction": text(direction, DIRECTIONS),
        "workgroups": np.where(in_items, np.where(of_call == NONE, converted, of_call), own),
    }
    if not from_sdk:
        return operations
    # A copy is filed under its destination, which for a download is a CPU.
    misfiled = (operations["kind"] == MEMCPY) & np.isin(direction, (D2H, H2H))
    return operations | true_places(operations, calls, call, misfiled)


def release(hip_version: int) -> tuple[int, int] | None:
    """HIP writes 7.0.51831 as 70051831."""
    return divmod(hip_version // 100_000, 100) if hip_version >= 10_000_000 else None


def renumbered(gpus: list[Gpu], devices: list[int]) -> list[Gpu]:
    """roctracer counts the CPUs too, and does not say how many. That is no matter if the GPUs are all alike."""
    if not devices or len({replace(gpu, id=0) for gpu in gpus}) != 1:
        return [Gpu(gpu.id) for gpu in gpus]
    others = (number for number in range(len(gpus) + len(devices)) if number not in devices)
    return [replace(gpus[0], id=number) for number in [*devices, *others][: max(len(gpus), len(devices))]]
