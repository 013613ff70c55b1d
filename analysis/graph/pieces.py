"""What the time before each node of a critical path was spent in."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, Cause
from hipstream_trace.analysis.graph.replay import Replay
from hipstream_trace.analysis.model.columns import Ints, Mask, Numbers
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.work_kinds import KINDS

PARTS = (*(cause.label for cause in Cause), *KINDS)
"""What the path's time is spent in: the causes, and then the kinds of work."""
WORK = len(Cause)


@dataclass(frozen=True)
class Pieces:
    times: Intervals
    """Grouped by their place in PARTS. Some are empty."""
    node: Ints
    hideable: Mask
    """Those that cost nothing while the GPU is busy, such as the host's time."""


def pieces_before(replay: Replay, nodes: Ints, before: Numbers, reason: Numbers, start: Ints, end: Ints) -> Pieces:
    """The time before a node goes to its reason. Its end may be warm-up, and then a stall or an unexplained delay."""
    graph, time, count = replay.graph, replay.time, len(replay.graph.work)
    part, at_gate = reason.astype(np.int64), reason == Cause.DEVICE_FULL
    ops = np.flatnonzero(nodes < 2 * count)
    ends, starts = ops[nodes[ops] >= count], ops[nodes[ops] < count]
    part[ends], part[at_gate] = WORK + graph.work.work_kind[nodes[ends] - count], Cause.DISPATCH
    op, hideable = nodes[starts], (nodes >= 2 * count) | at_gate
    hideable[starts] |= before[op] >= 2 * count

    delay = np.where(at_gate[starts], (time[op] - time[before[op]] - HANDOVER_NS).clip(0), graph.delay[op])
    delayed, delay = starts[delay > 0], delay[delay > 0]
    held, fixed = graph.host_time.fixed.among(nodes - 2 * count)
    rows, last_ns = np.append(delayed, held), np.append(delay, fixed.stall)
    if not len(rows):
        return Pieces(Intervals(part, start, end), nodes, hideable)
    late = np.maximum(time[nodes[rows]] - last_ns, start[rows]).clip(max=end[rows])
    middle = np.maximum(late - np.append(0 * delay, fixed.warm_up), start[rows])
    last_part = np.repeat([Cause.UNKNOWN, Cause.PROFILER_OVERHEAD], [len(delayed), len(held)])
    extra = [Intervals(np.full(len(rows), Cause.WARM_UP), middle, late), Intervals(last_part, late, end[rows])]
    times = Intervals.join([Intervals(part, start, end), *extra])
    times.end[rows] = middle
    return Pieces(
        times,
        np.concatenate([nodes, nodes[rows], nodes[rows]]),
        np.concatenate([hideable, hideable[rows], at_gate[delayed], hideable[held]]),
    )
