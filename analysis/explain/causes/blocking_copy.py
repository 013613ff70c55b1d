"""The host sat in a synchronous copy, or in an asynchronous one from pageable memory."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.causes.host_sync import KEEP_RESULTS_ON_THE_GPU
from hipstream_trace.analysis.explain.instances import of_blocking_calls
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.dependencies import streams_by_data
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.edits.host import before_more_work, unblocked
from hipstream_trace.analysis.graph.edits.link_bandwidth import effort_of_bytes, link_bandwidth
from hipstream_trace.analysis.graph.edits.moves import on_streams
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, Mask, pick_mask
from hipstream_trace.analysis.model.schema import H2D
from hipstream_trace.analysis.prepare.roles import Role, role_of

_READS_A_VALUE = ("aten::_local_scalar_dense", "aten::item", "aten::nonzero")
_ORIGINS = {
    "given": "as given",
    "trace": "as the trace's pinned copies do",
    "model": "a guess from the GPU's model. If you know better, give --link-bandwidth",
}


def _remove(graph: Graph, scenario: Scenario) -> Graph:
    return unblocked(_pinned(_moved_to_their_kernels(graph), scenario.changes), Cause.BLOCKING_COPY)


def _moved_to_their_kernels(graph: Graph) -> Graph:
    """A synchronous copy uses the null stream. Its asynchronous form takes the stream of the kernel that it serves."""
    work = graph.work
    moved = graph.blocking_copies & work.selected & work.on_copy_stream & work.on_null_stream
    moved &= pick_mask(before_more_work(graph), graph.calls.of_op) | (work.engine == H2D)
    if not moved.any():
        return graph
    edges = graph.edges[Kind.NULL_STREAM]
    gone = (edges.cause == Cause.BLOCKING_COPY) & (moved[edges.source % len(work)] | moved[edges.target])
    return on_streams(graph.with_edges(Kind.NULL_STREAM, edges[~gone]), streams_by_data(work, moved))


def _pageable(graph: Graph, changes: Changes) -> Mask:
    """The copies that pinning speeds up. Where the trace does not say which are pageable, only a given rate counts."""
    work = graph.work
    suspect = (work.pinned == NONE) & graph.blocking_copies & bool(changes.link_bytes_per_second)
    return np.asarray(work.selected & work.on_host_link & (work.bytes > 0) & ((work.pinned == 0) | suspect))


def _pinned(graph: Graph, changes: Changes) -> Graph:
    if not (chosen := _pageable(graph, changes)).any():
        return graph
    effort = graph.resources.effort
    at_full_speed = np.minimum(effort, effort_of_bytes(graph, changes))
    return replace(graph, resources=graph.resources._replace(effort=np.where(chosen, at_full_speed, effort)))


def _bandwidth_premise(graph: Graph, changes: Changes) -> list[str]:
    if not _pageable(graph, changes).any():
        return []
    bandwidth = link_bandwidth(graph, changes)
    return [f"Once pinned, copies reach {bandwidth.bytes_per_second / 1e9:.3g} GB/s, {_ORIGINS[bandwidth.origin]}."]


def _remedy(case: Case) -> str:
    if case.sites and case.sites[0].operator in _READS_A_VALUE:
        return KEEP_RESULTS_ON_THE_GPU
    api, pin = case.runtime.name, case.runtime.pinning_call
    plain = f"Use {api}MemcpyAsync on its kernel's stream, with a buffer pinned by {pin}."
    if Role.COPIES | Role.IS_ASYNCHRONOUS in role_of(case.call):
        plain = f"An async copy blocks when its host buffer is pageable. Pin it with {pin} or {api}HostRegister."
    return case.advice(
        plain, in_pytorch="Pin the host tensors with pin_memory=True, and copy them with non_blocking=True."
    )


RULE = Rule(
    find=lambda scenarios, gpu: of_blocking_calls(scenarios.graph_of(gpu), gpu.device, Cause.BLOCKING_COPY),
    summary=lambda case: case.told("Work was held up by a copy that blocks the host"),
    remedy=_remedy,
    removal=Removal(
        Stage.HOST,
        _remove,
        "The copies are asynchronous, from pinned memory, and the host does not wait for them.",
        _bandwidth_premise,
    ),
)
