"""The graph: its nodes, edges and resources, and the few ways to change them that keep them consistent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.collectives import Collectives, Joints
from hipstream_trace.analysis.graph.dependencies import Dependencies
from hipstream_trace.analysis.graph.edges import BETWEEN_OPERATIONS, Edges, Kind
from hipstream_trace.analysis.graph.resources import Queues, Resources
from hipstream_trace.analysis.graph.waits import Waits, awaited
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import HOST_WAITS, Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Numbers, pick_mask
from hipstream_trace.analysis.model.platforms import Platform


@dataclass(frozen=True)
class Nodes:
    """Numbers the nodes: the operations' starts, their ends, the calls' starts, their returns, and last the root."""

    operations: int
    calls: int

    @property
    def first_end(self) -> int:
        return self.operations

    @property
    def first_call(self) -> int:
        return 2 * self.operations

    @property
    def first_return(self) -> int:
        return self.first_call + self.calls

    @property
    def root(self) -> int:
        return self.first_return + self.calls

    def __len__(self) -> int:
        return self.root + 1

    def of_operation(self, op: Numbers, at_start: Mask) -> Ints:
        return np.where(at_start, op, self.first_end + op)


@dataclass(frozen=True)
class TypicalTimes:
    """The times that are typical of the trace. An edit gives them to the launches that it changes."""

    call_ns: int
    latency_ns: int
    """The time from a launch's return to the start of its work, on an idle stream."""
    gap_ns: Ints
    """For each operation, the usual time from the end of its dependency to its own start."""
    graph_gap_ns: int = thresholds.GRAPH_GAP_NS
    """The time between two kernels of a graph."""
    graph_node_ns: int = thresholds.GRAPH_NODE_NS
    """The time that a graph's launch takes for each node."""
    graph_first_node_ns: int = thresholds.GRAPH_FIRST_NODE_NS


@dataclass(frozen=True)
class Context:
    """What a graph keeps of its process and of the selection."""

    platform: Platform
    link_bytes_per_second: int
    """What the GPU's model suggests for pinned copies."""
    duplex_seen: bool
    """Whether the trace showed how much opposite copies slow each other down."""
    origin_ns: int
    """The time of the root."""
    window: tuple[int, int]
    device: int | None
    step_keys: Ints


