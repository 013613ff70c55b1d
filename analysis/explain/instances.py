"""The times at which a cause made work wait in the recording, and the ways in which the causes find them."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.explain.attribution import Activity
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.edits.host import blocked_in
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, maxima, pick, search, totals
from hipstream_trace.analysis.model.neighbours import nearest


@dataclass(frozen=True)
class Instances:
    """Each array has a value for each time that the cause cost something."""

    op: Ints
    """The operation that waited."""
    call: Ints
    """The call that held it up, or NONE."""
    after: Ints
    """The operation that it waited behind, or NONE for whatever ended last. It is `op` if the cost lies within that."""
    ns: Ints
    """How long it waited. That is 0 where another wait hid this one."""
    proven: Mask

    @staticmethod
    def behind(op: Ints, after: Ints, ns: Ints, *, proven: Mask | bool) -> "Instances":
        return Instances(op, np.full(len(op), NONE), after, ns.clip(0), np.full(len(op), proven))

    def __len__(self) -> int:
        return len(self.op)

    def __getitem__(self, rows: Mask) -> "Instances":
        if rows.all():
            return self
        return Instances(self.op[rows], self.call[rows], self.after[rows], self.ns[rows], self.proven[rows])

    @property
    def worst(self) -> int:
        return int(self.ns.argmax())

    def work_before_the_worst(self, work: Work) -> int:
        op = self.op[[self.worst]]
        if self.after[self.worst] != NONE:
            return int(self.after[self.worst])
        return int(work.last_ended(work.device, work.device[op], work.start[op])[0])


def of_blocking_calls(graph: Graph, device: int, cause: Cause) -> Instances:
    calls, work = np.flatnonzero(blocked_in(graph, cause)), graph.work
    between, inside = graph.edges[Kind.BETWEEN_CALLS], graph.edges[Kind.IN_CALL]
    follows, returned = graph.calls.follows[calls], graph.calls.end[calls]
    issued = np.where(follows == NONE, graph.calls.start[calls], graph.calls.end[follows]) + between.lag_ns[calls]
    # What a call takes before the span begins is no part of any loss.
    first = max(int(work.reported_start[work.measured & (work.device == device)].min()), graph.context.window[0])
    length = returned - (issued + inside.overhead_ns[calls]).clip(first)
    op = _held_up_by(graph, device, calls, returned)
    return Instances(op, calls, np.full(len(op), NONE), length.clip(0), ~graph.waits.inferred[calls])[op != NONE]


def of_edges(graph: Graph, kind: Kind, cause: Cause) -> Instances:
    """Gives an instance for each operation that such edges lead to, from the edge that held it up longest."""
    work, edges = graph.work, graph.edges[kind][graph.edges[kind].cause == cause]
    source, target = edges.source.astype(np.int64), edges.target.astype(np.int64)
    held = np.append(work.start, work.end)[source] - _ready(graph, target)
    longest_first = np.lexsort((edges.inferred, -held))
    rows = longest_first[groups(target[longest_first])[1]]
    return Instances.behind(target[rows], source[rows] % len(work), held[rows], proven=~edges.inferred[rows])


def of_collectives(graph: Graph, ns: Ints) -> Instances:
    collectives = graph.collectives
    return Instances.behind(collectives.op, collectives.op, ns, proven=collectives.known)[ns > 0]


def of_crowding(graph: Graph, *, on_link: bool) -> Instances:
    """A wait for room is proven behind a copy, or behind a kernel that has threads for the whole GPU."""
    work = graph.work
    ops, by_start = (
        np.flatnonzero(graph.crowded & (work.on_copy_engine == on_link)),
        np.argsort(work.start, kind="stable"),
    )
    ahead = pick(
        by_start, nearest(work.engine_number[by_start], work.engine_number[ops], np.argsort(by_start)[ops] - 1)
    )
    return Instances.behind(ops, ahead, work.start[ops] - _ready(graph, ops), proven=on_link | (work.load[ahead] == 1))


def of_activity(graph: Graph, activity: Activity, device: int, cause: Cause) -> Instances:
    """Gives an instance for each operation that was late because the critical path before it went to the cause."""
    rows, nodes = np.flatnonzero(activity.part == cause), graph.nodes
    node = _at_the_end_of_each_gap(graph.work, device, activity.node[rows].astype(np.int64), activity.end[rows])
    number, first = groups(node)
    node, ns = node[first], totals(number, activity.end[rows] - activity.start[rows], len(first))
    op, on_host = node % nodes.operations, np.flatnonzero(node >= nodes.first_call)
    calls = (node[on_host] - nodes.first_call) % max(nodes.calls, 1)
    op[on_host] = _held_up_by(graph, device, calls, graph.calls.start[calls])
    node, ns, op = node[op != NONE], ns[op != NONE], op[op != NONE]
    total, longest = totals(op, ns, nodes.operations), np.flatnonzero(ns == maxima(op, ns, nodes.operations)[op])[::-1]
    call = np.full(nodes.operations, NONE)
    # Time before a call was not spent in it. Of equal stretches, the first is assigned last and so stays.
    call[op[longest]] = np.where(node[longest] >= nodes.first_return, node[longest] - nodes.first_return, NONE)
    ops = np.flatnonzero(total)
    # Work that ran beside a delay on the GPU is not what the delay followed.
    work, after, delayed = (
        graph.work,
        np.full(len(ops), NONE),
        np.flatnonzero(~np.isin(ops, op[node >= nodes.first_call])),
    )
    if len(own := ops[delayed]):
        first, last = (work.last_ended(work.device, work.device[own], work.start[own] - ns) for ns in (total[own], 0))
        after[delayed] = np.where(first != last, first, NONE)
    return Instances(ops, call[ops], after, total[ops], np.full(len(ops), cause != Cause.UNKNOWN))


def _at_the_end_of_each_gap(work: Work, device: int, node: Ints, end: Ints) -> Ints:
    """Other work may run amid one operation's long delay. Each gap then goes to the operation that ended it."""
    if not len(early := np.flatnonzero((node < len(work)) & (end < work.start[node % len(work)]))):
        return node
    ops = np.flatnonzero(work.device == device)
    ops = ops[np.argsort(work.start[ops], kind="stable")]
    following = ops[search(work.start[ops], end[early]).clip(max=len(ops) - 1)]
    node[early] = np.where((work.start[following] == end[early]) & work.selected[following], following, node[early])
    return node


def _ready(graph: Graph, ops: Ints) -> Ints:
    """When each operation had been launched, and its own stream was free."""
    work, launched = graph.work, pick(graph.calls.end, graph.calls.of_op[ops])
    return np.maximum(pick(work.end, work.before[ops]), np.minimum(launched, work.start[ops]))


def _held_up_by(graph: Graph, device: int, calls: Ints, time: Ints) -> Ints:
    """The GPU's first operation to be launched from each time on, or else the call's own."""
    ops = np.flatnonzero(graph.work.device == device)
    following = np.append(ops, NONE)[search(graph.work.launched[ops], time)]
    return np.where(following == NONE, graph.calls.last_op[calls], following)
