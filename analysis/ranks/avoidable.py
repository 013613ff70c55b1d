"""How much of each wait would go if the stragglers kept up."""

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, groups
from hipstream_trace.analysis.ranks.arrivals import Arrivals
from hipstream_trace.analysis.ranks.blame import Blame
from hipstream_trace.analysis.ranks.matching import Matching
from hipstream_trace.analysis.ranks.straggler import Lateness


def avoidable_waits(arrivals: Arrivals, blame: Blame, late: list[Lateness]) -> Ints:
    """Gives a time for each row of the matching."""
    matching = arrivals.matching
    if not late:
        return np.zeros(len(matching.member), np.int64)
    culprits = np.array([one.member for one in late])
    counts = ~np.isin(matching.member, culprits) * matching.rows.selected
    due = blame.due_to(culprits) * counts
    if not (matching.is_pairwise & matching.matched).any():
        return due
    # Stages would wait for a punctual rank too, so none gains more than the job. Where a stage has several ranks,
    # the bubbles blur whose wait is whose, but all of them gain alike.
    rest = (blame.wait * counts - due) * (matching.matched & ~matching.is_pairwise).any()
    own, others = (np.bincount(matching.member, waits)[matching.member] for waits in (due, rest))
    gain = min(_replayed_gain(arrivals, blame, _lateness(matching, late)), own.max())
    more = rest * ((gain - own) / others.clip(1)).clip(0, 1)
    return np.asarray(np.rint(due * np.minimum(gain / own.clip(1), 1) + more), np.int64)


def _lateness(matching: Matching, late: list[Lateness]) -> Ints:
    """For each row, how much of the own time before it is lateness. Slow kernels spread that evenly, while a host's
    pauses are in the longest stretches."""
    lateness = np.zeros(len(matching.member), np.int64)
    for one in late:
        rows = np.flatnonzero((matching.member == one.member) & matching.matched & (matching.rows.selected == 1))
        own = matching.rows.own_ns[rows]
        if one.cause == "compute":
            lateness[rows] = own * min(one.late_ns / max(own.sum(), 1), 1)
        else:
            level = ((np.cumsum(np.sort(own)[::-1]) - one.late_ns) // np.arange(1, len(own) + 1)).max(initial=0)
            lateness[rows] = (own - level).clip(0)
    return lateness


def _replayed_gain(arrivals: Arrivals, blame: Blame, lateness: Ints) -> int:
    """Replays the job's arrivals and releases in their recorded order, since a pipeline's bubbles hide lateness."""
    matching, rows = arrivals.matching, np.flatnonzero(arrivals.matching.matched)
    rows = rows[np.argsort(-blame.wait[rows], kind="stable")]  # a batch's wait is given back before it is taken anew
    batch, first = groups(matching.member[rows], matching.rows.operation[rows])
    start, wait = arrivals.start[rows], blame.wait[rows]
    time = np.append(start, start + wait[first][batch])
    order = np.argsort(time, kind="stable")
    row, saved = np.tile(rows, 2)[order], np.append(lateness[rows], wait)[order]
    columns = (order >= len(rows), time[order], saved, matching.member[row], matching.collective[row])
    earlier, last_arrival, gains = [0] * (int(matching.member.max()) + 1), [-(2**62)] * matching.count, []
    for released, then, ns, member, collective in zip(*(column.tolist() for column in columns), strict=True):
        earlier[member] += ns
        if released:
            earlier[member] = min(earlier[member], then - last_arrival[collective])
        else:
            last_arrival[collective] = max(last_arrival[collective], then - earlier[member])
        gains.append(earlier[member])
    selected = matching.rows.selected[row] == 1
    return int(time[order][selected].max() - (time[order] - gains)[selected].max())