@dataclass(frozen=True)
class Graph:
    """`work` describes the operations and `calls` the host's calls, as recorded. `edges` and `resources` time them.

    An edit gives a new graph, and never changes an array in place, because graphs share theirs.
    """

    # As recorded:
    work: Work
    calls: Calls
    waits: Waits
    usual: TypicalTimes
    context: Context
    crowded: Mask
    """True for an operation that was launched and had its stream free, but queued for compute units or a link."""
    delay_cause: Numbers
    """What each operation's delay most likely was: such as another process, or work from before the trace."""
    scratch_ns: Ints
    """The part of that delay in which the runtime allocated scratch memory."""
    depends_on_read_back: Mask
    """True for an operation whose launch depends on a value from the GPU, so that no captured graph can hold it."""
    collectives: Collectives
    joints: Joints
    by_the_clock: Ints
    """The operations whose effort is their length, whatever runs beside them."""
    # Edits change these:
    edges: Mapping[Kind, Edges]
    resources: Resources
    queues: Queues
    stream: Ints
    gap_ns: Ints
    """For each operation, the lag of the edges that lead to it from other operations."""
    delay_ns: Ints
    """For each operation, the time after its last edge that the trace does not explain."""
    waiting: Mask
    """True for a call that waits for the GPU."""
    lead_ns: Numbers
    """For each call, how long before the end of its awaited work it seems to return, where the clocks disagree."""
    pause_ns: Ints
    """For each call, the part of the time before it that is a long pause."""
    lead_in_ns: int = 0
    """In a job, the host's time from the start of a step or a chosen range to its first call."""

    @property
    def nodes(self) -> Nodes:
        return Nodes(len(self.work), len(self.calls))

    @property
    def inside_their_calls(self) -> Mask:
        """True for an operation that runs inside its call."""
        return np.isin(self.edges[Kind.LAUNCH].cause, HOST_WAITS)

    @property
    def stalled_ns(self) -> int:
        """How long the tracer stalled the host of a recorded graph."""
        return sum(int(self.edges[kind].tracer_ns.sum()) for kind in (Kind.BETWEEN_CALLS, Kind.IN_CALL))

    def with_edges(self, kind: Kind, edges: Edges) -> "Graph":
        return replace(self, edges={**self.edges, kind: edges})

    def with_lags(self, kind: Kind, lag_ns: Ints) -> "Graph":
        """Gives one kind of edge new lags. IN_CALL lags also go to the WAIT edges, since both are a call's own time."""
        graph = self.with_edges(kind, replace(self.edges[kind], lag_ns=lag_ns))
        if kind != Kind.IN_CALL:
            return graph
        call = self.edges[Kind.WAIT].target - self.nodes.first_return
        return graph.with_lags(Kind.WAIT, lag_ns[call] - self.lead_ns[call])

    def with_gaps(self, gap_ns: Ints) -> "Graph":
        graph = replace(self, gap_ns=gap_ns)
        for kind in BETWEEN_OPERATIONS:
            graph = graph.with_lags(kind, gap_ns[self.edges[kind].target])
        return graph

    def with_dependencies(self, added: Dependencies) -> "Graph":
        graph = self
        for kind in BETWEEN_OPERATIONS:
            own = added[added.kind == kind]
            source = self.nodes.of_operation(own.source, own.from_start)
            edges = Edges.of(source, own.target, self.gap_ns[own.target], own.cause, own.inferred)
            parts = [part for part in (self.edges.get(kind), edges) if part] or [edges]
            graph = graph.with_edges(kind, Edges.join(parts) if parts[1:] else parts[0])
        return graph

    def without_dependencies(self, kind: Kind, targets: Mask, cause: Cause | None = None) -> "Graph":
        """Drops the edges of that kind, and of that cause if one is given, that lead to the chosen operations."""
        edges = self.edges[kind]
        return self.with_edges(kind, edges[~(targets[edges.target] & (cause is None or edges.cause == cause))])

    def with_wait_edges(self) -> "Graph":
        """Derives the WAIT edges anew, for the calls that wait now and the streams that the work is on now."""
        moved = None if np.array_equal(self.stream, self.work.stream) else self.stream
        (op, call), inside = awaited(self.calls, self.waits, self.waiting, moved), self.edges[Kind.IN_CALL]
        edges = Edges.of(
            self.nodes.of_operation(op, self.waits.returns_early[call]),
            self.nodes.first_return + call,
            inside.lag_ns[call] - self.lead_ns[call],
            self.waits.cause[call],
            self.waits.inferred[call],
            inside.tracer_ns[call],
            inside.warm_up_ns[call],
            inside.unseen_ns[call],
        )
        return self.with_edges(Kind.WAIT, edges)

    def without_waits(self, freed: Mask) -> "Graph":
        """Gives a graph in which the chosen calls no longer wait for the GPU."""
        waits, inside = self.edges[Kind.WAIT], self.edges[Kind.IN_CALL]
        cause = np.where(freed & ~self.waits.allocates, np.int8(Cause.HOST_LATE), inside.cause)
        graph = self.with_edges(Kind.WAIT, waits[~freed[waits.target - self.nodes.first_return]])
        functions = self.edges[Kind.HOST_FUNCTION]
        awaited_ones = pick_mask(freed, (functions.target - self.nodes.first_return).clip(NONE))
        graph = graph.with_edges(Kind.HOST_FUNCTION, functions[~awaited_ones])
        return replace(graph.with_edges(Kind.IN_CALL, replace(inside, cause=cause)), waiting=self.waiting & ~freed)
