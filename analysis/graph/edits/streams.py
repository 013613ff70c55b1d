"""--streams: the repeating chunks are dealt over that many streams."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.chunks import chunks
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.edits import WhatIf, parse_count
from hipstream_trace.analysis.graph.edits.moves import on_new_streams
from hipstream_trace.analysis.graph.edits.queues import with_hardware_queues
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, groups
from hipstream_trace.analysis.model.units import counted


def _edit(graph: Graph, scenario: Scenario) -> Graph:
    work, changes = graph.work, scenario.changes
    graph = graph.without_dependencies(Kind.NULL_STREAM, work.selected)
    graph = on_new_streams(graph, groups(work.device, chunks(work) % (changes.streams or 1))[0])
    if graph.context.platform.habits.copies_run_together >= scenario.pace.least_habit:
        queue = np.where(work.on_copy_engine & work.selected, np.int32(NONE), graph.queues.queue)
        graph = replace(graph, queues=graph.queues._replace(queue=queue))
    if changes.queues or changes.removes(Cause.SHARED_QUEUE):
        return graph
    # The new streams share the runtime's default queues, unless the trace shows that the program had more.
    seen = int(np.bincount(work.device[groups(work.device, work.queue_id)[1]]).max())
    return with_hardware_queues(graph, max(graph.context.platform.runtime.default_queues, seen), scenario.pace)


def _premises(graph: Graph, _: Changes) -> list[str]:
    return [f"The {counted(int(chunks(graph.work).max()) + 1, 'chunk')} do not depend on each other."]


def _objections(graph: Graph, changes: Changes) -> dict[str, str]:
    words = "--streams needs repeating chunks (upload, kernels, download) to deal out, and there is only one."
    return {"chunks": words} if changes.streams != 1 and chunks(graph.work).max() < 1 else {}


WHAT_IF = WhatIf(parse_count, _edit, _premises, objections=_objections)
