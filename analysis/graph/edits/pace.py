"""The edit behind a prediction's bounds: the host, the gaps, the kernels and the link run at another pace."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Pace
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.edits.durations import multiplied, scaled
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, extent


def paced(graph: Graph, pace: Pace) -> Graph:
    work, between, inside = graph.work, graph.edges[Kind.BETWEEN_CALLS], graph.edges[Kind.IN_CALL]
    more_between = multiplied(between.lag_ns - between.overhead_ns - graph.pause_ns, pace.host - 1)
    more_inside = multiplied((inside.lag_ns - inside.overhead_ns).clip(0), pace.host - 1)
    graph = graph.with_lags(Kind.BETWEEN_CALLS, between.lag_ns + more_between)
    graph = graph.with_lags(Kind.IN_CALL, inside.lag_ns + more_inside).with_gaps(multiplied(graph.gap_ns, pace.gaps))
    graph = graph if pace.keeps_doubtful_waits else _without_doubtful_waits(graph)
    graph = scaled(graph, work.selected, np.where(work.on_link, pace.link, pace.kernels))
    return (
        scaled(graph, graph.resources.tenant != NONE, pace.turns)
        if extent(graph.resources.tenant)[1] != NONE
        else graph
    )


def _without_doubtful_waits(graph: Graph) -> Graph:
    """An unexplained wait may be a missed dependency, which a change would shorten. A wait whose guessed work had
    already ended may be for an older event, as in a ring of buffers."""
    work, events = graph.work, graph.edges[Kind.EVENT]
    untested = events.inferred & (work.end[events.source % len(work)] < work.launched[events.target])
    is_explained = graph.delay_cause != Cause.UNKNOWN
    return replace(graph.with_edges(Kind.EVENT, events[~untested]), delay_ns=graph.delay_ns * is_explained)
