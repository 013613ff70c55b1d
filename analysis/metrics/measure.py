"""From operations to a tally."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from hipstream_trace.analysis.metrics.steps import step_times
from hipstream_trace.analysis.metrics.tally import Samples, Tally, combine
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    at,
    compact,
    distinct_rows,
    expand,
    groups,
    maxima,
    sizes,
    totals,
)
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM, COMPUTE, COPY, D2H, H2D, MEMSET

# An operation counts once for each slice that holds it, so a few rows are measured at a time.
_OPERATIONS_AT_ONCE = 1_000_000


def measure(work: Operations, row: Ints, rows: int) -> Tally:
    """`row` says where each operation counts. A cell lies within one row."""
    in_cell = distinct_rows(work.cell)
    cells = int(work.cell[in_cell].max(initial=-1)) + 1
    row_of_cell, device_of_cell = np.zeros((2, cells), np.int64)
    row_of_cell[work.cell[in_cell]], device_of_cell[work.cell[in_cell]] = row[in_cell], work.device[in_cell]

    def beside_compute(intervals: Intervals) -> Ints:
        covered = work.view.compute.cover(intervals.regrouped(at(device_of_cell, intervals.group)))
        return totals(at(row_of_cell, intervals.group), covered, rows)

    def length(intervals: Intervals) -> Ints:
        return totals(row_of_cell, intervals.lengths(cells), rows)

    def distinct(ids: Ints) -> Ints:
        first = distinct_rows(row, work.device, ids)
        return sizes(row[first], rows, ids[first] != NONE)

    def of_lanes(name: str, lanes: Intervals) -> None:
        sums[f"every_{name}_ns"], sums[f"any_{name}_ns"] = length(lanes), length(lanes.merged())
        peaks[f"peak_{name}s"] = maxima(row_of_cell, lanes.peaks(cells), rows)

    everything, is_kernel, is_copy = work.intervals, work.category <= COMM, work.category == COPY
    spans = everything.hulls(work.occurrence).merged()
    compute_in_span = beside_compute(spans)
    is_whole = work.rows is work.view.rows and not work.view.selection.narrows
    peaks = {"wall_ns": length(spans) if len(np.unique(row_of_cell)) == cells else wall_times(work, row, rows)}
    sums = {
        "kernel_count": sizes(row, rows, is_kernel),
        "copy_count": sizes(row, rows, is_copy),
        "memset_count": sizes(row, rows, work.category == MEMSET),
        "stream_count": distinct(work.stream),
        "queue_count": distinct(work.queue),
        "without_stream": sizes(row, rows, work.stream == NONE),
        "without_queues": sizes(row, rows) * (not work.view.process.has_queues),
        "span_ns": length(spans),
        "compute_in_span_ns": compute_in_span,
        "compute_ns": compute_in_span if is_whole else length(everything[work.category == COMPUTE].merged()),
        "undirected_ns": length(everything[is_copy & (work.direction == NONE)].merged()),
    }
    of_lanes("kernel", everything[is_kernel].uncrossed())
    of_lanes("stream", merged_per(work, work.stream).uncrossed())
    sums["busy_ns"] = sums["any_stream_ns"]
    classes = {
        "copy": is_copy,
        "comm": work.category == COMM,
        "h2d": work.direction == H2D,
        "d2h": work.direction == D2H,
    }
    for name, chosen in classes.items():
        union = everything[chosen].merged()
        sums[f"{name}_ns"] = length(union)
        sums[f"{name}_hidden_ns"] = beside_compute(union)
    return Tally(rows, sums, peaks, launch_samples(work, row), step_times(work, row))


def wall_times(work: Operations, row: Ints, rows: int) -> Ints:
    """From the first start to the last end on any of a row's GPUs, with the occurrences taken together."""
    return Intervals(row, work.start, work.end).hulls(work.occurrence).merged().lengths(rows)


def measure_gpus(work: Operations, row: Ints, rows: int) -> tuple[Tally, Tally]:
    """The selected work: a row for each GPU, and the process as a whole."""
    gpus, view = measure(work, row, rows), work.view
    if len(view.skipped):  # a GPU that still runs a skipped step's work is not idle
        running = Operations(view, np.union1d(view.rows, view.skipped), view.window)
        spans = Intervals(work.device, work.start, work.end).hulls(work.occurrence).merged()
        busy = Intervals(running.device, running.start, running.end).merged().cover(spans)
        gpus = replace(gpus, sums=gpus.sums | {"busy_ns": totals(groups(spans.group)[0], busy, rows)})
    total = gpus.pooled()
    if rows > 1:
        total = replace(total, peaks=total.peaks | {"wall_ns": wall_times(work, np.zeros_like(row), 1)})
    return gpus, total


def measure_slices(
    work: Operations, row: Ints, first: Ints, stop: Ints, windows: tuple[Ints, Ints] | None = None
) -> Tally:
    """Each slice of the work is an occurrence of its row, and may have a window. The rows are in order."""
    counts = totals(row, stop - first, int(row.max(initial=-1)) + 1)
    borders = np.flatnonzero(np.diff((np.cumsum(counts) - counts) // _OPERATIONS_AT_ONCE)) + 1
    parts = []
    for low, high in pairwise([0, *borders.tolist(), len(counts)]):
        batch = slice(*np.searchsorted(row, [low, high]))
        member, occurrence = expand(first[batch], stop[batch])
        inside, own = work[member], row[batch][occurrence] - low
        inside.cell = groups(own, inside.device)[0]
        if windows:
            inside = inside.cut_to(windows[0][batch][occurrence], windows[1][batch][occurrence], inside.cell)
        inside.occurrence = groups(occurrence, inside.occurrence)[0]
        parts.append((measure(inside, own, high - low), np.arange(low, high)))
    return parts[0][0] if len(parts) == 1 else combine(parts, len(counts))


def merged_per(work: Operations, lane: Ints) -> Intervals:
    """Each lane's busy time, grouped by cell: lanes overlap each other, but none overlaps itself."""
    number, first = groups(work.cell, lane)
    merged = work.intervals.regrouped(number).merged()
    return merged.regrouped(at(compact(work.cell[first]), merged.group))


def launch_samples(work: Operations, row: Ints) -> dict[str, Samples]:
    launched, row = work[work.has_launch], at(row, work.has_launch)
    idle, once = launched.column("launched_idle") == 1, groups(row, launched.call)[1]
    delay = launched.start - launched.call_start
    ready = np.maximum(launched.call_start, launched.column("stream_free_ns"))
    return {
        "launch_latency": Samples.of(row[idle], delay[idle]),
        "launch_delay": Samples.of(row, delay),
        "ready_wait": Samples.of(row, np.maximum(launched.start - ready, 0)),
        "launch_call": Samples.of(row[once], (launched.call_end - launched.call_start)[once]),
    }
