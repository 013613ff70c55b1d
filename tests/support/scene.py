"""A made-up timeline, in microseconds, that a reader can check by eye. `writers` saves it in each format."""

from dataclasses import dataclass, field

ORIGIN = 2**53 + 123_457  # a float cannot hold these times
US = 1000
GPU = 2


@dataclass
class Record:
    name: str
    start: int
    end: int
    correlation: int
    thread: int = 7
    stream: int | None = None
    queue: int | None = None
    device: int = GPU
    direction: str | None = None
    size: int = 0
    peer: int = GPU + 1
    """Where a copy between GPUs goes."""
    blocks: int = 1
    threads: int = 64
    lds: int = 0
    registers: int = 8
    domain: str = "HIP_RUNTIME_API"
    arguments: dict = field(default_factory=dict)


def handle(stream):
    return hex(0x5000 + 16 * stream) if stream else "0"


class Scene:
    def __init__(self, pid=100, host="node1", rank=None, origin=ORIGIN, world_size=None):
        self.world_size = world_size
        self.pid, self.host, self.rank, self.origin = pid, host, rank, origin
        self.kernels, self.copies, self.calls, self.ranges = [], [], [], []
        self.correlations = 0
        self.python, self.scratch = [], []

    def _add(self, table, name, start, end, correlation=None, **more):
        self.correlations += correlation is None
        times = (self.origin + round(time * US) for time in (start, end))
        table.append(Record(name, *times, correlation or self.correlations, **more))
        return table[-1].correlation

    def call(self, name, start, end, domain="HIP_RUNTIME_API", thread=7, **arguments):
        return self._add(self.calls, name, start, end, domain=domain, thread=thread, arguments=arguments)

    def allocate_scratch(self, start, end):
        self._add(self.scratch, "SCRATCH_MEMORY_ALLOC", start, end, thread=8)

    def range(self, name, start, end):
        return self._add(self.ranges, name, start, end, domain="MARKER_CORE_RANGE_API")

    def operator(self, name, start, end, thread=7, category="cpu_op", **arguments):
        """Only the PyTorch profiler records operators, frames and links."""
        self._add(self.python, name, start, end, domain=category, thread=thread, arguments=arguments)

    def frame(self, name, start, end, thread=7):
        self.operator(name, start, end, thread, "python_function")

    def link(self, forward, backward, backward_thread):
        number = len(self.python)
        self.operator("s", forward, forward, 7, "fwdbwd", id=number)
        self.operator("f", backward, backward, backward_thread, "fwdbwd", id=number)

    def kernel(self, start, end, stream=1, call=None, name="work", queue=None, correlation=None, **more):
        """`call` is the launch's start and end. The queue has the stream's number unless it is given."""
        if call:
            correlation = self.call("hipLaunchKernel", *call, stream=handle(stream))
        self._add(self.kernels, name, start, end, correlation, stream=stream, queue=queue or stream or 1, **more)

    def copy(self, direction, start, end, stream=1, call=None, api="hipMemcpyAsync", size=1_000_000, **more):
        if call:
            more["correlation"] = self.call(api, *call, stream=handle(stream), sizeBytes=str(size))
        self._add(self.copies, direction, start, end, stream=stream, direction=direction, size=size, **more)


def pipeline(**identity):
    """
    µs        10   30   50   70 80 90 100    130 140
    stream 1  >>>>>##########<<<             ####
    stream 2       >>>>>###########<<<
    """
    scene = Scene(**identity)
    scene.range("step", 0, 110)
    scene.copy("h2d", 10, 30, 1, call=(0, 2))
    scene.copy("h2d", 30, 50, 2, call=(2, 4))
    scene.kernel(30, 70, 1, call=(4, 7))
    scene.kernel(50, 90, 2, call=(7, 9))
    scene.copy("d2h", 70, 80, 1, call=(9, 10))
    scene.copy("d2h", 90, 100, 2, call=(10, 11))
    scene.call("hipDeviceSynchronize", 11, 101)
    scene.range("tail", 115, 125)
    scene.kernel(130, 140, 1, call=(120, 124), name="void last<int, 2>(float*, int)")
    return scene


PIPELINE_METRICS = {
    **{"kernel_count": 3, "copy_count": 4, "memset_count": 0, "stream_count": 2},
    **{"span_ns": 130_000, "busy_ns": 100_000, "idle_ns": 30_000, "compute_ns": 70_000, "copy_ns": 60_000},
    **{
        "copy_hidden_ns": 30_000,
        "copy_overlap": 0.5,
        "h2d_overlap": 0.5,
        "d2h_overlap": 0.5,
        "overlap_efficiency": 0.5,
    },
    **{"comm_ns": 0, "comm_overlap": None},
    **{"peak_kernels": 2, "mean_kernels": 9 / 7, "peak_streams": 2, "mean_streams": 1.5},
    **{"launch_latency_count": 1, "launch_latency_p50_ns": 10_000},
    **{"launch_delay_count": 3, "launch_delay_p50_ns": 26_000, "launch_delay_p99_ns": 43_000},
    **{"ready_wait_p50_ns": 0, "ready_wait_max_ns": 10_000, "launch_call_p50_ns": 3_000, "launch_call_p95_ns": 4_000},
}


def serial(**identity):
    """The same work with no overlap: the host synchronizes after the first chunk."""
    scene = Scene(**identity)
    for stream, at in ((1, 0), (2, 80)):
        scene.copy("h2d", at + 10, at + 30, stream, call=(at + 5, at + 6))
        scene.kernel(at + 30, at + 70, stream, call=(at + 6, at + 7))
        scene.copy("d2h", at + 70, at + 80, stream, call=(at + 7, at + 8))
        scene.call("hipStreamSynchronize", at + 8, at + 84, stream=handle(stream))
    return scene
