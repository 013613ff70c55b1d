"""Finding the straggler: one member, or a few alike, whose own lateness stands clear of the others'."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import Ints, Mask, maxima, minima, split, totals
from hipstream_trace.analysis.ranks.blame import Blame
from hipstream_trace.analysis.ranks.matching import Matching, alike
from hipstream_trace.analysis.ranks.own_time import CAUSES, OwnTime

_GAPS_TRIED = 2
"""The members are parted at the widest gaps between their own times. The limit only bounds the work."""


@dataclass(frozen=True)
class Lateness:
    member: int
    cause: str
    late_ns: int
    """How far the member's own time exceeds the median of the others'."""


@dataclass(frozen=True)
class Suspects:
    """Each array has a value, or a line, for each member."""

    own: list[OwnTime]
    caused: Ints
    stage: Ints
    takes_turns: Mask
    """True for one that shares its GPU in slices of time, so that its kernels' times depend on the others."""


def find_stragglers(matching: Matching, blame: Blame, suspects: Suspects) -> tuple[list[Lateness], bool]:
    """The straggler that caused most waiting comes first. There are several when, say, a whole node is slow. The flag
    says that they are no stragglers, but a pipeline's stage with more work.

    Arriving last is not enough, since a pipeline's last stage always does. A straggler also needs more time itself.
    """
    members, stage = np.unique(matching.member[matching.matched & (matching.rows.selected == 1)]), suspects.stage
    by_cause = np.array([part.by_cause for part in suspects.own])
    time = _in_common(matching, by_cause.sum(1))
    has_peers = np.bincount(stage[members], minlength=stage.max() + 1)[stage] > 1
    if stage.any() and has_peers[members].any():
        middle = np.arange(len(stage))
        for own in split(members, stage[members]):
            middle[own] = own[np.argsort(time[own])[(len(own) - 1) // 2]]
        level = time - time[middle] + int(np.median(time[members]))
        if late := _standing_clear(
            matching, blame, suspects, members[has_peers[members]], level, by_cause - by_cause[middle]
        ):
            return late, False
    late = _standing_clear(matching, blame, suspects, members, time, by_cause)
    if not late or not stage.any():
        return late, False
    worst, others = late[0], np.setdiff1d(members, [one.member for one in late])
    slower_ns = suspects.own[worst.member].slower_than([suspects.own[member] for member in others.tolist()])
    return late, bool(has_peers[worst.member] or (worst.cause == "compute" and 2 * slower_ns < worst.late_ns))


def _standing_clear(
    matching: Matching, blame: Blame, suspects: Suspects, members: Ints, time: Ints, by_cause: Ints
) -> list[Lateness]:
    members, caused = members[np.argsort(-time[members], kind="stable")], suspects.caused
    least = thresholds.LEAST_STRAGGLER_COST * (span_ns := max(part.span_ns for part in suspects.own))
    gaps = -np.diff(time[members])[: len(members) // 2]
    for count in (np.argsort(-gaps, kind="stable")[:_GAPS_TRIED] + 1).tolist():
        late, others = members[:count], members[count:]
        usual, typical = np.median(time[others]), np.median(by_cause[others], axis=0)
        excess, spread = time[late[-1]] - usual, np.quantile(abs(time[others] - usual), 0.75, method="lower")
        found = [
            Lateness(member, CAUSES[int((by_cause[member] - typical).argmax())], round(time[member] - usual))
            for member in late[np.argsort(-caused[late], kind="stable")].tolist()
        ]
        on_the_gpu = suspects.takes_turns[found[0].member] and found[0].cause in ("compute", Cause.UNKNOWN.label)
        waited = caused[late].sum() / len(others)
        if min(excess, waited) <= least or excess <= thresholds.SLICED_NOISE * usual * on_the_gpu:
            continue
        dominates = count == 1 and caused[late[0]] > thresholds.MOST_OF_THE_WAITING * caused.sum()
        if dominates and min(excess, waited) > thresholds.LONG_WAITS * span_ns and not suspects.stage.any():
            return found
        if excess > max(
            thresholds.STRAGGLER_SPREADS * spread, _noise(matching, blame, suspects.stage, late, len(members))
        ):
            return found
    return []


def pausing(suspects: Suspects) -> list[Lateness]:
    """The member whose host pauses far longer than any other's, if there is one."""
    paused = np.array([part.paused_ns for part in suspects.own])
    others = np.delete(paused, worst := int(paused.argmax()))
    least = thresholds.LONG_WAITS * max(part.span_ns for part in suspects.own)
    if not len(others) or paused[worst] - others.max() <= max(least, others.max()):
        return []
    return [Lateness(worst, Cause.HOST_LATE.label, int(paused[worst] - np.median(others)))]


def _noise(matching: Matching, blame: Blame, stage: Ints, late: Ints, members: int) -> float:
    """A threshold from the waits that the healthy members cause. Stages wait for each other by design."""
    in_stage = ~matching.is_pairwise & alike(matching.collective, stage[matching.member])[matching.collective]
    waits = ((blame.wait - blame.due_to(late)) * matching.rows.selected * in_stage).astype(np.float64)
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
