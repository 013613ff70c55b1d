"""The replay's event loop. Plain Python and numba run this same source, in integers, and so agree exactly."""

from collections.abc import Callable
from functools import cache
from heapq import heappop, heappush
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from hipstream_trace.analysis.model.columns import Ints

WHOLE = 1024
"""All of a pool, and full speed."""
COMPILED_FROM = 40_000
"""Nodes. Below that, loading numba takes longer than it saves."""
_END, _ARRIVE, _OPEN = range(3)  # the order of simultaneous events


class Network(NamedTuple):
    """Nodes are moments: first each operation's start, then each one's end, then the host's, and last the root."""

    first_edge: Any
    target: Any
    lag: Any
    pending: Any
    """By node, the edges that have not been met."""
    time: Any
    # The rest is by operation.
    arrival: Any
    delay: Any
    pool: Any
    demand: Any
    way: Any
    effort: Any
    gate: Any
    turn: Any
    yields: Any
    hold: Any
    linger: Any
    fills: Any
    holds_from: Any


def rate(running: Ints, forth: Ints, back: Ints, duplex: int) -> Ints:
    """The speed of all that runs in a pool. `_schedule` does the same for one moment."""
    load = np.maximum(forth, back) + np.minimum(forth, back) * duplex // WHOLE
    return np.where(running > 1, (WHOLE * WHOLE // load.clip(WHOLE)).clip(1), WHOLE)


def schedule(network: Network, duplex: int) -> tuple[Ints, Ints]:
    """The time of each node, and when each operation arrived at its gate."""
    sizes = int(network.pool.max()) + 1, int(network.gate.max()) + 2
    if len(network.time) >= COMPILED_FROM and find_spec("numba"):
        _compiled()(network, duplex, *sizes)
    else:
        network = Network(*(column.tolist() for column in network))
        _schedule(network, duplex, *sizes)
    return np.asarray(network.time, np.int64), np.asarray(network.arrival, np.int64)


@cache
def _compiled() -> Callable[[Network, int, int, int], None]:
    from numba import njit

    compiled: Callable[[Network, int, int, int], None] = njit(cache=True, nogil=True)(_schedule)
    return compiled


def _schedule(network: Network, duplex: int, pools: int, gates: int) -> None:
    """One function, because a call per event would double the time in plain Python."""
    first_edge, target, lag, pending, time, arrival, delay, pool_of, demand, way, effort = network[:11]
    gate_of, turn, yields, hold, linger, fills, holds_from = network[11:]
    count = len(effort)
    # Each list starts with an item, and loses it, so that numba knows its type.
    events = [(0, 0, 0, 0)][:0]
    running = [[(0, 0)][:0] for _ in range(pools)]
    waiting = [[(0, 0, 0)][:0] for _ in range(gates)]
    shut, holding, filled = [False] * gates, [-1] * gates, [0] * pools
    progress, since, version, speed, load = [0] * pools, [0] * pools, [0] * pools, [0] * pools, [0] * (2 * pools)
    reached, now = [len(time) - 1], time[len(time) - 1]
    while True:
        while reached:
            node = reached.pop()
            for edge in range(first_edge[node], first_edge[node + 1]):
                after, then = target[edge], time[node] + lag[edge]
                if then > time[after]:
                    time[after] = then
                pending[after] -= 1
                if pending[after] == 0:
                    if after < count:
                        arrival[after] = max(time[after] + delay[after], now)
                        heappush(events, (arrival[after], _ARRIVE, after, 0))
                    else:
                        reached.append(after)
        if not events:
            return
        now, kind, item, stamp = heappop(events)

        if kind == _END:
            if stamp != version[item]:
                continue
            op = heappop(running[item])[1]
        elif kind == _OPEN:
            if not waiting[item]:
                shut[item] = False
                continue
            op = heappop(waiting[item])[2]
        else:
            op, gate = item, gate_of[item]
            # At an open gate it goes straight through, unless another arrives at the same moment.
            if gate >= 0 and (shut[gate] or (len(events) > 0 and events[0][0] == now)):
                heappush(waiting[gate], (now + yields[op], turn[op], op))
                if not shut[gate]:
                    shut[gate] = True
                    heappush(events, (now, _OPEN, gate, 0))
                continue

        pool, gate = pool_of[op], gate_of[op]
        progress[pool] += (now - since[pool]) * speed[pool]
        if kind == _END:
            node, load[2 * pool + way[op]] = count + op, load[2 * pool + way[op]] - demand[op]
            filled[pool] -= fills[op]
            if gate >= 0 and holding[gate] == op:
                holding[gate] = -1
                heappush(events, (now + linger[op], _OPEN, gate, 0))
        else:
            node, load[2 * pool + way[op]] = op, load[2 * pool + way[op]] + demand[op]
            heappush(running[pool], (progress[pool] + effort[op], op))
            filled[pool] += fills[op]
            held = hold[op] if filled[pool] >= holds_from[op] else 0
            if gate >= 0 and (shut[gate] or held != 0):
                shut[gate] = True
                if held >= 0:
                    heappush(events, (now + held, _OPEN, gate, 0))
                else:
                    holding[gate] = op
        time[node] = since[pool] = now
        reached.append(node)

        version[pool] += 1
        speed[pool] = WHOLE if running[pool] else 0
        if len(running[pool]) > 1:
            forth, back = load[2 * pool], load[2 * pool + 1]
            speed[pool] = max(WHOLE * WHOLE // max(max(forth, back) + min(forth, back) * duplex // WHOLE, WHOLE), 1)
        if running[pool]:
            left = max(running[pool][0][0] - progress[pool], 0)
            heappush(events, (now + (left + speed[pool] - 1) // speed[pool], _END, pool, version[pool]))
