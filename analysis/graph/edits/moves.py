"""Moving work to other streams."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.dependencies import Dependencies, chain
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.columns import NONE, Ints
from hipstream_trace.analysis.model.neighbours import nearest


def on_streams(graph: Graph, stream: Ints) -> Graph:
    """Puts each operation on the stream of that number, and renews the edges that follow from streams."""
    work, moved = graph.work, stream != graph.stream
    touched = np.isin(stream, np.append(stream[moved], graph.stream[moved]))
    order = chain(np.where(touched, stream, NONE), Kind.STREAM)
    # Whatever kept the GPU's first operation from starting keeps the new streams from starting too.
    is_head = touched.copy()
    is_head[order.target] = False
    heads = np.flatnonzero(is_head)
    first = nearest(np.where(work.selected, work.device, NONE), work.device[heads], 0 * heads, forward=True)
    behind = Dependencies.of(first, heads, Kind.DATA, from_start=True)
    graph = replace(graph, stream=stream).without_dependencies(Kind.STREAM, touched)
    return graph.with_dependencies(Dependencies.join([order, behind[behind.complete]])).with_wait_edges()


def on_new_streams(graph: Graph, number: Ints) -> Graph:
    """Moves each selected operation to a new stream. Operations with the same number share one."""
    return on_streams(graph, np.where(graph.work.selected, graph.stream.max() + 1 + number, graph.stream))
