"""The workloads, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hipstream_trace.errors import UsageError, suggestion
from hipstream_trace.workloads import cu_mask, graph, launch, overlap, transpose
from hipstream_trace.workloads.device import Device
from hipstream_trace.workloads.outcome import Outcome


@dataclass(frozen=True)
class Workload:
    name: str
    summary: str
    parameters: type[Any]
    run: Callable[[Device, Any], Outcome]


CLASSICS = (
    Workload("overlap", "hide copies behind kernels, a slice per stream", overlap.Parameters, overlap.run),
    Workload("cu-mask", "give each stream its own compute units", cu_mask.Parameters, cu_mask.run),
    Workload("launch", "launch cost over more and more streams", launch.Parameters, launch.run),
    Workload("graph", "short kernels without and with a graph", graph.Parameters, graph.run),
    Workload("transpose", "two streams, two shared-memory kernels", transpose.Parameters, transpose.run),
)
WORKLOADS = {workload.name: workload for workload in CLASSICS}


def find(name: str) -> Workload:
    if name not in WORKLOADS:
        raise UsageError(f"there is no workload '{name}'. {suggestion(name, WORKLOADS)}")
    return WORKLOADS[name]
