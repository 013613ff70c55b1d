"""What running operations share: a GPU's compute units, and its link to the host.

Each has a *pool*, in which all that runs slows down once it asks for more than there is; and *gates*, at which an
operation waits its turn until the one before has made room.
"""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Sharing
from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER
from hipstream_trace.analysis.graph.scheduler import WHOLE, shared_rate
from hipstream_trace.analysis.graph.usual import typical_by
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Numbers, Shares, groups, pick
from hipstream_trace.analysis.model.intervals import Intervals, Moments
from hipstream_trace.analysis.model.operations import UNKNOWN_LINK
from hipstream_trace.analysis.model.schema import COMM, D2H, H2D

FULL = 9 * WHOLE // 10
"""From this load on, no more work gets in."""
LARGE_COPY_BYTES = 1 << 20
"""Its time is that of its bytes, and hardly any fixed cost."""
_NOISE = 1.1
_ACCOMPANIED = 1.5
"""Kernels running on average: it had company for most of its time."""


@dataclass(frozen=True)
class Pools:
    sizes: Ints
    """By pool, its operations. The other columns are by operation."""
    pool: Numbers
    demand: Numbers
    """In WHOLEs of the pool."""
    way: Numbers
    """1 for a download, which uses the other half of the link; else 0."""
    fills: Ints
    """Its demand by its shape alone, which is what keeps others out."""
    effort: Ints
    """Its time alone, in ns times WHOLE."""
    duplex: int
    duplex_seen: bool


def measure_fills(work: Work, sharing: Sharing) -> Ints:
    shares = np.where(work.on_link, 1, _shares_by_shape(work, sharing))
    return np.asarray(np.ceil(shares * WHOLE).clip(1), np.int64)


def has_two_way_link(work: Work) -> bool:
    """Whether copies could run against others."""
    return bool((work.ops.engine == D2H).any() and (work.on_link & (work.ops.engine != D2H)).any())


def _pool_of(work: Work) -> Ints:
    return groups(work.ops.device, np.select([~work.on_link, work.ops.engine == UNKNOWN_LINK], [0, 1], 2))[0]


def measure_pools(work: Work, fills: Ints, sharing: Sharing) -> Pools:
    pool, way = _pool_of(work), work.ops.engine == D2H
    moments = Intervals(pool, work.start, work.end).moments()
    running = moments.load(np.ones(len(work), np.int64))
    demand = np.where(work.on_link, WHOLE, _as_contended(work, moments, running, fills))
    seen = 0 if work.ops.view.process.profiler == "simulation" else _duplex(work, pool, way)
    duplex = round(WHOLE * (sharing.duplex if seen is None else seen))
    shared, speed = np.flatnonzero(running > 1), np.full(len(running), WHOLE)
    speed[shared] = shared_rate(moments.load(demand * ~way)[shared], moments.load(demand * way)[shared], duplex)
    return Pools(
        sizes=np.bincount(pool),
        pool=pool.astype(np.int32),
        demand=demand.astype(np.int32),
        way=way.astype(np.int8),
        fills=fills,
        effort=moments.integrals(speed),
        duplex=duplex,
        duplex_seen=seen is not None,
    )


def _mean(work: Work, moments: Moments, load: Ints) -> Shares:
    """Over each operation's time."""
    return np.asarray(moments.integrals(load) / (work.end - work.start).clip(1))


def _shares_by_shape(work: Work, sharing: Sharing) -> Shares:
    number, first = groups(work.ops.device)
    cus = np.array([work.ops.view.process.gpu(device).cu_count or np.inf for device in work.ops.device[first].tolist()])
    # Squared, because a few workgroups say little, while libraries size their kernels to take every CU.
    reach = np.minimum(work.ops.workgroups.clip(0) / cus[number], 1) ** 2
    codes, names = work.ops.names()
    tuned = np.array([bool(api_names.TUNED_KERNEL.search(name)) for name in names])[codes]
    reach *= {"never": False, "in_libraries": tuned, "always": True}[sharing.one_workgroup_fills_a_cu]
    if not reach.any():
        return work.ops.load
    # Kernels that were seen wholly beside as wide ones did not fill the GPU.
    beside = wide = reach * WHOLE >= FULL
    if wide.any():
        moments = Intervals(_pool_of(work), work.start, work.end).moments()
        beside = _mean(work, moments, moments.load(wide.astype(np.int64))) - 1 > FULL / WHOLE
    had_room = 2 * np.bincount(work.kind, beside) > np.bincount(work.kind)
    return np.asarray(np.maximum(work.ops.load, reach * ~had_room[work.kind]))


