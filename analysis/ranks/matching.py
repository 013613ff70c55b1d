"""Pairing the ranks' collectives by their group and their order in it, and each send with its receive."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.model.collectives import ALLREDUCE, BROADCAST, RECV, SEND
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, lookup, maxima, minima, pick, places_in
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.ranks.members import Member, Rows


@dataclass(frozen=True)
class Matching:
    """The rows of all the members, one below the other."""

    rows: Rows
    groups: list[tuple[str, int]]
    member: Ints
    channel: Ints
    """A sequence that its members go through in one order: a group's collectives, or one rank's sends to another."""
    partners: Ints
    """Numbers the channels, but with one number for both directions between two ranks."""
    collective: Ints
    """Numbers the places in the channels, matched or not."""
    matched: Mask
    unmatched: Mask
    """True for a row that has no match, though its partners were traced. If they were not, both masks are false."""

    @cached_property
    def is_pairwise(self) -> Mask:
        return np.isin(self.rows.kind, (SEND, RECV))

    @cached_property
    def count(self) -> int:
        return int(self.collective.max()) + 1

    def without(self, rows: Mask) -> "Matching":
        return replace(self, matched=self.matched & ~rows, unmatched=self.unmatched | rows)


def match(parts: Sequence[tuple[Process, Member]]) -> Matching:
    rows, spelt = _joined([member for _, member in parts])
    member = np.repeat(np.arange(len(parts)), [len(member.rows) for _, member in parts])
    ranks = np.array([NONE if process.rank is None else process.rank for process, _ in parts])
    rank, pairwise = ranks[member], np.isin(rows.kind, (SEND, RECV))
    sender, receiver = (np.where(pairwise, np.where(rows.kind == way, rank, rows.peer), NONE) for way in (SEND, RECV))
    # Without a group, only the kind keeps two sequences apart.
    kind = np.select([pairwise, rows.group == NONE], [SEND, rows.kind], NONE)
    channel = groups(rows.group, kind, sender, receiver)[0]
    partners = groups(rows.group, kind, np.minimum(sender, receiver), np.maximum(sender, receiver))[0]

    block = groups(channel, _blocks(rows, channel, pairwise))[0]
    run, first_of_run = groups(block, member)
    collective = groups(block, places_in(run))[0]
    present = np.bincount(channel[groups(channel, member)[1]])[channel]
    whole_job = len(set(ranks.tolist()) - {NONE}) >= (max(process.world_size or 0 for process, _ in parts) or np.inf)
    needed = np.where(pairwise, 2, np.maximum(present, rows.group_size * whole_job))
    agree = alike(block[first_of_run], np.bincount(run))[block] & (np.bincount(block[first_of_run])[block] == needed)
    same_size = np.isin(rows.kind, (ALLREDUCE, BROADCAST)) | pairwise
    differ = ~alike(collective, np.where(pairwise, SEND, rows.kind)) | ~alike(collective, rows.bytes * same_size)
    agree &= np.bincount(block, differ[collective])[block] == 0

    nameless = pairwise & ((sender == NONE) | (receiver == NONE))
    matched = agree & (present > 1) & ~nameless
    traced = np.where(pairwise, nameless | (lookup(ranks, rows.peer) != NONE), (needed > 1) | (rows.group == NONE))
    return Matching(rows, spelt, member, channel, partners, collective, matched, ~matched & traced & (len(parts) > 1))


def _joined(members: list[Member]) -> tuple[Rows, list[tuple[str, int]]]:
    numbers: dict[tuple[str, int], int] = defaultdict(lambda: len(numbers))
    own = [
        replace(member.rows, group=pick(np.array([numbers[key] for key in member.groups], np.int64), member.rows.group))
        for member in members
    ]
    return Rows(*(np.concatenate([getattr(rows, field.name) for rows in own]) for field in fields(Rows))), list(numbers)


def _blocks(rows: Rows, channel: Ints, pairwise: Mask) -> Ints:
    """Parts the channels into blocks within which the ranks' counts must agree. Small blocks lose least to a rank
    that was cut short."""

    def on_every_row(known: Mask) -> Mask:
        return np.asarray(np.bincount(channel, ~known)[channel] == 0)

    numbered = on_every_row((rows.sequence != NONE) & ~pairwise)
    return np.select([numbered, on_every_row(rows.step != NONE)], [rows.sequence, rows.step], 0)


def alike(group: Ints, values: Ints) -> Mask:
    count = int(group.max()) + 1
    return np.asarray(maxima(group, values, count, least=NONE) == minima(group, values, count))
