"""The times that a graph gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph import edges
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import NEVER
from hipstream_trace.analysis.graph.scheduler import Network, schedule
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.columns import NONE, Ints, Numbers, at, groups
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.selection import FOREVER
from hipstream_trace.analysis.model.steps import time_steps


@dataclass(frozen=True)
class Timing:
    """Of the GPU's work."""

    graph: Graph
    start: Ints
    """As a profiler would report it."""
    end: Ints

    @property
    def selected(self) -> Intervals:
        """Grouped by GPU. A time window cuts as much off each operation as it did in the recording."""
        work = self.graph.work
        first, last = work.ops.view.window
        start, end = self.start, self.end
        if (first, last) != (0, FOREVER):
            start = np.minimum(start + (first - work.ops.start).clip(0), end)
            end = np.maximum(end - (work.end - last).clip(0), start)
        return Intervals(work.ops.device, start, end)[work.measured]

    @cached_property
    def spans(self) -> Intervals:
        """Grouped by GPU: the stretches that its `span_ns` adds up."""
        work = self.graph.work
        return self.selected.hulls(at(work.ops.occurrence, work.measured)).merged()

    def span_ns(self, device: int) -> int:
        return int((self.spans.end - self.spans.start)[self.spans.group == device].sum())

    @cached_property
    def wall_ns(self) -> int:
        work, gpus = self.graph.work, np.unique(self.spans.group)
        if len(gpus) == 1:
            return self.span_ns(gpus[0])
        return int(self.selected.as_one_group().hulls(at(work.ops.occurrence, work.measured)).merged().lengths(1)[0])

    def step_times(self) -> StepTimes:
        """Of the selected steps."""
        ops, view = self.graph.work.ops, self.graph.work.ops.view
        if not len(view.steps):
            return StepTimes()
        times = time_steps(
            Intervals(ops.device, self.start, self.end), ops.step, len(view.steps), view.selection.device
        )
        chosen = np.unique(ops.step[self.graph.work.measured & (ops.step != NONE)])
        return StepTimes.of(0 * chosen, view.steps.key[chosen], (times.end - times.start)[chosen])


@dataclass(frozen=True)
class Replay(Timing):
    """Of the host's calls too, which take most of the memory."""

    time: Ints
    """By node."""
    arrival: Ints

    @property
    def call_times(self) -> tuple[Ints, Ints]:
        start, end = np.split(self.time[2 * len(self.graph.work) : -1], 2)
        return start, end


def timing(graph: Graph) -> Timing:
    time = np.full(2 * len(graph.work), NEVER)
    _schedule_into(time, graph)
    return Timing(graph, *_reported(graph, time))


def replay(graph: Graph) -> Replay:
    time = np.empty(edges.call_nodes(graph)[2] + 1, np.int64)
    time[: 2 * len(graph.work)], time[-1] = NEVER, edges.origin(graph)
    arrival = _schedule_into(time, graph)
    return Replay(graph, *_reported(graph, time), time, arrival)


def recorded_timing(graph: Graph) -> Timing:
    return Timing(graph, graph.work.ops.start, graph.work.end)


def recorded(graph: Graph) -> Replay:
    """What `replay` gives for an unchanged graph, without the work."""
    work = graph.work
    time = np.concatenate([work.start, work.end, graph.host_time.issue, graph.host.end, [edges.origin(graph)]])
    met = np.full(len(work), NEVER)
    for part in edges.to_work(graph):
        np.maximum.at(met, part.target, time[part.source] + part.lag)
    return Replay(graph, work.ops.start, work.end, time, met + graph.delay)


def _reported(graph: Graph, time: Ints) -> tuple[Ints, Ints]:
    work = graph.work
    start, end = time[: len(work)], time[len(work) : 2 * len(work)]
    if len(early := work.reported_early):
        start = start.copy()
        start[early] -= work.start[early] - work.ops.start[early]
    return start, end


def _schedule_into(time: Ints, graph: Graph) -> Ints:
    """Gives when each operation arrived at its gate."""
    host, orders, pools, gates, count = graph.host, graph.orders, graph.pools, graph.gates, len(graph.work)
    source, target, lag, _ = map(np.concatenate, zip(*edges.unusual(graph), strict=True))
    joint, (source, target) = _joints(graph, np.stack([source, target]))
    spare = np.arange(count, count + len(joint))
    source = np.concatenate([spare, source, orders.source], dtype=np.int32)
    np.add(of_orders := source[len(source) - len(orders) :], count, out=of_orders, where=~orders.from_start)
    ready = np.full(count + len(joint), NEVER)
    ready[-1] = edges.origin(graph)
    follows_a_moment = (joint & 1 == 1) | np.append(host.in_a_row, False)[joint >> 1]
    network = Network(
        source=source,
        waiter=np.concatenate([spare, np.where(target < count, target, target - count), orders.target], dtype=np.int32),
        lag=np.append(np.zeros(len(joint), np.int64), lag),
        last_edge=np.full(2 * count + len(joint), NONE, np.int32),
        pending=np.concatenate([host.last_of_its_call & ~graph.from_issue, follows_a_moment], dtype=np.int32),
        ready=ready,
        joint=joint,
        moment=joint.copy(),
        time=time,
        in_a_row=host.in_a_row,
        before=graph.host_time.before,
        inside=graph.host_time.inside,
        waiting=graph.waiting,
        awaited=graph.waits.op,
        returns_early=graph.waits.returns_early,
        last_op=host.last_op,
        from_issue=graph.from_issue,
        latency=graph.latency,
        gap=graph.gap,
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
    schedule(network, pools.duplex, pools.sizes, gates.sizes)
    return ready[:count]


def _joints(graph: Graph, nodes: Numbers) -> tuple[Ints, Numbers]:
    """The moments of those that are the host's, and of the root; and the nodes with these numbered as joints."""
    issue, back, root = edges.call_nodes(graph)
    of_host = np.append(nodes[nodes >= issue], root)
    moment = np.select(
        [of_host == root, of_host >= back], [root - issue, 2 * (of_host - back) + 1], 2 * (of_host - issue)
    )
    number, first = groups(moment)
    nodes[nodes >= issue] = issue + number[:-1]
    return moment[first], nodes
