"""The stages of a pipeline, from who first waits for whom."""

import numpy as np

from hipstream_trace.analysis.model.collectives import RECV, SEND
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, maxima, minima, pick
from hipstream_trace.analysis.ranks.matching import Matching


def find_stages(matching: Matching, members: int) -> Ints:
    """A member that begins by receiving is one stage behind its sender. Neighbours that exchange are all stage 0."""
    rows, kind, member = np.flatnonzero(matching.matched & matching.is_pairwise), matching.rows.kind, matching.member
    if not len(rows):
        return np.zeros(members, np.int64)
    first = rows[groups(member[rows])[1]]
    opening = minima(member[first], matching.rows.operation[first], members)[member[rows]]
    sends_at_once = member[rows[(matching.rows.operation[rows] == opening) & (kind[rows] == SEND)]]
    sends = rows[kind[rows] == SEND]
    sender = maxima(matching.collective[sends], member[sends], matching.count, least=NONE)
    ahead = np.full(members, NONE)
    ahead[member[first]] = np.where(kind[first] == RECV, sender[matching.collective[first]], NONE)
    ahead[sends_at_once] = NONE
    stage = np.asarray(ahead != NONE, np.int64)
    for _ in range(members.bit_length()):  # each round looks twice as far ahead
        stage, ahead = stage + pick(stage, ahead).clip(0), pick(ahead, ahead)
    return np.where(ahead == NONE, stage, 0)
