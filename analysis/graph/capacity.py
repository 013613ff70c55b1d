"""What running operations share: a GPU's compute units, and its link to the host.

Each has a *pool*, in which all that runs slows down once it asks for more than there is; and *gates*, at which an
operation waits its turn until the one before has made room.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.graph.assumptions import Sharing
from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER
from hipstream_trace.analysis.graph.scheduler import WHOLE, rate
from hipstream_trace.analysis.graph.usual import typical_by
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, pick, totals
from hipstream_trace.analysis.model.intervals import Intervals, latest
from hipstream_trace.analysis.model.operations import UNKNOWN_LINK
from hipstream_trace.analysis.model.schema import COMM, D2H, H2D

FULL = 9 * WHOLE // 10
"""From this load on, no more work gets in."""
LARGE_COPY_BYTES = 1 << 20
"""Its time is that of its bytes, and hardly any fixed cost."""
_NOISE = 1.1
_ACCOMPANIED = 1.5
"""Kernels running on average: it had company for most of its time."""
Shares = NDArray[np.float64]


@dataclass(frozen=True)
class Pools:
    """By operation."""

    pool: Ints
    demand: Ints
    """In WHOLEs of the pool."""
    way: Ints
    """1 for a download, which uses the other half of the link; else 0."""
    fills: Ints
    """Its demand by its shape alone, which is what keeps others out."""
    effort: Ints
    """Its time alone, in ns times WHOLE."""
    duplex: int
    duplex_seen: bool


def measure_fills(work: Work, sharing: Sharing) -> Ints:
    shares = np.where(work.on_link, 1, _shares_by_shape(work, _pool_of(work), sharing))
    return np.asarray(np.ceil(shares * WHOLE).clip(1), np.int64)


def _pool_of(work: Work) -> Ints:
    return groups(work.ops.device, np.select([~work.on_link, work.ops.engine == UNKNOWN_LINK], [0, 1], 2))[0]


def measure_pools(work: Work, fills: Ints, sharing: Sharing) -> Pools:
    pool, way = _pool_of(work), (work.ops.engine == D2H).astype(np.int64)
    demand = np.where(work.on_link, WHOLE, _as_contended(work, pool, fills))
    seen = 0 if work.ops.view.process.profiler == "simulation" else _duplex(work, pool, way)
    duplex = round(WHOLE * (sharing.duplex if seen is None else seen))
    effort = np.zeros(len(work), np.int64)
    for number in range(pool.max() + 1):
        rows = np.flatnonzero(pool == number)
        running = Intervals.ungrouped(work.start[rows], work.end[rows])
        times, loads = running.loads(
            np.ones(len(rows), np.int64), *(demand[rows] * (way[rows] == one) for one in (0, 1))
        )
        effort[rows] = running.integrals(times, rate(loads[0], loads[1], loads[2], duplex))
    return Pools(pool, demand, way, fills, effort, duplex, duplex_seen=seen is not None)


def _mean_load(work: Work, pool: Ints, weight: Ints) -> Shares:
    """The weight of all that runs in its pool, averaged over each operation's time."""
    mean = np.zeros(len(work))
    for number in range(pool.max() + 1):
        rows = np.flatnonzero(pool == number)
        running = Intervals.ungrouped(work.start[rows], work.end[rows])
        times, (load,) = running.loads(weight[rows])
        mean[rows] = running.integrals(times, load) / (running.end - running.start).clip(1)
    return mean


def _shares_by_shape(work: Work, pool: Ints, sharing: Sharing) -> Shares:
    number, first = groups(work.ops.device)
    cus = np.array([work.ops.view.process.gpu(device).cu_count or np.inf for device in work.ops.device[first].tolist()])
    # Squared, because a few workgroups say little, while libraries size their kernels to take every CU.
    reach = np.minimum(work.ops.workgroups.clip(0) / cus[number], 1) ** 2
    codes, names = work.ops.names()
    tuned = np.array([bool(api_names.TUNED_KERNEL.search(name)) for name in names])[codes]
    reach *= {"never": False, "in_libraries": tuned, "always": True}[sharing.one_workgroup_fills_a_cu]
    wide = reach * WHOLE >= FULL
    # Kernels that were seen wholly beside as wide ones did not fill the GPU.
    beside = _mean_load(work, pool, wide.astype(np.int64)) - 1 > FULL / WHOLE if wide.any() else wide
    had_room = 2 * np.bincount(work.kind, beside) > np.bincount(work.kind)
    return np.asarray(np.maximum(work.ops.load, reach * ~had_room[work.kind]))


