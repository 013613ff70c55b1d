"""A finding as a colleague would put it."""

from hipstream_trace.analysis.explain.causes import Cause
from hipstream_trace.analysis.explain.results import Evidence
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.units import counted, duration, moment, printable, short_name

_WAITED_FOR = {
    Cause.HOST_LATE: "The GPU ran dry before the host issued more",
    Cause.HOST_SYNC: "Work was not issued because the host sat in a synchronize",
    Cause.BLOCKING_COPY: "Work was held up by a copy that blocks the host",
    Cause.IMPLICIT_SYNC: "Work was not issued because the host sat in an allocation, a free or the like",
    Cause.NULL_STREAM: "Ready work was held back by the null stream's ordering",
    Cause.EVENT_WAIT: "Ready work waited for an event of another stream",
    Cause.SHARED_QUEUE: "Ready work waited behind another stream in one hardware queue",
    Cause.SINGLE_STREAM: "Copies and kernels took turns on one stream",
    Cause.DEVICE_FULL: "Ready kernels waited for room on the GPU",
    Cause.COPY_ENGINE: "Ready copies waited for another in the same direction",
    Cause.PROFILER_OVERHEAD: "The profiler itself stalled the host",
    Cause.UNKNOWN: "Work started late, and the trace does not show why",
}
_REMEDIES = {
    Cause.HOST_LATE: "Stay ahead of the GPU: move host work out of the loop, fuse short kernels or capture a graph.",
    Cause.HOST_SYNC: "Issue all the work first and synchronize once. Order streams with {api}StreamWaitEvent instead.",
    Cause.BLOCKING_COPY: "Use {api}MemcpyAsync, on a stream other than the kernels', with a buffer pinned by {pin}.",
    Cause.IMPLICIT_SYNC: "Move this {call} out of the loop and reuse what it handles, or use its Async form, if any.",
    Cause.NULL_STREAM: "Move the null-stream work to its own stream, or create streams with {api}StreamNonBlocking.",
    Cause.EVENT_WAIT: "If the waiting work does not need that result, drop the wait or record the event earlier.",
    Cause.SHARED_QUEUE: "Use fewer streams, or raise {queues}. More is not always faster: measure it with sweep.",
    Cause.SINGLE_STREAM: "Cut the work in chunks on several streams, so that copies run beside other chunks' kernels.",
    Cause.DEVICE_FULL: "More streams cannot help: only less work, or faster kernels.",
    Cause.COPY_ENGINE: "Copies in one direction share a link: only moving fewer bytes helps.",
    Cause.PROFILER_OVERHEAD: "No change to the program is needed. Leave the start out with --from or --range.",
    Cause.UNKNOWN: "Look at that moment in the timeline. Another process on the GPU, or an untraced wait, can do this.",
}
_HIP = {"api": "hip", "pin": "hipHostMalloc", "queues": "GPU_MAX_HW_QUEUES (4 by default)"}
_CUDA = {"api": "cuda", "pin": "cudaMallocHost", "queues": "CUDA_DEVICE_MAX_CONNECTIONS (8 by default)"}


def summary(cause: Cause, count: int, evidence: list[Evidence]) -> str:
    roles = {item.role: item for item in evidence}
    waiter = roles["waited"]
    worst = f"{_operation(waiter)}, at {moment(waiter.at_ns)}"
    if "blocked_in" in roles:
        call = roles["blocked_in"]
        worst += f", with {duration(call.length_ns)} spent in {printable(call.name, 60)}"
    elif cause in (Cause.HOST_LATE, Cause.UNKNOWN) and "after" in roles:
        worst += f", {duration(waiter.start_ns - roles['after'].end_ns)} after the work before it ended"
        if 2 * _slow_launch_ns(roles) > waiter.start_ns - roles["after"].end_ns:
            worst += f"; its {printable(roles['launch'].name, 60)} took {duration(roles['launch'].length_ns)}"
    elif "after" in roles:
        queue = f" in queue {waiter.queue}" if cause == Cause.SHARED_QUEUE and waiter.queue is not None else ""
        worst += f", behind {_operation(roles['after'])}{queue}"
    return f"{_WAITED_FOR[cause]}, {'once:' if count == 1 else counted(count, 'time') + '. The worst:'} {worst}."


def remedy(
    cause: Cause, evidence: list[Evidence], lost_ns: int, *, cuda: bool, has_calls: bool, has_graphs: bool
) -> str:
    roles = {item.role: item for item in evidence}
    call = printable(roles["blocked_in"].name, 60) if "blocked_in" in roles else "call"
    words = _REMEDIES[cause]
    if cause == Cause.UNKNOWN and not has_calls:
        words = "Record with --hip-runtime-trace, which shows when the host issued each operation."
    elif cause == Cause.HOST_LATE and 2 * _slow_launch_ns(roles) > lost_ns:
        words = "A launch that slow usually loads the kernel's code. Warm up first, or leave it out with --range."
    elif cause == Cause.HOST_LATE and has_graphs:
        words = "Stay ahead of the GPU: move host work out of the loop, or fuse short kernels."
    elif cause == Cause.BLOCKING_COPY and api_names.is_async_copy(call):
        words = "An async copy blocks when its host buffer is pageable. Pin it with {pin} or {api}HostRegister."
    return words.format(call=call, **(_CUDA if cuda else _HIP))


def _operation(item: Evidence) -> str:
    return short_name(item.name) + ("" if item.stream is None else f" on stream {item.stream}")


def _slow_launch_ns(roles: dict[str, Evidence]) -> int:
    """The part of the gap spent in the kernel's launch call, if that is far more than a launch takes."""
    if not ("after" in roles and "launch" in roles and api_names.KERNEL_LAUNCH.match(roles["launch"].name)):
        return 0
    call = roles["launch"]
    inside = int(min(call.end_ns, roles["waited"].start_ns) - max(call.start_ns, roles["after"].end_ns))
    return inside if inside > 200_000 else 0
