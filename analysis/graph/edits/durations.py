"""Edits to how long operations take."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.columns import Ints, Mask, Shares

_LONGEST = 2**55
"""Keeps a scaled time, and the sum of a few, within 64 bits."""


def multiplied(values: Ints, factor: float | Shares) -> Ints:
    return np.asarray(np.rint(values * np.asarray(factor, np.float64)).clip(max=_LONGEST), np.int64)


def scaled(graph: Graph, chosen: Mask, factor: float | Shares) -> Graph:
    """Multiplies the durations of the chosen operations by the factor."""
    effort, hold = (
        np.where(chosen & (ns > 0), multiplied(ns, factor), ns) for ns in (graph.resources.effort, graph.queues.hold_ns)
    )
    return replace(graph, resources=graph.resources._replace(effort=effort), queues=graph.queues._replace(hold_ns=hold))


def with_shorter_collectives(graph: Graph, cut_ns: Ints) -> Graph:
    collectives, factor = graph.collectives, np.ones(len(graph.work))
    factor[collectives.op] -= cut_ns / collectives.length_ns.clip(1)
    graph = replace(graph, collectives=replace(collectives, length_ns=collectives.length_ns - cut_ns))
    return scaled(graph, factor < 1, factor)
