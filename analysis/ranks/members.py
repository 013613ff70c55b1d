"""A member is one GPU's part in its job's collectives. It is small, since workers send it back for the matching."""

from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from hipstream_trace.analysis.model import collectives
from hipstream_trace.analysis.model.collectives import KINDS, RECV, SEND
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    coded,
    expand,
    groups,
    ints,
    labels,
    lookup,
    matches,
    maxima,
    numbered_together,
    per_label,
    pick,
)
from hipstream_trace.analysis.model.intervals import Intervals, latest
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM
from hipstream_trace.analysis.model.selection import AUTO
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.own_time import OwnTime, longest_kernels, own_time

_BEFORE_THE_STEPS, _BETWEEN_STEPS = -2, -3


@dataclass(frozen=True)
class Rows:
    """A row for each collective, send or receive, in the order of their launches. A batch shares one operation."""

    operation: Ints
    start: Ints
    end: Ints
    selected: Ints
    step: Ints
    """The step, as all ranks number it. It is NONE on all rows if the ranks may not agree on their steps."""
    own_step: Ints
    """The step's place among this process's own steps, or NONE."""
    own_ns: Ints
    """The GPU's own time since the row that started before it."""
    kind: Ints
    group: Ints
    group_size: Ints
    sequence: Ints
    peer: Ints
    bytes: Ints

    def __len__(self) -> int:
        return len(self.start)


@dataclass(frozen=True)
class Member:
    device: int
    rows: Rows
    groups: list[tuple[str, int]]
    """Each process group's name, and a checksum of its ranks. Two groups may share a name."""
    own: OwnTime
    window: tuple[int, int]


def members(view: View) -> list[Member]:
    """They hold the collectives outside the selection too, since only whole sequences can be matched."""
    if not view.communicates:
        return []
    devices = np.unique(view.column("device")[view.categories == COMM]).tolist()
    return [_member(Operations.on_gpu(view, device)) for device in devices]


def _member(everything: Operations) -> Member:
    view, comm = everything.view, everything[everything.category == COMM]
    messages, count = view.recording.messages, int(comm.collective.max()) + 1
    first = comm[groups(comm.collective)[1]]
    running = Intervals.ungrouped(first.start, maxima(comm.collective, comm.end, count))
    own, since_previous = own_time(everything, running)

    turns = _launch_order(first)
    ids = ints(messages["collective_id"])
    by_id, wanted = np.argsort(ids, kind="stable"), first.column("collective_id")[turns]
    low, high = np.searchsorted(ids[by_id], wanted), np.searchsorted(ids[by_id], wanted, side="right")
    place, owner = expand(low, np.maximum(high, low + 1))
    message, turn = pick(by_id, np.where(place < high[owner], place, NONE)), turns[owner]

    (name, names), (ranks, lists) = labels(messages["group"]), labels(messages["group_ranks"])
    named = np.flatnonzero(name != NONE)
    group = np.full(len(name), NONE)
    group[named], examples = groups(name[named], ranks[named])
    rows = Rows(
        operation=first.rows[turn],
        start=running.start[turn],
        end=running.end[turn],
        selected=np.asarray(first.occurrence[turn] != NONE, np.int64),
        step=_steps(first)[turn],
        own_step=first.step[turn],
        own_ns=since_previous[turn] * (place == low[owner]),
        kind=np.where(message == NONE, _kinds_by_name(first)[turn], pick(coded(messages["kind"], KINDS), message)),
        group=pick(group, message),
        **{key: pick(ints(messages[key]), message) for key in ("group_size", "sequence", "peer", "bytes")},
    )
    spelt = [(names[name[row]], crc32(lists[ranks[row]].encode())) for row in named[examples].tolist()]
    if np.isin(rows.kind, (SEND, RECV)).any():
        own = replace(own, kernels=longest_kernels(everything))
    return Member(int(comm.device[0]), rows, spelt, own, view.window)


def _launch_order(first: Operations) -> Ints:
    """Ranks launch their collectives in one order, but on several streams they may start in another."""
    correlation = first.column("correlation")
    numbered = (first.call == NONE).all() and (correlation > 0).all()
    return np.lexsort((first.start, correlation if numbered else np.where(first.call == NONE, 0, first.call_start)))


def _steps(first: Operations) -> Ints:
    steps = first.view.steps
    if not len(steps) or first.view.selection.steps == AUTO:
        return np.full(len(first), NONE)
    outside = np.where(first.issued < steps.host.start[0], _BEFORE_THE_STEPS, _BETWEEN_STEPS)
    return np.where(first.step == NONE, outside, steps.key[first.step])


def kinds_of(comm: Operations) -> Ints:
    """The kind of each communication operation. A batch has the kind of its first message."""
    messages = comm.view.recording.messages
    told = pick(coded(messages["kind"], KINDS), lookup(ints(messages["collective_id"]), comm.column("collective_id")))
    return np.where(told == NONE, _kinds_by_name(comm), told)


def _kinds_by_name(first: Operations) -> Ints:
    """Reads the kind off the RCCL call or the range around the launch, or else off the kernel's own name."""
    recording, (codes, names) = first.view.recording, first.names()
    used, place = np.unique(codes, return_inverse=True)
    kind = np.array([collectives.kind_in(names[code]) for code in used.tolist()], np.int64)[place]
    thread = np.where(first.call == NONE, first.column("thread"), first.thread)
    for table, chosen in (
        (recording.ranges, matches(recording.ranges["name"], lambda name: name.startswith("nccl"))),
        (recording.calls, matches(recording.calls["domain"], "rccl".__eq__)),
    ):
        table = table.filter(chosen)
        own, asked = numbered_together(ints(table["thread"]), thread)
        spans = Intervals(own, ints(table["start_ns"]), ints(table["end_ns"]))
        told = per_label(table["name"], collectives.kind_in)
        around = spans.innermost(asked, first.issued)
        # Grouped calls are launched by the ncclGroupEnd after them.
        telling = np.flatnonzero(told != NONE)
        last = pick(telling, latest(own[telling], spans.start[telling], asked, first.issued))
        ends_group = pick(per_label(table["name"], lambda name: "GroupEnd" in name), around) == 1
        found = pick(told, np.where(ends_group, last, around))
        kind = np.where(found == NONE, kind, found)
    # Without peers, a send cannot be paired. Ranks that exchange in step can still be matched by order.
    return np.where(np.isin(kind, (SEND, RECV)), NONE, kind)
