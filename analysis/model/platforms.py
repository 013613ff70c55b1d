"""What the model must know about a runtime, a tracer and a framework. Other code asks for facts, never for names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

from hipstream_trace.analysis.model.machine import Machine
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.tracer_costs import EventCosts, FrameworkCosts

# CUPTI's were measured on an H200, with workloads/calibration.py, and its calls with benchmarks/untraced.
_CUPTI = EventCosts(at_launch_ns=9000, at_node_ns=2000, call_ns=950, launch_ns=2700, graph_node_ns=1800, kernel_ns=200)
# ROCm's are a guess. Its graph launch enqueues the nodes one by one, so each is taken to cost as a launch does.
_ROCM = replace(_CUPTI, graph_node_ns=600, kernel_ns=0)


class Applies(IntEnum):
    """How sure it is that a runtime has a habit which costs time. A range covers both sides of a doubt."""

    NO = 0
    UNLIKELY = 1
    LIKELY = 2
    YES = 3


@dataclass(frozen=True)
class Habits:
    """What differs between a runtime's versions."""

    graph_starts_after_launch: Applies = Applies.YES
    """Otherwise its first node starts while the call still hands over the others."""
    null_stream_keeps_a_queue: Applies = Applies.NO
    """Once used, it counts against the hardware queues even while it is idle."""
    copies_run_together: Applies = Applies.NO
    """Copies of several streams in one direction share the link. Otherwise they take turns."""


# From ROCm/clr (hip_graph_internal.cpp, getQueueFromPool, DmaBlitManager::hsaCopy) and the pulls of ROCm/rocm-systems.
# Pull 1030 made 7.1 submit a graph in batches, and 2558 mended the delay. Pulls 1958 and 5244 free the null stream's
# queue, and 2480 gives each stream a copy engine. Of these three, only 2480 is known to be in the branch of 7.2.
_ANY_HIP = Habits(Applies.UNLIKELY, Applies.UNLIKELY, Applies.UNLIKELY)
_HIP_UP_TO = {
    (7, 0): Habits(Applies.NO, Applies.LIKELY, Applies.NO),
    (7, 1): Habits(Applies.LIKELY, Applies.LIKELY, Applies.NO),
    (7, 2): _ANY_HIP,
}
_NEWER_HIP = Habits(Applies.NO, Applies.UNLIKELY, Applies.LIKELY)


@dataclass(frozen=True)
class Runtime:
    name: str
    """The name is also the prefix of the runtime's calls."""
    pinning_call: str
    queues_setting: str
    default_queues: int
    queue_waits_for_end: bool
    """Whether a kernel mostly waits for the end of the one before it in its hardware queue, or only for its start."""
    starts_kernels_early: bool
    """Whether a kernel can start before the one ahead of it on its stream ends, and wait for it inside."""
    slices_time: bool
    """Whether processes on one GPU take short turns, so that each gets an equal share of the time."""
    tracing: EventCosts
    """What recording costs, through the interface that all of the runtime's tracers use."""
    tracing_is_measured: bool
    untraced_graph_gap_ns: int
    """The time between two kernels of a graph, beyond their traced lengths. Only CUDA's was measured."""
    serializing_settings: str
    """The variables that make each launch wait for its kernel."""
    queue_advice_for_sharding: str = ""
    doubt: str = ""
    """What a prediction says if the model was not fitted on this runtime."""


HIP = Runtime(
    "hip",
    "hipHostMalloc",
    "GPU_MAX_HW_QUEUES",
    4,
    queue_waits_for_end=True,
    starts_kernels_early=False,
    slices_time=False,
    tracing=_ROCM,
    tracing_is_measured=False,
    untraced_graph_gap_ns=500,
    serializing_settings="HIP_LAUNCH_BLOCKING or AMD_SERIALIZE_KERNEL",
    # From AMD's tuning guide for the MI300X, and pull 8485 of ROCm/rocm-systems.
    queue_advice_for_sharding="For FSDP, AMD advises fewer queues: GPU_MAX_HW_QUEUES=2 with "
    "TORCH_NCCL_HIGH_PRIORITY=1. The newest runtimes ignore that priority.",
    doubt="The model follows ROCm's source, but was fitted on NVIDIA GPUs. selftest checks it on your GPU.",
)
CUDA = Runtime(
    "cuda",
    "cudaMallocHost",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    8,
    queue_waits_for_end=False,
    starts_kernels_early=True,
    slices_time=True,
    tracing=_CUPTI,
    tracing_is_measured=True,
    untraced_graph_gap_ns=130,
    serializing_settings="CUDA_LAUNCH_BLOCKING",
)
RUNTIMES = {runtime.name: runtime for runtime in (HIP, CUDA)}


