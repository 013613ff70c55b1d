"""Making the processes on one physical GPU share its compute units, so that an unchanged replay still holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipstream_trace.analysis.graph.calibrate import fit_queues
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.infer.capacity import measure_room
from hipstream_trace.analysis.graph.join import JobGraph, with_recorded_waits
from hipstream_trace.analysis.graph.replay import replay
from hipstream_trace.analysis.graph.resources import WHOLE, shared_speed
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Numbers, groups, places_in
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import CUS


@dataclass(frozen=True)
class Tenancy:
    """One GPU, and the graphs that have work on it."""

    device: int
    graphs: list[int]


@dataclass(frozen=True)
class _Kernels:
    """Those of all the tenants, one below the other."""

    rows: list[Ints]
    """For each tenant, its operations."""
    start: Ints
    end: Ints
    engine_number: Ints

    @staticmethod
    def of(graphs: Sequence[Graph], device: int) -> "_Kernels":
        rows = [np.flatnonzero((graph.work.device == device) & (graph.work.engine == CUS)) for graph in graphs]
        start = np.concatenate([graph.work.start[own] for graph, own in zip(graphs, rows, strict=True)])
        end = np.concatenate([graph.work.end[own] for graph, own in zip(graphs, rows, strict=True)])
        return _Kernels(rows, start, end, np.zeros(len(start), np.int64))

    @property
    def tenant(self) -> Ints:
        return np.repeat(np.arange(len(self.rows)), list(map(len, self.rows)))

    def gathered(self, columns: Sequence[Numbers]) -> Ints:
        return np.concatenate([column[own] for column, own in zip(columns, self.rows, strict=True)], dtype=np.int64)

    def put(self, tenant: int, column: Numbers, values: Numbers) -> Numbers:
        """That tenant's column, with its part of the values in it."""
        first, changed = sum(map(len, self.rows[:tenant])), column.copy()
        changed[self.rows[tenant]] = values[first : first + len(self.rows[tenant])]
        return changed


def with_delays_explained(graphs: Sequence[Graph], tenancy: Tenancy) -> list[Graph]:
    """A kernel that started late, while another process had the GPU, waited for that."""
    graphs, tenants = list(graphs), [graphs[number] for number in tenancy.graphs]
    kernels = _Kernels.of(tenants, tenancy.device)
    delay_ns, running = (
        kernels.gathered([one.delay_ns for one in tenants]),
        Intervals.ungrouped(kernels.start, kernels.end),
    )
    delays = Intervals.ungrouped(kernels.start - delay_ns, kernels.start)
    for tenant, (number, graph) in enumerate(zip(tenancy.graphs, tenants, strict=True)):
        mine, cause = kernels.tenant == tenant, graph.delay_cause.copy()
        behind = 2 * running[~mine].merged().cover(delays[mine]) > delay_ns[mine]
        behind &= cause[kernels.rows[tenant]] == Cause.UNKNOWN
        cause[kernels.rows[tenant][behind]] = Cause.SHARED_GPU
        graphs[number] = replace(graph, delay_cause=cause)
    return graphs


def sharing(job: JobGraph, tenancy: Tenancy) -> JobGraph:
    graphs, tenants = list(job.graphs), [job.graphs[number] for number in tenancy.graphs]
    if not len((kernels := _Kernels.of(tenants, tenancy.device)).start):
        return job
    if tenants[0].context.platform.runtime.slices_time:
        tenants = _in_turns(tenants, kernels, 1 + max(int(graph.resources.tenant.max()) for graph in graphs))
    else:
        tenants = _side_by_side(tenants, kernels, 1 + max(int(graph.queues.queue.max()) for graph in graphs))
    resource = kernels.gathered([graph.resources.resource for graph in tenants])
    for tenant, (number, graph) in enumerate(zip(tenancy.graphs, tenants, strict=True)):
        own = kernels.put(tenant, graph.resources.resource, np.full(len(resource), resource[0]))
        graphs[number] = replace(graph, resources=graph.resources._replace(resource=own))
    return job.with_graphs(graphs)


