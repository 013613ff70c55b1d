"""Many copies or collectives are so small that their fixed cost dominates."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edits.host import without_calls
from hipstream_trace.analysis.graph.edits.link_bandwidth import effort_of_bytes
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, pick_mask
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.neighbours import previous
from hipstream_trace.analysis.model.schema import COMM, COPY


def _transfer_ns(graph: Graph) -> Ints:
    """Each operation's time, without what a collective spent waiting for other ranks."""
    length = graph.work.length
    length[graph.collectives.op] -= graph.collectives.wait_ns
    return length


def _is_tiny(graph: Graph) -> Mask:
    """For each collective, whether its message is so small that all its transfer is fixed cost."""
    return np.asarray((graph.collectives.bytes != NONE) & (graph.collectives.bytes <= thresholds.TINY_TRANSFER_BYTES))


def _in_long_series(graph: Graph) -> Mask:
    """Tiny collectives are all fixed cost, however slow the network is. A pipeline's few in a row are its schedule."""
    tiny = np.zeros(len(graph.work), np.bool_)
    tiny[graph.collectives.op[_is_tiny(graph) & graph.collectives.known]] = True
    series = np.cumsum(~tiny)
    return np.asarray(tiny & (np.bincount(series, tiny)[series] >= thresholds.LONG_SERIES))


def _batchable(graph: Graph) -> Mask:
    """The small copies and collectives that were launched straight after a like one, on the same stream."""
    work, before = graph.work, previous(graph.calls.op_thread)
    small = np.isin(work.category, (COPY, COMM)) & (_transfer_ns(graph) <= thresholds.WORTH_BATCHING_NS)
    small = (small | _in_long_series(graph)) & work.selected
    alike = [values[before] == values for values in (work.stream, work.category, work.direction)]
    alike.append((work.collective_id == NONE) | (work.collective_id[before] != work.collective_id))
    return np.asarray(small & small[before] & (before != NONE) & np.logical_and.reduce(alike))


def _find(scenarios: Scenarios, gpu: Gpu) -> Instances:
    ops, work = np.flatnonzero(_batchable(scenarios.graph_of(gpu))), scenarios.graph_of(gpu).work
    return Instances.behind(ops, work.before[ops], work.length[ops], proven=True)


def _batched(graph: Graph, scenario: Scenario) -> Graph:
    work, calls, effort, joined = graph.work, graph.calls, graph.resources.effort, _batchable(graph)
    first, last = calls.of_op[previous(calls.op_thread)[joined]], calls.of_op[joined]

    def among(start: Ints, stop: Ints) -> Mask:
        return np.asarray(
            Intervals(calls.thread[last], start, stop).holding(calls.thread, np.arange(len(calls))) != NONE
        )

    tiny = work.on_link & (work.bytes != NONE) & (work.bytes <= thresholds.TINY_TRANSFER_BYTES)
    beyond_fixed_cost = (effort - WHOLE * thresholds.TRANSFER_COST_NS) * ~tiny
    payload = np.maximum(effort_of_bytes(graph, scenario.changes) * work.on_host_link, beyond_fixed_cost)
    payload[graph.collectives.op[_is_tiny(graph)]] = 0
    # A copy that blocks for its bytes still does.
    blocks_for_bytes = pick_mask(payload > WHOLE * thresholds.SIGNIFICANT_COPY_NS, calls.last_op) & graph.waiting
    graph = without_calls(graph, before=among(first + 1, last + 1), inside=among(first, last) & ~blocks_for_bytes)
    resources = graph.resources._replace(effort=np.where(joined, np.minimum(payload, effort), effort))
    return replace(graph.with_gaps(graph.gap_ns * ~joined), resources=resources, delay_ns=graph.delay_ns * ~joined)


def _summary(case: Case) -> str:
    what = "collective" if case.is_about_collectives else "transfer"
    return case.told_of_collective(f"A {what} so small that its fixed cost dominates followed another")


def _remedy(case: Case) -> str:
    if not case.is_about_collectives:
        return "Batch them: pack the pieces into one buffer, and transfer that at once."
    how = case.advice("pack their buffers", in_pytorch="raise DDP's bucket_cap_mb, or flatten the tensors")
    return f"Batch them: {how}."


RULE = Rule(
    _find,
    _summary,
    _remedy,
    Removal(Stage.BATCHING, _batched, "Each run of small transfers is one transfer, and packing it takes no time."),
)
