"""Finding the straggler: one member, or a few alike, whose own lateness stands clear of the others'."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import Ints, maxima, minima, totals
from hipstream_trace.analysis.ranks.blame import Blame
from hipstream_trace.analysis.ranks.matching import Matching
from hipstream_trace.analysis.ranks.own_time import CAUSES, OwnTime

_GAPS_TRIED = 2
"""The members are parted at the widest gaps between their own times. The limit only bounds the work."""


@dataclass(frozen=True)
class Lateness:
    member: int
    cause: str
    late_ns: int
    """How far the member's own time exceeds the median of the others'."""


def find_stragglers(matching: Matching, blame: Blame, caused: Ints, own: list[OwnTime]) -> list[Lateness]:
    """The straggler that caused most waiting comes first. There are several when, say, a whole node is slow.

    Arriving last is not enough, since a pipeline's last stage always does. A straggler also needs more time itself.
    """
    members = np.unique(matching.member[matching.matched & (matching.rows.selected == 1)])
    time = _in_common(matching, np.array([sum(part.by_cause) for part in own]))
    members = members[np.argsort(-time[members], kind="stable")]
    least = thresholds.LEAST_STRAGGLER_COST * max(part.span_ns for part in own)
    gaps = -np.diff(time[members])[: len(members) // 2]
    for count in (np.argsort(-gaps, kind="stable")[:_GAPS_TRIED] + 1).tolist():
        late, others = members[:count], members[count:]
        usual = np.median(time[others])
        excess, spread = time[late[-1]] - usual, np.quantile(abs(time[others] - usual), 0.75, method="lower")
        costs = min(excess, caused[late].sum() / len(others)) > least
        if costs and excess > max(thresholds.STRAGGLER_SPREADS * spread, _noise(matching, blame, late, len(members))):
            typical = np.median([own[member].by_cause for member in others.tolist()], axis=0)
            return [
                Lateness(member, CAUSES[int((own[member].by_cause - typical).argmax())], round(time[member] - usual))
                for member in late[np.argsort(-caused[late], kind="stable")].tolist()
            ]
    return []


def _noise(matching: Matching, blame: Blame, late: Ints, members: int) -> float:
    """A noise threshold, estimated from the waits that the healthy members cause, as a pipeline's stages do."""
    waits = ((blame.wait - blame.due_to(late)) * matching.rows.selected * ~matching.is_pairwise).astype(np.float64)
    # The longest may be a single event, such as a profiler that started late.
    rest = waits.clip(max=waits[matching.collective != matching.collective[waits.argmax()]].max(initial=0))
    return max(
        float(thresholds.STRAGGLER_SPREADS * np.linalg.norm(rest) * np.sqrt(members) / (members - len(late))),
        waits.max(),
    )


def _in_common(matching: Matching, whole: Ints) -> Ints:
    """Each member's own time. Where traces are ragged, only that between its first and last matched rows counts."""
    member, start, count = matching.member, matching.rows.start, len(whole)
    first = minima(member[matching.matched], start[matching.matched], count)[member]
    last = maxima(member[matching.matched], start[matching.matched], count)[member]
    ragged_start, ragged_end = ((matching.unmatched & outside).any() for outside in (start < first, start > last))
    head = totals(member, matching.rows.own_ns * (start <= first), count)
    tail = whole - totals(member, matching.rows.own_ns * (start <= last), count)
    return np.asarray(whole - head * ragged_start - tail * ragged_end)