def _side_by_side(tenants: list[Graph], kernels: _Kernels, free_queue: int) -> list[Graph]:
    """The kernels queue for room, and slow each other down, as those of one process do."""
    delay_ns = kernels.gathered([graph.delay_ns for graph in tenants])
    ready = kernels.gathered([replay(with_recorded_waits(graph)).arrival for graph in tenants]) - delay_ns
    room = measure_room(kernels, kernels.gathered([graph.resources.footprint for graph in tenants]))
    queues, arrival = fit_queues(kernels, room, ready)
    queues = queues._replace(queue=np.where(queues.queue == NONE, NONE, free_queue))
    moments = Intervals.ungrouped(kernels.start, kernels.end).moments()
    demand = moments.load(kernels.gathered([graph.resources.demand for graph in tenants]))
    is_shared = moments.load(np.ones(len(ready), np.int64)) > 1
    effort = moments.integrals(np.where(is_shared, shared_speed(demand, 0 * demand, 0), WHOLE))
    return [
        replace(
            _with_effort(graph, kernels.put(tenant, graph.resources.effort, effort)),
            queues=type(queues)(*(kernels.put(tenant, *pair) for pair in zip(graph.queues, queues, strict=True))),
            delay_ns=kernels.put(tenant, graph.delay_ns, arrival - ready),
        )
        for tenant, graph in enumerate(tenants)
    ]


def _in_turns(tenants: list[Graph], kernels: _Kernels, free_tenant: int) -> list[Graph]:
    """Each process that has a kernel running gets an equal share of the time, even if that kernel only waits."""
    running = Intervals(kernels.tenant, kernels.start, kernels.end)
    busy = running.merged()
    moments = Intervals.join([running, busy]).as_one_group().moments()
    active = moments.load(np.repeat([0, 1], [len(running), len(busy)]))
    effort = moments.integrals(shared_speed(WHOLE * active, 0 * active, 0))[: len(running)]
    keeps_time = _keeping_time(tenants, kernels, effort)
    effort, changed = np.where(keeps_time, WHOLE * (kernels.end - kernels.start), effort), []
    for tenant, graph in enumerate(tenants):
        resources, rows = graph.resources, kernels.rows[tenant]
        graph = _with_effort(graph, kernels.put(tenant, resources.effort, effort))
        resources = graph.resources._replace(
            demand=kernels.put(tenant, resources.demand, np.full(len(effort), WHOLE)),
            tenant=kernels.put(tenant, resources.tenant, free_tenant + kernels.tenant),
        )
        by_the_clock = np.union1d(graph.by_the_clock, rows[keeps_time[kernels.tenant == tenant]])
        changed.append(replace(graph, resources=resources, by_the_clock=by_the_clock))
    return changed


def _keeping_time(tenants: list[Graph], kernels: _Kernels, effort: Ints) -> Mask:
    """True for a kind of kernel whose length varies less than its share of the GPU would have it, as when it waits."""
    names: dict[str, int] = {}
    codes = [
        np.array([names.setdefault(name, len(names)) for name in one.work.names])[one.work.name] for one in tenants
    ]
    kind = groups(kernels.gathered(codes), kernels.gathered([graph.work.workgroups for graph in tenants]))[0]

    def variation(values: Ints) -> Numbers:
        logs, order = np.log(values.clip(1)), np.lexsort((values, kind))
        middle = order[places_in(kind[order]) == (np.bincount(kind) // 2)[kind[order]]]
        return np.bincount(kind, abs(logs - logs[middle][kind]))

    return np.asarray(variation(kernels.end - kernels.start) < variation(effort))[kind]


def _with_effort(graph: Graph, effort: Numbers) -> Graph:
    """A transfer keeps its own."""
    effort[graph.by_the_clock] = graph.resources.effort[graph.by_the_clock]
    return replace(graph, resources=graph.resources._replace(effort=effort))
