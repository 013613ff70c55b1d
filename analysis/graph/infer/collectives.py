"""Dividing the time of each communication operation, with what the other ranks told of its waits."""

import numpy as np

from hipstream_trace.analysis.graph.collectives import Collectives
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, ints, lookup, maxima, minima, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM, COMPUTE


def measure_collectives(work: Work, operations: Operations) -> Collectives:
    op, view = np.flatnonzero(work.category == COMM), operations.view
    culprit = view.waiting.culprit if view.waiting else None
    if not len(op):
        return Collectives(op, op, op == NONE, op, op, op, op == NONE, culprit)
    collective, length, selected = operations[op].collective, work.length[op], work.selected[op]
    wait = due = np.full(len(op), NONE)
    if view.waiting:
        # A batch has a row for each send and receive, and a collective on the copy engines has several operations.
        row = lookup(work.id[op], view.waiting.operation)
        wait, due = (
            maxima(collective[row[row != NONE]], ns[row != NONE], len(op), least=NONE)[collective]
            for ns in (view.waiting.wait_ns, view.waiting.avoidable_ns)
        )
    known, into = wait != NONE, work.start[op] - minima(collective, work.start[op], len(op))[collective]
    wait, due = (wait - into).clip(0, length), (due - into).clip(0, length)
    transfers = Intervals(work.device[op], work.start[op] + wait, work.end[op])
    exposed = (length - wait - view.compute.cover(transfers)) * selected

    gpus, gpu = int(work.gpu.max()) + 1, work.gpu[op]
    compute = Intervals(work.gpu, work.start, work.end)[(work.category == COMPUTE) & work.selected].merged()
    free_ns = compute.without(transfers.regrouped(gpu).merged()).lengths(gpus)
    share = np.minimum(free_ns / np.bincount(gpu, exposed, gpus).clip(1), 1)[gpu]

    messages = view.recording.messages
    size = pick(ints(messages["bytes"]), lookup(ints(messages["collective_id"]), work.collective_id[op]))
    tiny = (size != NONE) & (size <= thresholds.TINY_TRANSFER_BYTES)
    return Collectives(op, length, known, wait, due * selected, np.asarray(exposed * share, np.int64), tiny, culprit)
