"""--queues: there are that many hardware queues."""

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Pace, Scenario
from hipstream_trace.analysis.graph.dependencies import in_hardware_queues
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.edits import WhatIf, parse_count
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, groups


def with_hardware_queues(graph: Graph, count: int, pace: Pace) -> Graph:
    """Deals each GPU's streams over that many queues, in the order of their first use. Copy engines need none."""
    work, queue = graph.work, np.full(len(graph.work), NONE)
    for gpu in range(work.gpu.max() + 1):
        kernels = np.flatnonzero((work.gpu == gpu) & (~work.on_link | (work.queue_id != NONE)))
        stream, first = groups(graph.stream[kernels])
        nth, queues = np.argsort(np.argsort(first))[stream], min(count, len(work) + 1)
        on_null = work.on_null_stream & (work.gpu == gpu)
        is_idle = on_null.any() and not (on_null & (graph.stream == work.stream))[kernels].any()
        if is_idle and graph.context.platform.habits.null_stream_keeps_a_queue >= pace.least_habit:
            # A stream joins the queue with the fewest streams. In the one recording of a tie, that was the newest.
            rounds, place = np.divmod(nth + 1, queues)
            nth = np.where(rounds % 2, queues - 1 - place, place)
        queue[kernels] = gpu * (len(work) + 1) + nth % queues
    from_start = not graph.context.platform.runtime.queue_waits_for_end
    turns = in_hardware_queues(np.where(work.selected, queue, NONE), graph.stream, from_start=from_start)
    return graph.without_dependencies(Kind.HARDWARE_QUEUE, work.selected).with_dependencies(turns)


def _edit(graph: Graph, scenario: Scenario) -> Graph:
    return with_hardware_queues(graph, scenario.changes.queues or 1, scenario.pace)


def _objections(_: Graph, changes: Changes) -> dict[str, str]:
    both = "--without shared_queue gives each stream a queue, so it cannot be combined with --queues"
    return {"shared_queue": both} if changes.removes(Cause.SHARED_QUEUE) else {}


WHAT_IF = WhatIf(parse_count, _edit, objections=_objections)
