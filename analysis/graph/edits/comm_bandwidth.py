"""--comm-bandwidth: collectives transfer at that bus bandwidth, above their fixed cost."""

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edits import WhatIf
from hipstream_trace.analysis.graph.edits.durations import transfer_ns, with_transfers
from hipstream_trace.analysis.graph.edits.link_bandwidth import parse_rate, rate_arguments
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, split
from hipstream_trace.analysis.model.units import counted, duration


def _sized(graph: Graph) -> Mask:
    return np.asarray((graph.collectives.bus_bytes != NONE) & graph.work.selected[graph.collectives.op])


def _fixed_ns(graph: Graph) -> Ints:
    """Each group's cost for a message of no size, on the line through its smallest and its largest messages. If they
    are all of about one size, only tiny ones show it."""
    collectives, rows = graph.collectives, np.flatnonzero(graph.collectives.bus_bytes != NONE)
    size, ns = collectives.bus_bytes, graph.work.length[collectives.op] - collectives.wait_ns
    fixed_ns = np.zeros(len(size), np.int64)
    for own in split(rows, collectives.group[rows] + 1):
        small, large = size[own].min(), size[own].max()
        small_ns, large_ns = (typical(ns[own[size[own] == one]], 0) for one in (small, large))
        if large > 2 * small:
            fixed_ns[own] = max(small_ns - small * max(large_ns - small_ns, 0) / (large - small), 0)
        elif small <= thresholds.TINY_TRANSFER_BYTES:
            fixed_ns[own] = small_ns
    return fixed_ns.clip(max=ns)


def _edit(graph: Graph, scenario: Scenario) -> Graph:
    moving_ns = graph.collectives.bus_bytes * (1e9 / (scenario.changes.comm_bytes_per_second or 1))
    return with_transfers(
        graph, np.where(_sized(graph), _fixed_ns(graph) + moving_ns.astype(np.int64), transfer_ns(graph))
    )


def _premises(graph: Graph, _: Changes) -> list[str]:
    sized, fixed_ns = _sized(graph), _fixed_ns(graph)
    said = ["The messages do not show a collective's fixed cost, so it is taken to have none."]
    if fixed_ns[sized].any():
        said = [f"A collective keeps its fixed cost, which is about {duration(typical(fixed_ns[sized], 0))}."]
    if unsized := int((~sized & graph.work.selected[graph.collectives.op]).sum()):
        said.append(f"The trace lacks the size of {counted(unsized, 'collective')}, whose times stay.")
    return said


def _objections(graph: Graph, _: Changes) -> dict[str, str]:
    words = (
        "--comm-bandwidth needs collectives and their sizes, which the PyTorch profiler records if it traces the CPU "
        "too. Without sizes, try --speedup 'nccl=2'."
    )
    return {} if _sized(graph).any() else {"sizes": words}


WHAT_IF = WhatIf(parse_rate, _edit, _premises, rate_arguments, _objections)
