"""The simulated HIP runtime: it keeps the host's clock, and tells the engine what follows what."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import DTypeLike

from hipstream_trace.errors import UsageError
from hipstream_trace.kernels import Kernel
from hipstream_trace.workloads.backends.events import Call, Events, Operation, Range
from hipstream_trace.workloads.backends.sim.engine import ALL_CUS, CU_COUNT, THREADS_PER_CU, Engine, Work
from hipstream_trace.workloads.device import DeviceInfo, Direction, Handle, HostBuffer, Launch

# Round figures of a plausible size. They were not measured on any GPU.
CALL_NS = 1_000
LAUNCH_NS = 5_000
GRAPH_NODE_NS = 400
ALLOCATION_NS = 50_000
WAKE_UP_NS = 4_000
COPY_SETUP_NS = 5_000
PINNED_BYTES_PER_NS = 25
PAGEABLE_BYTES_PER_NS = 10
THREAD = 1
_PINNED_BASE = 1 << 60  # above any real address, so an address tells whether it is pinned


@dataclass(eq=False)
class Stream:
    id: int
    queue: int
    blocking: bool = True
    cu_mask: int = ALL_CUS
    last: Work | None = None
    captured: list[Launch] | None = None


@dataclass
class Event:
    id: int
    marker: Work | None = None


def _queue_limit() -> int:
    text = os.environ.get("GPU_MAX_HW_QUEUES", "4")
    if not text.isdecimal() or int(text) < 1:
        raise UsageError(f"GPU_MAX_HW_QUEUES must be a whole number from 1 up, not '{text}'")
    return int(text)


class SimDevice:
    def __init__(self) -> None:
        self.info = DeviceInfo("simulated GPU", "sim", CU_COUNT, clock_khz=100_000, executes=False)
        self._now = 1_000_000_000
        self._engine = Engine()
        self._events = Events("sim", self.info, THREADS_PER_CU)
        self._issued: list[tuple[Operation, Work]] = []
        self._queue_limit = _queue_limit()
        self._null = Stream(0, queue=1)
        self._streams = [self._null]
        self._last_on_queue: dict[int, Work] = {}
        self._stream_ids, self._event_ids, self._addresses = count(1), count(1), count(1 << 40, 1 << 40)

    def finish(self) -> Events:
        self._wait_for(self._all_work())
        self._events.operations = [row._replace(start_ns=work.start, end_ns=work.end) for row, work in self._issued]
        return self._events

    def now_ns(self) -> int:
        return self._now

    def work_on_host(self, ns: int) -> None:
        self._now += ns

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        began = self._now
        yield
        self._events.ranges.append(Range(name, THREAD, began, self._now))

    def create_stream(self, *, non_blocking: bool = False) -> Handle:
        number = next(self._stream_ids)
        self._streams.append(Stream(number, 1 + number % self._queue_limit, blocking=not non_blocking))
        self._call("hipStreamCreateWithFlags", CALL_NS, self._streams[-1], flags=int(non_blocking))
        return self._streams[-1]

    def create_masked_stream(self, cu_mask: int) -> Handle:
        number = next(self._stream_ids)
        self._streams.append(Stream(number, self._queue_limit + number, cu_mask=cu_mask))  # a queue of its own
        self._call("hipExtStreamCreateWithCUMask", CALL_NS, self._streams[-1], flags=0)
        return self._streams[-1]

    def destroy_stream(self, stream: Handle) -> None:
        self._call("hipStreamDestroy", CALL_NS, stream, waits_for=[stream.last])
        self._streams.remove(stream)

    def synchronize_stream(self, stream: Handle) -> None:
        stream = stream or self._null
        self._call("hipStreamSynchronize", CALL_NS, stream, waits_for=self._ordered_before(stream))

    def synchronize(self) -> None:
        self._call("hipDeviceSynchronize", CALL_NS, waits_for=self._all_work())

    def allocate(self, size: int) -> int:
        self._call("hipMalloc", ALLOCATION_NS)
        return next(self._addresses)

    def free(self, address: int) -> None:
        self._call("hipFree", ALLOCATION_NS, waits_for=self._all_work())

    def allocate_pinned(self, count: int, dtype: DTypeLike) -> HostBuffer:
        self._call("hipHostMalloc", ALLOCATION_NS)
        return HostBuffer(_PINNED_BASE + next(self._addresses), np.empty(0, dtype))

    def free_pinned(self, buffer: HostBuffer) -> None:
        self._call("hipHostFree", ALLOCATION_NS, waits_for=self._all_work())

    def copy(self, target: int, source: int, size: int, direction: Direction) -> None:
        work = self._issue_copy(max(target, source) >= _PINNED_BASE, size, direction, self._null)
        self._call("hipMemcpy", LAUNCH_NS, self._null, waits_for=[work])

    def copy_async(self, target: int, source: int, size: int, direction: Direction, stream: Handle) -> None:
        stream, pinned = stream or self._null, max(target, source) >= _PINNED_BASE
        work = self._issue_copy(pinned, size, direction, stream)
        self._call("hipMemcpyAsync", LAUNCH_NS, stream, waits_for=None if pinned else [work])

    def load(self, kernel: Kernel) -> Handle:
        return kernel.expression

    def prepare(self, launch: Launch) -> Callable[[Handle], None]:
        def launcher(stream: Stream | None) -> None:
            stream = stream or self._null
            if stream.captured is None:
                self._issue_kernel(launch, stream, self._now + LAUNCH_NS)
            else:
                stream.captured.append(launch)
            self._call("hipModuleLaunchKernel", LAUNCH_NS, stream)

        return launcher

    def create_event(self) -> Handle:
        self._call("hipEventCreate", CALL_NS)
        return Event(next(self._event_ids))

    def record_event(self, event: Handle, stream: Handle) -> None:
        stream = stream or self._null
        event.marker = self._submit(Work(), stream, self._now + CALL_NS)
        self._call("hipEventRecord", CALL_NS, stream, event=event.id)

    def wait_event(self, stream: Handle, event: Handle) -> None:
        stream = stream or self._null
        self._submit(Work(), stream, self._now + CALL_NS, also_after=event.marker)
        self._call("hipStreamWaitEvent", CALL_NS, stream, event=event.id)

    def synchronize_event(self, event: Handle) -> None:
        self._call("hipEventSynchronize", CALL_NS, event=event.id, waits_for=[event.marker])

    def elapsed_ns(self, start: Handle, stop: Handle) -> int:
        self._call("hipEventElapsedTime", CALL_NS)
        return int(stop.marker.end - start.marker.end)

    def begin_capture(self, stream: Handle) -> None:
        stream.captured = []
        self._call("hipStreamBeginCapture", CALL_NS, stream)

    def end_capture(self, stream: Handle) -> Handle:
        graph, stream.captured = stream.captured, None
        self._call("hipStreamEndCapture", CALL_NS, stream)
        self._call("hipGraphInstantiateWithFlags", LAUNCH_NS * len(graph))
        return graph

    def launch_graph(self, graph: Handle, stream: Handle) -> None:
        for index, launch in enumerate(graph):
            self._issue_kernel(launch, stream, self._now + LAUNCH_NS + GRAPH_NODE_NS * (index + 1))
        self._call("hipGraphLaunch", LAUNCH_NS + GRAPH_NODE_NS * len(graph), stream)

    def destroy_graph(self, graph: Handle) -> None:
        self._call("hipGraphExecDestroy", CALL_NS)

    def _call(
        self,
        name: str,
        cost_ns: int,
        stream: Stream | None = None,
        *,
        event: int | None = None,
        flags: int | None = None,
        waits_for: list[Work | None] | None = None,
    ) -> None:
        began, correlation = self._now, self._next_correlation()
        self._now += cost_ns
        if waits_for:
            self._wait_for(waits_for)
        stream_id = stream.id if stream else None
        self._events.calls.append(Call(name, "runtime", THREAD, correlation, began, self._now, stream_id, event, flags))

    def _next_correlation(self) -> int:
        return len(self._events.calls) + 1

    def _wait_for(self, pending: list[Work | None]) -> None:
        for work in filter(None, pending):
            self._engine.run_until_done(work)
            self._now = max(self._now, work.end + WAKE_UP_NS)

    def _all_work(self) -> list[Work | None]:
        return [stream.last for stream in self._streams]

    def _ordered_before(self, stream: Stream) -> list[Work | None]:
        """Stream order, and the null stream's rule: it and the blocking streams wait for each other."""
        if stream is self._null:
            return [other.last for other in self._streams if other.blocking]
        return [stream.last, self._null.last] if stream.blocking else [stream.last]

    def _submit(self, work: Work, stream: Stream, arrival: int, also_after: Work | None = None) -> Work:
        self._engine.submit(work, arrival, [*self._ordered_before(stream), also_after])
        stream.last = work
        return work

    def _issue_copy(self, pinned: bool, size: int, direction: Direction, stream: Stream) -> Work:
        duration = COPY_SETUP_NS + size // (PINNED_BYTES_PER_NS if pinned else PAGEABLE_BYTES_PER_NS)
        work = self._submit(Work(duration, direction), stream, self._now + LAUNCH_NS)
        row = Operation(f"copy {direction}", "copy", stream.id, None, self._next_correlation(), 0, 0)
        self._issued.append((row._replace(direction=direction, bytes=size, pinned=pinned), work))
        return work

    def _issue_kernel(self, launch: Launch, stream: Stream, arrival: int) -> None:
        blocks, threads = launch.blocks[0] * launch.blocks[1], launch.threads[0] * launch.threads[1]
        cus = min(-(-blocks // (THREADS_PER_CU // threads)), stream.cu_mask.bit_count())
        work = Work(launch.model_fixed_ns, None, cus, stream.cu_mask, launch.model_cu_ns)
        self._last_on_queue[stream.queue] = self._submit(work, stream, arrival, self._last_on_queue.get(stream.queue))
        row = Operation(launch.function, None, stream.id, stream.queue, self._next_correlation(), 0, 0, blocks, threads)
        self._issued.append((row, work))
