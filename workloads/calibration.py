"""Short bursts that show what a tracer costs, by running once with it and once without."""

from collections.abc import Callable
from ctypes import c_ulonglong
from dataclasses import dataclass
from functools import partial
from statistics import median_low

from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import Device, Launch
from hipstream_trace.workloads.outcome import Outcome, Timing

BURST, ROUNDS = 100, 11
_HEAD_START_US = 4000
"""A kernel of this length runs first, so that a whole burst is queued before it starts."""


@dataclass(frozen=True)
class Parameters:
    pass


def run(device: Device, _: Parameters) -> Outcome:
    """Each timing is for one call or one kernel."""
    stream, start, stop = device.create_stream(), device.create_event(), device.create_event()
    ticks = c_ulonglong(device.info.clock_khz * _HEAD_START_US // 1000)
    head_start = device.prepare(Launch(device.load(Kernel("spin.hip", "spin")), (1, 1), (1, 1), [ticks]))
    empty = device.prepare(Launch(device.load(Kernel("spin.hip", "empty")), (1, 1), (1, 1)))

    def burst(call: Callable[[], object]) -> None:
        for _ in range(BURST):
            call()

    def on_the_gpu(issue: Callable[[], None]) -> int:
        head_start(stream)
        device.record_event(start, stream)
        issue()
        device.record_event(stop, stream)
        device.synchronize_event(stop)
        return device.elapsed_ns(start, stop)

    def on_the_host(issue: Callable[[], None]) -> int:
        began = device.now_ns()
        issue()
        ended = device.now_ns()
        device.synchronize_stream(stream)
        return ended - began

    launches = partial(burst, partial(empty, stream))
    device.begin_capture(stream)
    launches()
    graph = partial(device.launch_graph, device.end_capture(stream), stream)
    measures = {
        "kernel": partial(on_the_gpu, launches),
        "launch": partial(on_the_host, launches),
        "graph_node": partial(on_the_host, graph),
        "call": partial(on_the_host, partial(burst, partial(device.elapsed_ns, start, stop))),
    }
    rounds = [[measure() for measure in measures.values()] for _ in range(ROUNDS)]
    times = zip(measures, zip(*rounds, strict=True), strict=True)
    return Outcome("nothing to check", [Timing(name, median_low(ns) // BURST, name) for name, ns in times])
