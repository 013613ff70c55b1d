"""The edit of a whole job in which late ranks behave like their peers.

A rank loses what it needed beyond them: in each period in which that stands out, and over the whole trace if it is a
straggler. A period is a step or, without steps, the work up to a collective.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Pace
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.edits.durations import multiplied, scaled
from hipstream_trace.analysis.graph.edits.host import launches_selected, with_shorter_lead_in
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.join import JobGraph
from hipstream_trace.analysis.graph.timing import Timing
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Shares,
    groups,
    maxima,
    pick,
    places_in,
    split,
    totals,
)
from hipstream_trace.analysis.model.schema import COMM

_USUAL = Pace()
_PEERS_ASKED = 8
"""So many peers show which of a late rank's kernels are the slow ones. The limit only bounds the work."""


class Cut(NamedTuple):
    """What one late member loses."""

    graph: int
    host_ns: Ints
    """For the time before each call, then for that within each, and last for the lead-in."""
    work: Shares
    """This and the next have a value for each operation."""
    delay: Shares


@dataclass(frozen=True)
class _Member:
    graph: Graph
    period: Ints
    """Each operation's period, or NONE if it is not selected or not on this member's GPU."""
    periods: int

    def host(self) -> tuple[Ints, Ints, Ints]:
        """In the order of `Cut.host_ns`: each stretch's period, its length, and the part of it that is a stall."""
        graph, between, inside = self.graph, self.graph.edges[Kind.BETWEEN_CALLS], self.graph.edges[Kind.IN_CALL]
        period = graph.calls.of_next_op(np.append(self.period, NONE))
        period = np.where(graph.calls.amid_selection | launches_selected(graph), period, NONE)
        before_ns, inside_ns = ((edges.lag_ns - edges.unseen_ns).clip(0) for edges in (between, inside))
        stalls = (
            graph.pause_ns + between.tracer_ns + between.warm_up_ns,
            inside_ns * (inside_ns > thresholds.START_UP_NS),
        )
        lead_in_ns = np.full(len(period[:1]), graph.lead_in_ns)
        return (
            np.concatenate([period, period, period[:1]]),
            np.concatenate([before_ns, inside_ns, lead_in_ns], dtype=np.int64),
            np.concatenate([*stalls, lead_in_ns], dtype=np.int64),
        )

    @property
    def work_ns(self) -> Ints:
        return np.where((self.period != NONE) & (self.graph.work.category != COMM), self.graph.work.length, 0)

    def by_period(self, period: Ints, ns: Ints) -> Ints:
        return totals(period + 1, ns, self.periods + 1)[1:]

    def as_one_period(self) -> "_Member":
        return _Member(self.graph, self.period.clip(max=0), 1)

    def spent_as(self, other: "_Member") -> Ints:
        """For each of the other's operations, the time that this member spent on its name in its period."""
        code = {name: number for number, name in enumerate(other.graph.work.names)}
        name = np.array([code.get(name, NONE) for name in self.graph.work.names])[self.graph.work.name]
        key = groups(np.append(name, other.graph.work.name), np.append(self.period, other.period))[0]
        return totals(key[: len(name)], self.work_ns, len(key))[key[len(name) :]]


