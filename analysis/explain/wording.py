"""A finding as a colleague would put it."""

from dataclasses import dataclass

from hipstream_trace.analysis.explain import support
from hipstream_trace.analysis.explain.results import Evidence
from hipstream_trace.analysis.graph.causes import HANDOVER_NS, Cause
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.units import counted, duration, moment, printable, short_name
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.readers import remedy_for

MORE_STREAMS = 4
_WAITED_FOR = {
    Cause.HOST_LATE: "The GPU ran dry before the host issued more",
    Cause.HOST_SYNC: "Work was not issued because the host sat in a synchronize",
    Cause.BLOCKING_COPY: "Work was held up by a copy that blocks the host",
    Cause.IMPLICIT_SYNC: "Work was not issued because the host sat in a free or another call that blocks",
    Cause.NULL_STREAM: "Ready work was held back by the null stream's ordering",
    Cause.EVENT_WAIT: "Ready work waited for an event of another stream",
    Cause.SHARED_QUEUE: "Ready work waited behind another stream in one hardware queue",
    Cause.SINGLE_STREAM: "Copies and kernels took turns on one stream",
    Cause.SMALL_TRANSFERS: "A transfer so small that its fixed cost dominates followed another",
    Cause.EXPOSED_COMM: "A collective ran with no compute beside it",
    Cause.STRAGGLER: "Collectives waited for a late rank",
    Cause.WARM_UP: "Code was loaded, or a library or a stream was started",
    Cause.DEVICE_FULL: "Ready kernels waited for room on the GPU",
    Cause.COPY_ENGINE: "Ready copies waited for another in the same direction",
    Cause.PROFILER_OVERHEAD: "The profiler itself stalled the host",
    Cause.UNKNOWN: "Work started late, and the trace does not show why",
}
_REMEDIES = {
    Cause.HOST_SYNC: "Issue all the work first and synchronize once. Order streams with {api}StreamWaitEvent instead.",
    Cause.BLOCKING_COPY: "Use {api}MemcpyAsync on its kernel's stream, with a buffer pinned by {pin}.",
    Cause.IMPLICIT_SYNC: "Move this {call} out of the loop and reuse what it handles, or use its Async form, if any.",
    Cause.NULL_STREAM: "Move the null-stream work to its own stream, or create streams with {api}StreamNonBlocking.",
    Cause.EVENT_WAIT: "If the waiting work does not need that result, drop the wait or record the event earlier.",
    Cause.SHARED_QUEUE: "Use fewer streams, or raise {queues}. More is not always faster: measure it with sweep.",
    Cause.SINGLE_STREAM: "Give the copies streams of their own, so that they run beside other chunks' kernels.",
    Cause.SMALL_TRANSFERS: "Batch them: pack the pieces into one buffer, and transfer that at once.",
    Cause.EXPOSED_COMM: "Launch collectives earlier, and wait only where their results are needed.",
    Cause.STRAGGLER: "Give every GPU the same work, and keep its host ahead of it.",
    Cause.WARM_UP: "It happens once. Warm up before tracing, or leave it out with --skip, --from or --range.",
    Cause.DEVICE_FULL: "More streams cannot help: only less work, or faster kernels.",
    Cause.COPY_ENGINE: "Copies in one direction share a link: only moving fewer bytes helps.",
    Cause.PROFILER_OVERHEAD: "No change to the program is needed. Leave the start out with --from or --range.",
    Cause.UNKNOWN: "Look at that moment in the timeline. Another process on the GPU, or an untraced wait, can do this.",
}
_IN_PYTORCH = {
    Cause.HOST_SYNC: "Keep results on the GPU until the loop ends: .item(), .cpu() and synchronize() all wait.",
    Cause.BLOCKING_COPY: "Pin the host tensors with pin_memory=True, and copy them with non_blocking=True.",
    Cause.SINGLE_STREAM: "Copy the next batch on another torch.cuda.Stream, while the kernels work on this one.",
}
_READS_A_VALUE = ("aten::_local_scalar_dense", "aten::item", "aten::nonzero")
_HIP = {"api": "hip", "pin": "hipHostMalloc", "queues": "GPU_MAX_HW_QUEUES (4 by default)"}
_CUDA = {"api": "cuda", "pin": "cudaMallocHost", "queues": "CUDA_DEVICE_MAX_CONNECTIONS (8 by default)"}


@dataclass(frozen=True)
class Situation:
    """What a remedy must fit."""

    nvidia: bool
    pytorch: bool
    has_calls: bool
    has_graphs: bool
    graph_gain_ns: int
    mostly_pauses: bool
    streams_gain_ns: int
    operator: str | None
    """Of the largest site."""


