"""Which GPU work each call waited for, or would have waited for, had that not ended already."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, Cause
from hipstream_trace.analysis.graph.events import recorded_work
from hipstream_trace.analysis.graph.host import Host, is_slow
from hipstream_trace.analysis.graph.streams import Streams
from hipstream_trace.analysis.graph.work import Work, following, nearest
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Numbers,
    blockwise,
    is_constant,
    minima,
    narrow,
    pick,
    take_ints,
)
from hipstream_trace.analysis.model.schema import H2D


@dataclass(frozen=True)
class Waits:
    """By call."""

    op: Numbers
    """It waits for this operation, and so for all before that on its stream; or NONE."""
    whole_gpu: Mask
    for_own_copy: Mask
    returns_early: Mask
    """An upload from pageable memory returns once its last piece is on its way."""
    allocates: Mask
    """Or frees: such a call is slow even where it waits for nothing."""
    cause: Ints
    proven: Mask

    @cached_property
    def waiting(self) -> Mask:
        return np.asarray(self.whole_gpu | (self.op != NONE))


def find_waits(work: Work, host: Host, streams: Streams) -> Waits:
    cause, is_synchronize = host.cause.copy(), host.named(api_names.SYNCHRONIZE)
    whole_gpu, op = host.named(api_names.WAITS_FOR_GPU), np.full(len(host), NONE, np.int32)
    last = host.of_next_op(narrow(np.arange(-1, len(work))))
    if not is_constant(host.thread) or (host.of_op == NONE).any():  # each thread's own last launch
        last = nearest(host.op_thread, host.thread, last)
    calls = np.flatnonzero(whole_gpu)
    whole_gpu[calls] = _gpu_was_drained(work, host, calls, last[calls])

    calls = np.flatnonzero(is_synchronize & ~whole_gpu)
    named, told = _named_work(work, host, streams, calls, last[calls])
    op[calls] = named = np.where(respects(work, host, named, calls), named, NONE)
    start, end, awaited_end = host.start[calls], host.end[calls], pick(work.end, named)
    explained = whole_gpu.copy()
    explained[calls] = (awaited_end > start) & (told | (awaited_end > end - HANDOVER_NS))
    del last, named, start, end, awaited_end

    slow = blockwise(is_slow, host.start, host.end)
    calls, ended = _seen_waiting(work, host, np.flatnonzero((slow | (cause == Cause.HOST_SYNC)) & ~explained))
    op[calls] = ended

    is_copy, sure = host.named(api_names.COPY_CALL), ~host.named(api_names.ASYNCHRONOUS)
    sure |= np.append(work.ops.column("pinned") == 0, False)[host.last_op]
    calls = np.flatnonzero(is_copy & host.launches & (sure | slow))
    own, returned = host.last_op[calls], host.end[calls]
    next_start, midway = work.first_start_after(returned), (work.start[own] + work.end[own]) // 2
    blocked = (returned > work.start[own]) & (sure[calls] | (returned >= midway))
    blocked &= (work.launched[own] < returned) & (work.start[own] < next_start)
    for_own_copy, returns_early, uploads = np.zeros((3, len(host)), np.bool_)
    for_own_copy[calls], op[calls[blocked]] = blocked, own[blocked]
    returns_early[calls] = blocked & (work.end[own] > np.minimum(returned, next_start))

    if work.ops.view.process.profiler == "PyTorch":
        # A blocking `.to(device)` is a copy and a synchronize, and pinning the tensor removes both.
        uploads[calls] = blocked & (work.ops.engine[own] == H2D)
        cause[is_synchronize & ~whole_gpu & uploads[host.before] & (host.before != NONE)] = Cause.BLOCKING_COPY
    allocates = host.named(api_names.SYNCHRONIZES_IMPLICITLY) & ~host.launches
    return Waits(
        op=op,
        whole_gpu=whole_gpu,
        for_own_copy=for_own_copy,
        returns_early=returns_early,
        allocates=allocates,
        cause=cause,
        proven=(cause == Cause.HOST_SYNC) | is_synchronize | allocates | (is_copy & sure),
    )


def _named_work(work: Work, host: Host, streams: Streams, calls: Ints, last: Ints) -> tuple[Ints, Mask]:
    """What each synchronize is for, and whether it names its stream. If not, it is for the one that was used last."""
    stream, named = take_ints(host.table["stream"], host.row[calls]).copy(), last.copy()
    told = np.flatnonzero(stream != NONE)
    stream[told] = streams.of_calls(stream[told], host.start[calls[told]])
    told = told[stream[told] != NONE]
    named[told] = work.last_launched(streams.of_work, stream[told], host.start[calls[told]])
    for_event = np.flatnonzero(host.named(api_names.EVENT_SYNCHRONIZE)[calls])
    named[for_event] = recorded_work(work, host, streams, calls[for_event])
    return named, stream != NONE


def _seen_waiting(work: Work, host: Host, calls: Ints) -> tuple[Ints, Ints]:
    """Whatever its name, a slow call that returns as some work ends has waited for it. Gives those, and the work."""
    ended = work.last_ended(np.zeros(len(work), np.int64), np.zeros(len(calls), np.int64), host.end[calls])
    during = np.flatnonzero(pick(work.end, ended) > host.start[calls])
    calls, ended = calls[during], ended[during]
    seen = (host.of_op[ended] != calls) & respects(work, host, ended, calls)
    seen &= (host.end[calls] - work.end[ended] <= HANDOVER_NS) | (host.cause[calls] == Cause.HOST_SYNC)
    own_start = first_starts(work, host, calls)
    seen &= (work.end[ended] <= own_start) & (work.start[ended] < own_start)  # or that may wait for the call's own work
    return calls[seen], ended[seen]


def respects(work: Work, host: Host, op: Ints, call: Ints) -> Mask:
    """Whether the recorded times allow that the call waited for the operation's end."""
    returned, ended = host.end[call], work.end[op]
    allowed = (op != NONE) & (work.launched[op] < returned) & (ended <= returned + HANDOVER_NS)
    # Nor may anything have started by then that was launched after the return.
    doubtful = np.flatnonzero(allowed & (ended > returned - host.work.longest_lead))
    allowed[doubtful] = ended[doubtful] <= host.work.first_start_after(returned[doubtful])
    return np.asarray(allowed)


