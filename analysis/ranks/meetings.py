"""Where ranks without GPU collectives meet on their hosts, as under MPI. Those calls are not in the trace.

At such a place the GPUs run dry at different times, and yet all the hosts launch again at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from hashlib import blake2b

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.collectives import BARRIER
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, places_in, split
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.clocks import first_on_its_host
from hipstream_trace.analysis.ranks.members import Member, Rows
from hipstream_trace.analysis.ranks.own_time import CAUSES, OwnTime


@dataclass(frozen=True)
class Restarts:
    """The launches onto an idle GPU, in a process that has one GPU."""

    device: int
    operation: Ints
    site: Ints
    """Stands for the operation's name, in all processes."""
    nth: Ints
    """How many of that name were launched before."""
    dry: Ints
    launched: Ints
    selected: Ints
    step: Ints
    busy_ns: int
    span: tuple[int, int]
    window: tuple[int, int]


def restarts(view: View) -> Restarts | None:
    if view.communicates or not view.has_peers or len(view.process.devices) != 1 or not len(view.rows):
        return None
    ops, work = Operations.on_gpu(view, view.process.devices[0]), Operations.selected(view)
    (name, names), dry = ops.names(), np.maximum.accumulate(np.append(NONE, ops.end[:-1]))
    rows = np.flatnonzero((dry != NONE) & (ops.call_start > dry))
    digests = [int.from_bytes(blake2b(word.encode(), digest_size=7).digest()) for word in names]
    return Restarts(
        device=view.process.devices[0],
        operation=ops.rows[rows],
        site=np.array(digests, np.int64)[name[rows]],
        nth=places_in(name)[rows],
        dry=dry[rows],
        launched=ops.call_start[rows],
        selected=np.asarray(ops.occurrence[rows] != NONE, np.int64),
        step=ops.step[rows],
        busy_ns=int(Intervals.ungrouped(work.start, work.end).merged().lengths(1)[0]),
        span=(int(work.start.min()), int(work.end.max())),
        window=view.window,
    )


def find_meetings(ranks: Sequence[Restarts], processes: Sequence[Process]) -> list[Member]:
    """Gives a member for each rank, whose rows are the meetings; or none if the ranks are not seen to meet."""
    if len(ranks) < 2 or not all(len(rank.site) for rank in ranks):
        return []
    site, nth, dry, launched = (
        np.concatenate([getattr(rank, name) for rank in ranks]) for name in ("site", "nth", "dry", "launched")
    )
    key = groups(site, nth)[0]
    shared = np.flatnonzero(np.bincount(key)[key] == len(ranks))
    # The table has a line for each launch that all the ranks made, and a column for each rank.
    table = shared[np.argsort(key[shared], kind="stable")].reshape(-1, len(ranks))
    sites = split(np.arange(len(table)), groups(site[table[:, 0]])[0]) if len(table) else []
    if not (repeated := [lines for lines in sites if len(lines) >= thresholds.FEWEST_MEETINGS]):
        return []
    idlest = table[max(repeated, key=lambda lines: (launched - dry)[table[lines]].sum())]
    offset = np.median(launched[idlest] - launched[idlest[:, :1]], axis=0).astype(np.int64)
    # On one clock, processes that launch at different times do not meet, even if each keeps the same beat.
    offset = offset[first_on_its_host([process.host for process in processes])]
    ran_dry, went_on = (np.ptp(time[table] - offset, axis=1) for time in (dry, launched))
    meet = [lines for lines in sites if went_on[lines].sum() < thresholds.MEETING_SPREAD * ran_dry[lines].sum()]
    if not any(len(lines) >= thresholds.FEWEST_MEETINGS for lines in meet):
        return []
    table = table[np.concatenate(meet)]
    table = table[np.argsort(table[:, 0])] - np.cumsum([0, *(len(rank.site) for rank in ranks[:-1])])
    if (np.diff(table, axis=0) < 0).any():  # ranks that meet do so in one order
        return []
    return [_member(rank, rows) for rank, rows in zip(ranks, table.T, strict=True)]


def _member(rank: Restarts, rows: Ints) -> Member:
    start, end, span_ns = rank.dry[rows], rank.launched[rows], rank.span[1] - rank.span[0]
    columns = {column.name: np.full(len(rows), NONE) for column in fields(Rows)} | {
        "operation": rank.operation[rows],
        "start": start,
        "end": end,
        "selected": rank.selected[rows],
        "own_step": rank.step[rows],
        "own_ns": (start - np.append(rank.span[0], end[:-1])).clip(0),
        "kind": np.full(len(rows), BARRIER),
    }
    idle_ns = span_ns - rank.busy_ns - int((end.clip(*rank.span) - start.clip(*rank.span)).sum())
    by_cause = dict.fromkeys(CAUSES, 0) | {"compute": rank.busy_ns, Cause.HOST_LATE.label: max(idle_ns, 0)}
    return Member(rank.device, Rows(**columns), [], OwnTime(list(by_cause.values()), span_ns), rank.window)
