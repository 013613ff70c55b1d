"""Which calls waited for the GPU. The trace shows that; a call's name only chooses the cause."""

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.infer.events import marked_work
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.waits import Waits, could_have_waited
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, maxima, minima, pick, pick_mask, take_ints, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.neighbours import nearest
from hipstream_trace.analysis.model.schema import D2D, H2D
from hipstream_trace.analysis.prepare.roles import Role


def find_waits(trace: Trace) -> Waits:
    work, calls = trace.work, trace.calls
    synchronizes, copies = calls.having(Role.SYNCHRONIZES), calls.having(Role.COPIES)
    explicit, slow = synchronizes | calls.having(Role.POLLS), calls.end - calls.start > thresholds.SLOW_CALL_NS
    start, end = calls.start[slow], calls.end[slow]
    slow[slow] = end - start - trace.overhead.stalled(start, end) > thresholds.SLOW_CALL_NS
    cause = np.select([explicit, copies], [Cause.HOST_SYNC, Cause.BLOCKING_COPY], Cause.IMPLICIT_SYNC).astype(np.int8)
    op, whole_gpu, explained = _by_role(trace)
    seen, ended = _seen_waiting(calls, np.flatnonzero((slow | explicit) & ~explained), explicit)
    op[seen] = ended

    sure = ~calls.having(Role.IS_ASYNCHRONOUS) | pick_mask(work.pinned == 0, calls.last_op)
    may_block = sure | (slow & ~_slow_on_the_host(trace, slow & copies & calls.launches))
    for_own_work, returns_early = _waiting_for_own_copy(
        calls, np.flatnonzero(copies & calls.launches & may_block), sure
    )
    op[for_own_work] = calls.last_op[for_own_work]
    # A blocking copy that has no record has still waited for the work before it.
    unrecorded = np.flatnonzero(copies & sure & slow & ~calls.launches & (op == NONE))
    earlier = work.last_launched(calls.op_thread, calls.thread[unrecorded], calls.start[unrecorded])
    op[unrecorded] = np.where(could_have_waited(calls, earlier, unrecorded), earlier, NONE)
    launches, last = _blocking_launches(calls)
    op[launches], for_own_work[launches] = last, True
    if trace.platform.framework.synchronizes_after_upload:
        # A small upload from pageable memory is staged, and so does not block by itself.
        uploads = (for_own_work | (copies & sure)) & calls.launches & (work.engine[calls.last_op] == H2D)
        cause[synchronizes & ~whole_gpu & uploads[calls.before] & (calls.before != NONE)] = Cause.BLOCKING_COPY
    allocates = calls.having(Role.ALLOCATES) & ~calls.launches
    inferred = ~(explicit | allocates | (copies & sure))
    return Waits(op.astype(np.int32), whole_gpu, for_own_work, returns_early, allocates, cause, inferred)


def _blocking_launches(calls: Calls) -> tuple[Ints, Ints]:
    """The launches of kernels and graphs that lasted as long as their work, and the last operation that each outlasted.
    A graph's launch may return during its last nodes."""
    work, launches = calls.work, calls.launches & ~calls.having(Role.COPIES)
    ops = np.flatnonzero(pick_mask(launches, calls.of_op) & (work.end <= pick(calls.end, calls.of_op)))
    if not len(chosen := np.unique(calls.of_op[ops])):
        return chosen, chosen
    own, start, end = np.searchsorted(chosen, calls.of_op[ops]), calls.start[chosen], calls.end[chosen]
    ended = maxima(own, work.end[ops], len(chosen))
    last = maxima(own, np.where(work.end[ops] == ended[own], ops, NONE), len(chosen))
    nodes, own_ns = np.bincount(calls.of_op + 1)[chosen + 1], totals(own, work.length[ops], len(chosen))
    at_the_end = (np.bincount(own) == nodes) & (end - ended <= thresholds.HANDOVER_NS)
    busy_ns = Intervals.ungrouped(work.start, work.end).merged().cover(Intervals.ungrouped(start, end))
    blocked = np.where(at_the_end, 2 * busy_ns > end - start, busy_ns > thresholds.NEARLY_ALL * (end - start))
    blocked &= (at_the_end | (2 * own_ns > end - start)) & (own_ns > thresholds.HANDOVER_NS)
    blocked &= end - start > nodes * thresholds.BLOCKED_NODE_NS
    # A short kernel can end within its launch by chance, but not nearly every time.
    blocked |= at_the_end & (blocked.any() and at_the_end.sum() > thresholds.NEARLY_ALL * launches.sum())
    blocked &= (first_starts(calls, chosen) >= start) & could_have_waited(calls, last, chosen)
    return chosen[blocked], last[blocked]


def _slow_on_the_host(trace: Trace, copies: Mask) -> Mask:
    """True for a chosen copy that needs no staging, if the tracer stalled it or the GPU was mostly idle meanwhile."""
    work, calls, found = trace.work, trace.calls, copies.copy()
    own, start, end = calls.last_op[copies], calls.start[copies], calls.end[copies]
    if len(own):
        busy_ns = Intervals.ungrouped(work.start, work.end).merged().cover(Intervals.ungrouped(start, end))
        is_direct = (work.pinned[own] == 1) | (work.direction[own] == D2D)
        found[copies] = is_direct & ((2 * busy_ns < end - start) | (trace.overhead.stalled(start, end) > 0))
    return found


