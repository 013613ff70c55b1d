"""An AMD GPU, through hip-python 6.3 to 10."""

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hipstream_trace.errors import RunError
from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.backends.roctx import Roctx
from hipstream_trace.workloads.device import DeviceInfo, Direction, Handle, HostBuffer, Launch, WallClock

try:
    from hip import hip

    from hipstream_trace.workloads.backends.hiprtc import compile_kernel
except ImportError:
    raise RunError("the hip back end needs hip-python, which exists for x86-64 Linux: pip install hip-python") from None

_KINDS = {"h2d": hip.hipMemcpyKind.hipMemcpyHostToDevice, "d2h": hip.hipMemcpyKind.hipMemcpyDeviceToHost}
_REMEDIES = {
    "hipErrorNoDevice": "HIP sees no GPU: check access to /dev/kfd (the render group) and HIP_VISIBLE_DEVICES.",
    "hipErrorOutOfMemory": "Choose a smaller size with --set.",
}


def _failure(function: str, status: Any) -> RunError:
    return RunError(f"{function} failed: {status.name}. {_REMEDIES.get(status.name, '')}".strip())


def _call(function: str, *arguments: object) -> Any:
    try:
        status, *results = getattr(hip, function)(*arguments)
    except RuntimeError as error:
        raise RunError(f"the HIP runtime cannot be loaded ({error}). Install ROCm, or set ROCM_PATH to it.") from None
    if status:
        raise _failure(function, status)
    return results[0] if results else None


def _describe() -> DeviceInfo:
    if int(version("hip-python").split(".")[0]) >= 10:
        properties = _call("hipGetDeviceProperties", 0)
    else:
        properties = hip.hipDeviceProp_t()
        _call("hipGetDeviceProperties", properties, 0)
    name, arch = (
        (text.decode() if isinstance(text, bytes) else text).partition("\0")[0]
        for text in (properties.name, properties.gcnArchName)
    )
    clock_khz = _call("hipDeviceGetAttribute", hip.hipDeviceAttribute_t.hipDeviceAttributeWallClockRate, 0)
    return DeviceInfo(name, arch, properties.multiProcessorCount, clock_khz)


class HipDevice(WallClock):
    def __init__(self) -> None:
        _call("hipSetDevice", 0)
        self.info = _describe()
        self._roctx = Roctx()
        self._alive: list[object] = []  # memory that the runtime holds only addresses of

    def phase(self, name: str) -> AbstractContextManager[None]:
        return self._roctx.range(name)

    def create_stream(self, *, non_blocking: bool = False) -> Handle:
        return _call("hipStreamCreateWithFlags", hip.hipStreamNonBlocking) if non_blocking else _call("hipStreamCreate")

    def create_masked_stream(self, cu_mask: int) -> Handle:
        words = [cu_mask >> shift & 0xFFFFFFFF for shift in range(0, self.info.cu_count, 32)]
        return _call("hipExtStreamCreateWithCUMask", len(words), words)

    def destroy_stream(self, stream: Handle) -> None:
        _call("hipStreamDestroy", stream)

    def synchronize_stream(self, stream: Handle) -> None:
        _call("hipStreamSynchronize", stream)

    def synchronize(self) -> None:
        _call("hipDeviceSynchronize")

    def allocate(self, size: int) -> int:
        return int(_call("hipMalloc", size))

    def free(self, address: int) -> None:
        _call("hipFree", address)

    def allocate_pinned(self, count: int, dtype: DTypeLike) -> HostBuffer:
        address = _call("hipHostMalloc", count * np.dtype(dtype).itemsize, hip.hipHostMallocDefault)
        return HostBuffer.at(int(address), count, dtype)

    def free_pinned(self, buffer: HostBuffer) -> None:
        _call("hipHostFree", buffer.address)

    def copy(self, target: int, source: int, size: int, direction: Direction) -> None:
        _call("hipMemcpy", target, source, size, _KINDS[direction])

    def copy_async(self, target: int, source: int, size: int, direction: Direction, stream: Handle) -> None:
        _call("hipMemcpyAsync", target, source, size, _KINDS[direction], stream)

    def load(self, kernel: Kernel) -> Handle:
        code, symbol = compile_kernel(kernel, self.info.arch)
        self._alive.append(code)
        return _call("hipModuleGetFunction", _call("hipModuleLoadData", code), symbol)

    def prepare(self, launch: Launch) -> Callable[[Handle], None]:
        packed = launch.pack()
        self._alive.append((launch, packed))
        parameters = ctypes.addressof(packed) if launch.arguments else None
        shape = (launch.function, *launch.blocks, 1, *launch.threads, 1, launch.shared_bytes)
        launch_kernel = hip.hipModuleLaunchKernel

        def launcher(stream: Handle) -> None:
            (status,) = launch_kernel(*shape, stream, parameters, None)
            if status:
                raise _failure("hipModuleLaunchKernel", status)

        return launcher

    def create_event(self) -> Handle:
        return _call("hipEventCreate")

    def record_event(self, event: Handle, stream: Handle) -> None:
        _call("hipEventRecord", event, stream)

    def wait_event(self, stream: Handle, event: Handle) -> None:
        _call("hipStreamWaitEvent", stream, event, 0)

    def synchronize_event(self, event: Handle) -> None:
        _call("hipEventSynchronize", event)

    def elapsed_ns(self, start: Handle, stop: Handle) -> int:
        return round(float(_call("hipEventElapsedTime", start, stop)) * 1e6)

    def begin_capture(self, stream: Handle) -> None:
        _call("hipStreamBeginCapture", stream, hip.hipStreamCaptureMode.hipStreamCaptureModeGlobal)

    def end_capture(self, stream: Handle) -> Handle:
        return _call("hipGraphInstantiateWithFlags", _call("hipStreamEndCapture", stream), 0)

    def launch_graph(self, graph: Handle, stream: Handle) -> None:
        _call("hipGraphLaunch", graph, stream)

    def destroy_graph(self, graph: Handle) -> None:
        _call("hipGraphExecDestroy", graph)
