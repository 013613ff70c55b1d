"""What rocprofv3's formats have in common."""

import re
from collections.abc import Mapping
from functools import lru_cache
from math import prod
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model import api_names, schema
from hipstream_trace.analysis.model.columns import (
    NONE,
    Column,
    Ints,
    Mask,
    ints,
    lookup,
    matches,
    per_label,
    pick,
    text,
)
from hipstream_trace.analysis.model.schema import CATEGORIES, COPY, D2D, D2H, DIRECTIONS, H2D, Gpu, Process, Recording

Part: TypeAlias = dict[str, Column]
PROFILER = "rocprofv3"
REMEDIES = {
    "no_gpu_work": "Widen the selection, if there is one. Check that the program reached the GPU, and record with "
    "--kernel-trace.",
    "mixed_processes": "Keep each process in files of its own: put %pid% in rocprofv3's -o, and do not join the files.",
    "launch_without_record": "Record with --kernel-trace and no kernel filter, and synchronize before tracing stops.",
    "copy_without_record": "Record with --memory-copy-trace and --kernel-trace. Small copies that the CPU makes itself "
    "leave no record.",
    "copies_not_traced": "Record with --memory-copy-trace --hip-runtime-trace.",
    "calls_not_traced": "Record with --hip-runtime-trace.",
    "operation_without_call": "Synchronize before tracing starts, or select a later range. Of CSV, keep all of a run's "
    "files together.",
    "stream_ids_missing": "Record with ROCm 7.0 or later.",
    "stream_ids_all_zero": "Record without --group-by-queue.",
    "ranges": "Mark the code with ROCTx, and record with --marker-trace.",
    "arguments": "--output-format rocpd has them.",
    "gpus": "Keep agent_info.csv, or record with --output-format rocpd.",
}

# The API arguments that matter to streams, and their columns. Pointers to results never match: see `arguments`.
ARGUMENTS = {
    "stream": "stream_handle",
    "hStream": "stream_handle",
    "sizeBytes": "bytes",
    "ByteCount": "bytes",
    "event": "event_handle",
    "flags": "flags",
    "kind": "direction",
}
_RETURNS_A_HANDLE = re.compile("Create|__hipPopCallConfiguration")
_COPY_NAMES = (*(f"copy {direction}" for direction in DIRECTIONS), "copy")


def gpu(number: int, agent: Mapping[str, Any]) -> Gpu:
    cus, waves, wave_size = (_count(agent.get(key)) for key in ("cu_count", "max_waves_per_cu", "wave_front_size"))
    name, arch = (str(agent[key]) if agent.get(key) else None for key in ("product_name", "name"))
    lds_kb = _count(agent.get("lds_size_in_kb"))
    return Gpu(number, name, arch, cus, waves * wave_size if waves and wave_size else None, lds_kb and 1024 * lds_kb)


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 < value < 2**20 else None


def shape(grid: list[Ints], workgroup: list[Ints]) -> Part:
    """rocprofv3 gives the grid in work-items."""
    known = np.logical_and.reduce([axis > 0 for axis in grid + workgroup])
    axes = zip(grid, workgroup, strict=True)
    count = prod(-(-items // np.maximum(size, 1)) if (size > 1).any() else items for items, size in axes)
    return {"workgroups": np.where(known, count, NONE), "workgroup_size": np.where(known, prod(workgroup), NONE)}


def registers(ordinary: Ints, accumulating: Ints) -> Ints:
    """Both kinds of vector register come from one file. Older releases give only the first."""
    return np.where(ordinary == NONE, NONE, ordinary + accumulating.clip(0))


def scratch_allocations(records: Part) -> Part:
    """As calls. They have the id of a launch, but launch nothing."""
    first = np.zeros(len(records["start_ns"]), np.int64)
    kept = {name: records[name] for name in ("pid", "thread", "start_ns", "end_ns") if name in records}
    return kept | {"name": text(first, [api_names.SCRATCH_ALLOCATION]), "domain": text(first, ["other"])}


def allocations_among(records: Part, operation: Column, process: Process) -> Part:
    """Of scratch records of all kinds. The others are counted as not used."""
    allocates = matches(operation, lambda name: name.endswith("ALLOC"))
    if not allocates.all():
        process.records_not_used["scratch_memory"] = int((~allocates).sum())
    return scratch_allocations(rows_of(records, allocates))


def copies(operation: Column, source: Ints, target: Ints) -> Part:
    direction = per_label(operation, api_names.direction_in)
    return {
        "name": text(np.where(direction == NONE, len(DIRECTIONS), direction), _COPY_NAMES),
        "category": text(np.full(len(direction), COPY), CATEGORIES),
        "direction": text(direction, DIRECTIONS),
        "device": np.select([direction == H2D, (direction == D2H) | (direction == D2D)], [target, source], NONE),
        "peer_device": np.where((direction == D2D) & (target != source), target, NONE),
    }


@lru_cache(4096)
def argument_value(column: str, value: str) -> int:
    if column == "direction":
        return api_names.direction_in(value)
    if value in ("nullptr", "(nil)", "(null)"):
        return 0
    if not re.fullmatch("0x[0-9a-fA-F]{1,15}|[0-9]{1,18}", value):
        return NONE
    return int(value, 16 if "x" in value else 10)


def arguments(values: dict[str, Ints], names: Column) -> Part:
    """Argument columns for these calls. Where a call returns a handle, only the address of the result is recorded."""
    returns = matches(names, _RETURNS_A_HANDLE.search)
    return {
        column: text(value, DIRECTIONS)
        if column == "direction"
        else np.where(returns, NONE, value)
        if column.endswith("handle")
        else value
        for column, value in values.items()
    }


def graph_nodes(graph: Ints, node: Ints) -> Part:
    return {"graph": np.where(graph > 0, graph, NONE), "graph_node": np.where(graph > 0, node, NONE)}


def with_gpu_side(calls: Part, records: Part) -> Part:
    """Newer releases record events, waits and graph launches on the GPU too, with what their calls do not say."""
    if not len(records["correlation"]):
        return calls

    def known(part: Part, name: str) -> Ints:
        column = part.get(name, np.full(len(part["correlation"]), NONE))
        return column if isinstance(column, np.ndarray) else ints(column)

    correlation = known(calls, "correlation")
    row = lookup(known(records, "correlation"), np.where(correlation == 0, NONE, correlation))
    given = {name: known(calls, name) for name in ("stream", "event_handle", "graph_kernels") if name in records}
    return calls | {name: np.where(own == NONE, pick(known(records, name), row), own) for name, own in given.items()}


def rows_of(part: Part, chosen: Mask) -> Part:
    if chosen.all():
        return part
    mask = pa.array(chosen)
    return {
        name: column[chosen] if isinstance(column, np.ndarray) else column.filter(mask) for name, column in part.items()
    }


def recording(process: Process, operations: list[Part], host: list[Part]) -> Recording:
    """The host's records are calls or, where their domain says so, ranges."""
    calls, ranges = [], []
    for part in host:
        is_range = matches(part["domain"], lambda domain: domain == "range")
        calls.append(rows_of(part, ~is_range))
        ranges.append(rows_of(part, is_range))
    return schema.recording(process, operations=operations, calls=calls, ranges=ranges)
