"""A job's graphs as the scheduler takes them: one table of edges, between nodes that are numbered together."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.join import JobGraph
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.model.columns import NONE, Ints, Numbers, split


def stacked(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class _Part(NamedTuple):
    source: Numbers
    target: Numbers
    lag_ns: Ints


class Layout:
    """All the operations' starts come first, then their ends, each graph's host, the barriers, and last the root."""

    def __init__(self, job: JobGraph) -> None:
        self.job, nodes = job, [graph.nodes for graph in job.graphs]
        self.first_op = np.cumsum([0, *(own.operations for own in nodes)])
        self.operations = int(self.first_op[-1])
        self.first_host = 2 * self.operations + np.cumsum([0, *(len(own) - own.first_call for own in nodes)])
        self.first_barrier = int(self.first_host[-1])
        self.root = self.first_barrier + len(job.crossings.is_pinned)
        self.first_edge = np.cumsum([0, *(sum(map(len, graph.edges.values())) for graph in job.graphs)])

    def place(self, graph: int | Ints, node: Numbers) -> Numbers:
        """The job's number for a node of that graph."""
        if len(self.job.graphs) == 1:
            return node
        first, count = self.first_op[graph], self.first_op[graph + 1] - self.first_op[graph]
        on_gpu = np.where(node < count, first, self.operations + first - count)
        return np.asarray(node + np.where(node < 2 * count, on_gpu, self.first_host[graph] - 2 * count), np.int32)

    def of_operations(self, graph: int, values: NDArray[Any]) -> NDArray[Any]:
        return values[self.first_op[graph] : self.first_op[graph + 1]]

    def of_nodes(self, graph: int, values: NDArray[Any]) -> NDArray[Any]:
        if len(self.job.graphs) == 1:
            return values[: self.first_barrier]
        starts, ends = (self.of_operations(graph, values[first:]) for first in (0, self.operations))
        return np.concatenate([starts, ends, values[self.first_host[graph] : self.first_host[graph + 1]]])

    def edges(self) -> _Part:
        """Each graph's own, kind by kind, and then those of the join."""
        parts = [*(part for graph in range(len(self.job.graphs)) for part in self._own(graph)), *self._joining()]
        kinds = (np.int32, np.int32, np.int64)
        return _Part(
            *(np.concatenate(column, dtype=kind) for column, kind in zip(zip(*parts, strict=True), kinds, strict=True))
        )

    def _own(self, number: int) -> list[_Part]:
        parts = [
            _Part(own.source, own.target, own.lag_ns) for own in map(self.job.graphs[number].edges.__getitem__, Kind)
        ]
        if len(self.job.graphs) == 1:
            return parts
        source, target, lag_ns = map(np.concatenate, zip(*parts, strict=True))
        return [_Part(self.place(number, source), self.place(number, target), lag_ns)]

    def _joining(self) -> Iterator[_Part]:
        job, crossings = self.job, self.job.crossings
        origins = np.array([graph.context.origin_ns for graph in job.graphs]) + job.shift_ns
        yield _Part(np.full(len(origins), self.root), self.first_host[1:] - 1, origins - job.origin_ns)
        for first, graph in zip(self.first_op.tolist(), job.graphs, strict=False):
            op = graph.by_the_clock
            yield _Part(first + op, self.operations + first + op, graph.resources.effort[op] // WHOLE)
        if not len(crossings.graph):
            return
        arrives, leaves = (self.place(crossings.graph, node) for node in (crossings.arrives, crossings.leaves))
        for barrier in (crossings.joins, crossings.releases):
            rows = np.flatnonzero(barrier != NONE)
            yield _Part(arrives[rows], self.first_barrier + barrier[rows], 0 * rows)
        pinned = np.flatnonzero(crossings.is_pinned)
        yield _Part(0 * pinned + self.root, self.first_barrier + pinned, crossings.recorded_ns[pinned] - job.origin_ns)
        rows = np.flatnonzero(crossings.awaits != NONE)
        for own in split(rows, crossings.graph[rows]):
            lag_ns = _after_the_barrier(job.graphs[crossings.graph[own[0]]], crossings.leaves[own])
            yield _Part(self.first_barrier + crossings.awaits[own], leaves[own], lag_ns)


def _after_the_barrier(graph: Graph, leaves: Ints) -> Ints:
    """The transfer or, where hosts meet, the host's own time until its next call."""
    if leaves[0] >= graph.nodes.first_call:
        return graph.edges[Kind.BETWEEN_CALLS].lag_ns[leaves - graph.nodes.first_call]
    return graph.resources.effort[leaves - graph.nodes.first_end] // WHOLE