def find_cuts(job: JobGraph, pace: Pace = _USUAL) -> list[Cut]:
    if len(job.members) < 2:
        return []
    like = pace.like_peers
    members, stage = _members(job), np.array([peer.stage for _, peer in job.members])
    cause = np.array([peer.late_by or "" for _, peer in job.members])
    present = np.array([one.by_period(one.period, np.ones(len(one.period), np.int64)) > 0 for one in members])
    host_ns, stall_ns = np.array(
        [[one.by_period(own[0], ns) for ns in own[1:]] for one in members for own in [one.host()]]
    ).swapaxes(0, 1)
    work_ns = np.array([one.by_period(one.period, one.work_ns) for one in members])
    delay_ns = np.array([one.by_period(one.period, one.graph.delay_ns) for one in members])
    mean_period_ns = max(Timing.recorded(graph).wall_ns for graph in job.graphs) / max(members[0].periods, 1)

    host_cut, work_cut = np.zeros_like(host_ns), np.zeros_like(work_ns)
    host_rest, work_rest, delay_rest = np.zeros((3, len(members)), np.int64)
    # A rank that takes turns on a GPU is quick whenever the others pause.
    has_own_gpu = np.array([one.graph.resources.tenant.max() == NONE for one in members])
    least_ns, most_ns = thresholds.CLEAR_PAUSE * mean_period_ns, thresholds.CLEAR_WORK * mean_period_ns
    for own in split(np.arange(len(members)), stage):
        peers = own if len(own) > 1 else np.arange(len(members))
        mine = np.isin(peers, own)
        host_cut[own] = _standing_out(stall_ns[peers], present[peers], least_ns, like)[mine]
        if len(own) > 1 and has_own_gpu[own[0]]:
            clear_ns = np.clip(2 * _chance_spread(work_ns[own]) * pace.work_varies_by_chance, least_ns, most_ns)
            work_cut[own] = _standing_out(work_ns[own], present[own], clear_ns, like)
    for late in np.flatnonzero(cause != "").tolist():
        peers = _punctual_peers(stage, cause, late)

        def beyond(ns: Ints) -> int:
            return max(int(ns[late].sum() - np.quantile(ns[peers].sum(1), like)), 0)  # noqa: B023

        if cause[late] in ("compute", Cause.BLOCKING_COPY.label):
            work_rest[late] = beyond(work_ns - work_cut)
        if cause[late] == Cause.UNKNOWN.label:
            delay_rest[late] = beyond(delay_ns)
        elif cause[late] != "compute":
            host_rest[late] = beyond(host_ns - host_cut)

    cuts = []
    for late in np.flatnonzero(host_cut.sum(1) + work_cut.sum(1) + host_rest + work_rest + delay_rest).tolist():
        one, asked = members[late], [members[peer] for peer in _punctual_peers(stage, cause, late)[:_PEERS_ASKED]]
        period, ns, _ = one.host()
        of_host = _from_the_longest(period, ns, host_cut[late])
        of_host += _from_the_longest(period.clip(max=0), ns - of_host, host_rest[[late]])
        delay = (one.period != NONE) * delay_rest[late] / max(delay_ns[late].sum(), 1)
        work = _of_work(one, asked, work_cut[late], np.zeros(len(one.period)))
        work = _of_work(one.as_one_period(), [peer.as_one_period() for peer in asked], work_rest[[late]], work)
        cuts.append(Cut(job.members[late][0], of_host, work, delay))
    return cuts


def like_their_peers(job: JobGraph, pace: Pace) -> JobGraph:
    graphs = list(job.graphs)
    for cut in find_cuts(job, pace):
        graph = scaled(_hurried(graphs[cut.graph], cut.host_ns), cut.work > 0, 1 - cut.work)
        graphs[cut.graph] = replace(graph, delay_ns=multiplied(graph.delay_ns, 1 - cut.delay))
    return job.with_graphs(graphs)


def _members(job: JobGraph) -> list[_Member]:
    has_steps, keys = all(len(graph.context.step_keys) for graph in job.graphs), []
    for number, peer in job.members:
        graph = job.graphs[number]
        work, mine = graph.work, (graph.work.device == peer.device) & graph.work.selected
        if has_steps:
            key = pick(graph.context.step_keys, work.step)
        else:
            on_host = graph.joints.leaves >= graph.nodes.first_call
            launches = graph.calls.last_op[graph.joints.leaves[on_host] - graph.nodes.first_call]
            opens = np.isin(work.index, np.append(graph.joints.arrives[~on_host] + 1, launches))
            key = np.cumsum(opens & np.roll(work.device == peer.device, 1))
        keys.append(np.where(mine, key, NONE))
    known = np.unique(np.concatenate([np.unique(key[key != NONE]) for key in keys]))
    return [
        _Member(job.graphs[number], np.where(key == NONE, NONE, np.searchsorted(known, key)), len(known))
        for (number, _), key in zip(job.members, keys, strict=True)
    ]


