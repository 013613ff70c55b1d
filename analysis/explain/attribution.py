"""The one account of a GPU's time. Lanes draw its rows, and tables, findings and verdicts sum them.

The rows tile the GPU's span, along the recorded critical path. A row's *activity* is what ran or waited then. Its
*blame* is the cause whose removal takes the row off the path, and otherwise the activity itself. So a kernel that could
have run beside a copy, but for a synchronize, has the activity `compute` and the blame `host_sync`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.critical_path import PARTS, WORK, CriticalPath
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, expand, search, totals
from hipstream_trace.analysis.model.intervals import Intervals


@dataclass(frozen=True)
class Activity:
    """A critical path, on which time that the GPU's work hides counts as that work's. The rows are in time order."""

    start: Ints
    end: Ints
    node: Numbers
    part: Numbers
    leads_to: Numbers

    def totals(self) -> Ints:
        return totals(self.part, self.end - self.start, len(PARTS))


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
    hideable = np.flatnonzero(path.hideable)
    first, stop = np.zeros(len(path.start), np.int64), np.ones(len(path.start), np.int64)
    first[hideable] = search(borders, path.start[hideable], "right") - 1
    stop[hideable] = search(borders, path.end[hideable])
    stretch, piece = expand(first, stop)
    start, end, part = path.start[piece], path.end[piece], path.part[piece]
    cut = np.flatnonzero(path.hideable[piece])
    stretch = stretch[cut]
    start[cut], end[cut] = np.maximum(start[cut], borders[stretch]), np.minimum(end[cut], borders[stretch + 1])
    part[cut] = np.where(running[stretch] == NONE, part[cut], running[stretch])
    return Activity(start, end, path.node[piece], part, path.leads_to[piece])


def _running(timing: Timing, device: int) -> tuple[Ints, Numbers]:
    """Borders that cut all time into stretches, and the first of KINDS that runs in each, as a part; or NONE."""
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
    recorded: Activity, fixed: Activity, lost_ns: Mapping[Cause, int], suspects: Mapping[Cause, Mask]
) -> Attribution:
    """Gives each cause as much time as it has lost, from the rows that fit it best. `fixed` is the path without the
    avoidable causes, and `suspects` marks the nodes of the operations that each cause made wait."""
    staying_ns, free_ns, owed = _staying(recorded, fixed), recorded.end - recorded.start, dict(lost_ns)
    is_wait, taken = recorded.part < WORK, []

    def claims() -> Iterator[tuple[Cause, Mask | bool, bool]]:
        """Each is a cause, the rows that it may take, and whether it may take only time that leaves the path."""
        yield from ((cause, recorded.part == cause, False) for cause in owed if owed[cause])
        yield from (
            (cause, suspects[cause].take(recorded.node, mode="clip"), cause.avoidable)
            for cause in suspects
            if owed[cause]
        )
        yield from ((cause, recorded.leads_to == cause, True) for cause in owed if owed[cause])
        for rows, only_leaving in ((is_wait, True), (True, True), (is_wait, False), (True, False)):
            yield from ((cause, rows, only_leaving) for cause in owed if owed[cause])

    for cause, fitting, only_leaving in claims():
        offered = free_ns - staying_ns if only_leaving else free_ns
        rows = np.flatnonzero(fitting & (offered > 0))
        ns = _spread(owed[cause], offered[rows])
        rows, ns = rows[ns > 0], ns[ns > 0]
        taken.append((rows, recorded.end[rows] - free_ns[rows], ns, np.full(len(rows), cause, np.int8)))
        free_ns[rows] -= ns
        owed[cause] -= int(ns.sum())
    # A wait that no cause has lost stays under every fix, so it is the usual gap between operations.
    rows = np.flatnonzero(free_ns)
    taken.append(
        (
            rows,
            recorded.end[rows] - free_ns[rows],
            free_ns[rows],
            np.where(is_wait, np.int8(Cause.DISPATCH), recorded.part)[rows],
        )
    )
    row, start, ns, blame = map(np.concatenate, zip(*taken, strict=True))
    order = np.argsort(start, kind="stable")
    row, start = row[order], start[order]
    return Attribution(start, start + ns[order], recorded.node[row], recorded.part[row], blame[order])


def _staying(recorded: Activity, fixed: Activity) -> Ints:
    """How much of each recorded row is still on the fixed path. Other work of its kind may stand in for a row there."""
    length, nodes = recorded.end - recorded.start, int(max(recorded.node.max(initial=0), fixed.node.max(initial=0))) + 1
    share = totals(fixed.node, fixed.end - fixed.start, nodes) / totals(recorded.node, length, nodes).clip(1)
    staying_ns = np.asarray(length * share.clip(max=1)[recorded.node], np.int64)
    replaced = fixed.totals() - totals(recorded.part, staying_ns, len(PARTS))
    for part in WORK + np.flatnonzero(replaced[WORK:] > 0):
        rows = np.flatnonzero(recorded.part == part)
        staying_ns[rows] += _spread(int(replaced[part]), length[rows] - staying_ns[rows])
    return staying_ns


def _spread(wanted_ns: int, offered_ns: Ints) -> Ints:
    """Takes the same share of each offer, in whole nanoseconds that add up exactly."""
    if (total := int(offered_ns.sum())) <= wanted_ns:
        return offered_ns
    reached = np.asarray(np.cumsum(offered_ns) * (wanted_ns / total), np.int64)
    reached[-1] = wanted_ns
    return np.minimum(np.diff(reached, prepend=0), offered_ns)
