"""Graphs: steps of short kernels, launched one by one and then as a captured graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_double, c_uint, c_void_p
from dataclasses import dataclass

import numpy as np

from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import Device, Handle, HostBuffer, Launch
from hipstream_trace.workloads.outcome import Issued, Outcome, Timing, require_equal, validation_on
from hipstream_trace.workloads.parameters import parameter


@dataclass(frozen=True)
class Parameters:
    elements: int = parameter(1024 * 1024, "floats in the array")
    steps: int = parameter(1000, "steps, each ending in a synchronize")
    kernels: int = parameter(25, "kernels per step")
    threads: int = parameter(512, "threads per block", most=1024)
    factor: float = parameter(5.34, "the double that the kernel multiplies by", least=-(10**9), most=10**9)


def issued(p: Parameters) -> Issued:
    return Issued(2 * p.steps * p.kernels, 4)


def run(device: Device, p: Parameters) -> Outcome:
    scale = device.load(Kernel("scale.hip", "scale"))

    with _validated_section(device, p, scale) as (launcher, stream), device.phase("without graph"):
        began = device.now_ns()
        for _ in range(p.steps):
            for _ in range(p.kernels):
                launcher(stream)
            device.synchronize_stream(stream)
        timings = [Timing("without graph", device.now_ns() - began, "without graph")]

    with _validated_section(device, p, scale) as (launcher, stream):
        with device.phase("with graph"):
            began = device.now_ns()
            device.begin_capture(stream)
            for _ in range(p.kernels):
                launcher(stream)
            graph = device.end_capture(stream)
            with device.phase("replay"):
                instantiated = device.now_ns()
                for _ in range(p.steps):
                    device.launch_graph(graph, stream)
                    device.synchronize_stream(stream)
                ended = device.now_ns()
        device.destroy_graph(graph)
    timings.append(Timing("graph, with instantiation", ended - began, "with graph"))
    timings.append(Timing("graph, without instantiation", ended - instantiated, "replay"))
    launches, _, replays = (timing.ns for timing in timings)
    headline = (
        f"the graph's replays took {replays / 1e6:.3f} ms, "
        f"and the same kernels launched one by one {launches / 1e6:.3f} ms: "
        f"{launches / replays:.2f} times the speed"
    )
    return Outcome(validation_on(device), timings, headline=headline)


@contextmanager
def _validated_section(
    device: Device, p: Parameters, scale: Handle
) -> Iterator[tuple[Callable[[Handle], None], Handle]]:
    """A stream and buffers of the section's own; its result is checked when it ends."""
    values, scaled = (HostBuffer.pageable(p.elements, np.float32) for _ in range(2))
    size = values.values.nbytes
    with device.phase("setup"):
        stream = device.create_stream()
        if device.info.executes:
            values.values[:] = np.arange(p.elements)
        gpu_values, gpu_scaled = device.allocate(size), device.allocate(size)
        device.copy(gpu_values, values.address, size, "h2d")
        arguments = (c_void_p(gpu_values), c_void_p(gpu_scaled), c_double(p.factor), c_uint(p.elements))
        blocks = -(-p.elements // p.threads)
        launcher = device.prepare(Launch(scale, (blocks, 1), (p.threads, 1), arguments, model_cu_ns=p.elements // 10))

    yield launcher, stream

    with device.phase("validate"):
        device.copy(scaled.address, gpu_scaled, size, "d2h")
        if device.info.executes:
            expected = (values.values.astype(np.float64) * p.factor).astype(np.float32)
            require_equal("the scaled array", scaled.values, expected)
    with device.phase("teardown"):
        device.free(gpu_values)
        device.free(gpu_scaled)
        device.destroy_stream(stream)
