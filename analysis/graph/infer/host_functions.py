"""How long each host function held its stream. A trace shows only the call that enqueues it, and then a gap."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.edges import Edges, Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, pick, pick_mask, take_ints
from hipstream_trace.analysis.model.neighbours import nearest
from hipstream_trace.analysis.prepare.roles import Role


def with_host_functions(graph: Graph, trace: Trace) -> Graph:
    """A function ended when a synchronize that was slow for no reason returned, or else when delayed work started."""
    work, calls, nodes, inside = graph.work, graph.calls, graph.nodes, graph.edges[Kind.IN_CALL]
    if not len(chosen := np.flatnonzero(calls.having(Role.ENQUEUES_FUNCTION))):
        return graph.with_edges(Kind.HOST_FUNCTION, Edges.of(chosen, chosen, 0, Cause.HOST_FUNCTION))
    before, after = _neighbours(graph, trace, chosen)
    is_queued = pick(work.end, before) > calls.end[chosen]
    source = np.where(is_queued, nodes.first_end + before, nodes.first_return + chosen)
    began = np.maximum(pick(work.end, before), calls.end[chosen])

    synchronizes = calls.having(Role.SYNCHRONIZES)
    waiter = nearest(np.where(synchronizes, calls.thread, NONE), calls.thread[chosen], chosen, forward=True)
    waited = (pick(inside.lag_ns - inside.overhead_ns, waiter) > thresholds.SLOW_CALL_NS) & (calls.end[waiter] > began)
    waited &= (after == NONE) | (calls.end[waiter] <= work.launched[after])
    delayed = ~waited & pick_mask((graph.delay_ns > 0) & (graph.delay_cause == Cause.UNKNOWN) & ~graph.crowded, after)
    delayed &= work.start[after] > began
    length = np.where(waited, calls.end[waiter], work.start[after]) - began
    holds = (waited | delayed) & (after != NONE) & (began + length <= work.start[after])
    edges = Edges.of(
        np.append(source[holds], source[waited]),
        np.append(after[holds], nodes.first_return + waiter[waited]),
        np.append(length[holds], length[waited]),
        Cause.HOST_FUNCTION,
        inferred=True,
    )
    lag_ns, delay_ns = inside.lag_ns.copy(), graph.delay_ns.copy()
    lag_ns[waiter[waited]], delay_ns[after[delayed]] = inside.overhead_ns[waiter[waited]], 0
    return replace(graph, delay_ns=delay_ns).with_lags(Kind.IN_CALL, lag_ns).with_edges(Kind.HOST_FUNCTION, edges)


def _neighbours(graph: Graph, trace: Trace, functions: Ints) -> tuple[Ints, Ints]:
    """The operations before and after each on its stream. If the call names none, that is the stream which its thread
    used last or uses next, whichever was delayed more."""
    work, calls, time = graph.work, graph.calls, graph.calls.start[functions]
    stream, handle = (take_ints(trace.table[name], calls.id[functions]) for name in ("stream", "stream_handle"))
    last, following = (
        find(calls.op_thread, calls.thread[functions], time) for find in (work.last_launched, work.first_launched)
    )
    uses_next = (last == NONE) | (
        pick(graph.delay_ns, following) > pick(graph.delay_ns, pick(work.after, last)).clip(0)
    )
    key = trace.stream_of_calls(stream, time)
    named = work.last_launched(trace.stream_of_work, key, time), work.first_launched(trace.stream_of_work, key, time)
    guessed = (
        np.where(uses_next, pick(work.before, following), last),
        np.where(uses_next, following, pick(work.after, last)),
    )
    is_named = (key != NONE) | ((handle != NONE) & (stream == NONE) & trace.process.has_streams)
    return np.where(is_named, named[0], guessed[0]), np.where(is_named, named[1], guessed[1])
