"""Changes to copies: pinning their memory, and batching small ones."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.capacity import LARGE_COPY_BYTES
from hipstream_trace.analysis.graph.causes import HANDOVER_NS
from hipstream_trace.analysis.graph.changes import Changes
from hipstream_trace.analysis.graph.host_edits import without_calls
from hipstream_trace.analysis.graph.scheduler import WHOLE
from hipstream_trace.analysis.graph.work import previous
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, ints, lookup, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import COMM, COPY

PCIE_4, PCIE_5 = 25 * 10**9, 52 * 10**9
"""What pinned copies reach over 16 lanes, in bytes per second."""
_ON_PCIE_5 = re.compile(r"\b(?:G?[HB][123]00|H20|H800|RTX 5\d{3})|MI3\d\d|gfx9[45]")
_FIXED_NS = 8_000
"""The most that a transfer of nothing takes, unless its size shows that it took more."""
_TINY_BYTES = 1 << 16
_WORTH_BATCHING_NS = 50 * _FIXED_NS


@dataclass(frozen=True)
class Bandwidth:
    bytes_per_second: int
    origin: Literal["given", "trace", "model"]


def link_bandwidth(graph: Graph, changes: Changes) -> Bandwidth:
    if changes.link_bytes_per_second:
        return Bandwidth(changes.link_bytes_per_second, "given")
    work, size = graph.work, graph.work.ops.column("bytes")
    telling = work.on_link & (work.ops.column("pinned") == 1) & (size >= LARGE_COPY_BYTES) & (work.end > work.start)
    if telling.any():
        return Bandwidth(int(np.median(size[telling] * 1e9 * WHOLE / graph.pools.effort[telling])), "trace")
    gpu = work.ops.view.process.gpu(int(work.ops.device[0]))
    return Bandwidth(PCIE_5 if _ON_PCIE_5.search(f"{gpu.name} {gpu.arch}") else PCIE_4, "model")


def pageable(graph: Graph, changes: Changes) -> Mask:
    """The copies that pinning speeds up. Where the trace does not say which are pageable, only a given rate counts."""
    work, pinned = graph.work, graph.work.ops.column("pinned")
    suspect = (pinned == NONE) & graph.from_issue & bool(changes.link_bytes_per_second)
    return np.asarray(work.selected & work.on_link & (work.ops.column("bytes") > 0) & ((pinned == 0) | suspect))


def pinned(graph: Graph, changes: Changes) -> Graph:
    effort, chosen = graph.pools.effort, pageable(graph, changes)
    if not chosen.any():
        return graph
    # The fixed cost stays, and a copy's bytes take what the link needs.
    at_full_speed = np.minimum(effort, WHOLE * _FIXED_NS // 4 + _payload(graph, changes))
    return replace(graph, pools=replace(graph.pools, effort=np.where(chosen, at_full_speed, effort)))


def batchable(graph: Graph) -> Mask:
    """The small copies and collectives that were launched straight after a like one, on the same stream."""
    work, host = graph.work, graph.host
    small = np.isin(work.ops.category, (COPY, COMM)) & (_transfer_ns(graph) <= _WORTH_BATCHING_NS) & work.selected
    before = previous(host.op_thread)
    alike = [values[before] == values for values in (work.lane, work.ops.category, work.ops.direction)]
    collective = work.ops.column("collective_id")
    alike.append((collective == NONE) | (collective[before] != collective))
    return np.asarray(small & small[before] & (before != NONE) & np.logical_and.reduce(alike))


def _transfer_ns(graph: Graph) -> Ints:
    work = graph.work
    length = work.end - work.start
    if work.ops.view.waiting:
        length[work.comm_waits.op] -= work.comm_waits.wait
    return length


def batched(graph: Graph, changes: Changes) -> Graph:
    host, effort, joined = graph.host, graph.pools.effort, batchable(graph)
    ops = np.flatnonzero(joined)
    first, last = host.of_op[previous(host.op_thread)[ops]], host.of_op[ops]
    calls = np.arange(len(host))

    def among(start: Ints, end: Ints) -> Mask:
        return np.asarray(Intervals(host.thread[last], start, end).holding(host.thread, calls) != NONE)

    size = graph.work.ops.column("bytes")
    tiny = graph.work.on_link & (size != NONE) & (size <= _TINY_BYTES)
    payload = np.maximum(_payload(graph, changes) * graph.work.on_link, (effort - WHOLE * _FIXED_NS) * ~tiny)
    payload = np.where(_tiny_collectives(graph), (effort - WHOLE * _transfer_ns(graph)).clip(0), payload)
    # A copy that blocks for its bytes still does.
    blocks_for_bytes = np.append(payload > WHOLE * HANDOVER_NS, False)[host.last_op] & graph.waiting
    return replace(
        without_calls(graph, before=among(first + 1, last + 1), inside=among(first, last) & ~blocks_for_bytes),
        pools=replace(graph.pools, effort=np.where(joined, np.minimum(payload, effort), effort)),
        gap=graph.gap * ~joined,
        delay=graph.delay * ~joined,
    )


def _tiny_collectives(graph: Graph) -> Mask:
    """All their transfer is fixed cost, which is far higher than a copy's."""
    ops = graph.work.ops
    messages = ops.view.recording.messages
    size = pick(ints(messages["bytes"]), lookup(ints(messages["collective_id"]), ops.column("collective_id")))
    return np.asarray((size != NONE) & (size <= _TINY_BYTES))


def _payload(graph: Graph, changes: Changes) -> Ints:
    size = graph.work.ops.column("bytes").clip(0)
    return np.asarray(size * (WHOLE * 1e9 / link_bandwidth(graph, changes).bytes_per_second), np.int64)
