"""A graph as nodes and edges. The nodes are moments: each operation's start, each one's end, each call's start, each
one's return, and last the root.

Most edges between calls are never listed: a call returns `inside` after it starts, and one that is `in_a_row` starts
`before` after the last one returns. The rest come a block at a time, since all at once would outweigh the graph.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.graph.waits import further_awaited
from hipstream_trace.analysis.model.columns import NONE, Ints, Numbers, blocks


class Edges(NamedTuple):
    """Of two that are met together, the later one counts as the reason."""

    source: Numbers
    target: Numbers
    lag: Numbers
    cause: Numbers


def call_nodes(graph: Graph) -> tuple[int, int, int]:
    """The node of the first call's start, that of its return, and the root."""
    issue, calls = 2 * len(graph.work), len(graph.host)
    return issue, issue + calls, issue + 2 * calls


def origin(graph: Graph) -> int:
    """The time of the root."""
    return int(graph.host.start[:1].min(initial=graph.work.first_start))


def to_work(graph: Graph) -> Iterator[Edges]:
    for ops in blocks(len(graph.work)):
        yield _launches(graph, np.arange(ops.start, ops.stop))
    yield _early_launches(graph)
    orders, count = graph.orders, len(graph.work)
    for needed in (False, True):  # a needed order leaves the others no blame
        for block in blocks(len(orders)):
            rows = block.start + np.flatnonzero((orders.cause[block] >= Cause.SINGLE_STREAM) == needed)
            source, target = orders.source[rows] + count * ~orders.from_start[rows], orders.target[rows].astype(np.intp)
            yield Edges(source, target, graph.gap[target], orders.cause[rows])


def to_calls(graph: Graph) -> Iterator[Edges]:
    yield from _unusual_to_calls(graph)
    for block in blocks(len(graph.host)):
        calls = block.start + np.flatnonzero(graph.waiting[block] & (graph.waits.op[block] != NONE))
        yield _waits(graph, graph.waits.op[calls], calls)


def unusual(graph: Graph) -> list[Edges]:
    """All but the orders, the wait of a call for its `op`, and the launch of its last operation on its return."""
    launches = _launches(graph, np.flatnonzero(graph.from_issue | ~graph.host.last_of_its_call))
    return [launches, _early_launches(graph), *_unusual_to_calls(graph)]


def _launches(graph: Graph, ops: Ints) -> Edges:
    call, from_issue, (issue, back, root) = graph.host.of_op[ops], graph.from_issue[ops], call_nodes(graph)
    source, lag = call + np.where(from_issue, issue, back), graph.latency[ops]
    cause = np.where(from_issue, np.int8(Cause.BLOCKING_COPY), np.int8(Cause.HOST_LATE))
    rows = np.flatnonzero(call == NONE)  # such work starts when it did, unless it followed other work
    source[rows], lag[rows], cause[rows] = root, (lag[rows] - origin(graph)).clip(0), Cause.UNKNOWN
    return Edges(source, ops, lag, cause)


def _early_launches(graph: Graph) -> Edges:
    """An operation that starts before its call returns must not get ahead of a shortened call."""
    ops = np.flatnonzero((graph.latency < 0) & (graph.host.of_op != NONE))
    call = graph.host.of_op[ops]
    return _of_host(call_nodes(graph)[0] + call, ops, (graph.work.start[ops] - graph.host_time.issue[call]).clip(max=0))


def _unusual_to_calls(graph: Graph) -> Iterator[Edges]:
    host, time, (issue, back, root) = graph.host, graph.host_time, call_nodes(graph)
    calls = np.flatnonzero(~host.in_a_row)
    follows, before = host.follows[calls], host.before[calls]
    handed_over = (follows != before) & (before != NONE)
    yield _of_host(back + before[handed_over], issue + calls[handed_over], 0 * calls[handed_over])
    lag = np.where(follows == NONE, time.issue[calls] - origin(graph), time.before[calls])
    yield _of_host(np.where(follows == NONE, root, back + follows), issue + calls, lag)
    for op, call in further_awaited(graph.work, host, graph.waits, graph.waiting, graph.lane):
        yield _waits(graph, op, call)


def _waits(graph: Graph, op: Numbers, call: Ints) -> Edges:
    source = op + len(graph.work) * ~graph.waits.returns_early[call]
    return Edges(source, call_nodes(graph)[1] + call, graph.host_time.inside[call], graph.waits.cause[call])


def _of_host(source: Numbers, target: Ints, lag: Ints) -> Edges:
    return Edges(source, target, lag, np.full(len(source), Cause.HOST_LATE, np.int8))
