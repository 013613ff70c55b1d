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
from hipstream_trace.analysis.graph.edits.durations import scaled
from hipstream_trace.analysis.graph.edits.host import before_more_work, unblocked
from hipstream_trace.analysis.graph.edits.link_bandwidth import effort_of_bytes, link_bandwidth
from hipstream_trace.analysis.graph.edits.moves import on_streams
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, Mask, pick_mask
from hipstream_trace.analysis.model.schema import H2D
from hipstream_trace.analysis.prepare.roles import Role, role_of

_READS_A_VALUE = ("aten::_local_scalar_dense", "aten::item", "aten::nonzero")
_ORIGINS = {
    "given": "as given",
    "trace": "as the trace's pinned copies do",
    "selftest": "as selftest measured",
    "model": "a guess from the GPU's model. If you know better, give --link-bandwidth",
}


def _remove(graph: Graph, scenario: Scenario) -> Graph:
    return unblocked(_pinned(_moved_to_their_kernels(graph), scenario), Cause.BLOCKING_COPY)


def _moved_to_their_kernels(graph: Graph) -> Graph:
    """A synchronous copy uses the null stream. Its asynchronous form takes the stream of the kernel that it serves."""
    work = graph.work
    moved = graph.inside_their_calls & work.selected & work.on_copy_stream & work.on_null_stream
    moved &= pick_mask(before_more_work(graph), graph.calls.of_op) | (work.engine == H2D)
    if not moved.any():
        return graph
    edges = graph.edges[Kind.NULL_STREAM]
    gone = (edges.cause == Cause.BLOCKING_COPY) & (moved[edges.source % len(work)] | moved[edges.target])
    return on_streams(graph.with_edges(Kind.NULL_STREAM, edges[~gone]), streams_by_data(work, moved))


def _pageable(graph: Graph, scenario: Scenario) -> Mask:
    """The copies that pinning speeds up. Where the trace does not say which are pageable, it goes by their speed."""
    work, changes = graph.work, scenario.changes
    suspect = (work.pinned == NONE) & graph.inside_their_calls
    if not changes.link_bytes_per_second:
        suspect &= graph.resources.effort > thresholds.PAGEABLE_SLOWDOWN * effort_of_bytes(graph, changes)
        # An asynchronous copy of that size blocks for no other reason.
        is_sure = pick_mask(graph.calls.having(Role.IS_ASYNCHRONOUS), graph.calls.of_op)
        suspect &= (work.bytes > thresholds.LARGE_COPY_BYTES) & (is_sure | scenario.pace.pins_doubtful_copies)
    return np.asarray(work.selected & work.on_host_link & (work.bytes > 0) & ((work.pinned == 0) | suspect))


def _unsized(graph: Graph) -> Mask:
    """Blocking copies that may be large and pageable."""
    work = graph.work
    unknown = (work.pinned == NONE) & (work.bytes == NONE) & (work.length > thresholds.SLOW_CALL_NS)
    return np.asarray(unknown & work.selected & work.on_host_link & graph.inside_their_calls)


def _pinned(graph: Graph, scenario: Scenario) -> Graph:
    if scenario.pace.unsized_copies != 1:
        graph = scaled(graph, _unsized(graph), scenario.pace.unsized_copies)
    if not (chosen := _pageable(graph, scenario)).any():
        return graph
    effort = graph.resources.effort
    at_full_speed = np.minimum(effort, effort_of_bytes(graph, scenario.changes))
    return replace(graph, resources=graph.resources._replace(effort=np.where(chosen, at_full_speed, effort)))


def _bandwidth_premise(graph: Graph, changes: Changes) -> list[str]:
    said = ["Copies without a size in the trace keep their time, though pinning may shorten them."] * bool(
        _unsized(graph).any()
    )
    if not (chosen := _pageable(graph, Scenario(changes))).any():
        return said
    bandwidth = link_bandwidth(graph, changes)
    said += [f"Once pinned, copies reach {bandwidth.bytes_per_second / 1e9:.3g} GB/s, {_ORIGINS[bandwidth.origin]}."]
    unsaid = (
        "The trace does not say which copies are pageable. Those that block and are slower than that are taken to be."
    )
    return said + [unsaid] * bool((graph.work.pinned[chosen] == NONE).any())


def _remedy(case: Case) -> str:
    if case.sites and case.sites[0].operator in _READS_A_VALUE:
        return KEEP_RESULTS_ON_THE_GPU
    if 0 < (case.uploaded_bytes or 0) <= thresholds.SCALAR_BYTES:
        return case.advice(
            "It uploads a single value. Pass that as a kernel's argument instead.",
            in_pytorch="It uploads a single value, and then waits for the stream. Make it on the GPU with torch.full, "
            "or copy it with non_blocking=True.",
        )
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