def further_awaited(work: Work, host: Host, waits: Waits, active: Mask, lane: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of an operation and an active call that waits for it beside its `op`, once the work is on these streams."""
    after = work.after if lane is work.lane else following(lane)
    draining = np.flatnonzero(active & waits.whole_gpu)
    launched_by_then = np.searchsorted(work.launched, host.start[draining])
    border = np.repeat(narrow(launched_by_then), np.diff(launched_by_then, prepend=0))
    ops = np.flatnonzero((after[: len(border)] == NONE) | (after[: len(border)] >= border))
    pairs = [(ops, draining[np.searchsorted(launched_by_then, ops, side="right")])]
    if lane is not work.lane:  # a wait for a stream now waits for all that were made of it
        calls = np.flatnonzero(active & (waits.op != NONE) & (waits.cause == Cause.HOST_SYNC))
        pairs.append(_parted_from_their_wait(work, waits.op[calls], calls, after))
    for ops, calls in pairs:
        allowed = respects(work, host, ops, calls)
        yield ops[allowed], calls[allowed]


def _parted_from_their_wait(work: Work, awaited: Numbers, calls: Ints, after: Numbers) -> tuple[Ints, Ints]:
    """The operations that the first wait for their stream no longer covers, now that `after` follows them."""
    first_wait = np.full(len(work), NONE)
    first_wait[awaited[::-1]] = calls[::-1]
    ops = np.flatnonzero(after != work.after)
    asked = np.append(ops, after[ops])
    waited_for = nearest(np.where(first_wait == NONE, NONE, work.lane), pick(work.lane, asked), asked, forward=True)
    own, of_next = np.split(pick(first_wait, waited_for), 2)
    parted = (own != NONE) & (own != of_next)
    return ops[parted], own[parted]


def _gpu_was_drained(work: Work, host: Host, calls: Ints, last: Ints) -> Mask:
    """Whether all that had been launched on the GPU in use had ended when the call returned."""
    device, reach = work.ops.cell, work.end.copy()
    for number in range(device.max() + 1):
        reach[device == number] = np.maximum.accumulate(work.end[device == number])
    latest_op = work.last_launched(device, pick(device, last), host.start[calls])
    return np.asarray(pick(reach, latest_op) <= host.end[calls] + HANDOVER_NS)


def first_starts(work: Work, host: Host, calls: Ints) -> Ints:
    """When the first of each call's operations started. The calls are in order."""
    ops = np.flatnonzero(np.isin(host.of_op, calls, kind="table"))
    return minima(np.searchsorted(calls, host.of_op[ops]), work.start[ops], len(calls))
