"""Ranges that nest so deeply that each cannot be measured apart. They get the same tally from sums over the whole."""

import numpy as np

from hipstream_trace.analysis.metrics.measure import measure, measure_slices
from hipstream_trace.analysis.metrics.tally import SharedSamples, StepTimes, Tally, combine
from hipstream_trace.analysis.model import slices
from hipstream_trace.analysis.model.columns import NONE, Ints, expand, groups, order_by
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.selection import FOREVER


def measure_deep(work: Operations, first: Ints, stop: Ints) -> Tally:
    """A row for each slice of the work, which is in order of launch."""
    borders, rows = np.unique([0, *first.tolist(), *stop.tolist()]), len(first)
    piece = np.searchsorted(borders, np.arange(len(work)), side="right") - 1
    apart = Operations(work.view, work.rows, work.view.window)
    apart.cell = groups(piece, work.device)[0]
    pieces, (low, high) = measure(apart, piece, len(borders)), np.searchsorted(borders, [first, stop])

    sums = {name: slices.sums(values, low, high) for name, values in pieces.sums.items()}
    gpus = [np.flatnonzero(work.device == device) for device in work.by_gpu()]
    timed = combine([(_of_gpu(work[own], *np.searchsorted(own, [first, stop])), np.arange(rows)) for own in gpus], rows)
    wall = slices.largest(work.end, first, stop) + slices.largest(-work.start, first, stop)
    samples = {
        name: SharedSamples(own.value, own.count, np.arange(rows), *np.searchsorted(own.row, [low, high]))
        for name, own in pieces.samples.items()
    }
    return Tally(rows, sums | timed.sums, timed.peaks | {"wall_ns": wall}, samples, _steps(pieces.steps, low, high))


def _of_gpu(work: Operations, first: Ints, stop: Ints) -> Tally:
    """What does not add up over the pieces, since their work may overlap or share a stream."""
    start, end = -slices.largest(-work.start, first, stop), slices.largest(work.end, first, stop)
    sums, peaks = _running(work, first, stop)
    spans = Intervals(np.full(len(first), work.device[0]), start, end)
    sums |= {"span_ns": end - start, "compute_in_span_ns": work.view.compute.cover(spans)}
    sums |= {"stream_count": _distinct(work.stream, first, stop), "queue_count": _distinct(work.queue, first, stop)}
    return Tally(len(first), sums, peaks)


def _running(work: Operations, first: Ints, stop: Ints) -> tuple[dict[str, Ints], dict[str, Ints]]:
    """From the end of all earlier work to the start of any later, a slice has the GPU to itself, and its times are
    the GPU's. Only the operations that reach out of that stretch are measured for it alone."""
    ended, begun = np.maximum.accumulate(work.end), np.minimum.accumulate(work.start[::-1])[::-1]
    opens = np.append(0, ended)[first]
    closes = np.maximum(np.append(begun, FOREVER)[stop], opens)
    edges, rows = np.unique([0, FOREVER, *opens.tolist(), *closes.tolist()]), len(first)

    window, op = expand(
        np.searchsorted(edges, work.start, side="right") - 1, np.searchsorted(edges, work.end, side="right")
    )
    cut = work[op].cut_to(edges[window], edges[window + 1], cell=window)
    whole, (low, high) = measure(cut, window, len(edges)), np.searchsorted(edges, [opens, closes])
    head = measure_slices(
        work, np.arange(rows), first, np.searchsorted(begun, opens).clip(first, stop), (0 * opens, opens)
    )
    reaching = np.searchsorted(ended, closes, side="right").clip(first, stop)
    tail = measure_slices(work, np.arange(rows), reaching, stop, (closes, np.full(rows, FOREVER)))
    times = [name for name in whole.sums if name.endswith("_ns")]
    return (
        {name: head.sums[name] + slices.sums(whole.sums[name], low, high) + tail.sums[name] for name in times},
        {
            name: np.maximum.reduce([head.peaks[name], slices.largest(values, low, high), tail.peaks[name]])
            for name, values in whole.peaks.items()
        },
    )


def _distinct(ids: Ints, first: Ints, stop: Ints) -> Ints:
    """Counts the operations whose id was last used before their slice."""
    order, after_last_use = order_by(groups(ids)[0]), np.zeros(len(ids), np.int64)
    after_last_use[order[1:]] = (order[:-1] + 1) * (ids[order[1:]] == ids[order[:-1]])
    after_last_use[ids == NONE] = len(ids)
    return slices.count_below(after_last_use, first, stop, np.minimum(first + 1, len(ids)))


def _steps(of_pieces: StepTimes, low: Ints, high: Ints) -> StepTimes:
    """The pieces of one step repeat it, and count once."""
    if not len(of_pieces.key):
        return of_pieces
    new = np.append(True, (np.diff(of_pieces.key) != 0) | (np.diff(of_pieces.time) != 0))
    first, stop = np.searchsorted(of_pieces.row, [low, high])
    runs = np.append(0, np.cumsum(new))
    run, row = expand(np.where(stop > first, runs[np.minimum(first + 1, len(new))] - 1, runs[stop]), runs[stop])
    return StepTimes.of(row, of_pieces.key[new][run], of_pieces.time[new][run])
