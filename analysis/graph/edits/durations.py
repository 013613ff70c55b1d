"""Edits to how long operations take."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Shares, extent, pick
from hipstream_trace.analysis.model.schema import COMPUTE

_LONGEST = 2**55
"""Keeps a scaled time, and the sum of a few, within 64 bits."""


def multiplied(values: Ints, factor: float | Shares) -> Ints:
    return np.asarray(np.rint(values * np.asarray(factor, np.float64)).clip(max=_LONGEST), np.int64)


def scaled(graph: Graph, chosen: Mask, factor: float | Shares) -> Graph:
    """Multiplies the durations of the chosen operations by the factor."""
    effort, hold = (
        np.where(chosen & (ns > 0), multiplied(ns, factor), ns) for ns in (graph.resources.effort, graph.queues.hold_ns)
    )
    delay_ns = graph.delay_ns if extent(graph.resources.tenant)[1] == NONE else _turns_for(graph, effort)
    resources, queues = graph.resources._replace(effort=effort), graph.queues._replace(hold_ns=hold)
    return replace(graph, resources=resources, queues=queues, delay_ns=delay_ns)


def _turns_for(graph: Graph, effort: Ints) -> Ints:
    """A process that takes turns on a GPU, and has work queued, waits for the next turn as often as it uses one up."""
    work, computes = graph.work, graph.work.category == COMPUTE
    is_queued = (graph.delay_cause == Cause.SHARED_GPU) & (work.launched < pick(work.end, work.before))
    share = effort[computes].sum() / max(graph.resources.effort[computes].sum(), 1)
    return np.where(is_queued, multiplied(graph.delay_ns, share), graph.delay_ns)


def transfer_ns(graph: Graph) -> Ints:
    """For each collective, as the edits so far have left it."""
    return graph.resources.effort[graph.collectives.op] // WHOLE


def with_transfers(graph: Graph, ns: Ints) -> Graph:
    """Gives each collective that time for its transfer."""
    effort = graph.resources.effort.copy()
    effort[graph.collectives.op] += WHOLE * (ns - transfer_ns(graph))
    return replace(graph, resources=graph.resources._replace(effort=effort))
