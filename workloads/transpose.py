"""Two streams transpose one matrix, through static and through dynamic shared memory."""

from ctypes import c_uint, c_void_p
from dataclasses import dataclass

import numpy as np

from hipstream_trace.errors import UsageError
from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import Device, Launch
from hipstream_trace.workloads.outcome import Issued, Outcome, Timing, require_equal, validation_on
from hipstream_trace.workloads.parameters import parameter


@dataclass(frozen=True)
class Parameters:
    width: int = parameter(32, "rows and columns; the matrix must fit in 48 KiB of shared memory", most=110)
    tile: int = parameter(4, "a block has tile x tile threads", most=32)

    def __post_init__(self) -> None:
        if self.width % self.tile:
            raise UsageError(f"width ({self.width}) must be a multiple of tile ({self.tile})")


def issued(_: Parameters) -> Issued:
    return Issued(2, 4)


def run(device: Device, p: Parameters) -> Outcome:
    cells = p.width * p.width
    size = cells * 4
    blocks, threads = (p.width // p.tile,) * 2, (p.tile,) * 2

    with device.phase("setup"):
        static = device.load(Kernel("transpose.hip", f"transpose_static<{p.width}>"))
        dynamic = device.load(Kernel("transpose.hip", "transpose_dynamic"))
        matrix, *results = (device.allocate_pinned(cells, np.float32) for _ in range(3))
        if device.info.executes:
            matrix.values[:] = np.arange(cells)
        streams = [device.create_stream() for _ in range(2)]
        inputs = [device.allocate(size) for _ in streams]
        outputs = [device.allocate(size) for _ in streams]
        first, second = ((c_void_p(inputs[index]), c_void_p(outputs[index])) for index in range(2))
        launchers = [
            device.prepare(Launch(static, blocks, threads, first)),
            device.prepare(Launch(dynamic, blocks, threads, (*second, c_uint(p.width)), shared_bytes=size)),
        ]

    with device.phase("transpose"):
        began = device.now_ns()
        for gpu_input, stream in zip(inputs, streams, strict=True):
            device.copy_async(gpu_input, matrix.address, size, "h2d", stream)
        for launcher, stream in zip(launchers, streams, strict=True):
            launcher(stream)
        for result, gpu_output, stream in zip(results, outputs, streams, strict=True):
            device.copy_async(result.address, gpu_output, size, "d2h", stream)
        device.synchronize()
        elapsed = device.now_ns() - began

    with device.phase("validate"):
        if device.info.executes:
            expected = matrix.values.reshape(p.width, p.width).T.ravel()
            require_equal("the static-shared transpose", results[0].values, expected)
            require_equal("the dynamic-shared transpose", results[1].values, expected)

    with device.phase("teardown"):
        for stream in streams:
            device.destroy_stream(stream)
        for gpu_input, gpu_output in zip(inputs, outputs, strict=True):
            device.free(gpu_input)
            device.free(gpu_output)
        for buffer in (matrix, *results):
            device.free_pinned(buffer)
    return Outcome(validation_on(device), [Timing("both streams", elapsed, "transpose")])
