"""A graph as nodes and edges. The nodes are moments: each operation's start, each one's end, each call's start, each
one's return, and last the root.

Most edges are left unsaid, since they would take most of the memory: a call returns `inside` after it starts, and one
that is `in_a_row` starts `before` after the last one returns.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.graph.waits import awaited
from hipstream_trace.analysis.model.columns import NONE, Ints, Numbers


class Edges(NamedTuple):
    """Of two that are met together, the later one counts as the reason."""

    source: Ints
    target: Ints
    lag: Ints
    cause: Numbers


def call_nodes(graph: Graph) -> tuple[int, int, int]:
    """The node of the first call's start, that of its return, and the root."""
    issue, calls = 2 * len(graph.work), len(graph.host)
    return issue, issue + calls, issue + 2 * calls


def origin(graph: Graph) -> int:
    """The time of the root."""
    return int(graph.host.start[:1].min(initial=graph.work.start.min()))


def to_work(graph: Graph) -> Iterator[Edges]:
    work, call, orders, (issue, back, root) = graph.work, graph.host.of_op, graph.orders, call_nodes(graph)
    source, lag, cause = call + back, graph.latency, np.full(len(work), Cause.HOST_LATE, np.int8)
    source[graph.from_issue], cause[graph.from_issue] = issue + call[graph.from_issue], Cause.BLOCKING_COPY
    if (unlaunched := call == NONE).any():  # such work starts when it did, unless it followed other work
        source[unlaunched], cause[unlaunched] = root, Cause.UNKNOWN
        lag = np.where(unlaunched, (lag - origin(graph)).clip(0), lag)
    yield Edges(source, work.index, lag, cause)
    # One that starts before its call returns must not get ahead of a shortened call.
    ops = np.flatnonzero(lag < 0)
    yield _of_host(issue + call[ops], ops, (work.start[ops] - graph.host_time.issue[call[ops]]).clip(max=0))
    source = orders.source + len(work) * ~orders.from_start if orders.from_start.any() else orders.source + len(work)
    yield Edges(source, orders.target, graph.gap[orders.target], orders.cause)


def to_calls(graph: Graph) -> Iterator[Edges]:
    work, host, time, (issue, back, root) = graph.work, graph.host, graph.host_time, call_nodes(graph)
    calls = np.flatnonzero(~host.in_a_row)
    follows, before = host.follows[calls], host.before[calls]
    handed_over = (follows != before) & (before != NONE)
    yield _of_host(back + before[handed_over], issue + calls[handed_over], 0 * calls[handed_over])
    lag = np.where(follows == NONE, time.issue[calls] - origin(graph), time.before[calls])
    yield _of_host(np.where(follows == NONE, root, back + follows), issue + calls, lag)
    for op, call in awaited(work, host, graph.waits, graph.waiting, graph.lane):
        op += len(work)
        op[graph.waits.returns_early[call]] -= len(work)
        yield Edges(op, back + call, time.inside[call], graph.waits.cause[call])


def _of_host(source: Ints, target: Ints, lag: Ints) -> Edges:
    return Edges(source, target, lag, np.full(len(source), Cause.HOST_LATE, np.int8))
