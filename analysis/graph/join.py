"""The graphs of a job's processes, joined at their collectives and on the GPUs that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, lookup, maxima
from hipstream_trace.analysis.model.waiting import Barriers, Peer


@dataclass(frozen=True)
class Crossings:
    """The joints of all the graphs, one below the other, with the barriers numbered from 0."""

    graph: Ints
    arrives: Ints
    leaves: Ints
    """Both are nodes of that graph."""
    joins: Ints
    releases: Ints
    awaits: Ints
    recorded_ns: Ints
    """This and the next have a value for each barrier. It is when that fell in the recording, on the common clock."""
    is_pinned: Mask
    """True if its last member is in no graph. It then falls no sooner than it did."""
    has_unread: Mask

    @staticmethod
    def of(graphs: Sequence[Graph], shift_ns: Sequence[int]) -> "Crossings":
        joints = [graph.joints for graph in graphs]
        graph = np.repeat(np.arange(len(graphs)), list(map(len, joints)))
        rows = Barriers(
            *(np.concatenate([getattr(own.barriers, key.name) for own in joints]) for key in fields(Barriers))
        )
        arrives, leaves, arrived = (
            np.concatenate([getattr(own, name) for own in joints]) for name in ("arrives", "leaves", "arrived_ns")
        )
        awaited = np.setdiff1d(rows.awaits, [NONE])
        joins, releases, awaits = (lookup(awaited, column) for column in (rows.joins, rows.releases, rows.awaits))
        fell, waits = arrived + rows.held_ns + np.array(shift_ns)[graph], awaits != NONE
        number = np.arange(len(awaited))
        return Crossings(
            graph,
            arrives,
            leaves,
            joins,
            releases,
            awaits,
            recorded_ns=-maxima(awaits[waits], -fell[waits], len(awaited), least=NEVER),
            is_pinned=~np.isin(number, np.append(joins[rows.is_last], releases)),
            has_unread=np.isin(number, awaits[rows.has_unread]),
        )


@dataclass(frozen=True, eq=False)
class JobGraph:
    """Each graph keeps its own nodes and its own clock, so an edit of one process needs nothing of the others. Their
    resources and queues are numbered together."""

    graphs: list[Graph]
    shift_ns: list[int]
    """What puts each graph's times on the common clock."""
    crossings: Crossings
    members: list[tuple[int, Peer]]
    """The GPUs that take part in collectives, each with its graph."""

    def with_graphs(self, graphs: Sequence[Graph]) -> "JobGraph":
        return replace(self, graphs=list(graphs))

    def with_unread_ranks_unchanged(self) -> "JobGraph":
        """No collective that lacks a member is released sooner than it was."""
        crossings = self.crossings
        return replace(self, crossings=replace(crossings, is_pinned=crossings.is_pinned | crossings.has_unread))

    @cached_property
    def origin_ns(self) -> int:
        return min(graph.context.origin_ns + shift for graph, shift in zip(self.graphs, self.shift_ns, strict=True))


def join(graphs: Sequence[Graph], shift_ns: Sequence[int], members: Sequence[tuple[int, Peer]] = ()) -> JobGraph:
    numbered, resources, queues = [], 0, 0
    for graph in _with_lead_ins_that_count(graphs, shift_ns):
        if resources:
            own = graph.queues.queue
            graph = replace(
                graph,
                resources=graph.resources._replace(resource=graph.resources.resource + np.int32(resources)),
                queues=graph.queues._replace(queue=np.where(own == NONE, own, own + np.int32(queues))),
            )
        numbered.append(graph)
        resources, queues = int(graph.resources.resource.max()) + 1, max(int(graph.queues.queue.max()) + 1, queues)
    return JobGraph(numbered, list(shift_ns), Crossings.of(graphs, shift_ns), list(members))


def _with_lead_ins_that_count(graphs: Sequence[Graph], shift_ns: Sequence[int]) -> Sequence[Graph]:
    """A rank is late before its first call only as far as its work begins after another rank's."""
    if not any(graph.lead_in_ns for graph in graphs):
        return graphs
    begins = np.array([graph.work.start[graph.work.selected].min() for graph in graphs]) + shift_ns
    later_ns = (begins - begins.min()).tolist()
    return [replace(graph, lead_in_ns=min(graph.lead_in_ns, ns)) for graph, ns in zip(graphs, later_ns, strict=True)]


def with_recorded_waits(graph: Graph) -> Graph:
    """The graph on its own, in which each wait for other ranks lasts as long as it did."""
    if not len(joints := graph.joints):
        return graph
    effort, lag_ns = graph.resources.effort.copy(), graph.edges[Kind.BETWEEN_CALLS].lag_ns.copy()
    effort[graph.collectives.op] += WHOLE * graph.collectives.wait_ns
    on_host = joints.leaves >= graph.nodes.first_call
    lag_ns[joints.leaves[on_host] - graph.nodes.first_call] += joints.barriers.held_ns[on_host]
    graph = graph.with_lags(Kind.BETWEEN_CALLS, lag_ns)
    return replace(graph, resources=graph.resources._replace(effort=effort), joints=joints.cut())
