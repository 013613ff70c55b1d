"""Dividing the critical path among the causes. A step is charged only its own gap and run, so nothing counts twice."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.explain.causes import HANDOVER_NS, HOST_BLOCKS, Cause
from hipstream_trace.analysis.explain.host import Host
from hipstream_trace.analysis.explain.path import Path
from hipstream_trace.analysis.explain.releasers import Releasers
from hipstream_trace.analysis.explain.replay import RemovedWaits, replay
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, maxima, pick
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.model.operations import CUS, UNKNOWN_LINK, Operations
from hipstream_trace.analysis.model.schema import COMM, D2H, H2D


@dataclass(frozen=True)
class Charges:
    gap: Ints
    """By cause and step."""
    lost: Ints
    """By cause and step: the gap, and the running time that could have been hidden but for this step's wait."""
    charged_run: Ints
    """By step: the part of its run that is in `lost`."""
    host_free_since: Ints
    """By step: from when on the host's calls count as having held it up."""


def charge(ops: Operations, releasers: Releasers, host: Host, path: Path) -> Charges:
    op, steps = path.op, np.arange(len(path))
    needs = _Needs(ops)
    by_host, feeds = path.cause == Cause.HOST_LATE, needs.feeds(path.previous, op)
    blocking = host.is_blocking_copy(ops.call) & (ops.call_end > ops.start)
    cause = np.where((path.cause == Cause.NULL_STREAM) & blocking[op], Cause.BLOCKING_COPY, path.cause)
    ordered = (cause <= Cause.SHARED_QUEUE) & ~by_host & ~feeds

    gap, width = np.zeros((len(Cause), len(path)), np.int64), path.start - path.gap_start
    prompt = (width <= HANDOVER_NS) & ((cause != Cause.UNKNOWN) | (ops.call[op] != NONE) | (width <= HANDOVER_NS // 10))
    blamed = np.select([~prompt, ordered | (cause == Cause.BLOCKING_COPY)], [Cause.UNKNOWN, cause], Cause.DISPATCH)
    gap[blamed, steps] = np.where(by_host, 0, width)
    span_start = path.start[np.maximum.accumulate(np.where(path.first, steps, 0))]
    since = np.clip(_previous_launch(ops, op), span_start, path.gap_start)
    head_start = np.zeros(len(path), np.int64)
    hosted = np.flatnonzero(by_host)
    gap[:, hosted], cause[hosted], head_start[hosted] = _host_gaps(ops, host, path, hosted, since, needs.final_readback)

    # What a step's running time is charged to, if it could have run sooner.
    same_stream = (pick(ops.lane, path.previous) == ops.lane[op]) & (ops.lane[op] != NONE)
    other_engine = (pick(ops.engine, path.previous) != ops.engine[op]) & ~path.first & ~feeds
    in_a_copy = blocking[op] | blocking[path.previous]
    opens = np.select(
        [
            same_stream & other_engine & in_a_copy,
            same_stream & other_engine,
            same_stream | feeds,
            ordered | (head_start > 0),
        ],
        [Cause.BLOCKING_COPY, Cause.SINGLE_STREAM, NONE, cause],
        NONE,
    )
    pinned_down = (cause == Cause.UNKNOWN) | (by_host & (head_start == 0))
    own = releasers.own[op]
    removed = RemovedWaits(
        opens=np.where(pinned_down, NONE, opens),
        movable=~pinned_down & ~path.first,
        saved_gap=gap[: Cause.SINGLE_STREAM + 1].sum(0),
        head_start=np.where(by_host, head_start, NONE),
        needs=[
            np.where((opens == NONE) & (~by_host | feeds), path.previous, NONE),
            np.where(needs.feeds(own, op), own, NONE),
            np.where(needs.feeds(pick(releasers.blocker, op), op), releasers.blocker[op], NONE),
        ],
    )
    hidden, opener = replay(ops, path, removed)
    # Other waits may have made the room that follows one. So taking turns on a stream is charged only that stream's
    # work, and any other cause no more than its waits lasted.
    hidden[same_stream[opener] & (ops.lane[op] != ops.lane[op[opener]])] = 0
    lasted = np.where(by_host, head_start, path.start - releasers.ready[op])
    for opening in np.unique(removed.opens[opener[hidden > 0]]):
        capped = np.flatnonzero((removed.opens[opener] == opening) & ~same_stream[opener])
        allowed = lasted[(removed.opens == opening) & ~same_stream].sum()
        hidden[capped] = np.diff(np.minimum(np.cumsum(hidden[capped]), allowed), prepend=0)
    lost = gap.copy()
    np.add.at(lost, (removed.opens[opener[hidden > 0]], opener[hidden > 0]), hidden[hidden > 0])
    # Hardware waits are charged as measured.
    for_hardware = (cause == Cause.DEVICE_FULL) | (cause == Cause.COPY_ENGINE)
    waited = np.where(
        for_hardware, np.minimum(path.start - releasers.unordered[op], path.stop - path.start - hidden), 0
    )
    lost[cause, steps] += waited
    return Charges(gap, lost, hidden + waited, since)


class _Needs:
    """A trace shows no data dependencies. Uploads are taken to feed the next kernel, and kernels the next download."""

    def __init__(self, ops: Operations) -> None:
        self._ops = ops
        cell, firsts = groups(ops.occurrence)
        kernels = ops.category <= COMM
        self.final_readback = (ops.engine != CUS) & (ops.engine != H2D)
        self.final_readback &= ops.start >= maxima(cell[kernels], ops.start[kernels], len(firsts))[cell]
        # On a single stream even that order is a fault: the work could be cut in chunks and pipelined.
        self._several_streams = len(groups(ops.lane[ops.occurrence != NONE])[1]) > 1

    def feeds(self, before: Ints, after: Ints) -> Mask:
        source, target = self._ops.engine[before], self._ops.engine[after]
        feeds = (np.isin(source, (H2D, UNKNOWN_LINK)) & (target == CUS)) | (
            (source == CUS) & np.isin(target, (D2H, UNKNOWN_LINK))
        )
        return np.asarray((before != NONE) & ((feeds & self._several_streams) | self.final_readback[after]))


def _previous_launch(ops: Operations, op: Ints) -> Ints:
    thread, _ = groups(ops.thread)
    before = latest(thread, ops.issued, thread[op], ops.issued[op] - 1)
    return np.where(before == NONE, ops.issued[op], ops.issued[before])


def _host_gaps(
    ops: Operations, host: Host, path: Path, steps: Ints, since: Ints, final: Mask
) -> tuple[Ints, Ints, Ints]:
    """For steps that the host released: the gap by cause, what blocked the host most, and its spare head start."""
    op, first, start = path.op[steps], path.gap_start[steps], path.start[steps]
    gap, each = np.zeros((len(Cause), len(steps)), np.int64), np.arange(len(steps))
    returned = np.clip(ops.call_end[op], first, start)
    last = np.where(start - returned > HANDOVER_NS, returned, start)
    gap[Cause.UNKNOWN] = start - last
    gap[Cause.PROFILER_OVERHEAD] = host.stalled(first, last)
    rest = last - first - gap[Cause.PROFILER_OVERHEAD]
    for cause in HOST_BLOCKS:
        gap[cause] = np.minimum(host.blocked(cause, ops.thread[op], first, np.minimum(last, returned)), rest)
        rest -= gap[cause]
    # Had the host not been blocked while the GPU was still busy, it would have done this much of its work by then.
    before = np.array(
        [host.blocked(cause, ops.thread[op], since[steps], np.minimum(first, ops.issued[op])) for cause in HOST_BLOCKS]
    )
    blocked_in = np.array(HOST_BLOCKS)[before.argmax(0)]
    spare = np.where(final[op], 0, before.max(0))
    gap[blocked_in, each] += np.minimum(rest, spare)
    gap[Cause.HOST_LATE] = np.maximum(rest - spare, 0)
    return gap, blocked_in, np.maximum(spare - rest, 0)