@dataclass(frozen=True)
class Tracer:
    name: str
    files_copies_under_stream_0: bool = False
    """Whether a copy engine's work can appear on stream 0, whichever stream it was on. PyTorch's does on ROCm."""
    shows_link_contention: bool = True
    """Whether uploads and downloads can slow each other down. In the simulation they never do."""
    starts_midway: bool = False
    """Whether it is usually switched on while the program runs, so that earlier work may still be on the GPU."""
    omits_calls: bool = False
    """Whether it pays for trivial calls, such as cudaGetDevice, and then leaves them out of its file."""
    numbers_gpus_by_host: bool = False
    """Whether a GPU has one number in all of a host's processes, whichever GPUs each may see."""
    unrecorded_wait: str | None = None
    """A way to wait for the GPU that leaves no event, and so looks like the host's own work."""
    costs: FrameworkCosts | None = None
    """What the framework's events cost, if it records those."""


PYTORCH_PROFILER = Tracer(
    "PyTorch",
    files_copies_under_stream_0=True,
    starts_midway=True,
    omits_calls=True,
    # These were fitted to the tuning set of benchmarks/untraced, on two hosts with an H200.
    costs=FrameworkCosts(
        at_launch_ns=9000,
        call_ns=950,
        own_call_ns=1500,
        own_operator_ns=4500,
        operator_ns=3100,
        shapes_ns=1500,
        frame_ns=1450,
        allocation_ns=3300,
    ),
)
JAX_PROFILER = Tracer("JAX", starts_midway=True, unrecorded_wait="block_until_ready()")
ROCPROFV3 = Tracer("rocprofv3", numbers_gpus_by_host=True)
SIMULATION = Tracer("simulation", shows_link_contention=False)
TRACERS = {tracer.name: tracer for tracer in (PYTORCH_PROFILER, JAX_PROFILER, ROCPROFV3, SIMULATION)}


@dataclass(frozen=True)
class Framework:
    name: str | None
    has_dispatch_cost: bool = False
    """Whether it spends tens of microseconds of its own before each launch."""
    synchronizes_after_upload: bool = False
    """Whether its blocking upload is an asynchronous copy and a synchronize, which pinning removes together."""


PYTORCH = Framework("PyTorch", has_dispatch_cost=True, synchronizes_after_upload=True)
NO_FRAMEWORK = Framework(None)


@dataclass(frozen=True)
class Platform:
    runtime: Runtime
    tracer: Tracer
    framework: Framework
    habits: Habits
    machine: Machine | None


def platform_of(process: Process, kernel_names: Iterable[str] = ()) -> Platform:
    """PyTorch is known by its profiler or, under any other, by its kernels."""
    tracer = TRACERS.get(process.profiler, Tracer(process.profiler))
    in_pytorch = tracer == PYTORCH_PROFILER or any("at::native::" in name for name in kernel_names)
    runtime, habits = RUNTIMES[process.runtime], _habits_of(process)
    if machine := process.machine:
        queues = machine.queues or runtime.default_queues
        runtime, habits = (
            replace(runtime, default_queues=queues, untraced_graph_gap_ns=machine.graph_gap_ns),
            _seen(machine, habits),
        )
    return Platform(runtime, tracer, PYTORCH if in_pytorch else NO_FRAMEWORK, habits, machine)


def _seen(machine: Machine, assumed: Habits) -> Habits:
    sure = {True: Applies.YES, False: Applies.NO, None: assumed.null_stream_keeps_a_queue}
    return Habits(
        sure[machine.graph_starts_after_launch], sure[machine.null_stream_keeps_a_queue], sure[machine.copy_engines > 1]
    )


def _habits_of(process: Process) -> Habits:
    if process.runtime != HIP.name or process.simulated:
        return Habits()
    if not (version := process.runtime_version):
        return _ANY_HIP
    return next((habits for last, habits in _HIP_UP_TO.items() if version <= last), _NEWER_HIP)


def is_nvidia_gpu(name: str | None) -> bool:
    return bool(re.search("NVIDIA|Tesla|GeForce|Quadro", name or ""))
