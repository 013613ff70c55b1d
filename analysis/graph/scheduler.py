"""The replay's event loop."""

from itertools import count as counter
from logging import getLogger
from typing import Any, NamedTuple

import numpy as np

from hipstream_trace.analysis.graph.causes import NEVER
from hipstream_trace.analysis.graph.compiled import can_compile, run
from hipstream_trace.analysis.model.columns import NONE, Ints

WHOLE = 1024
"""All of a pool, and full speed."""
SLOW_FROM = 1_000_000
"""Nodes. In plain Python, each replay then takes seconds."""
_slow_replays = counter()
_END, _ARRIVE, _OPEN = range(3)  # the order of simultaneous events
_EVENTS = 0
_BITS = 32
"""A heap's entry has a key, and then an order among equal keys with an item in this many bits below it."""
_PLACE = (1 << _BITS) - 1
"""Masks an index. Knowing that it is not negative, numba leaves out the code that would count from the end."""


class Network(NamedTuple):
    """The host goes through its *moments*, of which call c starts at 2c and returns at 2c + 1. It reads its usual
    edges off the calls, so only a moment with an unusual one needs a node, a *joint*. The last joint is the root.

    The operations and then the joints are the *waiters*. A source is an operation's start, its end, or a joint."""

    # By edge. First comes a spare for each joint, by which it waits for the GPU; and last the orders, which lack a lag.
    source: Any
    """The loop overwrites it with the edge before from the same source, which takes no sort."""
    waiter: Any
    lag: Any
    last_edge: Any
    """By source."""
    # By waiter.
    pending: Any
    """The edges that have not been met."""
    ready: Any
    # By joint.
    joint: Any
    moment: Any
    """How far the host has got from it."""
    time: Any
    """By node, as edges.py numbers them. It may end with the operations'."""
    # By call.
    in_a_row: Any
    before: Any
    inside: Any
    waiting: Any
    awaited: Any
    returns_early: Any
    last_op: Any
    # The rest is by operation.
    from_issue: Any
    latency: Any
    gap: Any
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


def schedule(network: Network, duplex: int, pool_sizes: Ints, gate_sizes: Ints) -> None:
    """Fills in `time`, and in `ready` when each operation arrived at its gate."""
    # The heaps: the events, what runs in each pool, and what waits at each gate. An operation adds at most four
    # events: it arrives, it opens its gate, and its start and its end each move its pool's next end.
    first = np.cumsum(np.concatenate([[0, 4 * len(network.pool)], pool_sizes, gate_sizes]))
    nodes = 2 * (len(network.pool) + len(network.inside)) + 1
    heaps = first, np.zeros(len(first), np.int64), np.empty(first[-1], np.int64), np.empty(first[-1], np.int64)
    if nodes >= SLOW_FROM and not can_compile():
        hint = "Without numba this takes minutes. For that, run pip install '.[fast]' in the project's folder. "
        done = next(_slow_replays)
        getLogger(__name__).warning("%sReplay %d, of about ten for each answer.", "" if done else hint, done + 1)
    of_pools = *np.zeros((5, len(pool_sizes)), np.int64), np.zeros(2 * len(pool_sizes), np.int64)
    of_gates = np.zeros(len(gate_sizes), np.bool_), np.full(len(gate_sizes), NONE)
    run(_schedule, nodes, (*network, *heaps, *of_pools, *of_gates), duplex)


