"""The one account of a GPU's time. Lanes draw its rows, and tables, findings and verdicts sum them.

The rows tile the GPU's span, along the recorded critical path. A row's *activity* is what ran or waited then. Its
*blame* is the cause whose removal takes the row off the path, and otherwise the activity itself. So a kernel that could
have run beside a copy, but for a synchronize, has the activity `compute` and the blame `host_sync`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.graph.critical_path import PARTS, WORK, CriticalPath
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, pick, search, totals
from hipstream_trace.analysis.model.intervals import Intervals


@dataclass(frozen=True)
class Activity:
    """A critical path as rows in time order, with the columns of CriticalPath. Here, host time during which the GPU
    runs some work counts as that work."""

    start: Ints
    end: Ints
    node: Numbers
    part: Numbers
    leads_to: Numbers

    @cached_property
    def by_part(self) -> Ints:
        """The time in each of PARTS."""
        return totals(self.part, self.end - self.start, len(PARTS))


class PathTotals(NamedTuple):
    """A path's time, summed by its place in PARTS, and by the node at which each row ends."""

    by_part: Ints
    by_node: Ints


@dataclass(frozen=True)
class Attribution:
    """The rows are in time order. `activity` and `blame` are places in PARTS."""

    start_ns: Ints
    end_ns: Ints
    node: Numbers
    activity: Numbers
    blame: Numbers

    def totals(self, column: Numbers) -> Ints:
        """The time in each of PARTS, by activity or by blame."""
        return totals(column, self.end_ns - self.start_ns, len(PARTS))

    def lane(self) -> Intervals:
        """The rows grouped by blame, with neighbours of one blame joined."""
        return Intervals(self.blame.astype(np.int64), self.start_ns, self.end_ns).joined_in_a_row()


def find_activity(path: CriticalPath, timing: Timing, device: int) -> Activity:
    borders, running = _running(timing, device)
    piece = search(path.start, borders, "right") - 1
    cuts = (piece != NONE) & (borders > pick(path.start, piece)) & (borders < pick(path.end, piece))
    cuts[cuts] = path.hideable[piece[cuts]]
    piece, time = piece[cuts], borders[cuts]
    start, end = np.insert(path.start, piece + 1, time), np.insert(path.end, piece, time)
    node, part, leads_to = (np.insert(column, piece, column[piece]) for column in (path.node, path.part, path.leads_to))
    hideable = np.insert(path.hideable, piece, True)
    hidden_by = np.repeat(running, np.diff(search(start, borders)))
    return Activity(start, end, node, np.where(hideable & (hidden_by != NONE), hidden_by, part), leads_to)


def _running(timing: Timing, device: int) -> tuple[Ints, Numbers]:
    """Cuts all time wherever the running work changes. Returns the borders, and for each stretch its work's place in
    PARTS, or NONE if the GPU is idle. Where several kinds run, the first of KINDS counts."""
    work, everything = timing.graph.work, Intervals.ungrouped(timing.start, timing.end)
    mine, parts, busy = work.device == device, [], everything[np.zeros(0, np.int64)]
    for kind in np.flatnonzero(np.bincount(work.work_kind[mine])):
        own = everything[mine & (work.work_kind == kind)].merged().without(busy)
        parts.append(own.regrouped(np.full(len(own), WORK + kind)))
        busy = Intervals.join([busy, own]).as_one_group().merged()
    stretches = Intervals.join(parts)
    stretches = stretches[stretches.end > stretches.start]
    stretches = stretches[np.argsort(stretches.start, kind="stable")]
    borders = np.concatenate([[NEVER], np.column_stack([stretches.start, stretches.end]).ravel(), [-NEVER]])
    running = np.append(NONE, np.column_stack([stretches.group, np.full(len(stretches), NONE)])).astype(np.int8)
    lasts = borders[1:] > borders[:-1]
    return borders[np.append(lasts, True)], running[lasts]


