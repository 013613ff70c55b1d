"""A GPU's timeline, small enough to draw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.model.columns import NONE, Ints, groups
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import KINDS, kinds_of


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int


@dataclass(frozen=True)
class Thumbnail:
    """Times count from the process's first GPU operation."""

    device: int
    rows: list[str]
    edges: Ints
    kind: NDArray[np.uint8]
    """By row and column: the kind of work that takes most of the time."""
    fill: NDArray[np.uint8]
    """The percentage of the time that is busy, rounded up."""


def thumbnails(view: View, size: Size) -> list[Thumbnail]:
    return [thumbnail(work, size) for work in Operations.selected(view).by_gpu().values()]


def thumbnail(work: Operations, size: Size) -> Thumbnail:
    row, names = rows_of(work, size.rows)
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
    return Thumbnail(
        int(work.device[0]),
        names,
        edges - work.view.process.first_ns,
        busy.argmax(1).astype(np.uint8),
        fill.astype(np.uint8),
    )


def rows_of(work: Operations, most: int) -> tuple[Ints, list[str]]:
    """The busiest lanes in order of id, and one row for all the others."""
    lane, word = work.lane, "stream" if work.view.process.has_streams else "queue"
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
