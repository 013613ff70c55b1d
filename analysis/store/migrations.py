"""Reading a run directory of an earlier format version as one of the current version. Nothing on disk changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.columns import Table
from hipstream_trace.analysis.model.platforms import is_nvidia_gpu

ReadTable: TypeAlias = Callable[[str], Table]
"""Gives one whole table of one process, by the table's name."""
Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Migration:
    """From one version to the next. It spells out what it knows, since the code around it will change."""

    manifest: Callable[[Json], Json]
    tables: Callable[[ReadTable], ReadTable] | None = None
    """None if the earlier tables have every column that the later ones have, but for `unknown`."""
    unknown: tuple[str, ...] = ()
    """The columns that the later version adds, and that only the raw file can fill."""


def _manifest_from_1(manifest: Json) -> Json:
    other_profilers = {"kineto": "PyTorch", "cupti": "CUPTI", "sim": "simulation"}
    for process in manifest.get("processes", ()):
        process["profiler"] = other_profilers.get(process["format"], "rocprofv3")
        process["always_traces_copies"] = process["format"] in other_profilers
        process["shares_file"] = process["source"].rpartition("#")[2].isdigit()
    manifest["passed_over"] = [
        {"file": file, "reason": reason, "cause": reason.partition(". ")[0]}
        for file, reason in manifest.get("passed_over", {}).items()
    ]
    return manifest


def _tables_from_1(read: ReadTable) -> ReadTable:
    """Version 2 adds `id` and `call_id`, and columns that version 1 cannot fill."""
    of_operations = ("operator", "graph", "graph_node")
    unknown = {"kernels": (*of_operations, "collective_id"), "copies": of_operations}
    unknown |= {"calls": ("operator", "source", "graph_kernels")}

    @cache
    def operations() -> dict[str, Table]:
        kernels, copies = read("kernels"), read("copies")
        times = pa.concat_tables(rows.select(["start_ns", "end_ns"]) for rows in (kernels, copies))
        order = schema.time_order(times)
        ids = np.arange(len(times)) if order is None else np.argsort(order)
        return {
            name: rows.append_column("id", pa.array(own_ids)).append_column("call_id", rows["call_row"])
            for name, rows, own_ids in (
                ("kernels", kernels, ids[: len(kernels)]),
                ("copies", copies, ids[len(kernels) :]),
            )
        }

    def migrated(name: str) -> Table:
        rows = operations()[name] if name in ("kernels", "copies") else read(name)
        rows = rows if "id" in rows.column_names else rows.append_column("id", pa.array(np.arange(len(rows))))
        for column in unknown.get(name, ()):
            rows = rows.append_column(column, pa.nulls(len(rows)))
        return rows

    return migrated


def _manifest_from_2(manifest: Json) -> Json:
    """Version 3 names each process's runtime, and drops the column `call_row`."""
    for process in manifest.get("processes", ()):
        on_nvidia = any(is_nvidia_gpu(gpu.get("name")) for gpu in process.get("gpus", ()))
        with_cuda_calls = process["profiler"] in ("CUPTI", "Nsight Systems") or process.get("null_stream") == 7
        process["runtime"] = "cuda" if on_nvidia or with_cuda_calls else "hip"
    return manifest


_NEW_IN_3: tuple[str, ...] = (
    "operators_before",
    "frames_before",
    "allocations_before",
    "peer_device",
    "lds_bytes",
    "registers",
)
_NEW_IN_3 += ("shape", "dtype", "flops", "least_bytes", "operator_start_ns", "operator_end_ns")
MIGRATIONS = {
    1: Migration(_manifest_from_1, _tables_from_1),
    2: Migration(_manifest_from_2, None, _NEW_IN_3),
}
"""By the version that each starts from."""
FORMAT_VERSION = max(MIGRATIONS) + 1
FIRST_WITH_MESSAGES = 2


def since(version: int) -> list[Migration]:
    return [MIGRATIONS[earlier] for earlier in range(version, FORMAT_VERSION)]
