"""Whether one member's own lateness stands clear of the others'."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, maxima, minima, totals
from hipstream_trace.analysis.ranks.blame import Blame
from hipstream_trace.analysis.ranks.matching import Matching
from hipstream_trace.analysis.ranks.own_time import CAUSES, OwnTime

LEAST_COST = 0.02
"""As a share of the wall time."""
_SPREADS = 3


@dataclass(frozen=True)
class Lateness:
    member: int
    cause: str
    late_ns: int
    """Its own time, beyond that of the median other member."""


def find_straggler(matching: Matching, blame: Blame, caused: Ints, own: list[OwnTime]) -> Lateness | None:
    """Arriving last is not enough, since a pipeline's last stage always does. It must also need more time itself."""
    members = np.unique(matching.member[matching.matched & (matching.rows.selected == 1)])
    if len(members) < 2:
        return None
    parts = np.array([own[member].by_cause for member in members.tolist()], np.float64)
    time = _in_common(matching, np.array([sum(part.by_cause) for part in own]))[members]
    cost = caused[members] / (len(members) - 1)
    worst = int(np.minimum(time - time.min(), cost).argmax())
    others = np.arange(len(members)) != worst
    usual = np.median(time[others])
    late, spread = time[worst] - usual, np.quantile(abs(time[others] - usual), 0.75, method="lower")
    # Waits that others cause show how far chance can add up. In a pipeline, healthy stages cause them too.
    by_chance = (blame.wait - blame.due_to(int(members[worst]))) * matching.rows.selected * ~matching.is_pairwise
    noise = np.linalg.norm(by_chance) * np.sqrt(len(members)) / (len(members) - 1)
    too_small = min(late, cost[worst]) <= LEAST_COST * max(part.span_ns for part in own)
    if too_small or late < _SPREADS * max(spread, noise):
        return None
    cause = int((parts[worst] - np.median(parts[others], axis=0)).argmax())
    return Lateness(int(members[worst]), CAUSES[cause], round(late))


def _in_common(matching: Matching, whole: Ints) -> Ints:
    """Each member's own time. Where traces are ragged, only that between its first and last matched rows counts."""
    member, start, count = matching.member, matching.rows.start, len(whole)
    first = minima(member[matching.matched], start[matching.matched], count)[member]
    last = maxima(member[matching.matched], start[matching.matched], count)[member]
    ragged_start, ragged_end = ((matching.unmatched & outside).any() for outside in (start < first, start > last))
    head = totals(member, matching.rows.own_ns * (start <= first), count)
    tail = whole - totals(member, matching.rows.own_ns * (start <= last), count)
    return np.asarray(whole - head * ragged_start - tail * ragged_end)
