"""The workloads, by name."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from hipstream_trace.errors import UsageError, suggestion
from hipstream_trace.workloads import calibration, cu_mask, graph, launch, overlap, pitfalls, probe, transpose
from hipstream_trace.workloads.device import Device
from hipstream_trace.workloads.outcome import Issued, Outcome


@dataclass(frozen=True)
class Workload:
    name: str
    summary: str
    parameters: type[Any]
    run: Callable[[Device, Any], Outcome]
    environment: Callable[[Any, str], dict[str, str]] = lambda parameters, backend: {}
    """Variables that the runtime reads before the workload could set them."""
    issued: Callable[[Any], Issued] | None = None


CLASSICS = (
    Workload(
        "overlap",
        "hide copies behind kernels, a slice per stream",
        overlap.Parameters,
        overlap.run,
        issued=overlap.issued,
    ),
    Workload(
        "cu-mask", "give each stream its own compute units", cu_mask.Parameters, cu_mask.run, issued=cu_mask.issued
    ),
    Workload("launch", "launch cost over more and more streams", launch.Parameters, launch.run, issued=launch.issued),
    Workload("graph", "short kernels without and with a graph", graph.Parameters, graph.run, issued=graph.issued),
    Workload(
        "transpose",
        "two streams, two shared-memory kernels",
        transpose.Parameters,
        transpose.run,
        issued=transpose.issued,
    ),
)
PITFALLS = Workload(
    "pitfalls", "each way to lose overlap, broken and fixed", pitfalls.Parameters, pitfalls.run, pitfalls.environment
)
WORKLOADS = {workload.name: workload for workload in (*CLASSICS, PITFALLS)}
CALIBRATION = Workload("calibration", "what the tracer costs", calibration.Parameters, calibration.run)
PROBE = Workload("probe", "what the model assumes of a GPU", calibration.Parameters, probe.run)
UNLISTED = {workload.name: workload for workload in (CALIBRATION, PROBE)}
"""The commands start these themselves."""


def find(name: str) -> Workload:
    if name not in WORKLOADS:
        raise UsageError(f"there is no workload '{name}'. {suggestion(name, WORKLOADS)}")
    return WORKLOADS[name]


def settings_by_workload(name: str, settings: dict[str, str]) -> dict[str, dict[str, str]]:
    """For `all`, NAME goes to each workload that has it, and WORKLOAD.NAME to one."""
    workloads = CLASSICS if name == "all" else (find(name),)
    found: dict[str, dict[str, str]] = {workload.name: {} for workload in workloads}
    owners: dict[str, list[str]] = {}
    for workload in workloads:
        for definition in fields(workload.parameters):
            owners.setdefault(definition.name, []).append(workload.name)
    qualified = {f"{owner}.{key}": [owner] for key, names in owners.items() for owner in names}
    for key in sorted(settings, key=lambda key: "." in key):
        if not (names := owners.get(key) or qualified.get(key)):
            raise UsageError(f"{name} has no parameter '{key}'. {suggestion(key, qualified if '.' in key else owners)}")
        for owner in names:
            found[owner][key.rpartition(".")[2]] = settings[key]
    return found
