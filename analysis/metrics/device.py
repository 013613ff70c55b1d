"""The details of one GPU, beside its metrics."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from hipstream_trace.analysis.columns import NONE, Ints, labels, totals
from hipstream_trace.analysis.intervals import Intervals
from hipstream_trace.analysis.metrics.lanes import Lanes
from hipstream_trace.analysis.metrics.work import Work
from hipstream_trace.analysis.schema import COMM, COMPUTE, COPY, DIRECTIONS
from hipstream_trace.analysis.selection import View

TOP_KERNELS = 10


def details(view: View, work: Work, rows: Ints, thread: Executor) -> dict[str, Any]:
    """`rows` are this GPU's among the work."""
    everything, work = work, work if len(rows) == len(work) else work[rows]
    span_ns = int(work.intervals.spans(int(work.cell.max()) + 1).sum())
    streams = thread.submit(_streams, work, view.process.has_streams, span_ns)
    queues = Lanes(work, work.queue).rows("queue", span_ns, "streams", work.stream)
    top = sorted(kernel_times(view, everything, rows).items(), key=lambda each: (-each[1][1], each[0]))[:TOP_KERNELS]
    others = {
        "queues": [row for row in queues if row["queue"] is not None],
        "time_at_kernels_ns": _time_at(*work.intervals[work.category <= COMM].levels(), span_ns),
        "copies": _copies(view, work, rows),
        "top_kernels": [{"name": name, "count": count, "total_ns": total} for name, (count, total) in top],
    }
    return streams.result() | others


def _streams(work: Work, by_stream: bool, span_ns: int) -> dict[str, Any]:
    key, lanes = "stream" if by_stream else "queue", Lanes(work, work.stream if by_stream else work.queue)
    shares, time_at_streams = _crowding(lanes, span_ns)
    rows = zip(lanes.rows(key, span_ns, "queues", work.queue), shares, lanes.launches(), strict=True)
    return {
        "grouped_by": key,
        "streams": [
            {"stream": None} | row | {"concurrent_share": share, "metrics": launches} for row, share, launches in rows
        ],
        "time_at_streams_ns": time_at_streams if by_stream else None,
        "pairs": lanes.pairs(f"{key}s"),
    }


def kernel_times(view: View, work: Work, rows: Ints) -> dict[str, tuple[int, int]]:
    """By name: how many ran, and for how long together."""
    code, names = labels(view.recording.operations["name"])
    rows = rows[work.category[rows] <= COMM]
    code = view.chosen(code)[rows]
    counts, times = np.bincount(code, minlength=len(names)), totals(code, (work.end - work.start)[rows], len(names))
    return {names[each]: (int(counts[each]), int(times[each])) for each in np.flatnonzero(counts)}


def _crowding(lanes: Lanes, span_ns: int) -> tuple[list[float | None], list[int]]:
    stretches, level = lanes.levels()
    return lanes.shared(stretches[level > 1]), _time_at(stretches, level, span_ns)


def _time_at(stretches: Intervals, level: Ints, span_ns: int) -> list[int]:
    """Item i is the time with exactly i running."""
    times = stretches.regrouped(level).lengths(int(level.max(initial=0)) + 1)
    return [span_ns - int(times.sum()), *times[1:].tolist()]


def _copies(view: View, work: Work, rows: Ints) -> list[dict[str, Any]]:
    is_copy, size = work.category == COPY, view.column("bytes")[rows]
    compute = work.intervals[work.category == COMPUTE].merged()
    # Bandwidth takes whole copies: the window may have cut their times, but not their sizes.
    recorded = Intervals(work.cell, view.column("start_ns")[rows], view.column("end_ns")[rows])
    result = []
    for direction in np.unique(work.direction[is_copy]):
        chosen = is_copy & (work.direction == direction)
        union, sized = work.intervals[chosen].merged(), chosen & (size != NONE)
        moving = recorded[sized].merged()
        moving_ns, moved = int((moving.end - moving.start).sum()), int(size[sized].sum())
        result.append(
            {
                "direction": None if direction == NONE else DIRECTIONS[direction],
                "count": int(chosen.sum()),
                "busy_ns": int((union.end - union.start).sum()),
                "hidden_ns": compute.shared_ns(union),
                "bytes": moved if (sized == chosen).all() else None,
                "bytes_per_second": round(moved * 1e9 / moving_ns) if moving_ns else None,
            }
        )
    return result
