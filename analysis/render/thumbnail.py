"""A GPU's timeline, small enough to draw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.metrics.measure import merged_per
from hipstream_trace.analysis.model.columns import NONE, Ints, groups
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM
from hipstream_trace.analysis.model.units import short_name
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import KINDS, kinds_of


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int
    operations: int = 0
    """Up to this many are kept one by one."""


@dataclass(frozen=True)
class Thumbnail:
    """Times count from the process's first GPU operation."""

    device: int
    lanes: str
    """What a row stands for: a stream or a queue."""
    rows: list[str]
    edges: Ints
    kind: NDArray[np.uint8]
    """By row and column: the kind of work that takes most of the time."""
    fill: NDArray[np.uint8]
    """The percentage of the time that is busy, rounded up."""
    kernels_running: Ints
    """By column, the summed running time of kernels; and likewise of streams."""
    streams_running: Ints
    operations: dict[str, Ints] | None
    names: list[str]
    """Indexed by the operations' `name`."""


def thumbnails(view: View, size: Size) -> list[Thumbnail]:
    return [_thumbnail(work, size) for work in Operations.selected(view).by_gpu().values()]


def _thumbnail(work: Operations, size: Size) -> Thumbnail:
    process = work.view.process
    origin, lane, word = process.first_ns, work.lane, "stream" if process.has_streams else "queue"
    row, names = _rows(work, lane, word, size.rows)
    first, span = int(work.start.min()), max(int(work.end.max() - work.start.min()), 1)
    columns = min(size.columns, span)
    edges = np.array([first + span * column // columns for column in range(columns + 1)], np.int64)
    kind = kinds_of(work.category, work.direction)
    cell, column = np.divmod(np.arange(len(names) * len(KINDS) * columns), columns)
    busy = (
        work.intervals.regrouped(row * len(KINDS) + kind)
        .merged()
        .cover(Intervals(cell, edges[column], edges[column + 1]))
    )

    busy = busy.reshape(len(names), len(KINDS), columns)
    fill = np.minimum(np.ceil(100 * busy.sum(1) / np.diff(edges)), 100)

    operations, operation_names = None, []
    if len(work) <= size.operations:
        code, words = work.names()
        name, used = groups(code)
        operations = {
            "row": row,
            "kind": kind,
            "name": name,
            "start": work.start - origin,
            "length": work.end - work.start,
        }
        operation_names = [short_name(words[number], 70) for number in code[used]]
    return Thumbnail(
        device=int(work.device[0]),
        lanes=word,
        rows=names,
        edges=edges - origin,
        kind=busy.argmax(1).astype(np.uint8),
        fill=fill.astype(np.uint8),
        kernels_running=work.intervals[work.category <= COMM].summed_between(edges),
        streams_running=merged_per(work, lane).summed_between(edges),
        operations=operations,
        names=operation_names,
    )


def _rows(work: Operations, lane: Ints, word: str, most: int) -> tuple[Ints, list[str]]:
    """The busiest lanes in order of id, and one row for all the others."""
    number, first = groups(lane)
    busy = work.intervals.regrouped(number).lengths(len(first))
    shown = np.arange(len(first))
    if len(first) > most:
        busiest = np.argsort(-busy, kind="stable")[: most - 1]
        shown = np.sort(busiest[1000 * busy[busiest] >= busy.max()])
    row = np.full(len(first), len(shown))
    row[shown] = np.arange(len(shown))
    names = [f"no {word}" if lane_id == NONE else f"{word} {lane_id}" for lane_id in lane[first[shown]]]
    return row[number], names + [f"{len(first) - len(shown):,} others"] * (len(first) > len(shown))
