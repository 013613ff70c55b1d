"""The GPU operations of a graph, in the order of their launches."""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from hipstream_trace.analysis.graph.causes import NEVER
from hipstream_trace.analysis.graph.comm import CommWaits, comm_waits
from hipstream_trace.analysis.model.columns import (
    FEW_GROUPS,
    NONE,
    Ints,
    Mask,
    Numbers,
    at,
    groups,
    narrow,
    order_by,
    pick,
    search,
)
from hipstream_trace.analysis.model.intervals import Intervals, latest
from hipstream_trace.analysis.model.operations import CUS, UNKNOWN_LINK, Operations
from hipstream_trace.analysis.model.schema import COMM, COMPUTE, D2H, H2D
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import kinds_of

_FEW = 10
"""One in so many."""
_SEARCH_COST = 10
"""A search takes about as long as so many rows of a table."""
_WHENEVER_IT_STARTS = {"before", "after", "gate", "kind", "on_link", "only_copies", "selected"}


@dataclass(frozen=True)
class Work:
    """Every dependency leads from a lower index to a higher one, so the graph has no cycle."""

    ops: Operations
    lane: Ints
    """Numbers the streams of all GPUs."""
    launched: Ints
    """When it took its place in its stream. It never falls from one index to the next."""
    start: Ints
    """When it could really run. NVIDIA starts some kernels early, to wait inside for the one before."""
    end: Ints
    measured: Mask
    """The selected work on the selected GPU. Changes apply to all GPUs, since one host feeds them."""
    on_null_stream: Mask
    """Or on no known one."""

    def __len__(self) -> int:
        return len(self.start)

    def starting_at(self, start: Ints) -> "Work":
        """It keeps what was worked out about the streams and engines."""
        moved = replace(self, start=start)
        vars(moved).update({name: vars(self)[name] for name in vars(self).keys() & _WHENEVER_IT_STARTS})
        return moved

    @property
    def index(self) -> Ints:
        return np.arange(len(self))

    @cached_property
    def before(self) -> Ints:
        """The operation before each on its stream, or NONE."""
        return narrow(previous(self.lane))

    @cached_property
    def after(self) -> Ints:
        return narrow(following(self.lane))

    @cached_property
    def gate(self) -> Ints:
        """Numbers the engines of all GPUs."""
        return narrow(groups(self.ops.device, self.ops.engine)[0])

    @cached_property
    def selected(self) -> Mask:
        return np.asarray(self.ops.occurrence != NONE)

    @cached_property
    def on_link(self) -> Mask:
        return np.asarray(self.ops.engine != CUS)

    @cached_property
    def only_copies(self) -> Mask:
        """The copies of streams that are there to copy. A kernel that sets something up does not change that."""
        is_kernel = self.ops.category <= COMM
        kernels, copies = (np.bincount(self.lane, chosen) for chosen in (is_kernel, self.on_link))
        all_kernels = np.bincount(self.ops.device, is_kernel)[self.ops.device]
        return np.asarray(self.on_link & (_FEW * kernels[self.lane] <= np.minimum(copies[self.lane], all_kernels)))

    @cached_property
    def kind(self) -> Ints:
        """Numbers the operations that should take alike: by name, shape and size."""
        ops = self.ops
        shape = ops.workgroups, ops.column("workgroup_size"), ops.column("bytes")
        return narrow(groups(ops.device, ops.names()[0], *shape)[0])

    @cached_property
    def work_kind(self) -> Numbers:
        """Its place in KINDS."""
        return kinds_of(self.ops.category, self.ops.engine).astype(np.int8)

    @cached_property
    def _next_start(self) -> Ints:
        return np.append(np.minimum.accumulate(self.start[::-1])[::-1], -NEVER)

    @cached_property
    def first_start(self) -> int:
        return int(self.start.min())

    @cached_property
    def reported_early(self) -> Ints:
        """The operations whose recorded start is before `start`."""
        return np.flatnonzero(self.start != self.ops.start)

    @cached_property
    def longest_lead(self) -> int:
        """How long before its launch an operation seems to start at most, where the clocks disagree."""
        return int((self.launched - self.start).max())

    @cached_property
    def comm_waits(self) -> "CommWaits":
        return comm_waits(self.ops, self.start, self.end)

    def first_start_after(self, time: Ints) -> Ints:
        """The earliest start of all that is launched from then on."""
        return self._next_start[search(self.launched, time)]

    def last_launched(self, group: Ints, asked_group: Ints, time: Ints) -> Ints:
        """For each moment, the last operation of that group that was launched before it, or NONE."""
        return nearest(group, asked_group, search(self.launched, time) - 1)

    def first_launched(self, group: Ints, asked_group: Ints, time: Ints) -> Ints:
        return nearest(group, asked_group, search(self.launched, time), forward=True)

    def last_ended(self, group: Ints, asked_group: Ints, time: Ints) -> Ints:
        return latest(group, self.end, asked_group, time)

    def feeds(self, before: Ints, after: Ints) -> Mask:
        """A trace shows no data. An upload is taken to feed a kernel, a kernel a download, and both sides of a
        collective, a memset or a copy on the GPU to need it."""
        source, target = self.ops.engine[before], self.ops.engine[after]
        moves_data = (self.ops.category != COMPUTE) & ~self.on_link
        return np.asarray(
            (np.isin(source, (H2D, UNKNOWN_LINK)) & (target == CUS))
            | ((source == CUS) & np.isin(target, (D2H, UNKNOWN_LINK)))
            | moves_data[before]
            | moves_data[after]
        )


