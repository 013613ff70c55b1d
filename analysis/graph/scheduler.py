"""The two loops that NumPy cannot do: the replay's events, and the walk back along a critical path.

Plain Python and numba run this same source, in integers, and so agree exactly. It is written for speed: the heaps lie
in flat arrays, because numba's `heapq` takes four times as long.
"""

from typing import Any, NamedTuple

from hipstream_trace.analysis.graph.resources import WHOLE, Queues, Resources
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers

_END, _FINISH, _ARRIVE, _OPEN = range(4)
"""The order of simultaneous events. An operation ends when its effort is served, or finishes if edges time its end."""
_EVENTS = 0
"""The heap of events. A heap for each resource follows it, and then one for each queue."""
_BITS = 32
"""A heap's entry has a key, and then an order among equal keys with an item in this many bits below it."""
_INDEX = (1 << _BITS) - 1
"""Masks an index. Knowing that it is not negative, numba leaves out the code that would count from the end."""


class Links(NamedTuple):
    """All the edges in one table. The loop makes a linked list of each node's outgoing ones."""

    next_edge: Numbers
    """Is given as each edge's source, and is overwritten with the next edge from that source."""
    target: Numbers
    lag_ns: Ints
    first_edge: Numbers


class Progress(NamedTuple):
    """What the loop works out. The first three arrays have a value for each node, and the others for each operation."""

    time: Ints
    unmet: Numbers
    """How many of the node's edges have not been met."""
    bound: Numbers
    """The edge that was met last."""
    delay_ns: Ints
    arrival: Ints
    ahead: Numbers
    """The operation that left the same queue before this one."""


class Heaps(NamedTuple):
    first: Ints
    size: Ints
    keys: Ints
    values: Ints


class Usage(NamedTuple):
    """The state of each resource."""

    footprint: Ints
    served: Ints
    """The effort that an operation would have got, had it run from the beginning."""
    since: Ints
    next_end: Ints
    speed: Ints
    present: Ints
    """How many operations are on it, whether effort or edges time them."""
    duplex: Ints
    demand: Ints
    """Has two values for each resource, one for each way."""
    of_tenant: Ints
    """How many operations each tenant has running."""


class Turns(NamedTuple):
    """The state of each queue."""

    shut: Mask
    holder: Ints
    last: Ints


