"""From the probe's run to what the model would otherwise assume."""

from pathlib import Path

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, groups, minima
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.machine import Machine
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.traces.search import open_trace_set
from hipstream_trace.errors import TraceError
from hipstream_trace.workloads.probe import COPY_BYTES, NODES


def measure(directory: Path) -> Machine:
    trace_set = open_trace_set([directory])
    recordings = [own for source in trace_set.sources for own in source.read() if len(own.operations)]
    if len(recordings) != 1 or not trace_set.run:
        raise TraceError("the probe's trace does not hold one process with GPU work")

    def phase(name: str) -> Operations:
        view = View(recordings[0], Selection().changed(range=name))
        if not len(view.rows) or ((ops := Operations.selected(view)).call == NONE).any():
            raise TraceError(f"the probe's trace lacks the work or the calls of its phase '{name}'")
        return ops

    spread, uploads, launches, nodes = map(phase, ("queues", "engines", "launch", "graph"))
    untraced_ns = {timing.label: timing.untraced_ns or timing.ns for timing in trace_set.run.timings}
    queue = spread.queue[np.argsort(spread.call_start)]
    queues = None if (queue == NONE).any() else len(np.unique(queue))
    launch, first = groups(nodes.call)
    began, returned, first_node = (
        nodes.call_start[first],
        nodes.call_end[first],
        minima(launch, nodes.start, len(first)),
    )
    copying = Intervals.ungrouped(uploads.start, uploads.end)
    return Machine(
        gpu=recordings[0].process.gpu(int(spread.device[0])).name,
        link_bytes_per_second=2 * COPY_BYTES * 10**9 // max(untraced_ns["upload"] + untraced_ns["download"], 1),
        queues=queues,
        null_stream_keeps_a_queue=None if queues is None else len(np.unique(queue[:queues])) < queues,
        copy_engines=round(copying.lengths(1)[0] / max(copying.merged().lengths(1)[0], 1)),
        launch_latency_ns=_median(launches.start - launches.call_end),
        graph_first_node_ns=_median(first_node - began),
        graph_node_ns=_median(returned - began) // NODES,
        graph_starts_after_launch=2 * _median(first_node - began) > _median(returned - began),
        graph_gap_ns=max(untraced_ns["node"] - _median(nodes.end - nodes.start), 0),
    )


def _median(ns: Ints) -> int:
    return max(int(np.median(ns)), 0)