def attribute(
    recorded: Activity, staying_ns: Ints, lost_ns: Mapping[Cause, int], suspects: Mapping[Cause, Mask]
) -> Attribution:
    """Blames `lost_ns[cause]` of the path on each cause. A cause takes its own waits first, then the operations that it
    delayed, whose nodes `suspects` marks, then the rows that lead up to its waits, and last any row.

    `staying_ns` is the part of each row that no fix takes off the path. It is taken only if nothing else is left.
    """
    return _divided(recorded, *_taken(recorded, staying_ns, lost_ns, suspects))


class _Taken(NamedTuple):
    cause: Cause
    rows: Numbers
    ns: Ints


def _taken(
    recorded: Activity, staying_ns: Ints, lost_ns: Mapping[Cause, int], suspects: Mapping[Cause, Mask]
) -> tuple[list[_Taken], Mask]:
    """Returns what the causes take from the rows, and which rows have time left."""
    free_ns, owed, is_wait = recorded.end - recorded.start, dict(lost_ns), recorded.part < WORK

    def claims() -> Iterator[tuple[Cause, Mask | bool, bool]]:
        """Yields a cause, the rows that it may take, and whether only their removable time. The best fit is first."""
        yield from ((cause, recorded.part == cause, False) for cause in owed if owed[cause])
        for cause in filter(owed.get, suspects):
            yield cause, suspects[cause].take(recorded.node, mode="clip"), cause.avoidable
        yield from ((cause, recorded.leads_to == cause, True) for cause in owed if owed[cause])
        for rows, only_leaving in ((is_wait, True), (True, True), (is_wait, False), (True, False)):
            yield from ((cause, rows, only_leaving) for cause in owed if owed[cause])

    taken = []
    for cause, fitting, only_leaving in claims():
        rows = np.flatnonzero(fitting & (free_ns > (staying_ns if only_leaving else 0)))
        ns = _spread(owed[cause], free_ns[rows] - (staying_ns[rows] if only_leaving else 0))
        free_ns[rows] -= ns
        owed[cause] -= int(ns.sum())
        taken.append(_Taken(cause, rows[ns > 0].astype(np.int32), ns[ns > 0]))
    return taken, free_ns > 0


def _divided(recorded: Activity, taken: list[_Taken], has_rest: Mask) -> Attribution:
    """Cuts each row into the pieces that the causes took from it, in their order, and then its rest."""
    pieces = has_rest.astype(np.int8)
    for claim in taken:
        pieces[claim.rows] += 1
    start, end, node, activity = (
        np.repeat(column, pieces) for column in (recorded.start, recorded.end, recorded.node, recorded.part)
    )
    # Waiting time that no cause took survives every fix, so it counts as the usual gap between operations.
    blame, last = np.where(activity < WORK, np.int8(Cause.DISPATCH), activity), np.cumsum(pieces, dtype=np.int32)
    for cause, rows, ns in taken:
        place = last[rows] - pieces[rows]
        blame[place], end[place] = cause, start[place] + ns
        pieces[rows] -= 1
        place = place[pieces[rows] > 0]
        start[place + 1] = end[place]
    return Attribution(start, end, node, activity, blame)


def left_after_fixes(recorded: Activity, after_fixes: PathTotals) -> Ints:
    """Returns each row's time that is still on the path after the fixes, or that other work of its kind replaces."""
    length = recorded.end - recorded.start
    share = after_fixes.by_node / totals(recorded.node, length, len(after_fixes.by_node)).clip(1)
    staying_ns = np.asarray(length * share.clip(max=1, out=share)[recorded.node], np.int64)
    replaced = after_fixes.by_part - totals(recorded.part, staying_ns, len(PARTS))
    for part in WORK + np.flatnonzero(replaced[WORK:] > 0):
        rows = np.flatnonzero(recorded.part == part)
        staying_ns[rows] += _spread(int(replaced[part]), length[rows] - staying_ns[rows])
    return staying_ns


def _spread(wanted_ns: int, offered_ns: Ints) -> Ints:
    """Splits the wanted time over the rows in proportion to their offers, and takes no more than a row offers."""
    if (total := int(offered_ns.sum())) <= wanted_ns:
        return offered_ns
    reached = np.asarray(np.cumsum(offered_ns) * (wanted_ns / total), np.int64)
    reached[-1] = wanted_ns
    return np.minimum(np.diff(reached, prepend=0), offered_ns)