def nearest(group: Ints, asked_group: Ints, index: Ints, *, forward: bool = False) -> Ints:
    """The member of the asked group at that index, or the nearest before it (or after it). NONE is in no group."""
    members, sign = np.flatnonzero(group != NONE), -1 if forward else 1
    if len(members) and (group[members] == (only := group[members[0]])).all():  # one GPU, or one thread
        choices = np.append(members, NONE) if forward else np.append(NONE, members)
        if _SEARCH_COST * len(index) < len(group):
            found = choices[np.searchsorted(members, index, "left" if forward else "right")]
        else:  # a table by index plus one, so that it reaches beyond both ends
            counts = np.diff(members + 1 + forward, prepend=0, append=len(group) + 2)
            found = np.repeat(choices, counts).take(index + 1, mode="clip")
        found[asked_group != only] = NONE
        return found
    found = pick(members, latest(group[members], sign * members, asked_group.clip(0), sign * index))
    return np.where(asked_group == NONE, NONE, found)


def previous(group: Ints) -> Ints:
    """The member of the same group before each, or NONE."""
    if len(group) and group[0] != NONE and (group == group[0]).all():
        return np.arange(NONE, len(group) - 1)
    found = np.full(len(group), NONE)
    if (count := int(group.max(initial=NONE)) + 1) <= FEW_GROUPS:
        for rows in (np.flatnonzero(group == number) for number in range(count)):
            found[rows[1:]] = rows[:-1]
        return found
    order = order_by(group + 1)
    in_order = group[order]
    found[order[1:]] = np.where((in_order[1:] == in_order[:-1]) & (in_order[1:] != NONE), order[:-1], NONE)
    return found


def following(group: Ints) -> Ints:
    backwards = previous(group[::-1])[::-1]
    return np.where(backwards == NONE, NONE, len(group) - 1 - backwards)


def read_work(view: View) -> Work:
    """The selected operations, and all that ran meanwhile: what is outside a selection can hold up what is inside."""
    measured = view.occurrence != NONE
    if view.selection.device is not None:
        view = View(view.recording, msgspec.structs.replace(view.selection, device=None), view.waiting)
    start, end = view.column("start_ns"), view.column("end_ns")
    ops = Operations(view, np.flatnonzero((end >= start[view.rows].min()) & (start <= end[view.rows].max())))
    ops = ops.in_order_of_start()
    lane, has_call = groups(ops.device, ops.lane)[0], ops.call != NONE
    earlier = Intervals(lane, ops.start, ops.end).longest_reaching_earlier()
    early = (earlier != NONE) & (ops.queue[earlier] == ops.queue) & (ops.end[earlier] <= ops.end)
    early &= (ops.engine == CUS) & (ops.engine[earlier] == CUS)
    start = np.where(early, np.maximum(ops.start, ops.end[earlier]), ops.start)
    # Work without a call takes its place behind what ran before it on its stream.
    launched = np.where(has_call, ops.call_start, 0) if has_call.any() else ops.start
    launched = np.maximum(launched, Intervals(lane, launched, launched).reach_of_earlier())
    order = np.argsort(launched, kind="stable")
    in_order, measured = ops[order], measured[ops.rows[order]]
    start = start[order] if (start != ops.start).any() else in_order.start
    on_null_stream = (in_order.stream == view.process.null_stream) | (in_order.lane == NONE)
    return Work(in_order, narrow(at(lane, order)), launched[order], start, ops.end[order], measured, on_null_stream)