def first_starts(calls: Calls, chosen: Ints) -> Ints:
    """When the first operation of each chosen call started. The chosen calls are in order."""
    ops = np.flatnonzero(np.isin(calls.of_op, chosen, kind="table"))
    return minima(np.searchsorted(chosen, calls.of_op[ops]), calls.work.start[ops], len(chosen))


def _by_role(trace: Trace) -> tuple[Ints, Mask, Mask]:
    """For each call: its operation, whether it is for the whole GPU, and whether either explains the call's time."""
    work, calls = trace.work, trace.calls
    whole_gpu, op = calls.having(Role.DRAINS_GPU), np.full(len(calls), NONE)
    chosen = np.flatnonzero(whole_gpu | calls.having(Role.SYNCHRONIZES))
    last_launch = nearest(
        calls.op_thread, calls.thread[chosen], np.searchsorted(work.launched, calls.start[chosen]) - 1
    )
    drains = whole_gpu[chosen]
    whole_gpu[chosen[drains]] = _gpu_was_drained(calls, chosen[drains], last_launch[drains])

    for_stream = (calls.having(Role.SYNCHRONIZES) & ~whole_gpu)[chosen]
    chosen, explained = chosen[for_stream], whole_gpu.copy()
    named, told = _named_work(trace, chosen, last_launch[for_stream])
    op[chosen] = np.where(could_have_waited(calls, named, chosen), named, NONE)
    ended = pick(work.end, op[chosen])
    explained[chosen] = (ended > calls.start[chosen]) & (told | (ended > calls.end[chosen] - thresholds.HANDOVER_NS))
    return op, whole_gpu, explained


def _named_work(trace: Trace, synchronizes: Ints, last_launch: Ints) -> tuple[Ints, Mask]:
    """What each synchronize is for, and whether it names its stream. Otherwise it is for the stream used last."""
    time, named = trace.calls.start[synchronizes], last_launch.copy()
    stream = take_ints(trace.table["stream"], trace.calls.id[synchronizes]).copy()
    told = np.flatnonzero(stream != NONE)
    stream[told] = trace.stream_of_calls(stream[told], time[told])
    told = told[stream[told] != NONE]
    named[told] = trace.work.last_launched(trace.stream_of_work, stream[told], time[told])
    for_event = np.flatnonzero(trace.calls.having(Role.SYNCHRONIZES_EVENT)[synchronizes])
    named[for_event] = marked_work(trace, synchronizes[for_event])
    return named, stream != NONE


def _gpu_was_drained(calls: Calls, chosen: Ints, last_launch: Ints) -> Mask:
    """Whether all that had been launched on the GPU in use had ended when each chosen call returned."""
    work, reach = calls.work, calls.work.end.copy()
    for number in range(work.gpu.max() + 1):
        reach[work.gpu == number] = np.maximum.accumulate(work.end[work.gpu == number])
    latest_op = work.last_launched(work.gpu, pick(work.gpu, last_launch), calls.start[chosen])
    return np.asarray(pick(reach, latest_op) <= calls.end[chosen] + thresholds.CLOCK_TOLERANCE_NS)


def _seen_waiting(calls: Calls, chosen: Ints, explicit: Mask) -> tuple[Ints, Ints]:
    """A slow call of any name that returns as some work ends has waited for it. Gives those calls, and the work."""
    work = calls.work
    ended = work.last_ended_anywhere(calls.end[chosen])
    during = pick(work.end, ended) > calls.start[chosen]
    chosen, ended = chosen[during], ended[during]
    seen = (calls.of_op[ended] != chosen) & could_have_waited(calls, ended, chosen)
    seen &= (calls.end[chosen] - work.end[ended] <= thresholds.HANDOVER_NS) | explicit[chosen]
    own_start = first_starts(calls, chosen)
    seen &= (work.end[ended] <= own_start) & (work.start[ended] < own_start)  # or it may wait for the call's own work
    return chosen[seen], ended[seen]


def _waiting_for_own_copy(calls: Calls, copies: Ints, sure: Mask) -> tuple[Mask, Mask]:
    """For each call: whether it waited for its copy, and whether it returned before that ended. A call that is not
    `sure` to block must outlast half its copy."""
    work, own, returned = calls.work, calls.last_op[copies], calls.end[copies]
    next_start, midway = work.first_start_after(returned), (work.start[own] + work.end[own]) // 2
    blocked = (returned > work.start[own]) & (sure[copies] | (returned >= midway))
    blocked &= (work.launched[own] < returned) & (work.start[own] < next_start)
    waited, returns_early = np.zeros((2, len(calls)), np.bool_)
    waited[copies], returns_early[copies] = blocked, blocked & (work.end[own] > np.minimum(returned, next_start))
    return waited, returns_early
