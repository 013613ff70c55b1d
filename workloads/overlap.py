"""Copy/compute overlap: one array goes up, is cubed and comes back, in a slice per stream."""

from ctypes import c_size_t, c_void_p
from dataclasses import dataclass

import numpy as np

from hipstream_trace.errors import UsageError
from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import Device, Launch
from hipstream_trace.workloads.outcome import Issued, Outcome, Timing, require_equal, validation_on
from hipstream_trace.workloads.parameters import parameter

DOUBLE = 8


@dataclass(frozen=True)
class Parameters:
    elements: int = parameter(100_000_000, "doubles in the array")
    streams: int = parameter(8, "streams, each with one slice of the array")
    blocks: int = parameter(104, "blocks per kernel")
    threads: int = parameter(512, "threads per block", most=1024)
    repeats: int = parameter(1000, "times that the kernel cubes each element")
    null_copy: bool = parameter(True, "copy the first slice once more, on the null stream")

    def __post_init__(self) -> None:
        if self.elements < self.streams:
            raise UsageError(f"{self.elements} elements are too few for {self.streams} streams")


def issued(p: Parameters) -> Issued:
    return Issued(p.streams, 2 * p.streams + p.null_copy)


def run(device: Device, p: Parameters) -> Outcome:
    bounds = [p.elements * index // p.streams for index in range(p.streams + 1)]
    slices = [(bounds[index], bounds[index + 1] - bounds[index]) for index in range(p.streams)]

    with device.phase("setup"):
        cube = device.load(Kernel("cube.hip", f"cube<{p.repeats}>"))
        start, stop = device.create_event(), device.create_event()
        streams = [device.create_stream() for _ in slices]
        values, cubes = (device.allocate_pinned(p.elements, np.float64) for _ in range(2))
        gpu_values, gpu_cubes = (device.allocate(p.elements * DOUBLE) for _ in range(2))
        if device.info.executes:
            np.sin(np.arange(p.elements, dtype=np.float64), out=values.values)
        launchers = []
        for first, count in slices:
            arguments = (c_void_p(gpu_values), c_void_p(gpu_cubes), c_size_t(first), c_size_t(count))
            launch = Launch(cube, (p.blocks, 1), (p.threads, 1), arguments, model_cu_ns=count * p.repeats // 40)
            launchers.append(device.prepare(launch))

    with device.phase("pipeline"):
        device.record_event(start, None)
        with device.phase("upload"):
            if p.null_copy:
                device.copy_async(gpu_values, values.address, slices[0][1] * DOUBLE, "h2d", None)
            for (first, count), stream in zip(slices, streams, strict=True):
                offset = first * DOUBLE
                device.copy_async(gpu_values + offset, values.address + offset, count * DOUBLE, "h2d", stream)
        with device.phase("compute"):
            for launcher, stream in zip(launchers, streams, strict=True):
                launcher(stream)
        with device.phase("download"):
            for (first, count), stream in zip(slices, streams, strict=True):
                offset = first * DOUBLE
                device.copy_async(cubes.address + offset, gpu_cubes + offset, count * DOUBLE, "d2h", stream)
        device.record_event(stop, None)
        device.synchronize_event(stop)
    elapsed = device.elapsed_ns(start, stop)

    with device.phase("validate"):
        if device.info.executes:
            require_equal("the cubes", cubes.values, values.values * values.values * values.values)

    with device.phase("teardown"):
        device.free(gpu_values)
        device.free(gpu_cubes)
        device.free_pinned(values)
        device.free_pinned(cubes)
        for stream in streams:
            device.destroy_stream(stream)
    return Outcome(validation_on(device), [Timing("event to event", elapsed, "pipeline")])
