"""The replay's event loop."""

from heapq import heappop, heappush
from itertools import count as counter
from logging import getLogger
from typing import Any, NamedTuple

import numpy as np

from hipstream_trace.analysis.graph.compiled import can_compile, run
from hipstream_trace.analysis.model.columns import Ints

WHOLE = 1024
"""All of a pool, and full speed."""
SLOW_FROM = 1_000_000
"""Nodes. In plain Python, each replay then takes seconds."""
_slow_replays = counter()
_KEPT, _LAST = 3, 2**63 - 1
_END, _ARRIVE, _OPEN = range(3)  # the order of simultaneous events


class Network(NamedTuple):
    """Nodes are moments: first each operation's start, then each one's end, then the host's, and last the root."""

    source: Any
    """The loop overwrites it with the edge before from the same source, which takes no sort."""
    target: Any
    lag: Any
    last_edge: Any
    """By node, the last edge that leaves it."""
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
    if len(network.time) >= SLOW_FROM and not can_compile():
        hint = "Without numba this takes minutes. For that, run pip install '.[fast]' in the project's folder. "
        done = next(_slow_replays)
        getLogger(__name__).warning("%sReplay %d, of about ten for each answer.", "" if done else hint, done + 1)
    run(_schedule, len(network.time), network, duplex, *sizes)
    return network.time, network.arrival


def _schedule(network: tuple[Any, ...], duplex: int, pools: int, gates: int) -> None:
    """One function, because a call per event would double the time in plain Python."""
    edge_before, target, lag, last_edge, pending, time, arrival, delay, pool_of, demand, way, effort = network[:12]
    gate_of, turn, yields, hold, linger, fills, holds_from = network[12:]
    for edge in range(len(target)):
        source = edge_before[edge]
        edge_before[edge], last_edge[source] = last_edge[source], edge
        pending[target[edge]] += 1
    count = len(effort)
    # Each heap keeps a few items that never come up: numba frees and allocates a list that empties and fills.
    events = [(_LAST, 0, 0, 0)] * _KEPT
    running = [[(_LAST, 0)] * _KEPT for _ in range(pools)]
    waiting = [[(_LAST, 0, 0)] * _KEPT for _ in range(gates)]
    shut, holding, filled = [False] * gates, [-1] * gates, [0] * pools
    progress, since, version, speed, load = [0] * pools, [0] * pools, [0] * pools, [0] * pools, [0] * (2 * pools)
    # The nodes that were reached form a stack, through `pending`, for which they have no more use.
    reached, now = len(time) - 1, time[len(time) - 1]
    pending[reached] = -1
    while True:
        while reached >= 0:
            node, reached = reached, pending[reached]
            edge = last_edge[node]
            while edge >= 0:
                after, then, edge = target[edge], time[node] + lag[edge], edge_before[edge]
                if then > time[after]:
                    time[after] = then
                pending[after] -= 1
                if pending[after] == 0:
                    if after < count:
                        arrival[after] = max(time[after] + delay[after], now)
                        heappush(events, (arrival[after], _ARRIVE, after + 0, 0))  # + 0 widens it for numba
                    else:
                        pending[after], reached = reached, after
        if len(events) == _KEPT:
            return
        now, kind, item, stamp = heappop(events)

        if kind == _END:
            if stamp != version[item]:
                continue
            op = heappop(running[item])[1]
        elif kind == _OPEN:
            if len(waiting[item]) == _KEPT:
                shut[item] = False
                continue
            op = heappop(waiting[item])[2]
        else:
            op, gate = item, gate_of[item]
            # At an open gate it goes straight through, unless another arrives at the same moment.
            if gate >= 0 and (shut[gate] or events[0][0] == now):
                heappush(waiting[gate], (now + yields[op], turn[op], op))
                if not shut[gate]:
                    shut[gate] = True
                    heappush(events, (now, _OPEN, gate, 0))
                continue

        pool, gate = pool_of[op], gate_of[op]
        active = running[pool]
        progress[pool] += (now - since[pool]) * speed[pool]
        if kind == _END:
            node, load[2 * pool + way[op]] = count + op, load[2 * pool + way[op]] - demand[op]
            filled[pool] -= fills[op]
            if gate >= 0 and holding[gate] == op:
                holding[gate] = -1
                heappush(events, (now + linger[op], _OPEN, gate, 0))
        else:
            node, load[2 * pool + way[op]] = op, load[2 * pool + way[op]] + demand[op]
            heappush(active, (progress[pool] + effort[op], op))
            filled[pool] += fills[op]
            held = hold[op] if filled[pool] >= holds_from[op] else 0
            if gate >= 0 and (shut[gate] or held != 0):
                shut[gate] = True
                if held >= 0:
                    heappush(events, (now + held, _OPEN, gate, 0))
                else:
                    holding[gate] = op
        time[node] = since[pool] = now
        pending[node], reached = -1, node

        version[pool] += 1
        speed[pool] = WHOLE if len(active) > _KEPT else 0
        if len(active) > _KEPT + 1:
            forth, back = load[2 * pool], load[2 * pool + 1]
            speed[pool] = max(WHOLE * WHOLE // max(max(forth, back) + min(forth, back) * duplex // WHOLE, WHOLE), 1)
        if len(active) > _KEPT:
            left = max(active[0][0] - progress[pool], 0)
            heappush(events, (now + (left + speed[pool] - 1) // speed[pool], _END, pool, version[pool]))
