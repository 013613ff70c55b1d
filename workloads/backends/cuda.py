"""An NVIDIA GPU, through the CUDA driver API. Green contexts stand for CU masks."""

import ctypes
import os
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hipstream_trace.errors import RunError
from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.device import DeviceInfo, Direction, Handle, HostBuffer, Launch, WallClock

try:
    from cuda.bindings import driver

    from hipstream_trace.workloads.backends.nvrtc import compile_kernel
except ImportError:
    raise RunError("the cuda back end needs the cuda extra: pip install '.[cuda]' in the project's folder") from None

_SM_GRANULE = 8  # the driver rounds a green context up to a multiple of this many SMs


def _call(function: str, *arguments: object) -> Any:
    try:
        status, *results = getattr(driver, function)(*arguments)
    except RuntimeError as error:
        raise RunError(f"the CUDA driver cannot be loaded ({error}). Install NVIDIA's driver.") from None
    if status:
        raise RunError(f"{function} failed: {status.name}")
    return results[0] if results else None


class CudaDevice(WallClock):
    def __init__(self) -> None:
        if "GPU_MAX_HW_QUEUES" in os.environ:
            warnings.warn("NVIDIA ignores GPU_MAX_HW_QUEUES. Its setting is CUDA_DEVICE_MAX_CONNECTIONS.", stacklevel=1)
        _call("cuInit", 0)
        self._gpu = _call("cuDeviceGet", 0)
        self.context = _call("cuDevicePrimaryCtxRetain", self._gpu)
        _call("cuCtxSetCurrent", self.context)
        name = _call("cuDeviceGetName", 256, self._gpu).partition(b"\0")[0].decode().strip()
        arch = f"sm_{self.attribute('COMPUTE_CAPABILITY_MAJOR')}{self.attribute('COMPUTE_CAPABILITY_MINOR')}"
        self.info = DeviceInfo(name, arch, self.attribute("MULTIPROCESSOR_COUNT"), self.attribute("CLOCK_RATE"))
        self.kernel_names: dict[str, str] = {}
        self._sm_groups: list[Any] | None = None
        self._alive: list[object] = []  # memory that the driver holds only addresses of

    def attribute(self, name: str) -> int:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_call("cuDeviceGetAttribute", attribute, self._gpu))

    def phase(self, name: str) -> AbstractContextManager[None]:
        return nullcontext()

    def create_stream(self, *, non_blocking: bool = False) -> Handle:
        return _call("cuStreamCreate", int(non_blocking))

    def create_masked_stream(self, cu_mask: int) -> Handle:
        """A stream on about as many SMs as the mask has bits. The driver picks which."""
        if cu_mask.bit_count() == self.info.cu_count:
            return self.create_stream()
        if self._sm_groups is None:
            self._sm_groups = self._split(max(cu_mask.bit_count() // _SM_GRANULE, 1) * _SM_GRANULE)
        if not self._sm_groups:
            raise RunError(f"this GPU's {self.info.cu_count} SMs do not split among so many streams; set fewer")
        description = _call("cuDevResourceGenerateDesc", [self._sm_groups.pop(0)], 1)
        flags = driver.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
        context = _call("cuGreenCtxCreate", description, self._gpu, flags)
        return _call("cuGreenCtxStreamCreate", context, driver.CUstream_flags.CU_STREAM_NON_BLOCKING, 0)

    def _split(self, sm_count: int) -> list[Any]:
        whole = _call("cuDeviceGetDevResource", self._gpu, driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM)
        status, groups, made, _ = driver.cuDevSmResourceSplitByCount(self.info.cu_count // sm_count, whole, 0, sm_count)
        if status:
            raise RunError(f"cuDevSmResourceSplitByCount failed: {status.name}")
        message = f"NVIDIA has no CU masks: each stream gets a green context of {sm_count} SMs that the driver picks."
        warnings.warn(message, stacklevel=1)
        return list(groups[:made])

    def destroy_stream(self, stream: Handle) -> None:
        _call("cuStreamDestroy", stream)

    def synchronize_stream(self, stream: Handle) -> None:
        _call("cuStreamSynchronize", stream or 0)

    def synchronize(self) -> None:
        _call("cuCtxSynchronize")

    def allocate(self, size: int) -> int:
        return int(_call("cuMemAlloc", size))

    def free(self, address: int) -> None:
        _call("cuMemFree", address)

    def allocate_pinned(self, count: int, dtype: DTypeLike) -> HostBuffer:
        return HostBuffer.at(int(_call("cuMemAllocHost", count * np.dtype(dtype).itemsize)), count, dtype)

    def free_pinned(self, buffer: HostBuffer) -> None:
        _call("cuMemFreeHost", buffer.address)

    def copy(self, target: int, source: int, size: int, direction: Direction) -> None:
        _call("cuMemcpyHtoD" if direction == "h2d" else "cuMemcpyDtoH", target, source, size)
        if self._sm_groups is not None:
            # A pageable upload returns before it lands, and a green context's stream would not wait for it.
            self.synchronize_stream(None)

    def copy_async(self, target: int, source: int, size: int, direction: Direction, stream: Handle) -> None:
        _call("cuMemcpyHtoDAsync" if direction == "h2d" else "cuMemcpyDtoHAsync", target, source, size, stream or 0)

    def load(self, kernel: Kernel) -> Handle:
        code, symbol = compile_kernel(kernel, self.info.arch)
        self.kernel_names[symbol.decode()] = kernel.expression
        return _call("cuModuleGetFunction", _call("cuModuleLoadData", code), symbol)

    def prepare(self, launch: Launch) -> Callable[[Handle], None]:
        packed = launch.pack()
        self._alive.append((launch, packed))
        parameters = ctypes.addressof(packed) if launch.arguments else 0
        function, shared, (blocks_x, blocks_y), (x, y) = (
            launch.function,
            launch.shared_bytes,
            launch.blocks,
            launch.threads,
        )
        launch_kernel, success = driver.cuLaunchKernel, driver.CUresult.CUDA_SUCCESS

        def launcher(stream: Handle) -> None:
            (status,) = launch_kernel(function, blocks_x, blocks_y, 1, x, y, 1, shared, stream, parameters, 0)
            if status is not success:
                raise RunError(f"cuLaunchKernel failed: {status.name}")

        return launcher

    def create_event(self) -> Handle:
        return _call("cuEventCreate", 0)

    def record_event(self, event: Handle, stream: Handle) -> None:
        _call("cuEventRecord", event, stream or 0)

    def wait_event(self, stream: Handle, event: Handle) -> None:
        _call("cuStreamWaitEvent", stream or 0, event, 0)

    def synchronize_event(self, event: Handle) -> None:
        _call("cuEventSynchronize", event)

    def elapsed_ns(self, start: Handle, stop: Handle) -> int:
        return round(float(_call("cuEventElapsedTime", start, stop)) * 1e6)

    def begin_capture(self, stream: Handle) -> None:
        _call("cuStreamBeginCapture", stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)

    def end_capture(self, stream: Handle) -> Handle:
        return _call("cuGraphInstantiate", _call("cuStreamEndCapture", stream), 0)

    def launch_graph(self, graph: Handle, stream: Handle) -> None:
        _call("cuGraphLaunch", graph, stream)

    def destroy_graph(self, graph: Handle) -> None:
        _call("cuGraphExecDestroy", graph)
