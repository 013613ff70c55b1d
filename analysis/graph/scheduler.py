"""The replay's event loop."""

from itertools import count as counter
from logging import getLogger
from typing import Any, NamedTuple

import numpy as np

from hipstream_trace.analysis.graph.causes import NEVER
from hipstream_trace.analysis.graph.compiled import can_compile, run
from hipstream_trace.analysis.model.columns import Ints

WHOLE = 1024
"""All of a pool, and full speed."""
SLOW_FROM = 1_000_000
"""Nodes. In plain Python, each replay then takes seconds."""
_slow_replays = counter()
_END, _ARRIVE, _OPEN = range(3)  # the order of simultaneous events
_EVENTS = 0
_BITS = 32
"""A heap's entry has a key, and then an order among equal keys with an item in this many bits below it."""


class Network(NamedTuple):
    """edges.py describes the nodes, and the edges that are left unsaid."""

    source: Any
    """The loop overwrites it with the edge before from the same source, which takes no sort."""
    target: Any
    lag: Any
    last_edge: Any
    """By node, the last edge that leaves it."""
    pending: Any
    """By node, the edges that have not been met."""
    time: Any
    # These three are by call.
    in_a_row: Any
    before: Any
    inside: Any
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


def shared_rate(forth: Ints, back: Ints, duplex: int) -> Ints:
    """The speed of all that runs in a pool, if that is more than one. `_schedule` does the same for one moment."""
    load = np.maximum(forth, back) + np.minimum(forth, back) * duplex // WHOLE
    return np.asarray((WHOLE * WHOLE // load.clip(WHOLE)).clip(1))


def schedule(network: Network, duplex: int) -> tuple[Ints, Ints]:
    """The time of each node, and when each operation arrived at its gate."""
    # The heaps: the events, what runs in each pool, and what waits at each gate. An operation adds at most four
    # events: it arrives, it opens its gate, and its start and its end each move its pool's next end.
    room = np.bincount(network.pool), np.bincount(network.gate + 1)
    first = np.cumsum(np.concatenate([[0, 4 * len(network.pool)], *room]))
    heaps = first, np.zeros(len(first), np.int64), np.empty(first[-1], np.int64), np.empty(first[-1], np.int64)
    if len(network.time) >= SLOW_FROM and not can_compile():
        hint = "Without numba this takes minutes. For that, run pip install '.[fast]' in the project's folder. "
        done = next(_slow_replays)
        getLogger(__name__).warning("%sReplay %d, of about ten for each answer.", "" if done else hint, done + 1)
    run(_schedule, len(network.time), (*network, *heaps), duplex, *map(len, room))
    return network.time, network.arrival


def _schedule(network: tuple[Any, ...], duplex: int, pools: int, gates: int) -> None:
    """The heaps lie in flat arrays, because numba's `heapq` takes four times as long."""
    edge_before, target, lag, last_edge, pending, time, in_a_row, before, inside = network[:9]
    arrival, delay, pool_of, demand, way, effort, gate_of, turn, yields, hold, linger, fills, holds_from = network[9:22]
    first, size, keys, values = network[22:]

    def push(heap: int, key: int, order: int, item: int) -> None:
        value, base, place = (order << _BITS) + item, first[heap], size[heap]
        size[heap] = place + 1
        while place > 0:
            up = base + (place - 1) // 2
            if keys[up] < key or (keys[up] == key and values[up] <= value):
                break
            keys[base + place], values[base + place], place = keys[up], values[up], up - base
        keys[base + place], values[base + place] = key, value

    def pop(heap: int) -> Any:
        base, left = first[heap], size[heap] - 1
        top, key, value, place, stop = values[base], keys[base + left], values[base + left], base, base + left
        size[heap] = left
        while 2 * place - base + 1 < stop:
            down = 2 * place - base + 1
            if down + 1 < stop and (keys[down + 1], values[down + 1]) < (keys[down], values[down]):
                down += 1
            if key < keys[down] or (key == keys[down] and value <= values[down]):
                break
            keys[place], values[place], place = keys[down], values[down], down
        keys[place], values[place] = key, value
        return top & ((1 << _BITS) - 1)

    count, calls = len(effort), len(inside)
    issues, returns = 2 * count, 2 * count + calls
    for call in range(calls):
        pending[issues + call], pending[returns + call] = 1 if in_a_row[call] else 0, 1
    for edge in range(len(target)):
        source = edge_before[edge]
        edge_before[edge], last_edge[source] = last_edge[source], edge
        pending[target[edge]] += 1
    running, waiting = 1, 2 + pools
    shut, holding, filled = [False] * gates, [-1] * gates, [0] * pools
    progress, since, due, speed, load = [0] * pools, [0] * pools, [0] * pools, [0] * pools, [0] * (2 * pools)
    # The nodes that were reached form a stack, through `pending`, for which they have no more use.
    reached, now = len(time) - 1, time[len(time) - 1]
    pending[reached] = -1
    while True:
        while reached >= 0:
            node, reached = reached, pending[reached]
            edge, after, then, call = last_edge[node], -1, 0, node - returns + 1
            if issues <= node < returns:
                after, then = node + calls, time[node] + max(inside[node - issues], 0)
            elif 0 < call < calls and in_a_row[call]:
                after, then = issues + call, time[node] + before[call]
            while after >= 0 or edge >= 0:
                if after < 0:
                    after, then, edge = target[edge], time[node] + lag[edge], edge_before[edge]
                if then > time[after]:
                    time[after] = then
                pending[after] -= 1
                if pending[after] == 0:
                    if after < count:
                        arrival[after] = max(time[after] + delay[after], now)
                        push(_EVENTS, arrival[after], _ARRIVE, after)
                    else:
                        pending[after], reached = reached, after
                after = -1
        if size[_EVENTS] == 0:
            return
        now, kind = keys[0], values[0] >> _BITS
        item = pop(_EVENTS)

        if kind == _END:
            if now != due[item]:  # the pool's speed has changed since
                continue
            op = pop(running + item)
        elif kind == _OPEN:
            if size[waiting + item] == 0:
                shut[item] = False
                continue
            op = pop(waiting + item)
        else:
            op, gate = item, gate_of[item]
            # At an open gate it goes straight through, unless another arrives at the same moment.
            if gate >= 0 and (shut[gate] or (size[_EVENTS] > 0 and keys[0] == now)):
                push(waiting + gate, now + yields[op], turn[op], op)
                if not shut[gate]:
                    shut[gate] = True
                    push(_EVENTS, now, _OPEN, gate)
                continue

        pool, gate = pool_of[op], gate_of[op]
        progress[pool] += (now - since[pool]) * speed[pool]
        if kind == _END:
            node, load[2 * pool + way[op]] = count + op, load[2 * pool + way[op]] - demand[op]
            filled[pool] -= fills[op]
            if gate >= 0 and holding[gate] == op:
                holding[gate] = -1
                push(_EVENTS, now + linger[op], _OPEN, gate)
        else:
            node, load[2 * pool + way[op]] = op, load[2 * pool + way[op]] + demand[op]
            push(running + pool, progress[pool] + effort[op], 0, op)
            filled[pool] += fills[op]
            held = hold[op] if filled[pool] >= holds_from[op] else 0
            if gate >= 0 and (shut[gate] or held != 0):
                shut[gate] = True
                if held >= 0:
                    push(_EVENTS, now + held, _OPEN, gate)
                else:
                    holding[gate] = op
        time[node] = since[pool] = now
        pending[node], reached = -1, node

        active = size[running + pool]
        speed[pool], due[pool] = WHOLE if active else 0, NEVER
        if active > 1:
            forth, back = load[2 * pool], load[2 * pool + 1]
            speed[pool] = max(WHOLE * WHOLE // max(max(forth, back) + min(forth, back) * duplex // WHOLE, WHOLE), 1)
        if active:
            left = max(keys[first[running + pool]] - progress[pool], 0)
            due[pool] = now + (left + speed[pool] - 1) // speed[pool]
            push(_EVENTS, due[pool], _END, pool)
