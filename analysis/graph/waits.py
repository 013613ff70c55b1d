"""Which GPU work each call waited for, or would have waited for, had that not ended already."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER, Cause
from hipstream_trace.analysis.graph.events import recorded_work
from hipstream_trace.analysis.graph.host import SLOW_CALL_NS, Host
from hipstream_trace.analysis.graph.streams import Streams
from hipstream_trace.analysis.graph.work import Work, following, nearest
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, maxima, pick
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.model.schema import H2D


@dataclass(frozen=True)
class Waits:
    """By call."""

    op: Ints
    """It waits for this operation, and so for all before that on its stream; or NONE."""
    whole_gpu: Mask
    for_own_copy: Mask
    returns_early: Mask
    """An upload from pageable memory returns once its last piece is on its way."""
    allocates: Mask
    """Or frees: such a call is slow even where it waits for nothing."""
    cause: Ints
    proven: Mask


def find_waits(work: Work, host: Host, streams: Streams) -> Waits:
    own, cause = host.last_op, host.cause.copy()
    last = nearest(host.op_thread, host.thread, host.next_op - 1)
    whole_gpu = host.named(api_names.WAITS_FOR_GPU) & _gpu_was_drained(work, host, last)

    # Without arguments, a synchronize is taken to be for the stream that was used last.
    stream, named = host.argument("stream").copy(), last.copy()
    told = np.flatnonzero(stream != NONE)
    stream[told] = streams.of_calls(stream[told], host.start[told])
    told = told[stream[told] != NONE]
    named[told] = nearest(streams.of_work, stream[told], host.next_op[told] - 1)
    for_event = np.flatnonzero(host.named(api_names.EVENT_SYNCHRONIZE))
    named[for_event] = recorded_work(work, host, streams, for_event)
    is_synchronize = host.named(api_names.SYNCHRONIZE)
    named = np.where(is_synchronize & ~whole_gpu & respects(work, host, named), named, NONE)

    # Whatever its name, a slow call that returns as some work ends has waited for it.
    ended = work.last_ended(np.zeros(len(work), np.int64), np.zeros(len(host), np.int64), host.end)
    during = (pick(work.end, ended) > host.start) & (pick(host.of_op, ended) != np.arange(len(host)))
    prompt = (host.end - pick(work.end, ended) <= HANDOVER_NS) & (host.end - host.start > SLOW_CALL_NS)
    explained = pick(work.end, named) > np.maximum(host.start, host.end - HANDOVER_NS)
    explained |= (stream != NONE) & (pick(work.end, named) > host.start)
    seen = during & respects(work, host, ended) & (prompt | (cause == Cause.HOST_SYNC)) & ~explained & ~whole_gpu
    seen &= (own == NONE) | (work.end[ended] <= first_starts(work, host))

    pinned = pick(work.ops.column("pinned"), own)
    is_copy, synchronous = host.named(api_names.COPY_CALL), ~host.named(api_names.ASYNCHRONOUS)
    sure = synchronous | (pinned == 0)
    midway = (work.start[own] + work.end[own]) // 2
    slow = (host.end - host.start > SLOW_CALL_NS) & (host.end >= midway)
    for_own_copy = is_copy & (own != NONE) & (host.end > work.start[own]) & (sure | slow)
    for_own_copy &= (work.launched[own] < host.end) & (work.start[own] < host.next_start)

    if work.ops.view.process.profiler == "PyTorch":
        # A blocking `.to(device)` is a copy and a synchronize, and pinning the tensor removes both.
        uploads = for_own_copy & (work.ops.engine[own] == H2D)
        cause[is_synchronize & ~whole_gpu & uploads[host.before] & (host.before != NONE)] = Cause.BLOCKING_COPY
    allocates = host.named(api_names.SYNCHRONIZES_IMPLICITLY) & (own == NONE)
    return Waits(
        op=np.select([for_own_copy, seen], [own, ended], named),
        whole_gpu=whole_gpu,
        for_own_copy=for_own_copy,
        returns_early=for_own_copy & (work.end[own] > np.minimum(host.end, host.next_start)),
        allocates=allocates,
        cause=cause,
        proven=(cause == Cause.HOST_SYNC) | is_synchronize | allocates | (is_copy & sure),
    )


def respects(work: Work, host: Host, op: Ints, call: Ints | None = None) -> Mask:
    """Whether the recorded times allow that the call waited for the operation's end."""
    if not len(host):
        return np.zeros(len(op), np.bool_)
    returned, next_start = (host.end, host.next_start) if call is None else (host.end[call], host.next_start[call])
    limit = np.minimum(returned + HANDOVER_NS, next_start)
    return np.asarray((op != NONE) & (work.launched[op] < returned) & (work.end[op] <= limit))


def awaited(work: Work, host: Host, waits: Waits, active: Mask, lane: Ints) -> tuple[Ints, Ints]:
    """Pairs of an operation and an active call that waits for it, once the work is on these streams."""
    calls = np.flatnonzero(active & (waits.op != NONE))
    draining = np.flatnonzero(active & waits.whole_gpu)
    position = np.searchsorted(host.start[draining], work.launched, side="right")
    covering = [np.append(draining, NONE)[position]]
    if lane is not work.lane:  # a wait for a stream now waits for all that were made of it
        by_stream = calls[waits.cause[calls] == Cause.HOST_SYNC][::-1]
        covering.append(
            pick(by_stream, latest(work.lane[waits.op[by_stream]], -waits.op[by_stream], work.lane, -work.index))
        )
    pairs, after = [(waits.op[calls], calls)], following(lane) if covering[1:] else work.after
    for call in covering:
        ops = np.flatnonzero((call != NONE) & (pick(call, after) != call))
        ops = ops[respects(work, host, ops, call[ops])]
        pairs.append((ops, call[ops]))
    return np.concatenate([ops for ops, _ in pairs]), np.concatenate([call for _, call in pairs])


def _gpu_was_drained(work: Work, host: Host, last: Ints) -> Mask:
    """Whether all that had been launched on the GPU in use had ended when the call returned."""
    device = groups(work.ops.device)[0]
    reach = work.end.copy()
    for number in range(device.max() + 1):
        reach[device == number] = np.maximum.accumulate(work.end[device == number])
    latest_op = nearest(device, pick(device, last), host.next_op - 1)
    return np.asarray(pick(reach, latest_op) <= host.end + HANDOVER_NS)


def first_starts(work: Work, host: Host) -> Ints:
    """By call: when the first of its operations started."""
    launched = host.of_op != NONE
    return -maxima(host.of_op[launched], -work.start[launched], len(host), least=NEVER)
