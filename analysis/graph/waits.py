"""Which GPU work each call waits for, or would wait for, had that not ended already."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Numbers, pick
from hipstream_trace.analysis.model.neighbours import following, nearest


@dataclass(frozen=True)
class Waits:
    """Each array has a value for each call."""

    op: Numbers
    """The call waits for this operation, and so for all before it on its stream. NONE if there is no one such."""
    whole_gpu: Mask
    for_own_work: Mask
    """True for a blocking copy, and for a launch that returns only once its work has ended."""
    returns_early: Mask
    """True if the operation's start is enough: a pageable upload returns once its last piece is on its way."""
    allocates: Mask
    """True for an allocation or a free, which is slow even where it waits for nothing."""
    cause: Numbers
    """What the call is blamed as, if it blocks."""
    inferred: Mask

    @cached_property
    def waiting(self) -> Mask:
        return np.asarray(self.whole_gpu | (self.op != NONE))


def awaited(calls: Calls, waits: Waits, active: Mask, stream: Ints | None = None) -> tuple[Ints, Ints]:
    """Pairs of an operation and an active call that waits for it. `stream` is given if an edit has moved work."""
    work = calls.work
    after = work.after if stream is None else following(stream)
    draining = np.flatnonzero(active & waits.whole_gpu)
    launched_by_then = np.searchsorted(work.launched, calls.start[draining])
    border = np.repeat(launched_by_then, np.diff(launched_by_then, prepend=0))
    ops = np.flatnonzero((after[: len(border)] == NONE) | (after[: len(border)] >= border))
    further = [(ops, draining[np.searchsorted(launched_by_then, ops, side="right")])]
    for_one = np.flatnonzero(active & (waits.op != NONE))
    if stream is not None:  # a wait for a stream now waits for all the streams that were made of it
        synchronizes = for_one[waits.cause[for_one] == Cause.HOST_SYNC]
        further.append(_parted_from_their_wait(work, waits.op[synchronizes], synchronizes, after))
    op, call = map(np.concatenate, zip(*further, strict=True))
    allowed = could_have_waited(calls, op, call)
    return np.append(op[allowed], waits.op[for_one]), np.append(call[allowed], for_one)


def could_have_waited(calls: Calls, op: Ints, call: Ints) -> Mask:
    """True where the recorded times allow that the call waited for the operation's end."""
    work, returned, ended = calls.work, calls.end[call], calls.work.end[op]
    allowed = (op != NONE) & (work.launched[op] < returned) & (ended <= returned + thresholds.CLOCK_TOLERANCE_NS)
    # Nor may anything have started by then that was launched after the return.
    doubtful = np.flatnonzero(allowed & (ended > returned - work.longest_lead))
    allowed[doubtful] = ended[doubtful] <= work.first_start_after(returned[doubtful])
    return np.asarray(allowed)


def _parted_from_their_wait(work: Work, op: Ints, call: Ints, after: Ints) -> tuple[Ints, Ints]:
    """The operations that the first wait for their stream no longer covers, now that `after` follows them."""
    first_wait = np.full(len(work), NONE)
    first_wait[op[::-1]] = call[::-1]
    ops = np.flatnonzero(after != work.after)
    asked = np.append(ops, after[ops])
    waited_for = nearest(np.where(first_wait == NONE, NONE, work.stream), pick(work.stream, asked), asked, forward=True)
    own, of_next = np.split(pick(first_wait, waited_for), 2)
    parted = (own != NONE) & (own != of_next)
    return ops[parted], own[parted]
