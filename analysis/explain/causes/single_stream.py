"""Copies and kernels took turns on one stream."""

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.chunks import can_be_dealt, chunks, has_round_trips
from hipstream_trace.analysis.graph.dependencies import on_data
from hipstream_trace.analysis.graph.edits.moves import on_new_streams, on_streams
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.join import JobGraph
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups
from hipstream_trace.analysis.model.schema import D2H, H2D
from hipstream_trace.analysis.model.units import duration

_MORE_STREAMS = 4
"""The remedy tries this many, since no runtime has fewer hardware queues by default."""


def _taking_turns(work: Work, stream: Ints) -> Mask:
    """The selected uploads and downloads on streams that run kernels too."""
    copies = np.isin(work.engine, (H2D, D2H)) & ((work.bytes == NONE) | (work.bytes > thresholds.SCALAR_BYTES))
    return np.asarray(work.selected & copies & ((stream != work.stream) | ~work.on_copy_stream))


def _turns(graph: Graph) -> Instances:
    work, before, copies = graph.work, graph.work.before, _taking_turns(graph.work, graph.work.stream)
    if len(ops := np.flatnonzero((before != NONE) & (copies | copies[before]) & (work.engine != work.engine[before]))):
        chunk = chunks(work)
        ops = ops[chunk[ops] != chunk[before[ops]]]
    return Instances.behind(ops, before[ops], work.length[np.where(copies[ops], ops, before[ops])], proven=True)


def _occurs(job: JobGraph, beside: Changes) -> bool:
    """Removing blocking copies puts them on their kernels' streams, where they then take turns."""
    return beside.removes(Cause.BLOCKING_COPY) or any(one.work.measured[_turns(one).op].any() for one in job.graphs)


def _remove(graph: Graph, scenario: Scenario) -> Graph:
    """Uploads and downloads get streams of their own, and the kernels keep their order. --streams goes further."""
    work, moved = graph.work, _taking_turns(graph.work, graph.stream)
    if scenario.changes.streams or not moved.any():
        return graph
    if scenario.sharing.chunks_are_independent and has_round_trips(work):
        return on_new_streams(graph, chunks(work))
    role = np.where(moved, 1 + (work.engine == D2H), 0)
    graph = graph.with_dependencies(on_data(work, groups(work.device, chunks(work))[0], moved))
    return on_streams(graph, graph.stream + role * (graph.stream.max() + 1))


def _remedy(case: Case) -> str:
    words = case.advice(
        "Give the copies streams of their own, so that they run beside other chunks' kernels.",
        in_pytorch="Copy the next batch on another torch.cuda.Stream, while the kernels work on this one.",
    )
    gain_ns = case.gain_of(Changes(streams=_MORE_STREAMS)) if can_be_dealt(case.graph) else 0
    if gain_ns <= case.gain_ns + thresholds.SMALLEST_FINDING * case.scenarios.baseline_span_ns(case.gpu):
        return words
    dealt = f"dealing them over {_MORE_STREAMS} streams gains {duration(gain_ns)}"
    return f"{words} If the chunks do not depend on each other, {dealt}."


RULE = Rule(
    find=lambda scenarios, gpu: _turns(scenarios.graph_of(gpu)),
    summary=lambda case: case.told("Copies and kernels took turns on one stream"),
    remedy=_remedy,
    removal=Removal(
        Stage.STREAMS,
        _remove,
        "Copies have their own streams and enough buffers, and the kernels keep their order.",
        occurs=_occurs,
        depends_on_sharing=True,
    ),
)
