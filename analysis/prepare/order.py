"""What precedes each operation on its stream: the skew rule, and whether it was launched into an idle stream."""

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, compact, constant, distinct_rows, groups, ints, matches
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import CATEGORIES, COMM, Recording, with_columns

SKEW_NS = 1_000


def add_stream_order(recording: Recording) -> None:
    operations = recording.operations
    device, stream, queue = (compact(ints(operations[name])) for name in ("device", "stream", "queue"))
    if not stream.any() and _several_queues_on_a_gpu(device, queue):
        recording.process.warn("stream_ids_all_zero", len(operations))
        stream = constant(NONE, len(operations))
        operations = with_columns(operations, stream=stream)
    else:
        recording.process.warn("stream_ids_missing", operations["stream"].null_count)
    start, end = ints(operations["start_ns"]), ints(operations["end_ns"])

    in_queue, queues = groups(device, stream, queue)
    earlier = Intervals(in_queue, start, end).reach_of_earlier()
    early = earlier - start
    skewed = np.flatnonzero((early > 0) & (early <= SKEW_NS) & ((stream != NONE) | (queue != NONE)))
    recording.process.warn("timestamp_skew", len(skewed))
    skew = np.zeros(len(operations), np.int64)
    skew[skewed] = np.minimum(early[skewed], end[skewed] - start[skewed])
    del early

    recording.process.has_streams = bool((stream != NONE).any())
    recording.process.has_queues = bool((queue != NONE).any())
    lane = stream if recording.process.has_streams else queue
    # Only on a stream that used several queues is there more to wait for.
    of_queue, stream_free = groups(device[queues], lane[queues])[0], earlier
    rows = np.flatnonzero((np.bincount(of_queue) > 1)[of_queue][in_queue])
    stream_free[rows] = Intervals(of_queue[in_queue[rows]], start[rows], end[rows]).reach_of_earlier()
    del in_queue
    stream_free[lane == NONE] = NONE
    call, call_start = ints(operations["call_id"]), ints(operations["call_start_ns"])
    launched = np.flatnonzero(matches(operations["category"], CATEGORIES[: COMM + 1].__contains__) & (call != NONE))
    first_of_call = np.zeros(len(operations), np.bool_)
    first_of_call[launched[groups(call[launched])[1]]] = True
    recording.operations = with_columns(
        operations,
        skew_ns=skew,
        stream_free_ns=stream_free,
        launched_idle=first_of_call & (stream_free <= call_start),
    )


def _several_queues_on_a_gpu(device: Ints, queue: Ints) -> bool:
    rows = distinct_rows(device, queue)
    rows = rows[queue[rows] != NONE]
    return len(rows) > len(set(device[rows].tolist()))
