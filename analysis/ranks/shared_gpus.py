"""Which processes run on one physical GPU. A number alone does not tell, since each may see only its own GPU, as 0."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, groups, minima
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import CUS, Operations
from hipstream_trace.analysis.model.platforms import platform_of
from hipstream_trace.analysis.model.schema import COMPUTE, Process
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.results import SharedGpu
from hipstream_trace.analysis.traces.trace_set import TraceSet

_GLIMPSED = 500
"""So many kernels of each GPU go to the parent. The limit only bounds its memory."""


@dataclass(frozen=True)
class Glimpse:
    """A process's first kernels on one GPU."""

    device: int
    running: Intervals
    stalls: Intervals
    """When it had launched a kernel and ran nothing, for longer than a GPU takes to start one."""
    stretched: int
    """How many took a whole turn longer than the shortest of their kind. A rank that always has a collective
    queued never stalls, and shows only this."""


@dataclass(frozen=True)
class Tenants:
    device: int
    processes: list[Process]

    @property
    def take_turns(self) -> bool:
        return platform_of(self.processes[0]).runtime.slices_time


def glimpses(view: View) -> list[Glimpse]:
    found = []
    for device in np.unique(view.column("device")).tolist() if view.has_peers else ():
        ops = Operations.on_gpu(view, device)
        ops = ops[np.arange(min(len(ops), _GLIMPSED))]
        ready = np.maximum(ops.call_end, np.maximum.accumulate(np.append(NONE, ops.end))[:-1])
        stalled = (ops.call_end != NONE) & (ops.start - ready > thresholds.SHORTEST_TURN_NS) & (ops.engine == CUS)
        running = Intervals.ungrouped(ops.start, ops.end)[ops.engine == CUS]
        stretched = _stretched(ops[ops.category == COMPUTE]) if view.communicates else 0
        found.append(Glimpse(device, running, Intervals.ungrouped(ready, ops.start)[stalled], stretched))
    return found


def _stretched(kernels: Operations) -> int:
    (kind, first), length = groups(kernels.names()[0], kernels.workgroups), kernels.end - kernels.start
    return int((length - minima(kind, length, len(first))[kind] > thresholds.LONGEST_TURN_NS).sum())


def find_tenants(found: Sequence[tuple[Process, list[Glimpse]]]) -> list[Tenants]:
    alike: dict[object, list[tuple[Process, Glimpse]]] = defaultdict(list)
    for process, own in found:
        for glimpse in own:
            alike[process.host, glimpse.device].append((process, glimpse))
    shared = []
    for candidates in alike.values():
        spans = Intervals.ungrouped(*np.array([(one.first_ns, one.last_ns) for one, _ in candidates]).T)
        together = spans.beyond_the_first().merged().cover(spans) > 0
        if not (candidates := [one for one, meets in zip(candidates, together, strict=True) if meets]):
            continue
        processes, seen = [process for process, _ in candidates], [glimpse for _, glimpse in candidates]
        is_named = processes[0].host and all(platform_of(one).tracer.numbers_gpus_by_host for one in processes)
        if is_named or _take_turns(seen):
            shared.append(Tenants(seen[0].device, processes))
    return shared


def _take_turns(seen: list[Glimpse]) -> bool:
    """Several are interrupted again and again, and their kernels that fit in one turn never run together."""
    running, stalls = Intervals.join([one.running for one in seen]), Intervals.join([one.stalls for one in seen])
    brief = [one.running[one.running.end - one.running.start < thresholds.LONGEST_TURN_NS].merged() for one in seen]
    own_ns = np.array([one.lengths(1)[0] for one in brief], np.float64)
    if Intervals.join(brief).beyond_the_first().lengths(1)[0] > thresholds.MOST_TOGETHER * own_ns.sum():
        return False
    if sum(len(one.stalls) >= 2 for one in seen) >= 2:
        return bool(2 * running.merged().cover(stalls).sum() > stalls.lengths(1)[0])
    # Like kernels also differ for other reasons. So chance alone must have made many run together.
    by_chance_ns = (own_ns.sum() ** 2 - own_ns @ own_ns) / 2 / max(running.merged().lengths(1)[0], 1)
    return sum(one.stretched >= 2 for one in seen) >= 2 and bool(by_chance_ns > len(seen) * thresholds.LONGEST_TURN_NS)


def measure_shared(trace_set: TraceSet, shared: list[Tenants]) -> list[SharedGpu]:
    """The processes are read again, since only the union of all their work tells how busy the GPU was."""
    if not shared:
        return []
    busy = {process.source: own for process, own in trace_set.measure(partial(_busy, {one.device for one in shared}))}
    found = []
    for one in shared:
        tenants = [process for process in one.processes if one.device in busy.get(process.source, {})]
        parts = [busy[process.source][one.device] for process in tenants]
        if len(parts) > 1:
            busy_ns, span_ns = (int(Intervals.join(side).merged().lengths(1)[0]) for side in zip(*parts, strict=True))
            labels = [process.label for process in tenants]
            found.append(SharedGpu(one.processes[0].host, one.device, labels, span_ns, busy_ns))
    return found


def _busy(devices: set[int], view: View) -> dict[int, tuple[Intervals, Intervals]]:
    """For each GPU, when the selected work ran, and its span."""
    found = {}
    for device, work in Operations.selected(view).by_gpu().items():
        if device in devices:
            running = Intervals.ungrouped(work.start, work.end)
            found[device] = running.merged(), running.hulls(work.occurrence)
    return found
