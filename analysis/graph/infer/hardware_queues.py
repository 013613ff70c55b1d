"""Streams that share a hardware queue take turns in it."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.dependencies import Dependencies, in_hardware_queues
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, pick
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.model.platforms import Runtime


def by_queue_ids(work: Work, runtime: Runtime) -> Dependencies:
    queue = np.where(work.queue_id == NONE, NONE, groups(work.device, work.queue_id)[0])
    by_end = in_hardware_queues(queue, work.stream, from_start=False)
    by_start = replace(by_end, from_start=~by_end.from_start)
    waits_for_end = by_end.respected(work) & runtime.queue_waits_for_end
    return Dependencies.join([by_end[waits_for_end], by_start[~waits_for_end]])


def by_elimination(work: Work, runtime: Runtime, ready: Ints, crowded: Mask) -> Dependencies:
    """Without queue ids, two kernels share a queue if one was long ready, had room, and started as the other let go."""
    kernels, device = np.flatnonzero(~work.on_link), work.device
    # No runtime has so few queues by default. Only a start right after the last launch's start then shows one.
    if (few := len(groups(work.stream[kernels])[1]) <= 2) and runtime.queue_waits_for_end:
        return Dependencies.join([])
    late = kernels[((work.start - ready > thresholds.HANDOVER_NS) & ~crowded & (work.call_id != NONE))[kernels]]
    parts = []
    for from_start in (False,) if runtime.queue_waits_for_end else (True,) if few else (True, False):
        time = work.start if from_start else work.end
        source = pick(kernels, latest(device[kernels], time[kernels], device[late], work.start[late] - from_start))
        found = Dependencies.of(source, late, Kind.HARDWARE_QUEUE, inferred=True, from_start=from_start)
        fits = found.respected(work) & (work.start[late] - time[source] <= thresholds.HANDOVER_NS)
        fits &= work.stream[source] != work.stream[late]
        if few:
            fits &= source == kernels[np.searchsorted(kernels, late) - 1]
            fits &= fits.sum() > 1
        parts.append(found[fits])
        late = late[~fits]
    return Dependencies.join(parts)
