"""The time of each node of a graph, and the edge that bound it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.graph.compiled import make_room, run
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.join import JobGraph, join
from hipstream_trace.analysis.graph.links import Layout, stacked
from hipstream_trace.analysis.graph.resources import Queues, Resources
from hipstream_trace.analysis.graph.scheduler import Heaps, Links, Progress, Turns, Usage, schedule
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, extent
from hipstream_trace.errors import TraceError

_EVENTS_PER_OPERATION = 4
"""An operation arrives and opens its queue, and its start and its end each move its resource's next end."""


@dataclass(frozen=True)
class Schedule:
    graph: Graph
    time: Ints
    bound: Numbers
    """For each node, the edge that held it up, counted through all the kinds. An operation's end has NONE."""
    arrival: Ints
    """When each operation reached its queue."""
    ahead: Numbers
    """For each operation, the one that left its queue before it, or NONE."""
    behind_another: Mask
    """True if that was another process's. `ahead` is then NONE."""

    @cached_property
    def timing(self) -> Timing:
        nodes = self.graph.nodes
        return Timing.replayed(self.graph, self.time[: nodes.first_end], self.time[nodes.first_end : nodes.first_call])

    @property
    def call_times(self) -> tuple[Ints, Ints]:
        start, end = np.split(self.time[self.graph.nodes.first_call : -1], 2)
        return start, end

    def of_binding_edge(self, column: str, nodes: Numbers | slice, otherwise: int) -> NDArray[Any]:
        """That column of the edge which held up each of the nodes."""
        parts = [getattr(self.graph.edges[kind], column) for kind in Kind]
        return np.concatenate([*parts, np.array([otherwise], parts[0].dtype)])[self.bound[nodes]]

    def part_of_binding_lag(self, column: str, nodes: Numbers) -> Ints:
        """Like `of_binding_edge`, for a part of the lag that most kinds of edge do not have."""
        bound, found, first = self.bound[nodes], np.zeros(len(nodes), np.int64), 0
        for part in (getattr(self.graph.edges[kind], column) for kind in Kind):
            if len(part) and any(extent(part)):
                rows = (bound >= first) & (bound < first + len(part))
                found[rows] = part[bound[rows] - first]
            first += len(part)
        return found


class CycleError(TraceError):
    """Some nodes wait for each other, and so never happen."""


@dataclass(frozen=True)
class JobSchedule:
    """The replay of a whole job. It holds each node's time on the common clock, and gives each graph's on its own."""

    layout: Layout
    progress: Progress

    def timing(self, number: int) -> Timing:
        layout, time = self.layout, self.progress.time
        start, end = (layout.of_operations(number, time[first:]) for first in (0, layout.operations))
        return Timing.replayed(layout.job.graphs[number], *(one - layout.job.shift_ns[number] for one in (start, end)))

    def of(self, number: int) -> Schedule:
        layout, progress, graph = self.layout, self.progress, self.layout.job.graphs[number]
        time, bound = (layout.of_nodes(number, column) for column in (progress.time, progress.bound))
        arrival, ahead = (layout.of_operations(number, column) for column in (progress.arrival, progress.ahead))
        if shift_ns := layout.job.shift_ns[number]:
            time, arrival = time - shift_ns, arrival - shift_ns
        bound = np.where(bound < layout.first_edge[number + 1], bound - np.int32(layout.first_edge[number]), NONE)
        bound[graph.nodes.first_end : graph.nodes.first_call] = NONE
        # A host that waited for others is still held up by the time before its call, which is the first kind of edge.
        met = graph.joints.leaves[graph.joints.leaves >= graph.nodes.first_call]
        bound[met] = np.where(bound[met] == NONE, met - graph.nodes.first_call, bound[met])
        ahead = ahead - np.int32(layout.first_op[number])
        behind_another = (ahead + layout.first_op[number] != NONE) & ((ahead < 0) | (ahead >= len(ahead)))
        ahead[(ahead < 0) | behind_another] = NONE
        return Schedule(graph, time, bound, arrival, ahead, behind_another)


def replay(graph: Graph) -> Schedule:
    """Of one process, which is joined to no other."""
    return replay_job(join([graph], [0])).of(0)


def replay_job(job: JobGraph) -> JobSchedule:
    layout, graphs = Layout(job), job.graphs
    nodes, count = layout.root + 1, layout.operations
    make_room(nodes)
    links = Links(*layout.edges(), np.full(nodes, NONE, np.int32))
    progress = Progress(
        time=np.full(nodes, NEVER),
        unmet=np.zeros(nodes, np.int32),
        bound=np.full(nodes, NONE, np.int32),
        delay_ns=stacked([graph.delay_ns for graph in graphs]),
        arrival=np.full(count, NEVER),
        ahead=np.full(count, NONE, np.int32),
    )
    progress.time[-1] = job.origin_ns
    columns = {name: [getattr(graph.resources, name) for graph in graphs] for name in Resources._fields}
    resources = Resources(duplex=0, **{name: stacked(parts) for name, parts in columns.items() if name != "duplex"})
    queues = Queues(*map(stacked, zip(*(graph.queues for graph in graphs), strict=True)))
    on_resource, in_queue = np.bincount(resources.resource), np.bincount(queues.queue + 1, minlength=2)[1:]
    first = np.cumsum(np.concatenate([[0, _EVENTS_PER_OPERATION * count], on_resource, in_queue]))
    heaps = Heaps(first, np.zeros_like(first), np.empty(first[-1], np.int64), np.empty(first[-1], np.int64))
    sizes = {"demand": 2 * len(on_resource), "of_tenant": extent(resources.tenant)[1] + 1}
    usage = Usage(*(np.zeros(sizes.get(name, len(on_resource)), np.int64) for name in Usage._fields))
    for graph in graphs:
        usage.duplex[graph.resources.resource[graph.work.on_link]] = graph.resources.duplex
    turns = Turns(np.zeros(len(in_queue), np.bool_), np.full(len(in_queue), NONE), np.full(len(in_queue), NONE))
    run(schedule, nodes, links, progress, resources, queues, heaps, usage, turns)
    if stuck := np.count_nonzero(progress.unmet):
        raise CycleError(
            f"the trace cannot be replayed: its dependencies form a cycle, which holds up {stuck:,} node(s)"
        )
    return JobSchedule(layout, progress)
