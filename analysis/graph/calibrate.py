"""Setting the lags and the queues so that an unchanged replay gives each operation's recorded start."""

from dataclasses import dataclass, replace

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.edges import Edges
from hipstream_trace.analysis.graph.graph import Context, Nodes, TypicalTimes
from hipstream_trace.analysis.graph.infer.capacity import Room, full_load
from hipstream_trace.analysis.graph.resources import Queues
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.graph.work import Runs, Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, groups, minima, pick, pick_mask
from hipstream_trace.analysis.model.machine import Machine
from hipstream_trace.analysis.prepare.roles import Role


@dataclass(frozen=True)
class Calibration:
    usual: TypicalTimes
    launches: Edges
    early_starts: Edges
    gap_ns: Ints
    delay_ns: Ints
    queues: Queues


def calibrate(
    work: Work, calls: Calls, issued: Ints, blocking: Mask, met: Ints, room: Room, crowded: Mask, context: Context
) -> Calibration:
    """`issued` has a time for each call. For each operation, `blocking` says whether it ran inside its call, and `met`
    when its dependencies were met."""
    call, has_call, nodes = calls.of_op, calls.of_op != NONE, Nodes(len(work), len(calls))
    handed_over = np.where(blocking, pick(issued, call), pick(calls.end, call))
    usual = _usual(work, calls, handed_over, met, context.platform.machine, plain=has_call & ~blocking & ~crowded)
    slack, (launch, launches) = np.where(has_call, work.start - handed_over, 0), groups(call)
    least_slack = minima(launch, slack, len(launches))[launch]
    latency = np.where(
        blocking, slack.clip(max=usual.call_ns + usual.latency_ns), least_slack.clip(max=usual.latency_ns)
    )
    gap = np.minimum(work.start - met, usual.gap_ns)
    # Work without a call starts when it did, unless it followed other work.
    launched = np.where(has_call, handed_over + latency, np.where(met == NEVER, work.start, NEVER))
    earliest = np.maximum(launched, met + gap)
    queues, arrival = fit_queues(work, room, earliest)

    # What is left lengthens the lag that counted, as far as a lag can go. A blocking copy's call accounts for any.
    by_launch, left = launched >= met + gap, arrival - earliest
    jitter = np.where(blocking, left, (thresholds.HANDOVER_NS - np.where(by_launch, latency, gap)).clip(0, left))
    latency = np.where(has_call, latency + jitter * by_launch, (launched - context.origin_ns).clip(0))
    source = np.where(has_call, call + np.where(blocking, nodes.first_call, nodes.first_return), nodes.root)
    causes = [Cause.UNKNOWN, Cause.HOST_LATE, Cause.BLOCKING_COPY]
    cause = np.select([~has_call, ~blocking, pick_mask(calls.having(Role.COPIES), call)], causes, Cause.IMPLICIT_SYNC)
    early = np.flatnonzero(latency < 0)
    ahead_ns = (work.start[early] - issued[call[early]]).clip(max=0)
    return Calibration(
        usual=usual,
        launches=Edges.of(source, work.index, latency, cause),
        early_starts=Edges.of(nodes.first_call + call[early], early, ahead_ns, Cause.HOST_LATE),
        gap_ns=gap + jitter * ~by_launch,
        delay_ns=left - jitter,
        queues=queues,
    )


def _usual(
    work: Work, calls: Calls, returned: Ints, met: Ints, machine: Machine | None, *, plain: Mask
) -> TypicalTimes:
    longest, launches = thresholds.HANDOVER_NS, calls.launching(plain)
    latency = typical(
        (work.start - returned)[plain & (met < returned)].clip(0, longest),
        min(machine.launch_latency_ns, longest) if machine else 0,
    )
    queued, gaps = plain & (returned + latency < met), (work.start - met).clip(max=longest)
    # Handing over between engines or streams takes longer, about as long as a launch.
    direct = (work.before != NONE) & (work.engine[work.before] == work.engine)
    direct_ns, other_ns = (
        typical(gaps[queued & direct], thresholds.KERNEL_GAP_NS),
        typical(gaps[queued & ~direct], latency),
    )
    call_ns = min(typical(calls.end[launches] - calls.start[launches], longest), longest)
    usual = TypicalTimes(call_ns, latency, np.where(direct, direct_ns, other_ns))
    if not machine:
        return usual
    return replace(usual, graph_node_ns=machine.graph_node_ns, graph_first_node_ns=machine.graph_first_node_ns)


def fit_queues(work: Runs, room: Room, ready: Ints) -> tuple[Queues, Ints]:
    """Queues that give the recorded starts, and when each operation, `ready` at the earliest, must arrive for that."""
    until, fills_it = room.full_until, room.footprint >= full_load()
    slipped_in = (until == work.start) & ~fills_it & (work.start - ready <= thresholds.HANDOVER_NS)
    queue = np.where(slipped_in | (work.end == work.start), NONE, work.engine_number).astype(np.int32)
    turn, arrival = np.zeros(len(ready), np.int32), work.start.copy()
    offset, hold, linger = (np.zeros(len(ready), np.int64) for _ in range(3))
    for number in np.flatnonzero(np.bincount(queue + 1)[1:]):
        rows = np.flatnonzero(queue == number)
        rows = rows[np.argsort(work.start[rows], kind="stable")]
        start, end, waited = work.start[rows], work.end[rows], (ready < until)[rows]
        free = np.where(fills_it[rows], end, start)
        first_waiter = np.minimum.accumulate(np.where(waited, ready[rows], -NEVER)[::-1])[::-1]
        # The queue stayed shut through a short gap if anything was waiting, and through any gap before one that waited.
        shut = waited[1:] | ((first_waiter[1:] < start[1:]) & (start[1:] - free[:-1] <= thresholds.HANDOVER_NS))
        free[:-1] = np.where(shut, start[1:], np.minimum(free[:-1], start[1:]))
        queued = np.append(False, shut)
        busy_since = np.maximum.accumulate(np.where(queued, NEVER, start))
        arrival[rows] = np.where(queued, np.maximum(ready[rows], busy_since), start)
        turn[rows], offset[rows] = np.arange(len(rows)), np.maximum.accumulate(arrival[rows]) - arrival[rows]
        hold[rows], linger[rows] = np.where(free >= end, NONE, free - start), (free - end).clip(0)
    # An operation that merely took the last room may find more of it after a change.
    return Queues(queue, turn, offset, hold, linger, np.int16(full_load()) * room.took_the_last), arrival