def _as_contended(work: Work, moments: Moments, running: Ints, fills: Ints) -> Ints:
    """Where a kernel ran both alone and beside others, its demand is what explains the difference."""
    company, length = _mean(work, moments, running), work.end - work.start
    alone, beside = company < _NOISE, company > _ACCOMPANIED
    if not beside.any():
        return fills
    alone_ns, beside_ns = (typical_by(work.kind, length, rows) for rows in (alone, beside))
    load = np.bincount(work.kind, _mean(work, moments, moments.load(fills)) * beside)
    load = load / np.bincount(work.kind, beside).clip(1)
    # A collective's time depends on the other ranks, and says nothing of its company.
    both = (alone_ns > 0) & (beside_ns > 0) & (np.bincount(work.kind, work.ops.category == COMM) == 0)
    slowdown = beside_ns / alone_ns.clip(1)
    factor = np.where(both, slowdown * WHOLE / load.clip(1), 1)
    factor = np.where(slowdown > _NOISE, factor, factor.clip(max=1))
    return np.asarray(np.ceil(fills * factor[work.kind]).clip(1, WHOLE * WHOLE), np.int64)


def _duplex(work: Work, pool: Ints, way: Mask) -> float | None:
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


@dataclass(frozen=True)
class Room:
    fills: Ints
    full: Intervals
    """By gate: when it had none."""
    full_until: Ints
    """By operation: the last moment up to its start at which its gate had none; or NEVER."""
    took_the_last: Mask
    """By operation. Only what surely ran when it started counts, and not what started in the same nanosecond."""


def measure_room(work: Work, fills: Ints) -> Room:
    moments = Intervals(work.gate, work.start, work.end).moments()
    load = moments.load(fills)
    is_full = load >= FULL
    full = np.flatnonzero(is_full)
    times = Intervals(moments.group[full], moments.time[full], moments.time[full + 1])
    last = np.append(0, np.cumsum(is_full))[moments.of_start] - 1
    until = np.where(pick(times.group, last) == work.gate, pick(times.end, last), NEVER)
    return Room(fills, times, until, (load - moments.starting(fills))[moments.of_start] + fills >= FULL)


@dataclass(frozen=True)
class Gates:
    sizes: Ints
    """By gate, its operations. The other columns are by operation."""
    gate: Numbers
    """NONE for one that slipped in beside the others."""
    turn: Numbers
    """Its place in the recorded order, which decides ties."""
    yields: Ints
    """How much later than it arrived it counts as having arrived: engines do not always serve in order."""
    hold: Ints
    """The next may start this long after it does. If NONE, `linger` after it ends."""
    linger: Ints
    holds_from: Numbers
    """It holds the gate only if its pool is this full. One that merely took the last room may not do so again."""


def measure_gates(work: Work, room: Room, ready: Ints) -> tuple[Gates, Ints]:
    """Gates that give the recorded starts; and when each operation, `ready` at the earliest, must arrive for that."""
    until, is_full = room.full_until, room.fills >= FULL
    slipped_in: Mask = (until == work.start) & ~is_full & (work.start - ready <= HANDOVER_NS)
    gate = np.where(slipped_in | (work.end == work.start), NONE, work.gate)
    turn = np.zeros(len(work), np.int32)
    yields, hold, linger = (np.zeros(len(work), np.int64) for _ in range(3))
    arrival = work.start.copy()
    for number in np.flatnonzero(sizes := np.bincount(gate + 1, minlength=2)[1:]):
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
    holds_from = np.int16(FULL) * room.took_the_last
    return Gates(sizes, gate.astype(np.int32), turn, yields, hold, linger, holds_from), arrival
