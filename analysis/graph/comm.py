"""Where the time of each communication operation went."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, lookup, maxima, minima, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM, COMPUTE


@dataclass(frozen=True)
class CommWaits:
    """A row for each communication operation."""

    op: Ints
    known: Mask
    """Whether the other ranks told how long it waited. If not, all its time counts as transfer."""
    wait: Ints
    for_straggler: Ints
    exposed: Ints
    """The transfer with no compute beside it."""
    hideable: Ints
    """As much of that as there is other compute to hide."""


def comm_waits(ops: Operations, start: Ints, end: Ints) -> CommWaits:
    op = np.flatnonzero(ops.category == COMM)
    if not len(op):
        return CommWaits(op, op == NONE, op, op, op, op)
    comm, waiting, length = ops[op], ops.view.waiting, (end - start)[op]
    wait = due = np.full(len(op), NONE)
    if waiting:
        # A batch has a row for each send and receive, and a collective on the copy engines has several operations.
        row, count = lookup(comm.rows, waiting.operation), len(op)
        own = comm.collective[row[row != NONE]]
        wait, due = (
            maxima(own, ns[row != NONE], count, least=NONE)[comm.collective]
            for ns in (waiting.wait_ns, waiting.avoidable_ns)
        )
    selected, known = comm.occurrence != NONE, wait != NONE
    into = start[op] - minima(comm.collective, start[op], len(op))[comm.collective]
    wait, due = (wait - into).clip(0, length), (due - into).clip(0, length)
    transfers = Intervals(comm.device, start[op] + wait, end[op])
    exposed = (length - wait - ops.view.compute.cover(transfers)) * selected

    device, first = groups(ops.device)
    compute = Intervals(ops.device, start, end)[(ops.category == COMPUTE) & (ops.occurrence != NONE)].merged()
    free = compute.without(transfers.merged())
    room = np.bincount(pick(device, lookup(ops.device, free.group)), free.end - free.start, len(first))
    share = np.minimum(room / np.bincount(device[op], exposed, len(first)).clip(1), 1)[device[op]]
    return CommWaits(op, known, wait, due * selected, exposed, np.asarray(exposed * share, np.int64))
