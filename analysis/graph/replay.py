"""Turning a graph into nodes and edges, and finding their times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.build import Graph, returns_early
from hipstream_trace.analysis.graph.causes import NEVER, Cause
from hipstream_trace.analysis.graph.scheduler import Network, schedule
from hipstream_trace.analysis.graph.waits import awaited
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, maxima
from hipstream_trace.analysis.model.intervals import Intervals


@dataclass(frozen=True)
class Edges:
    """Of two that are met together, the later one here counts as the reason."""

    source: Ints
    target: Ints
    lag: Ints
    cause: Ints


@dataclass(frozen=True)
class Replay:
    graph: Graph
    time: Ints
    """By node: each operation's start, each one's end, each call's start, each one's return, and the root."""
    arrival: Ints

    @cached_property
    def start(self) -> Ints:
        """As a profiler would report it."""
        work = self.graph.work
        return np.asarray(self.time[: len(work)] - (work.start - work.ops.start))

    @property
    def end(self) -> Ints:
        return self.time[len(self.graph.work) : 2 * len(self.graph.work)]

    @property
    def call_times(self) -> tuple[Ints, Ints]:
        start, end = np.split(self.time[2 * len(self.graph.work) : -1], 2)
        return start, end

    @cached_property
    def selected(self) -> Intervals:
        """Grouped by GPU. A time window cuts as much off each operation as it did in the recording."""
        work = self.graph.work
        first, last = work.ops.view.window
        start = np.minimum(self.start + (first - work.ops.start).clip(0), self.end)
        return Intervals(work.ops.device, start, np.maximum(self.end - (work.end - last).clip(0), start))[work.measured]

    @cached_property
    def spans(self) -> Intervals:
        """Grouped by GPU: the stretches that its `span_ns` adds up."""
        work = self.graph.work
        return self.selected.hulls(work.ops.occurrence[work.measured]).merged()

    def span_ns(self, device: int) -> int:
        return int((self.spans.end - self.spans.start)[self.spans.group == device].sum())

    @property
    def wall_ns(self) -> int:
        return max(map(self.span_ns, np.unique(self.spans.group).tolist()), default=0)

    @property
    def elapsed_ns(self) -> int:
        """The wall time, had all the GPUs been one."""
        work, together = self.graph.work, Intervals.ungrouped(self.selected.start, self.selected.end)
        return int(together.hulls(work.ops.occurrence[work.measured]).merged().lengths(1)[0])

    def step_times(self) -> Ints:
        """Of the selected steps, each on its slowest GPU."""
        work, steps = self.graph.work, self.graph.work.ops.view.steps
        rows = np.flatnonzero(work.ops.turn != NONE)
        turn, first = groups(work.ops.turn[rows])
        turns = work.ops.turn[rows[first]]
        own = Intervals(turn, self.start[rows], self.end[rows]).hulls(turn).regrouped(steps.device[turns])
        earlier = own.longest_reaching_earlier()
        time = (own.end - np.where(earlier == NONE, own.start, own.end[earlier])).clip(0)
        chosen = np.unique(turn[work.measured[rows]])
        step, first = groups(steps.times.group[turns[chosen]])
        return maxima(step, time[chosen], len(first))


def replay(graph: Graph) -> Replay:
    edges, pools, gates, count = edges_of(graph), graph.pools, graph.gates, len(graph.work)
    nodes = 2 * count + 2 * len(graph.host) + 1
    by_source, time = np.argsort(edges.source, kind="stable"), np.full(nodes, NEVER)
    time[-1] = _origin(graph)
    network = Network(
        first_edge=np.append(0, np.cumsum(np.bincount(edges.source, minlength=nodes))),
        target=edges.target[by_source].astype(np.int64),
        lag=edges.lag[by_source],
        pending=np.bincount(edges.target, minlength=nodes),
        time=time,
        arrival=np.zeros(count, np.int64),
        delay=graph.delay,
        pool=pools.pool,
        demand=pools.demand,
        way=pools.way,
        effort=pools.effort,
        gate=gates.gate,
        turn=gates.turn,
        yields=gates.yields,
        hold=gates.hold,
        linger=gates.linger,
        fills=pools.fills,
        holds_from=gates.holds_from,
    )
    del edges, by_source  # they are as large as the network
    return Replay(graph, *schedule(network, pools.duplex))


def recorded(graph: Graph) -> Replay:
    """What `replay` gives for an unchanged graph, without the work."""
    work, edges = graph.work, edges_of(graph)
    time = np.concatenate([work.start, work.end, graph.host_time.issue, graph.host.end, [_origin(graph)]])
    met = maxima(edges.target, time[edges.source] + edges.lag, len(time), least=NEVER)
    return Replay(graph, time, met[: len(work)] + graph.delay)


def _origin(graph: Graph) -> int:
    return int(graph.host.start.min(initial=graph.work.start.min()))


def edges_of(graph: Graph) -> Edges:
    work, host, time, orders = graph.work, graph.host, graph.host_time, graph.orders
    count, calls, origin = len(work), np.arange(len(host)), _origin(graph)
    issue, back, root = 2 * count + calls, 2 * count + len(host) + calls, 2 * count + 2 * len(host)
    columns: list[list[Ints]] = [[], [], [], []]
    types = (np.int32, np.int32, np.int64, np.int8)  # edges take most of the memory

    def add(source: Ints | int, target: Ints, lag: Ints | int, cause: Ints | int) -> None:
        for column, values, narrow in zip(columns, (source, target, lag, cause), types, strict=True):
            column.append(np.full(len(target), values, narrow))

    # Work without a call starts when it did, unless it followed other work.
    ops = np.flatnonzero(host.of_op == NONE)
    add(root, ops, (graph.latency[ops] - origin).clip(0), Cause.UNKNOWN)
    ops = np.flatnonzero(host.of_op != NONE)
    call, blocking = host.of_op[ops], graph.from_issue[ops]
    cause = np.where(blocking, Cause.BLOCKING_COPY, Cause.HOST_LATE)
    add(np.where(blocking, issue[call], back[call]), ops, graph.latency[ops], cause)
    # One that starts before its call returns must not get ahead of a shortened call.
    early = graph.latency[ops] < 0
    add(issue[call[early]], ops[early], (work.start[ops] - time.issue[call])[early].clip(max=0), Cause.HOST_LATE)
    orders = orders[np.argsort(orders.cause >= Cause.SINGLE_STREAM, kind="stable")]
    cause = np.where(orders.cause == Cause.SINGLE_STREAM, Cause.DISPATCH, orders.cause)
    add(orders.source + count * ~orders.from_start, orders.target, graph.gap[orders.target], cause)

    first, later = calls[host.follows == NONE], calls[host.follows != NONE]
    handed_over = calls[(host.follows != host.before) & (host.before != NONE)]
    add(root, issue[first], time.issue[first] - origin, Cause.HOST_LATE)
    add(back[host.before[handed_over]], issue[handed_over], 0, Cause.HOST_LATE)
    add(back[host.follows[later]], issue[later], time.before[later], Cause.HOST_LATE)
    blamed = np.where(graph.waiting | graph.waits.allocates, graph.waits.cause, Cause.HOST_LATE)
    add(issue, back, time.inside.clip(0), blamed)
    op, call = awaited(work, host, graph.waits, graph.waiting, graph.lane)
    add(op + count * ~returns_early(work, host, graph.waits)[call], back[call], time.inside[call], blamed[call])
    return Edges(*map(np.concatenate, columns))
