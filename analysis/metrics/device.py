"""The details of one GPU, beside its metrics."""

from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np

from hipstream_trace.analysis.metrics.lanes import Lanes
from hipstream_trace.analysis.model.columns import NONE, sizes, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM, COPY, DIRECTIONS
from hipstream_trace.analysis.results import (
    CopyTotal,
    Device,
    KernelTotal,
    QueuePair,
    QueueUse,
    StreamPair,
    StreamUse,
)

TOP_KERNELS = 10


def details(work: Operations) -> Callable[[Device], Device]:
    """`work` is one GPU's. The result adds the details to its metrics, which can be measured meanwhile."""
    by_stream = work.view.process.has_streams
    span_ns = int(work.intervals.hulls(work.occurrence).merged().lengths(1)[0])
    kernels = kernel_totals(work)
    return partial(
        msgspec.structs.replace,
        grouped_by="stream" if by_stream else "queue",
        **_of_lanes(work, span_ns),
        queues=_queues(work, span_ns),
        time_at_kernels_ns=_time_at(work.intervals[work.category <= COMM], span_ns),
        copies=_copies(work),
        top_kernels=sorted(kernels, key=lambda kernel: (-kernel.total_ns, kernel.name))[:TOP_KERNELS],
        distinct_kernels=len(kernels),
    )


def kernel_totals(work: Operations) -> list[KernelTotal]:
    (codes, names), is_kernel = work.names(), work.category <= COMM
    counts, times = sizes(codes, len(names), is_kernel), totals(codes, (work.end - work.start) * is_kernel, len(names))
    return [KernelTotal(names[code], int(counts[code]), int(times[code])) for code in np.flatnonzero(counts)]


def _of_lanes(work: Operations, span_ns: int) -> dict[str, object]:
    by_stream, lanes = work.view.process.has_streams, Lanes(work, work.lane)
    pair, together = StreamPair if by_stream else QueuePair, lanes.together()
    return {
        "streams": _streams(work, lanes, together.beyond_the_first().merged(), span_ns),
        "time_at_streams_ns": _time_at(together, span_ns) if by_stream else None,
        "pairs": [pair(ids, overlap_ns) for ids, overlap_ns in lanes.pairs()],
    }


def _streams(work: Operations, lanes: Lanes, crowded: Intervals, span_ns: int) -> list[StreamUse]:
    by_stream = work.view.process.has_streams
    columns = lanes.ids, lanes.operations, lanes.busy_ns, lanes.distinct(work.queue), lanes.shared(crowded)
    return [
        StreamUse(
            stream=lane if by_stream else None,
            queue=msgspec.UNSET if by_stream else lane,
            operations=count,
            busy_ns=busy_ns,
            utilisation=busy_ns / span_ns if span_ns else None,
            queues=queues,
            concurrent_share=share,
            metrics=launches,
        )
        for lane, count, busy_ns, queues, share, launches in zip(*columns, lanes.launches(), strict=True)
    ]


def _queues(work: Operations, span_ns: int) -> list[QueueUse]:
    lanes = Lanes(work, work.queue)
    rows = zip(lanes.ids, lanes.operations, lanes.busy_ns, lanes.distinct(work.stream), strict=True)
    return [
        QueueUse(queue, count, busy_ns, utilisation=busy_ns / span_ns if span_ns else None, streams=streams)
        for queue, count, busy_ns, streams in rows
        if queue is not None
    ]


def _time_at(running: Intervals, span_ns: int) -> list[int]:
    """Item i is the time with exactly i running."""
    times = running.time_at_levels()
    return [span_ns - int(times.sum()), *times.tolist()]


def _copies(work: Operations) -> list[CopyTotal]:
    is_copy, size = work.category == COPY, work.column("bytes")
    everything = work.intervals.regrouped(work.device)
    # Bandwidth takes whole copies: the window may have cut their times, but not their sizes.
    recorded = Intervals(work.cell, work.column("start_ns"), work.column("end_ns"))
    result = []
    for direction in np.unique(work.direction[is_copy]):
        chosen = is_copy & (work.direction == direction)
        union, sized = everything[chosen].merged(), chosen & (size != NONE)
        moving = recorded[sized].merged()
        moving_ns, moved = int((moving.end - moving.start).sum()), int(size[sized].sum())
        result.append(
            CopyTotal(
                direction=None if direction == NONE else DIRECTIONS[direction],
                count=int(chosen.sum()),
                busy_ns=int((union.end - union.start).sum()),
                hidden_ns=work.view.compute.shared_ns(union),
                bytes=moved if (sized == chosen).all() else None,
                bytes_per_second=round(moved * 1e9 / moving_ns) if moving_ns else None,
            )
        )
    return result
