"""Pitfalls: a healthy pipeline of one chunk per stream, and for each avoidable cause the one change that breaks it."""

from collections.abc import Callable
from ctypes import c_size_t, c_ulonglong, c_void_p
from dataclasses import dataclass

import numpy as np

from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import Device, Handle, HostBuffer, Launch
from hipstream_trace.workloads.outcome import Outcome, Timing, require_equal, validation_on
from hipstream_trace.workloads.parameters import parameter

LESSONS = {
    "host_late": ("the host prepares each chunk just before it", "the host prepares all chunks first"),
    "host_sync": ("a synchronize follows each chunk", "one synchronize follows them all"),
    "blocking_copy": ("the host buffers are pageable", "the host buffers are pinned"),
    "implicit_sync": ("each chunk frees a scratch buffer", "the scratch buffers are freed at the end"),
    "null_stream": ("a null-stream kernel follows each chunk", "the same, but the streams are non-blocking"),
    "event_wait": ("each chunk waits for an event of the one before", "the events are recorded, but not waited for"),
    "shared_queue": ("the streams share one hardware queue", "each stream has a hardware queue"),
    "single_stream": ("all chunks are on one stream", "each chunk has a stream"),
}
HOST_WORK_IN_KERNELS = 8
KERNELS_PER_STREAM = 4
_BLOCKS, _THREADS = 16, 256  # a small part of any GPU, so that the kernels fit side by side
_UNSIGNED = 4


@dataclass(frozen=True)
class Parameters:
    cause: str = parameter("host_sync", "the pitfall", choices=tuple(LESSONS))
    fixed: bool = parameter(False, "run the version that avoids it")
    streams: int = parameter(4, "chunks, and streams", least=2, most=31)
    elements: int = parameter(4 * 1024 * 1024, "integers per chunk")
    kernel_us: int = parameter(1000, "the least that a kernel takes")

    def plants(self, cause: str) -> bool:
        return self.cause == cause and not self.fixed


@dataclass(frozen=True)
class _Chunk:
    stream: Handle
    host: HostBuffer
    gpu: int
    scratch: int
    done: Handle
    launcher: Callable[[Handle], None]


def environment(p: Parameters, backend: str) -> dict[str, str]:
    queues = 1 if p.plants("shared_queue") else p.streams + 1  # the null stream takes one too
    return {"CUDA_DEVICE_MAX_CONNECTIONS" if backend == "cuda" else "GPU_MAX_HW_QUEUES": str(queues)}


def run(device: Device, p: Parameters) -> Outcome:
    has_data = p.cause != "shared_queue"
    with device.phase("setup"):
        non_blocking = p.cause == "null_stream" and p.fixed
        streams = [device.create_stream(non_blocking=non_blocking) for _ in range(p.streams)]
        increment = device.load(Kernel("spin.hip", "increment"))
        chunks = [
            _chunk(device, p, increment, streams[0] if p.plants("single_stream") else stream, has_data)
            for stream in streams
        ]
        bystander = device.prepare(Launch(device.load(Kernel("spin.hip", "empty")), (1, 1), (1, 1)))
        if p.cause == "host_late" and p.fixed:
            device.work_on_host(p.streams * HOST_WORK_IN_KERNELS * p.kernel_us * 1000)

    with device.phase("pipeline"):
        began = device.now_ns()
        if has_data:
            _pipeline(device, p, chunks, bystander)
        else:
            # Copies do not go through the queues. Stream by stream, as NVIDIA's queues overlap independent neighbours.
            for chunk in chunks:
                for _ in range(KERNELS_PER_STREAM):
                    chunk.launcher(chunk.stream)
        device.synchronize()
        elapsed = device.now_ns() - began

    with device.phase("validate"):
        for number, chunk in enumerate(chunks if has_data and device.info.executes else (), 1):
            require_equal(f"chunk {number}", chunk.host.values, np.arange(1, p.elements + 1, dtype=np.uint32))

    with device.phase("teardown"):
        for chunk, stream in zip(chunks, streams, strict=True):
            device.free(chunk.gpu)
            if not p.plants("implicit_sync"):
                device.free(chunk.scratch)
            if not p.plants("blocking_copy"):
                device.free_pinned(chunk.host)
            device.destroy_stream(stream)
    note = f"{p.cause}, {'fixed' if p.fixed else 'broken on purpose'}: {LESSONS[p.cause][p.fixed]}"
    return Outcome(
        validation_on(device) if has_data else "nothing to check", [Timing("all chunks", elapsed, "pipeline")], [note]
    )


def _chunk(device: Device, p: Parameters, increment: Handle, stream: Handle, has_data: bool) -> _Chunk:
    host = (HostBuffer.pageable if p.plants("blocking_copy") else device.allocate_pinned)(p.elements, np.uint32)
    if device.info.executes:
        host.values[:] = np.arange(p.elements)
    gpu, ticks = device.allocate(p.elements * _UNSIGNED), device.info.clock_khz * p.kernel_us // 1000
    arguments = (c_void_p(gpu), c_size_t(p.elements if has_data else 0), c_ulonglong(ticks))
    launch = Launch(increment, (_BLOCKS, 1), (_THREADS, 1), arguments, model_fixed_ns=p.kernel_us * 1000)
    return _Chunk(stream, host, gpu, device.allocate(1024), device.create_event(), device.prepare(launch))


def _pipeline(device: Device, p: Parameters, chunks: list[_Chunk], bystander: Callable[[Handle], None]) -> None:
    size = p.elements * _UNSIGNED
    for before, chunk in zip([None, *chunks], chunks, strict=False):
        if p.plants("host_late") and before:
            device.work_on_host(HOST_WORK_IN_KERNELS * p.kernel_us * 1000)
        if p.plants("event_wait") and before:
            device.wait_event(chunk.stream, before.done)
        device.copy_async(chunk.gpu, chunk.host.address, size, "h2d", chunk.stream)
        chunk.launcher(chunk.stream)
        device.copy_async(chunk.host.address, chunk.gpu, size, "d2h", chunk.stream)
        if p.cause == "event_wait":
            device.record_event(chunk.done, chunk.stream)
        if p.cause == "null_stream":
            bystander(None)
        if p.plants("host_sync"):
            device.synchronize_stream(chunk.stream)
        if p.plants("implicit_sync"):
            device.free(chunk.scratch)
