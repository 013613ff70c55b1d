"""The times that a graph gives."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from hipstream_trace.analysis.graph import edges
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import NEVER
from hipstream_trace.analysis.graph.scheduler import Network, schedule
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.columns import NONE, Ints, groups
from hipstream_trace.analysis.model.intervals import Intervals


@dataclass(frozen=True)
class Replay:
    graph: Graph
    time: Ints
    """By node."""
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
        work, together = self.graph.work, self.selected.as_one_group()
        return int(together.hulls(work.ops.occurrence[work.measured]).merged().lengths(1)[0])

    def step_times(self) -> StepTimes:
        """Of the selected steps, each on its slowest GPU."""
        work, steps = self.graph.work, self.graph.work.ops.view.steps
        rows = np.flatnonzero(work.ops.turn != NONE)
        turn, first = groups(work.ops.turn[rows])
        turns = work.ops.turn[rows[first]]
        own = Intervals(turn, self.start[rows], self.end[rows]).hulls(turn).regrouped(steps.device[turns])
        earlier = own.longest_reaching_earlier()
        time = (own.end - np.where(earlier == NONE, own.start, own.end[earlier])).clip(0)
        chosen = np.unique(turn[work.measured[rows]])
        return StepTimes.of(0 * chosen, steps.key[steps.times.group[turns[chosen]]], time[chosen])


def replay(graph: Graph) -> Replay:
    pools, gates, count, nodes = graph.pools, graph.gates, len(graph.work), edges.call_nodes(graph)[2] + 1
    parts = [
        (part.source.astype(np.int32), part.target.astype(np.int32), part.lag)
        for part in chain(edges.to_work(graph), edges.to_calls(graph))
    ]
    source, target, lag = map(np.concatenate, zip(*parts, strict=True))
    del parts
    time = np.full(nodes, NEVER)
    time[-1] = edges.origin(graph)
    network = Network(
        source=source,
        target=target,
        lag=lag,
        last_edge=np.full(nodes, NONE, np.int32),
        pending=np.zeros(nodes, np.int32),
        time=time,
        in_a_row=graph.host.in_a_row,
        before=graph.host_time.before,
        inside=graph.host_time.inside,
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
    time = np.concatenate([work.start, work.end, graph.host_time.issue, graph.host.end, [edges.origin(graph)]])
    met = np.full(len(work), NEVER)
    for part in edges.to_work(graph):
        np.maximum.at(met, part.target, time[part.source] + part.lag)
    return Replay(graph, time, met + graph.delay)
