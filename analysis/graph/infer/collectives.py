"""Taking the waits for other ranks out of a graph, and noting where the ranks are to be joined instead."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.collectives import Collectives, Joints
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.pauses import find_pauses
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.collectives import KINDS, bus_factor
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    coded,
    groups,
    ints,
    labels,
    lookup,
    maxima,
    minima,
    pick,
    pick_mask,
)
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import COMM, COMPUTE
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.waiting import Barriers, Waiting

_NO_ROWS = np.zeros(0, np.int64)
_NO_JOINTS = Joints(
    Barriers(_NO_ROWS, _NO_ROWS, _NO_ROWS, _NO_ROWS, _NO_ROWS == 0, _NO_ROWS == 0), _NO_ROWS, _NO_ROWS, _NO_ROWS
)


def measure_collectives(trace: Trace) -> tuple[Collectives, Joints]:
    work, view = trace.work, trace.view
    op = np.flatnonzero(work.category == COMM)
    if not len(op):
        return Collectives(op, op == NONE, op, op, op, op, op), _NO_JOINTS
    known, wait, joints = np.zeros(len(op), np.bool_), 0 * op, _NO_JOINTS
    if view.waiting:
        known, wait, joints = _waits(work, op, trace.operations[op].collective, view.waiting)
    transfers = Intervals(work.device[op], work.start[op] + wait, work.end[op])
    exposed = (work.length[op] - wait - view.compute.cover(transfers)) * work.selected[op]

    gpus, gpu = int(work.gpu.max()) + 1, work.gpu[op]
    compute = Intervals(work.gpu, work.start, work.end)[(work.category == COMPUTE) & work.selected].merged()
    free_ns = compute.without(transfers.regrouped(gpu).merged()).lengths(gpus)
    share = np.minimum(free_ns / np.bincount(gpu, exposed, gpus).clip(1), 1)[gpu]
    return Collectives(op, known, wait, np.asarray(exposed * share, np.int64), *_messages(view, work, op)), joints


def _waits(work: Work, op: Ints, collective: Ints, waiting: Waiting) -> tuple[Mask, Ints, Joints]:
    """A batch has a row for each send and receive. A collective on the copy engines has several operations, and the
    barrier holds the first of them that outlasts the wait."""
    first = lookup(work.id[op], waiting.operation)
    barriers, first = waiting.barriers[first != NONE], first[first != NONE]
    held_ns = maxima(collective[first], barriers.held_ns, len(op), least=NONE)[collective]
    released = minima(collective, work.start[op], len(op))[collective] + held_ns
    outlasts = np.flatnonzero(work.end[op] >= released)
    held = maxima(collective, np.arange(len(op)), len(op))
    held[collective[outlasts[::-1]]] = outlasts[::-1]
    held, known = held[collective[first]], np.zeros(len(op), np.bool_)
    known[held] = True
    wait = (released - work.start[op]).clip(0, work.length[op]) * known
    return known, wait, Joints(barriers, op[first], len(work) + op[held], work.start[op[first]])


def _messages(view: View, work: Work, op: Ints) -> tuple[Ints, Ints, Ints]:
    """Each operation's bytes, its bytes on the bus, and its group. A batch is as slow as its largest message."""
    table = view.recording.messages
    size, kind, ranks = ints(table["bytes"]), coded(table["kind"], KINDS), ints(table["group_size"])
    largest_first = np.argsort(-size, kind="stable")
    row = pick(largest_first, lookup(ints(table["collective_id"])[largest_first], work.collective_id[op]))
    like, first = groups(kind, ranks)
    factor = np.array([bus_factor(int(kind[one]), max(int(ranks[one]), 2)) for one in first])[like]
    on_bus = np.where((size == NONE) | (kind == NONE), NONE, (size * factor).astype(np.int64))
    # The operations of one collective on the copy engines each carry a part.
    piece = groups(work.collective_id[op])[0]
    on_bus = pick(on_bus, row)
    on_bus = np.where(on_bus == NONE, NONE, on_bus // np.bincount(piece)[piece])
    return pick(size, row), on_bus, pick(labels(table["group"])[0], row)


def with_transfers_alone(graph: Graph) -> Graph:
    """A matched collective's effort becomes its transfer, which takes as long whatever runs beside it."""
    collectives, effort = graph.collectives, graph.resources.effort
    if not len(op := collectives.op[collectives.known]):
        return graph
    effort = effort.copy()
    effort[op] = WHOLE * (graph.work.length[op] - collectives.wait_ns[collectives.known])
    return replace(graph, resources=graph.resources._replace(effort=effort), by_the_clock=op)


def with_meetings(graph: Graph, waiting: Waiting) -> Graph:
    """The time before a call loses what the host spent waiting for other hosts."""
    work, nodes, between = graph.work, graph.nodes, graph.edges[Kind.BETWEEN_CALLS]
    op = lookup(work.id, waiting.operation)
    call = pick(graph.calls.of_op, op)
    found = (op > 0) & pick_mask(graph.calls.follows != NONE, call)
    barriers, call = waiting.barriers[found], call[found]
    follows = graph.calls.follows[call]
    held_ns = np.minimum(barriers.held_ns, (between.lag_ns - between.overhead_ns)[call].clip(0))
    lag_ns = between.lag_ns.copy()
    lag_ns[call] -= held_ns
    return replace(
        graph.with_lags(Kind.BETWEEN_CALLS, lag_ns),
        pause_ns=find_pauses(lag_ns - between.overhead_ns, graph.calls, graph.context.platform.framework),
        joints=Joints(
            replace(barriers, held_ns=held_ns),
            nodes.first_return + follows,
            nodes.first_call + call,
            graph.calls.end[follows],
        ),
    )
