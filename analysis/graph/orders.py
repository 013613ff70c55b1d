"""Dependencies between GPU operations: the order of a stream, of a graph launch, and of the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.causes import NEVER, Cause
from hipstream_trace.analysis.graph.work import Work, nearest, previous
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Numbers, maxima, narrow, pick
from hipstream_trace.analysis.model.schema import D2H, H2D
from hipstream_trace.analysis.prepare.order import SKEW_NS


@dataclass(frozen=True)
class Orders:
    """`target` starts only once `source` has ended, or has started."""

    source: Ints
    target: Ints
    cause: Numbers
    """SINGLE_STREAM for a stream's own order, and DISPATCH for one that the work needs."""
    proven: Mask
    from_start: Mask

    @staticmethod
    def of(
        source: Ints, target: Ints, cause: Numbers | int, proven: Mask | bool = True, from_start: bool = False
    ) -> "Orders":
        count = len(source)
        flags = np.full(count, proven), np.full(count, from_start)
        return Orders(narrow(source), narrow(target), np.full(count, cause, np.int8), *flags)

    @staticmethod
    def join(parts: Sequence["Orders"]) -> "Orders":
        parts = parts or [Orders.of(np.zeros(0, np.int64), np.zeros(0, np.int64), 0)]
        return Orders(
            *(np.concatenate([getattr(part, name) for part in parts]) for name in Orders.__dataclass_fields__)
        )

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: Mask) -> "Orders":
        if chosen.all():
            return self
        return Orders(*(getattr(self, name)[chosen] for name in Orders.__dataclass_fields__))

    @property
    def complete(self) -> Mask:
        return np.asarray((self.source != NONE) & (self.source < self.target))

    def respected(self, work: Work) -> Mask:
        """By the recorded times."""
        start = work.start[self.target]
        latest = np.minimum(start + SKEW_NS, work.end[self.target])
        latest[self.from_start] = start[self.from_start] - 1
        return np.asarray(self.complete & (self.times(work.start, work.end) <= latest))

    def times(self, start: Ints, end: Ints) -> Ints:
        """When each was met."""
        times = end[self.source]
        times[self.from_start] = start[self.source[self.from_start]]
        return times

    def all_met(self, start: Ints, end: Ints) -> Ints:
        """By operation; NEVER for one that depends on nothing."""
        return maxima(self.target, self.times(start, end), len(start), least=NEVER)


def chain(group: Ints, cause: Cause, *, from_start: bool = False) -> Orders:
    """Each after the one before it in its group."""
    orders = Orders.of(previous(group), np.arange(len(group)), cause, from_start=from_start)
    return orders[orders.complete]


def stream_orders(work: Work) -> Orders:
    orders = Orders.of(work.before.copy(), work.index, Cause.SINGLE_STREAM)
    # A graph's branches may share a stream id. Each then follows what ended last.
    broken = np.flatnonzero(orders.complete & ~orders.respected(work))
    orders.source[broken] = work.last_ended(work.lane, work.lane[broken], work.start[broken])
    return orders


def graph_orders(work: Work) -> Orders:
    """A trace does not hold a graph's edges. Each node is taken to need the last to end before it."""
    call = work.ops.call
    nodes = np.flatnonzero((call != NONE) & (np.bincount(call + 1)[call + 1] > 1))
    source = work.last_ended(call + 1, call[nodes] + 1, work.start[nodes])
    orders = Orders.of(source, nodes, Cause.DISPATCH, proven=False)
    return orders[orders.respected(work) & (work.lane[source] != work.lane[nodes])]


def data_orders(work: Work, scope: Ints, copies: Mask) -> Orders:
    """Within each scope, these uploads come before the next kernel, and these downloads after the last."""
    kernels = np.where(work.on_link, NONE, scope)
    uploads, downloads = (np.flatnonzero(copies & (work.ops.engine == way)) for way in (H2D, D2H))
    orders = Orders.of(
        np.append(uploads, nearest(kernels, scope[downloads], downloads)),
        np.append(nearest(kernels, scope[uploads], uploads, forward=True), downloads),
        Cause.DISPATCH,
        proven=False,
    )
    return orders[orders.complete]


def lane_of_data(work: Work, copies: Mask) -> Ints:
    """The streams, with these copies moved to that of the kernel that they serve."""
    orders, lane = data_orders(work, work.ops.cell, copies), work.lane.copy()
    uploads = work.on_link[orders.source]
    lane[np.where(uploads, orders.source, orders.target)] = pick(
        work.lane, np.where(uploads, orders.target, orders.source)
    )
    return lane
