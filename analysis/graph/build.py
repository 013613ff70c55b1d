"""From a recording to its graph: find the dependencies, then set each lag so that a replay gives the recorded times."""

from dataclasses import dataclass, replace

import numpy as np

from hipstream_trace.analysis.graph import capacity
from hipstream_trace.analysis.graph.assumptions import Sharing
from hipstream_trace.analysis.graph.capacity import Gates, Pools, Room
from hipstream_trace.analysis.graph.causes import HANDOVER_NS, NEVER
from hipstream_trace.analysis.graph.dependencies import find_orders
from hipstream_trace.analysis.graph.host import Host, read_host
from hipstream_trace.analysis.graph.host_time import HostTime, measure_host_time
from hipstream_trace.analysis.graph.orders import Orders
from hipstream_trace.analysis.graph.streams import Streams
from hipstream_trace.analysis.graph.threads import both
from hipstream_trace.analysis.graph.usual import typical
from hipstream_trace.analysis.graph.waits import Waits, find_waits
from hipstream_trace.analysis.graph.work import Work, read_work
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    groups,
    matches,
    minima,
    narrow,
    pick,
)
from hipstream_trace.analysis.model.view import View

_LEAST_GAP_NS = 1_000
"""Between two kernels of a stream, for a trace in which none ever waited for another."""


@dataclass(frozen=True)
class Usual:
    """As the trace shows them."""

    call_ns: int
    latency_ns: int
    """From a launch's return to the start of its work, on an idle stream."""
    gap_ns: Ints
    """By operation: from the end of the work that it waits for."""


@dataclass(frozen=True)
class Graph:
    """An operation reaches its gate `delay` after both its call plus `latency` and its orders plus `gap`."""

    work: Work
    host: Host
    streams: Streams
    waits: Waits
    nvidia: bool
    usual: Usual
    crowded: Mask
    """In the recording, it was launched and its stream was free, and yet there was no room."""
    # Changes edit what follows.
    lane: Ints
    orders: Orders
    waiting: Mask
    """By call: whether it still waits for the GPU."""
    host_time: HostTime
    from_issue: Mask
    """`latency` counts from the start of a blocking copy's call, and from the return of any other."""
    latency: Ints
    gap: Ints
    delay: Ints
    """What the trace does not explain."""
    pools: Pools
    gates: Gates


def build(view: View, sharing: Sharing) -> Graph:
    work = read_work(view)
    room, of_calls = both(
        lambda: capacity.measure_room(work, capacity.measure_fills(work, sharing)), lambda: _of_calls(work), len(work)
    )
    graph = _fitted(*of_calls, room, sharing)
    work.ops.forget("stream", "queue", "workgroups", "load", "call")
    return graph


def rebuilt(graph: Graph, sharing: Sharing) -> Graph:
    """What `build` gives with another sharing. The two graphs share all that it does not touch."""
    work, fills = graph.host.work, capacity.measure_fills(graph.host.work, sharing)
    if not np.array_equal(fills, graph.pools.fills):
        return _fitted(graph.host, graph.streams, graph.waits, capacity.measure_room(work, fills), sharing)
    if graph.pools.duplex_seen or not capacity.has_two_way_link(work):
        return graph
    return replace(graph, pools=capacity.measure_pools(graph.work, graph.pools.fills, sharing))


def _of_calls(work: Work) -> tuple[Host, Streams, Waits]:
    host, streams = read_host(work), Streams(work)
    return host, streams, find_waits(work, host, streams)


def _fitted(host: Host, streams: Streams, waits: Waits, room: Room, sharing: Sharing) -> Graph:
    work, fills = host.work, room.fills
    nvidia = bool(matches(host.table["name"], lambda name: name.startswith("cu")).any())
    from_issue = np.append(waits.for_own_copy, False)[host.of_op]
    everything, crowded = find_orders(work, host, streams, waits, room, nvidia=nvidia)
    # Firmware can report a start up to a microsecond before the end that it waited for.
    if moved := ((met := everything.all_met(work.start, work.end)) > work.start).any():
        ended = everything[~everything.from_start].all_met(work.start, work.end)
        work = work.starting_at(np.maximum(work.start, ended))
        everything = everything[everything.respected(work)]
        met = everything.all_met(work.start, work.end)

    def others() -> tuple[HostTime, Room]:
        return measure_host_time(work, host, waits), capacity.measure_room(work, fills) if moved else room

    pools, measured = both(lambda: capacity.measure_pools(work, fills, sharing), others, len(work))
    host_time, room = measured

    has_call = host.of_op != NONE
    base = np.where(from_issue, pick(host_time.issue, host.of_op), pick(host.end, host.of_op))
    usual = _usual(work, host, base, met, plain=has_call & ~from_issue & ~crowded)
    slack = np.where(has_call, work.start - base, 0)
    launch, launches = groups(host.of_op)
    least_slack = minima(launch, slack, len(launches))[launch]
    latency = np.where(
        from_issue, np.minimum(slack, usual.call_ns + usual.latency_ns), least_slack.clip(max=usual.latency_ns)
    )
    gap = np.minimum(work.start - met, usual.gap_ns)
    launched = np.where(has_call, base + latency, np.where(met == NEVER, work.start, NEVER))
    earliest = np.maximum(launched, met + gap)
    gates, arrival = capacity.measure_gates(work, room, earliest)

    # What is left lengthens the lag that counted, as far as a lag can go. A blocking copy's call accounts for any.
    by_launch, left = launched >= met + gap, arrival - earliest
    jitter = np.where(from_issue, left, (HANDOVER_NS - np.where(by_launch, latency, gap)).clip(0, left))
    return Graph(
        work=work,
        host=host,
        streams=streams,
        waits=waits,
        nvidia=nvidia,
        usual=usual,
        crowded=crowded,
        lane=work.lane,
        orders=everything,
        waiting=waits.waiting,
        host_time=host_time,
        from_issue=from_issue,
        latency=np.where(has_call, latency + jitter * by_launch, launched),
        gap=gap + jitter * ~by_launch,
        delay=left - jitter,
        pools=pools,
        gates=gates,
    )


def _usual(work: Work, host: Host, returned: Ints, met: Ints, *, plain: Mask) -> Usual:
    calls = np.flatnonzero(host.launching(plain))
    latency = typical((work.start - returned)[plain & (met < returned)].clip(0, HANDOVER_NS), 0)
    queued, before = plain & (returned + latency < met), work.before
    # Handing over between engines or streams takes longer, about as long as a launch.
    direct = (before != NONE) & (work.ops.engine[before] == work.ops.engine)
    gaps = (work.start - met).clip(max=HANDOVER_NS)
    direct_ns, other_ns = typical(gaps[queued & direct], _LEAST_GAP_NS), typical(gaps[queued & ~direct], latency)
    return Usual(
        call_ns=min(typical(host.end[calls] - host.start[calls], HANDOVER_NS), HANDOVER_NS),
        latency_ns=latency,
        gap_ns=narrow(np.where(direct, direct_ns, other_ns)),
    )