def _punctual_peers(stage: Ints, cause: Ints, late: int) -> Ints:
    """Those of its stage or, if it has none there, of all."""
    punctual = (cause == "") & (np.arange(len(stage)) != late)
    return np.flatnonzero(in_stage if (in_stage := punctual & (stage == stage[late])).any() else punctual)


def _chance_spread(ns: Ints) -> float:
    """How far apart chance alone puts the peers in one period. It is judged by the smaller gaps between them, which a
    late rank does not widen. Of random gaps, the lower quartile is about two sevenths of the mean."""
    gaps = np.quantile(np.diff(np.sort(ns, axis=0), axis=0), 0.25, axis=0, method="lower")
    return float(np.median(gaps.astype(np.float64))) * 3.5 * (len(ns) - 1) if gaps.size else 0


def _standing_out(ns: Ints, present: Mask, clear_ns: float, like: float) -> Ints:
    """Takes a line for each peer, and a column for each period. Gives the time beyond the punctual peers, where it
    exceeds the least by `clear_ns`. The late ones may be most of them."""
    known = np.where(present, ns, np.inf)
    is_late = present & (known > known.min(0) + clear_ns)
    punctual = np.sort(np.where(is_late, np.inf, known), axis=0)
    nth = (((present & ~is_late).sum(0) - 1).clip(0) * like).round().astype(np.int64)
    return np.where(is_late, ns - punctual[nth, np.arange(ns.shape[1])], 0).astype(np.int64)


def _from_the_longest(period: Ints, ns: Ints, cut_ns: Ints) -> Ints:
    """Takes each period's cut off its longest stretches, so that these come down to one level."""
    rows = np.flatnonzero(pick(cut_ns, period) > 0)
    rows = rows[np.lexsort((-ns[rows], period[rows]))]
    own, nth, summed = period[rows], places_in(period[rows]), np.cumsum(ns[rows])
    summed -= np.append(0, summed)[np.arange(len(rows)) - nth]
    taken = np.zeros(len(ns), np.int64)
    taken[rows] = (ns[rows] - maxima(own, (summed - cut_ns[own]) // (nth + 1), len(cut_ns))[own]).clip(0)
    return taken


def _of_work(late: _Member, peers: list[_Member], cut_ns: Ints, share: Shares) -> Shares:
    """Adds to the share that each operation loses. The kernels on which its peers spend less time lose first."""
    if not cut_ns.any():
        return share
    ns, own = late.work_ns, late.spent_as(late)
    usual = np.median([peer.spent_as(late) for peer in peers] or [0 * own], axis=0)
    left = cut_ns.astype(np.float64)
    for offered in ((own - usual).clip(0) / own.clip(1), np.ones(len(ns))):
        offered = (offered - share).clip(0) * (ns > 0)
        room = np.bincount(late.period + 1, offered * ns, late.periods + 1)[1:]
        taken = np.minimum(left / room.clip(1), 1)
        share, left = share + offered * taken[late.period], left - taken * room
    return share


def _hurried(graph: Graph, cut_ns: Ints) -> Graph:
    if not cut_ns.any():
        return graph
    for kind, ns in zip((Kind.BETWEEN_CALLS, Kind.IN_CALL), np.split(cut_ns[:-1], 2), strict=True):
        edges = graph.edges[kind]
        left_ns = (edges.lag_ns - edges.unseen_ns - ns).clip(0)
        tracer_ns = np.minimum(edges.tracer_ns, left_ns)
        parts = replace(edges, tracer_ns=tracer_ns, warm_up_ns=np.minimum(edges.warm_up_ns, left_ns - tracer_ns))
        graph = graph.with_edges(kind, parts).with_lags(kind, edges.lag_ns - ns)
    graph = replace(graph, pause_ns=(graph.pause_ns - cut_ns[: len(graph.calls)]).clip(0))
    return with_shorter_lead_in(graph, int(cut_ns[-1]))
