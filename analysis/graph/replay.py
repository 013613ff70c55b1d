"""The time of each node of a graph, and the edge that bound it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.graph.compiled import make_room, run
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.scheduler import Heaps, Links, Progress, Turns, Usage, schedule
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Numbers, extent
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

    @cached_property
    def timing(self) -> Timing:
        work, nodes = self.graph.work, self.graph.nodes
        start = self.time[: nodes.first_end] - (work.start - work.reported_start)
        return Timing(self.graph, start, self.time[nodes.first_end : nodes.first_call])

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


def replay(graph: Graph) -> Schedule:
    nodes, count = len(graph.nodes), len(graph.work)
    make_room(nodes)
    source, target, lag_ns = (
        np.concatenate([getattr(graph.edges[kind], column) for kind in Kind])
        for column in ("source", "target", "lag_ns")
    )
    links = Links(source, target, lag_ns, np.full(nodes, NONE, np.int32))
    progress = Progress(
        time=np.full(nodes, NEVER),
        unmet=np.zeros(nodes, np.int32),
        bound=np.full(nodes, NONE, np.int32),
        delay_ns=graph.delay_ns,
        arrival=np.full(count, NEVER),
        ahead=np.full(count, NONE, np.int32),
    )
    progress.time[-1] = graph.context.origin_ns
    on_resource, in_queue = np.bincount(graph.resources.resource), np.bincount(graph.queues.queue + 1, minlength=2)[1:]
    first = np.cumsum(np.concatenate([[0, _EVENTS_PER_OPERATION * count], on_resource, in_queue]))
    heaps = Heaps(first, np.zeros_like(first), np.empty(first[-1], np.int64), np.empty(first[-1], np.int64))
    usage = Usage(*(np.zeros(len(on_resource) * (1 + (name == "demand")), np.int64) for name in Usage._fields))
    turns = Turns(np.zeros(len(in_queue), np.bool_), np.full(len(in_queue), NONE), np.full(len(in_queue), NONE))
    run(schedule, nodes, links, progress, graph.resources, graph.queues, heaps, usage, turns)
    if stuck := np.count_nonzero(progress.unmet):
        raise TraceError(
            f"the trace cannot be replayed: its dependencies form a cycle, which holds up {stuck:,} node(s)"
        )
    return Schedule(graph, progress.time, progress.bound, progress.arrival, progress.ahead)
