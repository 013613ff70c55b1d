"""The critical path of a whole job. Where a rank waited in a collective, it crosses to the rank that came last."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.critical_path import PARTS, along, critical_path, held_up_by, last_nodes, walk
from hipstream_trace.analysis.graph.replay import JobSchedule
from hipstream_trace.analysis.model.columns import NONE, Ints, Numbers, pick, split, totals
from hipstream_trace.analysis.model.intervals import Intervals


@dataclass(frozen=True)
class JobPath:
    """Its pieces are in time order, on the common clock, and tile the span of the GPU on which it ends."""

    graph: Ints
    part: Numbers
    """The piece's place in PARTS."""
    start: Ints
    end: Ints

    def lengths(self) -> Ints:
        return totals(self.part, self.end - self.start, len(PARTS))


def job_path(found: JobSchedule, graph: int, device: int) -> JobPath:
    layout, job, time, ending = found.layout, found.layout.job, found.progress.time, found.of(graph)
    if not len(job.crossings.graph):
        path, shift = critical_path(ending, device), job.shift_ns[graph]
        return JobPath(np.full(len(path.part), graph), path.part, path.start + shift, path.end + shift)
    before, owner, own_node = (np.full(len(time), NONE, np.int32) for _ in range(3))
    for number in range(len(job.graphs)):
        holder = held_up_by(found.of(number))[0]
        places = layout.place(number, nodes := np.arange(len(holder)))
        before[places], owner[places], own_node[places] = pick(places, holder), number, nodes
    leaves, arrives = _crossed(found)
    before[leaves] = arrives

    spans, shift = ending.timing.spans[ending.timing.spans.group == device], job.shift_ns[graph]
    last = layout.place(graph, last_nodes(ending, device, spans)).astype(np.int64)
    spans = Intervals(spans.group, spans.start + shift, spans.end + shift)
    node, start, end = walk(time, before, np.zeros(len(time), np.bool_), last, spans)
    parts = []
    for rows in split(np.arange(len(node)), owner[node].astype(np.int64)):
        schedule, shift = found.of(number := int(owner[node[rows[0]]])), job.shift_ns[number]
        path = along(schedule, *held_up_by(schedule), own_node[node[rows]], start[rows] - shift, end[rows] - shift)
        parts.append((np.full(len(path.part), number), path.part, path.start + shift, path.end + shift))
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[2], kind="stable")
    return JobPath(*(column[order] for column in columns))


def _crossed(found: JobSchedule) -> tuple[Numbers, Numbers]:
    """The nodes that a barrier held back, and for each the node of the member that came last."""
    layout, crossings, time = found.layout, found.layout.job.crossings, found.progress.time
    arrives, leaves = (layout.place(crossings.graph, node) for node in (crossings.arrives, crossings.leaves))
    fell, last = time[layout.first_barrier : layout.root], np.full(len(crossings.is_pinned), NONE)
    for barrier in (crossings.joins, crossings.releases):
        rows = np.flatnonzero((barrier != NONE) & (time[arrives] == pick(fell, barrier)))
        last[barrier[rows]] = arrives[rows]
    held = np.flatnonzero((pick(last, crossings.awaits) != NONE) & (pick(fell, crossings.awaits) > time[arrives]))
    held = held[np.argsort(fell[crossings.awaits[held]], kind="stable")]  # of a batch's rows, the last one counts
    return leaves[held], last[crossings.awaits[held]]
