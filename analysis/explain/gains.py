"""What the wall time would gain if the kernels of one row of a breakdown were well tuned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.graph.edits.durations import scaled
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.metrics.breakdown.grouping import Key
from hipstream_trace.analysis.metrics.breakdown.rows import ProcessRows, as_row, combined
from hipstream_trace.analysis.model.columns import NONE, Ints, lookup, pick
from hipstream_trace.analysis.results import BreakdownRow

_MOST_REPLAYED = 1_000_000
"""Each row takes a replay. They stop after so many operations in all, unless that leaves fewer than `least` rows."""


@dataclass(frozen=True)
class Walls:
    """The wall times of a process that waits for no other, or of a job."""

    baseline_ns: int
    tuned_ns: dict[Key, int | None]
    """For each row that could be faster. None if it was not replayed."""


def replay_rows(scenarios: Scenarios, rows: Mapping[str, ProcessRows], least: int, *, more: bool = False) -> Walls:
    """`rows` are by each process's source. Those that could save most come first."""
    savings = {key: sums.amounts["saving_ns"] for key, sums in combined(rows.values()).items()}
    keys = sorted(filter(savings.__getitem__, savings), key=savings.__getitem__, reverse=True)
    numbers = {key: number for number, key in enumerate(keys)}
    targets = [_targets(one.graph, rows.get(one.process.source), numbers) for one in scenarios.subjects]
    count = max(least, more * _MOST_REPLAYED // sum(len(one.graph.work) for one in scenarios.subjects))
    tuned = {
        key: scenarios.wall_after([partial(_tuned, *own, numbers[key]) for own in targets]) for key in keys[:count]
    }
    return Walls(scenarios.baseline_ns, {key: tuned.get(key) for key in keys})


def with_gains(parts: Sequence[ProcessRows], walls: Sequence[Walls]) -> list[BreakdownRow]:
    """Without `walls`, no gain is known."""
    sums = combined(parts)
    total_ns = sum(own.amounts["time_ns"] for own in sums.values())
    return [as_row(key, own, total_ns, _gain_ns(key, walls)) for key, own in sums.items()]


def _gain_ns(key: Key, walls: Sequence[Walls]) -> int | None:
    after = [one.tuned_ns.get(key, one.baseline_ns) for one in walls]
    if not walls or None in after:
        return None
    return max(max(one.baseline_ns for one in walls) - max(ns or 0 for ns in after), 0)


def _targets(graph: Graph, rows: ProcessRows | None, numbers: dict[Key, int]) -> tuple[Ints, Ints]:
    """For each operation of the graph, the number of its row and the time that it could take."""
    if not rows:
        return np.full(len(graph.work), NONE), np.full(len(graph.work), NONE)
    place, number = (
        lookup(rows.slack.id, graph.work.id),
        np.array([numbers.get(key, NONE) for key in rows.sums], np.int64),
    )
    return pick(number[rows.slack.row], place), pick(rows.slack.reachable_ns, place)


def _tuned(row: Ints, reachable_ns: Ints, chosen: int, graph: Graph) -> Graph:
    """A kernel's effort is its time with the GPU to itself, which is what a roofline bounds."""
    return scaled(graph, row == chosen, (reachable_ns * float(WHOLE) / graph.resources.effort.clip(1)).clip(0, 1))
