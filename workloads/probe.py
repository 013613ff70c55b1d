"""Short phases whose traces show a GPU's queues, copy engines, link and latencies."""

from collections.abc import Callable
from ctypes import c_ulonglong
from functools import partial
from statistics import median_low

import numpy as np

from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import Device, Launch
from hipstream_trace.workloads.outcome import Outcome, Timing

STREAMS, COPYING_STREAMS, COPY_BYTES, NODES = 32, 4, 32 << 20, 100
_ROUNDS = 7
_SPIN_US = 1000


def run(device: Device, _: object) -> Outcome:
    """The timings are the GPU's, for one upload, one download and one node of a graph."""
    ticks = c_ulonglong(device.info.clock_khz * _SPIN_US // 1000)
    spinning = device.load(Kernel("spin.hip", "spin"))
    spin = device.prepare(Launch(spinning, (1, 1), (1, 1), [ticks], model_fixed_ns=_SPIN_US * 1000))
    empty = device.prepare(Launch(device.load(Kernel("spin.hip", "empty")), (1, 1), (1, 1)))
    empty(None)  # the null stream takes its queue before any other
    device.synchronize()
    streams, start, stop = (
        [device.create_stream() for _ in range(STREAMS)],
        device.create_event(),
        device.create_event(),
    )
    stream, host = streams[0], device.allocate_pinned(COPY_BYTES, np.uint8)
    buffers = [device.allocate(COPY_BYTES) for _ in range(COPYING_STREAMS)]

    def timed(name: str, issue: Callable[[], None], count: int = 1) -> Timing:
        times = []
        with device.phase(name):
            for _ in range(_ROUNDS):
                spin(stream)  # all is queued before the first event is reached
                device.record_event(start, stream)
                issue()
                device.record_event(stop, stream)
                device.synchronize_event(stop)
                times.append(device.elapsed_ns(start, stop))
        return Timing(name, median_low(times) // count, name)

    def on_an_idle_gpu(name: str, issue: Callable[[], None]) -> None:
        with device.phase(name):
            for _ in range(_ROUNDS):
                issue()
                device.synchronize()

    def upload_on_each_stream() -> None:
        for buffer, own in zip(buffers, streams, strict=False):
            device.copy_async(buffer, host.address, COPY_BYTES, "h2d", own)

    with device.phase("queues"):
        for own in streams:
            spin(own)
        device.synchronize()
    device.begin_capture(stream)
    for _ in range(NODES):
        empty(stream)
    graph = partial(device.launch_graph, device.end_capture(stream), stream)
    timings = [
        timed("upload", partial(device.copy_async, buffers[0], host.address, COPY_BYTES, "h2d", stream)),
        timed("download", partial(device.copy_async, host.address, buffers[0], COPY_BYTES, "d2h", stream)),
        timed("node", graph, NODES),
    ]
    on_an_idle_gpu("engines", upload_on_each_stream)
    on_an_idle_gpu("launch", partial(empty, stream))
    on_an_idle_gpu("graph", graph)
    return Outcome("nothing to check", timings)
