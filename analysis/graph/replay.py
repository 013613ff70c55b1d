"""Turning a graph into nodes and edges, and finding their times."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import NEVER, Cause
from hipstream_trace.analysis.graph.scheduler import Network, schedule
from hipstream_trace.analysis.graph.waits import awaited
from hipstream_trace.analysis.model.columns import NONE, Ints, Numbers, groups, maxima
from hipstream_trace.analysis.model.intervals import Intervals

_SomeEdges: TypeAlias = tuple[Numbers | int, Numbers, Numbers | int, Numbers | int]
"""The columns of `Edges`, any of which but the targets may be one value for all."""


@dataclass(frozen=True)
class Edges:
    """Of two that are met together, the later one here counts as the reason. They take most of the memory."""

    source: Numbers
    target: Numbers
    lag: Numbers
    cause: Numbers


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
    time = np.full(nodes, NEVER)
    time[-1] = _origin(graph)
    network = Network(
        source=edges.source,
        target=edges.target,
        lag=edges.lag,
        last_edge=np.full(nodes, NONE, np.int32),
        pending=np.zeros(nodes, np.int32),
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
    return Replay(graph, *schedule(network, pools.duplex))


def recorded(graph: Graph) -> Replay:
    """What `replay` gives for an unchanged graph, without the work."""
    work = graph.work
    time = np.concatenate([work.start, work.end, graph.host_time.issue, graph.host.end, [_origin(graph)]])
    met = np.full(len(work), NEVER)
    for source, target, lag, _ in _edges_to_work(graph):
        np.maximum.at(met, target, time[source] + lag)
    return Replay(graph, time, met + graph.delay)


def _origin(graph: Graph) -> int:
    return int(graph.host.start.min(initial=graph.work.start.min()))


def edges_of(graph: Graph) -> Edges:
    parts = [*_edges_to_work(graph), *_edges_to_calls(graph)]
    borders = np.cumsum([0, *(len(target) for _, target, _, _ in parts)]).tolist()
    columns = [np.empty(borders[-1], narrow) for narrow in (np.int32, np.int32, np.int64, np.int8)]
    for first, stop in reversed(list(pairwise(borders))):
        for column, values in zip(columns, parts.pop(), strict=True):
            column[first:stop] = values
    return Edges(*columns)


def _call_nodes(graph: Graph) -> tuple[int, int, int]:
    """The node of the first call's start, that of its return, and the root."""
    issue, calls = 2 * len(graph.work), len(graph.host)
    return issue, issue + calls, issue + 2 * calls


def _edges_to_work(graph: Graph) -> Iterator[_SomeEdges]:
    work, host, orders, (issue, back, root) = graph.work, graph.host, graph.orders, _call_nodes(graph)
    # Work without a call starts when it did, unless it followed other work.
    ops = np.flatnonzero(host.of_op == NONE)
    yield root, ops, (graph.latency[ops] - _origin(graph)).clip(0), Cause.UNKNOWN
    ops = np.flatnonzero(host.of_op != NONE)
    call, blocking, latency = host.of_op[ops], graph.from_issue[ops], graph.latency[ops]
    yield call + np.where(blocking, issue, back), ops, latency, np.where(blocking, Cause.BLOCKING_COPY, Cause.HOST_LATE)
    # One that starts before its call returns must not get ahead of a shortened call.
    ops, call = ops[latency < 0], call[latency < 0]
    yield issue + call, ops, (work.start[ops] - graph.host_time.issue[call]).clip(max=0), Cause.HOST_LATE
    source = orders.source + len(work) * ~orders.from_start
    cause = np.where(orders.cause == Cause.SINGLE_STREAM, Cause.DISPATCH, orders.cause)
    for rows in map(np.flatnonzero, (orders.cause < Cause.SINGLE_STREAM, orders.cause >= Cause.SINGLE_STREAM)):
        yield source[rows], (target := orders.target[rows]), graph.gap[target], cause[rows]


def _edges_to_calls(graph: Graph) -> Iterator[_SomeEdges]:
    work, host, time, (issue, back, root) = graph.work, graph.host, graph.host_time, _call_nodes(graph)
    issues, first = np.arange(issue, back, dtype=np.int32), np.flatnonzero(host.follows == NONE)
    handed_over = np.flatnonzero((host.follows != host.before) & (host.before != NONE))
    yield back + host.before[handed_over], issue + handed_over, 0, Cause.HOST_LATE
    source, lag = back + host.follows, time.before.copy()
    source[first], lag[first] = root, time.issue[first] - _origin(graph)
    yield source, issues, lag, Cause.HOST_LATE
    blamed = np.where(graph.waiting | graph.waits.allocates, graph.waits.cause, Cause.HOST_LATE).astype(np.int8)
    yield issues, issues + len(host), time.inside.clip(0), blamed
    op, call = awaited(work, host, graph.waits, graph.waiting, graph.lane)
    yield op + len(work) * ~graph.waits.returns_early[call], back + call, time.inside[call], blamed[call]
