"""From a process's trace to its graph."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Sharing
from hipstream_trace.analysis.graph.calibrate import calibrate
from hipstream_trace.analysis.graph.dependencies import Dependencies
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.graph import Context, Graph, Nodes
from hipstream_trace.analysis.graph.infer import capacity
from hipstream_trace.analysis.graph.infer.collectives import measure_collectives, with_meetings, with_transfers_alone
from hipstream_trace.analysis.graph.infer.delays import explain_delays
from hipstream_trace.analysis.graph.infer.dependencies import find_dependencies
from hipstream_trace.analysis.graph.infer.host_functions import with_host_functions
from hipstream_trace.analysis.graph.infer.host_time import lead_in, measure_host_time
from hipstream_trace.analysis.graph.infer.read_backs import depends_on_read_back
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.infer.waits import find_waits
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.columns import compact, pick_mask
from hipstream_trace.analysis.model.gpus import host_link_bandwidth
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.view import View


def build(view: View, sharing: Sharing = Sharing()) -> Graph:  # noqa: B008 - it is frozen
    """The view must have work in it."""
    trace = Trace(view)
    waits = find_waits(trace)
    footprint = capacity.measure_footprints(trace.work, view.process, sharing)
    room = capacity.measure_room(trace.work, footprint)
    dependencies, crowded = find_dependencies(trace, waits, room)
    if (work := _starting_after_their_dependencies(trace.work, dependencies)) is not trace.work:
        trace.work, trace.calls = work, replace(trace.calls, work=work)
        dependencies, room = dependencies[dependencies.respected(work)], capacity.measure_room(work, footprint)

    calls, lead_in_ns = trace.calls, lead_in(trace) if view.waiting else 0
    origin_ns = int((calls.start[:1] - lead_in_ns).min(initial=work.start.min()))
    host = measure_host_time(trace, waits, Nodes(len(work), len(calls)), origin_ns)
    blocking = pick_mask(waits.for_own_work, calls.of_op)
    duplex = capacity.measure_duplex(work) if trace.platform.tracer.shows_link_contention else 0
    context = Context(
        platform=trace.platform,
        link_bytes_per_second=host_link_bandwidth(view.process.gpu(int(work.device[0]))),
        duplex_seen=duplex is not None,
        origin_ns=origin_ns,
        window=view.window,
        device=view.selection.device,
        step_keys=view.steps.key,
    )
    fit = calibrate(work, calls, host.issued, blocking, dependencies.all_met(work), room, crowded, context)
    collectives, joints = measure_collectives(trace)
    delay_cause, scratch_ns = explain_delays(trace, waits, fit.delay_ns)
    graph = Graph(
        work=work,
        calls=calls,
        waits=waits,
        usual=fit.usual,
        context=context,
        crowded=crowded,
        delay_cause=delay_cause,
        scratch_ns=scratch_ns,
        depends_on_read_back=compact(depends_on_read_back(trace, waits)),
        edges=host.edges | {Kind.LAUNCH: fit.launches, Kind.EARLY_START: fit.early_starts},
        resources=capacity.measure_resources(work, footprint, sharing.duplex if duplex is None else duplex),
        queues=fit.queues,
        collectives=collectives,
        joints=joints,
        by_the_clock=collectives.op[:0],
        stream=work.stream,
        gap_ns=fit.gap_ns,
        delay_ns=fit.delay_ns,
        waiting=waits.waiting,
        lead_ns=host.lead_ns,
        pause_ns=host.pause_ns,
        lead_in_ns=lead_in_ns,
    )
    graph = with_transfers_alone(with_host_functions(graph.with_wait_edges(), trace).with_dependencies(dependencies))
    return with_meetings(graph, view.waiting) if view.waiting and view.waiting.on_host else graph


def with_sharing(graph: Graph, process: Process, sharing: Sharing, view: View | None) -> Graph:
    """What `build` gives with another sharing. Where that is the same, it is the graph itself. Without the view, the
    operations keep their order in the engines' queues."""
    footprint = capacity.measure_footprints(graph.work, process, sharing)
    is_same = np.array_equal(footprint, graph.resources.footprint)
    if view and not is_same:
        return build(view, sharing)
    if is_same and (graph.context.duplex_seen or not capacity.has_two_way_link(graph.work)):
        return graph
    duplex = graph.resources.duplex / WHOLE if graph.context.duplex_seen else sharing.duplex
    return with_transfers_alone(replace(graph, resources=capacity.measure_resources(graph.work, footprint, duplex)))


def _starting_after_their_dependencies(work: Work, dependencies: Dependencies) -> Work:
    """Firmware can report a start up to a microsecond before the end that the operation waited for."""
    ended = dependencies[~dependencies.from_start].all_met(work)
    return replace(work, start=np.maximum(work.start, ended)) if (ended > work.start).any() else work