def _as_contended(work: Work, pool: Ints, fills: Ints) -> Ints:
    """Where a kernel ran both alone and beside others, its demand is what explains the difference."""
    company, length = _mean_load(work, pool, np.ones(len(work), np.int64)), work.end - work.start
    alone, beside = company < _NOISE, company > _ACCOMPANIED
    if not beside.any():
        return fills
    alone_ns, beside_ns = (typical_by(work.kind, length, rows) for rows in (alone, beside))
    load = np.bincount(work.kind, _mean_load(work, pool, fills) * beside) / np.bincount(work.kind, beside).clip(1)
    # A collective's time depends on the other ranks, and says nothing of its company.
    both = (alone_ns > 0) & (beside_ns > 0) & (np.bincount(work.kind, work.ops.category == COMM) == 0)
    slowdown = beside_ns / alone_ns.clip(1)
    factor = np.where(both, slowdown * WHOLE / load.clip(1), 1)
    factor = np.where(slowdown > _NOISE, factor, factor.clip(max=1))
    return np.asarray(np.ceil(fills * factor[work.kind]).clip(1, WHOLE * WHOLE), np.int64)


def _duplex(work: Work, pool: Ints, way: Ints) -> float | None:
    """From large copies that ran alone, and like ones that ran against the other direction."""
    copies = np.isin(work.ops.engine, (H2D, D2H)) & (work.ops.column("bytes") >= LARGE_COPY_BYTES)
    if not copies.any():
        return None
    running = Intervals(2 * pool + way, work.start, work.end)
    opposed = running.merged().cover(running.regrouped(running.group ^ 1))
    length = work.end - work.start
    alone = copies & (2 * opposed <= length)
    alone_ns = typical_by(work.kind, length, alone)[work.kind]
    telling = copies & ~alone & (alone_ns > 0)
    done_while_opposed = (alone_ns - (length - opposed))[telling].sum()
    return float(np.clip(opposed[telling].sum() / done_while_opposed - 1, 0, 1)) if done_while_opposed > 0 else None


def times_full(work: Work, fills: Ints) -> Intervals:
    """By gate: when it had no room."""
    gate, parts = work.gate, []
    for number in range(gate.max() + 1):
        rows = np.flatnonzero(gate == number)
        times, (load,) = Intervals.ungrouped(work.start[rows], work.end[rows]).loads(fills[rows])
        full = np.flatnonzero(load[:-1] >= FULL)
        parts.append((np.full(len(full), number), times[full], times[full + 1]))
    return Intervals(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def full_until(work: Work, full: Intervals) -> Ints:
    """For each operation, the last moment up to its start at which its engine had no room; or NEVER."""
    last = latest(full.group, full.start, work.gate, work.start - 1)
    return np.where(last == NONE, NEVER, np.minimum(pick(full.end, last), work.start))


@dataclass(frozen=True)
class Gates:
    """By operation."""

    gate: Ints
    """NONE for one that slipped in beside the others."""
    turn: Ints
    """Its place in the recorded order, which decides ties."""
    yields: Ints
    """How much later than it arrived it counts as having arrived: engines do not always serve in order."""
    hold: Ints
    """The next may start this long after it does. If NONE, `linger` after it ends."""
    linger: Ints
    holds_from: Ints
    """It holds the gate only if its pool is this full. One that merely took the last room may not do so again."""


def measure_gates(work: Work, fills: Ints, ready: Ints) -> tuple[Gates, Ints]:
    """Gates that give the recorded starts; and when each operation, `ready` at the earliest, must arrive for that."""
    until, is_full = full_until(work, times_full(work, fills)), fills >= FULL
    slipped_in: Mask = (until == work.start) & ~is_full & (work.start - ready <= HANDOVER_NS)
    gate = np.where(slipped_in | (work.end == work.start), NONE, work.gate)
    turn, yields, hold, linger, holds_from = (np.zeros(len(work), np.int64) for _ in range(5))
    arrival = work.start.copy()
    for number in np.unique(gate[gate != NONE]):
        rows = np.flatnonzero(gate == number)
        rows = rows[np.argsort(work.start[rows], kind="stable")]
        start, end, waited = work.start[rows], work.end[rows], (ready < until)[rows]
        free = np.where(is_full[rows], end, start)
        first_waiter = np.minimum.accumulate(np.where(waited, ready[rows], -NEVER)[::-1])[::-1]
        # The gate stayed shut through a short gap if anything was waiting, and through any gap before one that waited.
        shut = waited[1:] | ((first_waiter[1:] < start[1:]) & (start[1:] - free[:-1] <= HANDOVER_NS))
        free[:-1] = np.where(shut, start[1:], np.minimum(free[:-1], start[1:]))
        queued = np.append(False, shut)
        busy_since = np.maximum.accumulate(np.where(queued, NEVER, start))
        arrival[rows] = np.where(queued, np.maximum(ready[rows], busy_since), start)
        turn[rows], yields[rows] = np.arange(len(rows)), np.maximum.accumulate(arrival[rows]) - arrival[rows]
        hold[rows], linger[rows] = np.where(free >= end, NONE, free - start), (free - end).clip(0)
        # Only what surely ran when it started counts, and not what started in the same nanosecond.
        alike = np.flatnonzero(work.gate == number)
        times, (load,) = Intervals.ungrouped(work.start[alike], work.end[alike]).loads(fills[alike])
        together = totals(np.searchsorted(times, work.start[alike]), fills[alike], len(times))
        holds_from[rows] = FULL * ((load - together)[np.searchsorted(times, start)] + fills[rows] >= FULL)
    return Gates(gate, turn, yields, hold, linger, holds_from), arrival
