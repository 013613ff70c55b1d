"""CU masks: one kernel on a stream that owns part of the GPU, then one on each such stream at once."""

import warnings
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass

import numpy as np

from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads import cu_layouts
from hipstream_trace.workloads.device import Device, HostBuffer, Launch
from hipstream_trace.workloads.outcome import Issued, Outcome, Timing, require_equal, validation_on
from hipstream_trace.workloads.parameters import parameter


@dataclass(frozen=True)
class Parameters:
    elements: int = parameter(25 * 1024 * 1024, "floats per stream")
    streams: int = parameter(4, "masked streams")
    blocks: int = parameter(512, "blocks per kernel")
    threads: int = parameter(256, "threads per block", most=1024)
    layout: str = parameter("interleaved", "how the streams share the CUs", choices=cu_layouts.LAYOUTS)


def issued(p: Parameters) -> Issued:
    return Issued(p.streams + 1, 2 * p.streams + 1)


def run(device: Device, p: Parameters) -> Outcome:
    masks = cu_layouts.masks(p.layout, p.streams, device.info.cu_count)
    for caution in cu_layouts.cautions(masks, device.info.arch, device.info.cu_count):
        warnings.warn(caution, stacklevel=1)
    values, squares = (HostBuffer.pageable(p.elements, np.float32) for _ in range(2))
    size = values.values.nbytes

    with device.phase("setup"):
        square = device.load(Kernel("square.hip", "square"))
        if device.info.executes:
            values.values[:] = np.float32(1.618) + np.arange(p.elements).astype(np.float32)
        streams, launchers, buffers = [], [], []
        for mask in masks:
            gpu_values, gpu_squares = device.allocate(size), device.allocate(size)
            streams.append(device.create_masked_stream(mask))
            device.copy(gpu_values, values.address, size, "h2d")
            arguments = (c_void_p(gpu_values), c_void_p(gpu_squares), c_size_t(p.elements))
            launch = Launch(square, (p.blocks, 1), (p.threads, 1), arguments, model_cu_ns=p.elements // 2)
            launchers.append(device.prepare(launch))
            buffers.append((gpu_values, gpu_squares))

    timings = []
    for name, count in (("one stream", 1), ("all streams", p.streams)):
        with device.phase(name):
            began = device.now_ns()
            for index in range(count):
                launchers[index](streams[index])
            device.synchronize()
            timings.append(Timing(name, device.now_ns() - began, name))
        with device.phase("validate"):
            for index in range(count):
                device.copy(squares.address, buffers[index][1], size, "d2h")
                if device.info.executes:
                    require_equal(f"stream {index + 1}'s squares", squares.values, values.values * values.values)

    with device.phase("teardown"):
        for (gpu_values, gpu_squares), stream in zip(buffers, streams, strict=True):
            device.free(gpu_squares)
            device.free(gpu_values)
            device.destroy_stream(stream)

    digits = -(-device.info.cu_count // 4)
    notes = [f"mask {index + 1}: 0x{mask:0{digits}x}" for index, mask in enumerate(masks)]
    one, together = (timing.ns for timing in timings)
    headline = (
        f"{p.streams} masked streams ran a kernel each in {together / 1e6:.3f} ms, "
        f"and one alone took {one / 1e6:.3f} ms: "
        f"{one * p.streams / together:.2f} times the throughput"
    )
    return Outcome(validation_on(device), timings, notes, headline)
