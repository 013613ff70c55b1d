"""Tracing the cuda back end with CUPTI's activity records."""

import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from hipstream_trace.errors import RunError
from hipstream_trace.workloads.backends.cuda import CudaDevice
from hipstream_trace.workloads.backends.events import Call, Events, Operation, Range

try:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    load_nvidia_dynamic_lib("cupti")  # cupti-python looks only on the loader's path, where pip does not put it
    from cupti import cupti
except (ImportError, RuntimeError) as error:
    raise RunError(f"CUPTI cannot be loaded ({error}). Install the cuda extra: pip install '.[cuda]'") from None

Kind = cupti.ActivityKind
_KINDS = (
    *(Kind.CONCURRENT_KERNEL, Kind.MEMCPY, Kind.MEMSET, Kind.DRIVER, Kind.OVERHEAD),
    *(Kind.STREAM, Kind.CUDA_EVENT, Kind.SYNCHRONIZATION),  # these three give the calls their arguments
)
_DIRECTIONS = {"HTOD": "h2d", "DTOH": "d2h", "DTOD": "d2d", "HTOH": "h2h"}
_NOT_THE_TRACERS = ("COMMAND_BUFFER_FULL", "DRIVER_COMPILER", "LAZY_FUNCTION_LOADING", "RUNTIME_TRIGGERED")
# A full buffer is handed to Python while the workload runs. This holds about a million launches.
_BUFFER_BYTES = 256 * 1024 * 1024
_NO_ID = 0xFFFFFFFF


class TracedDevice(CudaDevice):
    def __init__(self) -> None:
        self._records: list[Any] = []
        self._ranges: list[Range] = []
        try:
            cupti.set_thread_id_type(cupti.ActivityThreadIdType.SYSTEM)
            cupti.activity_register_callbacks(lambda: (_BUFFER_BYTES, 0), self._records.extend)
            for kind in _KINDS:
                cupti.activity_enable(kind)
        except (cupti.cuptiError, RuntimeError) as error:
            raise RunError(
                f"CUPTI could not start ({error}). Is a driver installed, and no other profiler on?"
            ) from None
        super().__init__()
        self._null_stream = cupti.get_stream_id_ex(int(self.context), 0, 0)
        self._threads_per_cu = self.attribute("MAX_THREADS_PER_MULTIPROCESSOR")
        self._thread = threading.get_native_id()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        began = cupti.get_timestamp()
        try:
            yield
        finally:
            self._ranges.append(Range(name, self._thread, began, cupti.get_timestamp()))

    def collect(self) -> Events:
        cupti.activity_flush_all(cupti.ActivityFlag.FLUSH_FORCED)
        events = Events("cupti", self.info, self._threads_per_cu, ranges=self._ranges)
        arguments: dict[int, dict[str, Any]] = {}
        for record in self._records:
            kind = record.kind
            if kind == Kind.DRIVER:
                times = (record.correlation_id, record.start, record.end)
                events.calls.append(Call(_call_name(record.cbid), "runtime", record.thread_id, *times))
            elif kind in (Kind.CONCURRENT_KERNEL, Kind.MEMCPY, Kind.MEMSET):
                events.operations.append(self._operation(record))
            elif kind == Kind.OVERHEAD:
                name = cupti.ActivityOverheadKind(record.overhead_kind).name
                if not name.startswith(_NOT_THE_TRACERS):
                    events.calls.append(Call(name, "profiler", self._thread, None, record.start, record.end))
            else:
                arguments[record.correlation_id] = self._arguments(record)
        events.calls = [
            call._replace(**arguments[call.correlation]) if call.correlation in arguments else call
            for call in events.calls
        ]
        return events

    def _stream(self, record: Any) -> int:
        """The null stream is stored as 0, as rocprofv3 has it."""
        return 0 if record.stream_id == self._null_stream else int(record.stream_id)

    def _arguments(self, record: Any) -> dict[str, Any]:
        stream = None if record.stream_id == _NO_ID else self._stream(record)
        if record.kind == Kind.STREAM:
            return {"stream": stream, "flags": int(record.flag == cupti.ActivityStreamFlag.FLAG_NON_BLOCKING)}
        event = record.event_id if record.kind == Kind.CUDA_EVENT else record.cuda_event_id
        return {"stream": stream, "event": None if event == _NO_ID else event}

    def _operation(self, record: Any) -> Operation:
        stream, times = self._stream(record), (record.correlation_id, record.start, record.end)
        if record.kind == Kind.CONCURRENT_KERNEL:
            name = self.kernel_names.get(record.name, record.name)
            shape = (record.grid_x * record.grid_y * record.grid_z, record.block_x * record.block_y * record.block_z)
            return Operation(name, None, stream, record.channel_id, *times, *shape)
        if record.kind == Kind.MEMSET:
            return Operation("memset", "memset", stream, None, *times, bytes=record.bytes)
        direction = _DIRECTIONS.get(cupti.ActivityMemcpyKind(record.copy_kind).name)
        pinned = cupti.ActivityMemoryKind.PAGEABLE not in (record.src_kind, record.dst_kind)
        name = f"copy {direction}" if direction else "copy"
        return Operation(name, "copy", stream, None, *times, direction=direction, bytes=record.bytes, pinned=pinned)


@cache
def _call_name(callback_id: int) -> str:
    return re.sub(r"_v\d+$", "", cupti.get_callback_name(cupti.CallbackDomain.DRIVER_API, callback_id))


@contextmanager
def traced_device(events_file: Path) -> Iterator[CudaDevice]:
    """A device whose records are written out however the workload ends, short of SIGKILL."""
    device = TracedDevice()
    writing = threading.Lock()
    reader, writer = os.pipe()

    def save_on_signal() -> None:
        number = os.read(reader, 1)[0]
        with writing:
            device.collect().write(events_file)
            os._exit(128 + number)

    # A Python handler never runs while the main thread hangs in the driver, so another thread does the work.
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    threading.Thread(target=save_on_signal, daemon=True).start()
    try:
        yield device
    finally:
        with writing:
            device.collect().write(events_file)
