"""The collectives of a job by group and kind, and what to say of those that do not match."""

from collections.abc import Sequence

import numpy as np

from hipstream_trace.analysis.model.collectives import KINDS, SEND, bus_factor
from hipstream_trace.analysis.model.columns import NONE, groups, maxima, split
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.model.warnings import FAULTS
from hipstream_trace.analysis.ranks.arrivals import Arrivals
from hipstream_trace.analysis.ranks.blame import Blame
from hipstream_trace.analysis.ranks.matching import Matching
from hipstream_trace.analysis.ranks.members import Member
from hipstream_trace.analysis.results import CollectiveTotal, TraceWarning

_NAMED = 3


def collective_totals(
    arrivals: Arrivals, blame: Blame, parts: Sequence[tuple[Process, Member]]
) -> list[CollectiveTotal]:
    """The group and kind that took longest comes first."""
    matching, rows = arrivals.matching, arrivals.matching.rows
    batch, first = groups(matching.member, rows.operation)
    # A batch's time is shared among its rows, but each of them took the whole of its transfer.
    length, sharing = rows.end - rows.start, np.bincount(batch)[batch]
    transfer = length - maxima(batch, arrivals.wait, len(first))[batch]
    spent = blame.wait + transfer // sharing
    kind, selected = np.where(matching.is_pairwise, SEND, rows.kind), np.flatnonzero(rows.selected)
    found = []
    for own in split(selected, groups(rows.group[selected], kind[selected])[0]):
        collective, each = groups(matching.collective[own])
        size, members = maxima(collective, rows.bytes[own], len(each), least=NONE), np.unique(matching.member[own])
        matched, group, its_kind = matching.matched[own], rows.group[own[0]], int(kind[own[0]])
        ranks = int(rows.group_size[own].max()) if group != NONE else parts[members[0]][0].world_size or 0
        # Without all the members, the last to arrive may be one that was not traced.
        seen = its_kind == SEND or ranks <= len(members)
        mean_ns = (np.bincount(collective, transfer[own]) / np.bincount(collective))[matched[each]].sum()
        known = seen and mean_ns and (size != NONE).all()
        rate = float(size[matched[each]].sum() * 1e9 / mean_ns) if known else None
        found.append(
            CollectiveTotal(
                group=None if group == NONE else matching.groups[group][0],
                ranks=[rank for member in members.tolist() if (rank := parts[member][0].rank) is not None],
                kind=None if its_kind == NONE else "send_recv" if its_kind == SEND else KINDS[its_kind],
                count=len(each),
                unmatched=int(matching.unmatched[own[each]].sum()),
                bytes=int(size.sum()) if (size != NONE).all() else None,
                total_ns=int(spent[own].sum()),
                wait_ns=int(blame.wait[own].sum()) if matched.any() else None,
                transfer_ns=int((spent - blame.wait)[own][matched].sum()) if matched.any() and seen else None,
                algorithm_bytes_per_second=None if rate is None else round(rate),
                bus_bytes_per_second=None if rate is None else round(rate * bus_factor(its_kind, max(ranks, 2))),
            )
        )
    return sorted(found, key=lambda total: -total.total_ns)


def matching_warnings(matching: Matching, names: list[str]) -> list[TraceWarning]:
    selected, found = matching.rows.selected == 1, []
    if len(rows := np.flatnonzero(matching.unmatched & selected)):
        channels = np.unique(matching.channel[rows]).tolist()
        which = "; ".join(
            [*(_counts(matching, channel, names) for channel in channels[:_NAMED]), *"…" * (len(channels) > _NAMED)]
        )
        found.append(TraceWarning.of(FAULTS["collectives_unmatched"], len(np.unique(matching.collective[rows])), which))
    if len(by_order := np.unique(matching.collective[matching.matched & selected & (matching.rows.group == NONE)])):
        found.append(TraceWarning.of(FAULTS["collectives_matched_by_order"], len(by_order)))
    return found


def _counts(matching: Matching, channel: int, names: list[str]) -> str:
    rows = np.flatnonzero(matching.channel == channel)
    members, counts = np.unique(matching.member[rows], return_counts=True)
    group, fewest, most = matching.rows.group[rows[0]], counts.argmin(), counts.argmax()
    what = "without a group" if group == NONE else f"in group {printable(matching.groups[group][0], 40)}"
    if matching.is_pairwise[rows[0]] and (matching.rows.peer[rows] == NONE).any():
        return f"{what}, sends and receives do not name their peers"
    if len(members) == 1:
        return f"{what}, only {names[members[0]]} has any"
    if fewest == most:
        return f"{what}, each of {len(members):,} ranks has {counts[0]:,}, but they are not the same ones"
    return f"{what}, {names[members[fewest]]} has {counts[fewest]:,} and {names[members[most]]} has {counts[most]:,}"
