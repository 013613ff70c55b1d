"""What a workload may ask of a GPU. The vocabulary is HIP's; each back end translates it."""

import ctypes
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hipstream_trace.kernels import Kernel

Handle: TypeAlias = Any
"""A back end's own stream, event, function or graph. As a stream, None is the null stream."""

Direction: TypeAlias = Literal["h2d", "d2h"]
Argument: TypeAlias = ctypes.c_void_p | ctypes.c_size_t | ctypes.c_uint | ctypes.c_ulonglong | ctypes.c_double


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    arch: str
    cu_count: int
    clock_khz: int
    """The rate of the clock that the spin kernel reads."""
    executes: bool = True
    """False for the simulation, which computes times only."""


@dataclass(frozen=True)
class HostBuffer:
    address: int
    values: NDArray[Any]

    @staticmethod
    def at(address: int, count: int, dtype: DTypeLike) -> "HostBuffer":
        memory = (ctypes.c_ubyte * (count * np.dtype(dtype).itemsize)).from_address(address)
        return HostBuffer(address, np.frombuffer(memoryview(memory), dtype))

    @staticmethod
    def pageable(count: int, dtype: DTypeLike) -> "HostBuffer":
        values = np.empty(count, dtype)
        return HostBuffer(values.ctypes.data, values)


@dataclass(frozen=True)
class Launch:
    function: Handle
    blocks: tuple[int, int]
    threads: tuple[int, int]
    arguments: Sequence[Argument] = ()
    shared_bytes: int = 0
    model_fixed_ns: int = 2_000
    model_cu_ns: int = 0
    """The simulated duration is `model_fixed_ns` plus `model_cu_ns` divided among the CUs that the kernel gets."""

    def pack(self) -> "ctypes.Array[ctypes.c_void_p]":
        """The `kernelParams` array. Left to the bindings, packing costs more than the launch being measured."""
        return (ctypes.c_void_p * len(self.arguments))(*map(ctypes.addressof, self.arguments))


class WallClock:
    """The host's side of a real device."""

    def now_ns(self) -> int:
        return time.perf_counter_ns()

    def work_on_host(self, ns: int) -> None:
        end = self.now_ns() + ns
        while self.now_ns() < end:  # a sleep would overshoot
            pass


class Device(Protocol):
    info: DeviceInfo

    def now_ns(self) -> int: ...
    def work_on_host(self, ns: int) -> None: ...
    def phase(self, name: str) -> AbstractContextManager[None]: ...

    def create_stream(self, *, non_blocking: bool = False) -> Handle: ...
    def create_masked_stream(self, cu_mask: int) -> Handle: ...
    def destroy_stream(self, stream: Handle) -> None: ...
    def synchronize_stream(self, stream: Handle) -> None: ...
    def synchronize(self) -> None: ...

    def allocate(self, size: int) -> int: ...
    def free(self, address: int) -> None: ...
    def allocate_pinned(self, count: int, dtype: DTypeLike) -> HostBuffer: ...
    def free_pinned(self, buffer: HostBuffer) -> None: ...
    def copy(self, target: int, source: int, size: int, direction: Direction) -> None: ...
    def copy_async(self, target: int, source: int, size: int, direction: Direction, stream: Handle) -> None: ...

    def load(self, kernel: Kernel) -> Handle: ...
    def prepare(self, launch: Launch) -> Callable[[Handle], None]:
        """Pack the arguments once, and return a function that launches on the stream it is given."""

    def create_event(self) -> Handle: ...
    def record_event(self, event: Handle, stream: Handle) -> None: ...
    def wait_event(self, stream: Handle, event: Handle) -> None: ...
    def synchronize_event(self, event: Handle) -> None: ...
    def elapsed_ns(self, start: Handle, stop: Handle) -> int: ...

    def begin_capture(self, stream: Handle) -> None: ...
    def end_capture(self, stream: Handle) -> Handle:
        """End the capture and instantiate its graph."""

    def launch_graph(self, graph: Handle, stream: Handle) -> None: ...
    def destroy_graph(self, graph: Handle) -> None: ...
