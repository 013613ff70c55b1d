"""The order of a stream, and of the nodes of a graph launch."""

import numpy as np

from hipstream_trace.analysis.graph.dependencies import Dependencies
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.columns import NONE


def in_streams(work: Work) -> Dependencies:
    found = Dependencies.of(work.before.copy(), work.index, Kind.STREAM)
    # A graph's branches may share a stream id. Each then follows what ended last.
    broken = np.flatnonzero(found.complete & ~found.respected(work))
    found.source[broken] = work.last_ended(work.stream, work.stream[broken], work.start[broken])
    return found


def in_graph_launches(work: Work) -> Dependencies:
    """A trace does not hold a launched graph's edges. Each node is taken to need the last one that ended before it."""
    call = work.call_id
    nodes = np.flatnonzero((call != NONE) & (np.bincount(call + 1)[call + 1] > 1))
    source = work.last_ended(call + 1, call[nodes] + 1, work.start[nodes])
    found = Dependencies.of(source, nodes, Kind.DATA, inferred=True)
    return found[work.stream[source] != work.stream[nodes]]