def schedule(
    links: Links, progress: Progress, resources: Resources, queues: Queues, heaps: Heaps, usage: Usage, turns: Turns
) -> None:
    """The root is the last node, and its time is given. The host's nodes run ahead until one needs the GPU."""
    next_edge, target, lag_ns, first_edge = links.next_edge, links.target, links.lag_ns, links.first_edge
    time, unmet, bound = progress.time, progress.unmet, progress.bound
    first, size, keys, values, shut = heaps.first, heaps.size, heaps.keys, heaps.values, turns.shut
    count = len(resources.effort) & _INDEX
    running, waiting = 1, 1 + (len(usage.speed) & _INDEX)

    def push(heap: int, key: int, order: int, item: int) -> None:
        value, base, place = (order << _BITS) + item, first[heap] & _INDEX, size[heap] & _INDEX
        size[heap] = place + 1
        while place > 0:
            up = (base + ((place - 1) >> 1)) & _INDEX
            if keys[up] < key or (keys[up] == key and values[up] <= value):
                break
            keys[base + place], values[base + place], place = keys[up], values[up], (up - base) & _INDEX
        keys[base + place], values[base + place] = key, value

    def pop(heap: int) -> Any:
        base, left = first[heap] & _INDEX, (size[heap] - 1) & _INDEX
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
        return top & _INDEX

    def release(node: int, now: int) -> None:
        """Meets the node's edges, and those of every call that this lets happen. `unmet` links these as a stack."""
        top = NONE
        while node >= 0:
            edge = first_edge[node]
            while edge >= 0:
                reached, then = target[edge] & _INDEX, time[node] + lag_ns[edge]
                if then > time[reached] or (then == time[reached] and edge > bound[reached]):
                    time[reached], bound[reached] = then, edge
                unmet[reached] -= 1
                if unmet[reached] == 0 and reached < count:
                    progress.arrival[reached] = max(time[reached] + progress.delay_ns[reached], now)
                    push(_EVENTS, progress.arrival[reached], _ARRIVE, reached)
                elif unmet[reached] == 0 and reached < 2 * count:
                    push(_EVENTS, max(time[reached], now), _FINISH, reached - count)
                elif unmet[reached] == 0:
                    unmet[reached], top = top, reached
                edge = next_edge[edge]
            node = top
            if top >= 0:
                top, unmet[node] = unmet[node], 0

    def next_operation(now: int, kind: int, item: int) -> Any:
        """The operation that the event ends or starts, or NONE."""
        op, queue = NONE, queues.queue[item] if kind == _ARRIVE else item
        if kind == _END:
            if now == usage.next_end[item]:  # or else the resource's speed has changed since
                op = pop(running + item)
        elif kind == _FINISH:
            op = item
        elif kind == _OPEN:
            shut[queue] = size[waiting + queue] > 0
            if shut[queue]:
                op = pop(waiting + queue)
        elif queue < 0 or not (shut[queue] or (size[_EVENTS] > 0 and keys[0] == now)):
            op = item  # it goes straight through an open queue, unless another operation may arrive at this moment
        else:
            push(waiting + queue, now + queues.order_offset_ns[item], queues.turn[item], item)
            if not shut[queue]:
                shut[queue] = True
                push(_EVENTS, now, _OPEN, queue)
        return op

    def start(op: int, resource: int, now: int) -> None:
        if unmet[count + op] == 0:
            push(running + resource, usage.served[resource] + resources.effort[op], 0, op)
        queue = queues.queue[op]
        if queue >= 0:
            progress.ahead[op], turns.last[queue] = turns.last[queue], op
            held = queues.hold_ns[op] if usage.footprint[resource] >= queues.holds_from_load[op] else 0
            if held < 0:
                shut[queue], turns.holder[queue] = True, op
            elif held > 0 or shut[queue]:
                shut[queue] = True
                push(_EVENTS, now + held, _OPEN, queue)

    def share(resource: int, now: int) -> None:
        """Sets the speed of all that runs on the resource, and the time at which the first of it ends."""
        active, speed = size[running + resource], WHOLE
        if usage.present[resource] > 1:
            forth, back = usage.demand[2 * resource], usage.demand[2 * resource + 1]
            speed = max(
                WHOLE * WHOLE // max(max(forth, back) + min(forth, back) * usage.duplex[resource] // WHOLE, WHOLE), 1
            )
        usage.speed[resource], usage.since[resource], usage.next_end[resource] = speed if active else 0, now, NEVER
        if active:
            left = max(keys[first[running + resource]] - usage.served[resource], 0)
            usage.next_end[resource] = now + (left + speed - 1) // speed
            push(_EVENTS, usage.next_end[resource], _END, resource)

    for edge in range(len(target)):
        source = next_edge[edge] & _INDEX
        next_edge[edge], first_edge[source] = first_edge[source], edge
        unmet[target[edge] & _INDEX] += 1
    node, now = len(time) - 1, time[len(time) - 1]
    while True:
        release(node, now)
        if size[_EVENTS] == 0:
            return
        node, now, kind = NONE, keys[0], values[0] >> _BITS
        op = next_operation(now, kind, pop(_EVENTS))
        if op < 0:
            continue
        ends, tenant = kind <= _FINISH, resources.tenant[op]
        resource, sign = resources.resource[op] & _INDEX, -1 if ends else 1
        usage.served[resource] += (now - usage.since[resource]) * usage.speed[resource]
        usage.present[resource] += sign
        if tenant < 0 or usage.of_tenant[tenant] == (1 if ends else 0):
            usage.demand[2 * resource + (resources.way[op] & 1)] += sign * resources.demand[op]
        if tenant >= 0:
            usage.of_tenant[tenant] += sign
        usage.footprint[resource] += sign * resources.footprint[op]
        if not ends:
            start(op, resource, now)
        elif queues.queue[op] >= 0 and turns.holder[queues.queue[op]] == op:
            turns.holder[queues.queue[op]] = NONE
            push(_EVENTS, now + queues.linger_ns[op], _OPEN, queues.queue[op])
        node = count + op if ends else op
        time[node] = now
        share(resource, now)


class Walk(NamedTuple):
    before: Numbers
    """For each node, the node that held it up."""
    time: Ints
    stops: Mask
    """True for a node at which a walk ends. The loop adds those that it has passed."""
    last: Ints
    """For each stretch of the span, the node that ends it."""
    borders: Ints
    """The start of each stretch, and then a time beyond them all."""
    nodes: Numbers
    first: Ints


def walk_back(walk: Walk) -> None:
    """Fills `nodes` from the back, and notes in `first` where each stretch's part of them begins."""
    before, time, stops, borders, nodes = walk.before, walk.time, walk.stops, walk.borders, walk.nodes
    place = walk.first[len(walk.last)] = len(nodes)
    for stretch in range(len(walk.last) - 1, -1, -1):
        node = walk.last[stretch]
        while True:
            place -= 1
            nodes[place], stops[node], node = node, True, before[node]
            if node < 0 or stops[node] or not borders[stretch] < time[node] <= borders[stretch + 1]:
                break
        walk.first[stretch] = place