def summary(cause: Cause, count: int, evidence: list[Evidence]) -> str:
    roles = {item.role: item for item in evidence}
    if not roles:
        return f"{_WAITED_FOR[cause]}, or would once the other causes are gone."
    waiter = roles["waited"]
    worst = f"{_operation(waiter)}, at {moment(waiter.at_ns)}"
    if "blocked_in" in roles:
        call = roles["blocked_in"]
        worst += f", with {duration(call.length_ns)} spent in {printable(call.name, 60)}"
    elif cause == Cause.UNKNOWN and "after" in roles and waiter.start_ns - roles["after"].end_ns <= HANDOVER_NS:
        worst += f", as soon as {_operation(roles['after'])} ended, though no record orders the two"
    elif cause in (Cause.HOST_LATE, Cause.UNKNOWN, Cause.WARM_UP, Cause.PROFILER_OVERHEAD) and "after" in roles:
        worst += f", {duration(waiter.start_ns - roles['after'].end_ns)} after the work before it ended"
    elif "after" in roles:
        queue = f" in queue {waiter.queue}" if cause == Cause.SHARED_QUEUE and waiter.queue is not None else ""
        worst += f", behind {_operation(roles['after'])}{queue}"
    return f"{_WAITED_FOR[cause]}, {'once:' if count == 1 else counted(count, 'time') + '. The worst:'} {worst}."


def remedy(cause: Cause, evidence: list[Evidence], situation: Situation) -> str:
    call = next((printable(item.name, 60) for item in evidence if item.role == "blocked_in"), "call")
    if cause == Cause.HOST_LATE:
        return _staying_ahead(call, situation)
    words = _REMEDIES[cause]
    if cause == Cause.UNKNOWN and not situation.has_calls:
        words = "Record the calls too, which show when the host issued each operation."
    elif cause == Cause.IMPLICIT_SYNC and not api_names.SYNCHRONIZES_IMPLICITLY.match(call):
        words = "This {call} waited for the GPU, which it need not do. Move it after the launches that it holds up."
    elif cause == Cause.IMPLICIT_SYNC and situation.pytorch:
        words = "Let PyTorch keep its memory: this {call} comes from empty_cache(), or a cache that is off or full."
    elif cause == Cause.BLOCKING_COPY and situation.operator in _READS_A_VALUE:
        words = _IN_PYTORCH[Cause.HOST_SYNC]
    elif situation.pytorch:
        words = _IN_PYTORCH.get(cause, words)
    elif cause == Cause.BLOCKING_COPY and api_names.is_async_copy(call):
        words = "An async copy blocks when its host buffer is pageable. Pin it with {pin} or {api}HostRegister."
    if situation.streams_gain_ns:
        gain = duration(situation.streams_gain_ns)
        words += f" If the chunks do not depend on each other, dealing them over {MORE_STREAMS} streams gains {gain}."
    return words.format(call=call, **(_CUDA if situation.nvidia else _HIP))


def for_better_sites(view: View) -> list[str]:
    """For findings whose sites have no frames."""
    if (advice := remedy_for(view.process, "frames")) and not support.has_python_frames(view):
        return [f"No Python frames, so sites name no source line. {advice}"]
    if (
        (advice := remedy_for(view.process, "ranges"))
        and not len(view.recording.ranges)
        and not support.has_python_frames(view)
    ):
        return [f"No ranges, so sites go by the kernels around them. {advice}"]
    return []


def tracers_cost(view: View) -> list[str]:
    """For a conclusion that rests on the host's time."""
    if support.has_python_frames(view):
        return ["The host's time counts for much here, and with_stack=True inflates it: record without that."]
    if view.process.simulated:
        return []
    return ["The host's time counts for much here, and tracing slows every call: an untraced run is faster."]


def _staying_ahead(call: str, situation: Situation) -> str:
    if situation.mostly_pauses:
        return "Stay ahead of the GPU: move the host's work out of the loop, or into another thread or process."
    if api_names.GRAPH_LAUNCH.match(call):
        return f"The time goes inside {call} itself. Launch less often, or with fewer nodes: fuse short kernels."
    if situation.has_graphs or not situation.graph_gain_ns:
        return "Stay ahead of the GPU: do less on the host between launches, or fuse short kernels."
    gain = duration(situation.graph_gain_ns)
    return f"The launches take longer than their work. Fuse short kernels, or capture a graph, which gains {gain}."


def _operation(item: Evidence) -> str:
    return short_name(item.name) + ("" if item.stream is None else f" on stream {item.stream}")