def _schedule(network: tuple[Any, ...], duplex: int) -> None:
    """The heaps lie in flat arrays, because numba's `heapq` takes four times as long. Its lists are slow too."""
    edge_before, waiter_of, lag, last_edge, pending, ready, joint, moment, time = network[:9]
    in_a_row, before, inside, is_waiting, awaited, returns_early, last_op = network[9:16]
    from_issue, latency, gap, delay = network[16:20]
    pool_of, demand, way, effort, gate_of, turn, yields, hold, linger, fills, holds_from = network[20:31]
    first, size, keys, values = network[31:35]
    filled, progress, since, due, speed, load, shut, holding = network[35:]
    count, calls = len(effort) & _PLACE, len(inside) & _PLACE

    def base_of(heap: int) -> Any:
        return 0 if heap == _EVENTS else first[heap] & _PLACE

    def push(heap: int, key: int, order: int, item: int) -> None:
        value, base, place = (order << _BITS) + item, base_of(heap), size[heap] & _PLACE
        size[heap] = place + 1
        if place == 0:
            keys[base], values[base] = key, value
            return
        while place > 0:
            up = (base + ((place - 1) >> 1)) & _PLACE
            if keys[up] < key or (keys[up] == key and values[up] <= value):
                break
            keys[base + place], values[base + place], place = keys[up], values[up], (up - base) & _PLACE
        keys[base + place], values[base + place] = key, value

    def pop(heap: int) -> Any:
        base, left = base_of(heap), (size[heap] - 1) & _PLACE
        top, key, value, place, stop = values[base], keys[base + left], values[base + left], base, base + left
        size[heap] = left
        if left == 0:
            return top & _PLACE
        while 2 * place - base + 1 < stop:
            down = 2 * place - base + 1
            if down + 1 < stop and (keys[down + 1], values[down + 1]) < (keys[down], values[down]):
                down += 1
            if key < keys[down] or (key == keys[down] and value <= values[down]):
                break
            keys[place], values[place], place = keys[down], values[down], down
        keys[place], values[place] = key, value
        return top & _PLACE

    def meet(waiter: int, then: int, now: int, reached: int) -> int:
        """The joints that were reached form a stack, through `pending`, for which they have no more use."""
        then, left = max(ready[waiter], then), pending[waiter] - 1
        if left == 0 and waiter < count:
            then = max(then + delay[waiter], now)
            push(_EVENTS, then, _ARRIVE, waiter)
        elif left == 0:
            left, reached = reached, waiter
        ready[waiter], pending[waiter] = then, left
        return reached

    def run_host(own: int, then: int, now: int, reached: int) -> int:
        """From a joint on, up to the next one, or to a wait for work that has not ended."""
        at, stop = moment[own] & _PLACE, joint[own + 1]
        while at != stop:
            call = at >> 1
            if not at & 1:  # the call's start; then comes its return
                if len(time) > 2 * count:
                    time[2 * count + call] = then
                then, at, op = then + max(inside[call], 0), at + 1, awaited[call]
                if is_waiting[call] and op >= 0:
                    node = op + (0 if returns_early[call] else count)
                    if time[node] == NEVER:
                        moment[own], ready[count + own], pending[count + own] = at, then, 1
                        lag[own], edge_before[own], last_edge[node] = inside[call], last_edge[node], own
                        return reached
                    then = max(then, time[node] + inside[call])
                if at == stop:
                    break
            if len(time) > 2 * count:
                time[2 * count + calls + call] = then
            op = last_op[call]
            if op >= 0 and not from_issue[op]:
                meet(op, then + latency[op], now, reached)
            if call + 1 == calls or not in_a_row[call + 1]:
                return reached
            then, at = then + before[call + 1], 2 * call + 2
        return meet(count + own + 1, then, now, reached)

    for edge in range(len(joint), len(waiter_of)):
        source = edge_before[edge] & _PLACE
        edge_before[edge], last_edge[source] = last_edge[source], edge
        pending[waiter_of[edge] & _PLACE] += 1
    running, waiting = 1, 1 + (len(speed) & _PLACE)
    root, reached = len(last_edge) - 1, -1
    node, now = root, ready[root - count]
    while True:
        then = now
        while node >= 0:
            edge, last_edge[node] = last_edge[node], -1
            while edge >= 0:
                waiter = waiter_of[edge] & _PLACE
                reached = meet(waiter, then + (lag[edge] if edge < len(lag) else gap[waiter]), now, reached)
                edge = edge_before[edge]
            if 2 * count <= node < root:
                reached = run_host(node - 2 * count, then, now, reached)
            node = -1
            if reached >= 0:
                node, then, reached = count + reached, ready[reached], pending[reached]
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

        pool, gate = pool_of[op] & _PLACE, gate_of[op]
        side = 2 * pool + (way[op] & 1)
        progress[pool] += (now - since[pool]) * speed[pool]
        if kind == _END:
            node, load[side] = count + op, load[side] - demand[op]
            filled[pool] -= fills[op]
            if gate >= 0 and holding[gate] == op:
                holding[gate] = -1
                push(_EVENTS, now + linger[op], _OPEN, gate)
        else:
            node, load[side] = op, load[side] + demand[op]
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

        active = size[running + pool]
        if active == 0:
            speed[pool], due[pool] = 0, NEVER
            continue
        left = max(keys[base_of(running + pool)] - progress[pool], 0)
        if active == 1:
            speed[pool], due[pool] = WHOLE, now + (left + WHOLE - 1) // WHOLE
        else:
            forth, back = load[2 * pool], load[2 * pool + 1]
            speed[pool] = max(WHOLE * WHOLE // max(max(forth, back) + min(forth, back) * duplex // WHOLE, WHOLE), 1)
            due[pool] = now + (left + speed[pool] - 1) // speed[pool]
        push(_EVENTS, due[pool], _END, pool)
