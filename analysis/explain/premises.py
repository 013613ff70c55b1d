"""What a prediction takes for granted, in sentences."""

from hipstream_trace.analysis.explain import support, wording
from hipstream_trace.analysis.explain.device import SMALLEST_FINDING
from hipstream_trace.analysis.explain.model import Model
from hipstream_trace.analysis.graph import transfers
from hipstream_trace.analysis.graph.assumptions import Sharing
from hipstream_trace.analysis.graph.causes import HANDOVER_NS, Cause
from hipstream_trace.analysis.graph.changes import Changes
from hipstream_trace.analysis.graph.chunks import chunks
from hipstream_trace.analysis.model.schema import COMM, D2H, H2D
from hipstream_trace.analysis.model.units import counted, duration

_OF_CAUSES = {
    Cause.HOST_LATE: "The host's long pauses are gone, and its launches take as long as before.",
    Cause.HOST_SYNC: "The host needs no result before the end, and no synchronize protects a buffer.",
    Cause.BLOCKING_COPY: "The copies are asynchronous, from pinned memory, and the host does not wait for them.",
    Cause.IMPLICIT_SYNC: "The frees, allocations and other blocking calls between launches are gone.",
    Cause.NULL_STREAM: "No work needs the order that the null stream gave it.",
    Cause.EVENT_WAIT: "Only the events from an upload to a kernel, or from a kernel to a download, are needed.",
    Cause.SHARED_QUEUE: "Each stream has a hardware queue of its own.",
    Cause.SINGLE_STREAM: "Copies have their own streams and enough buffers, and the kernels keep their order.",
    Cause.SMALL_TRANSFERS: "Each run of small transfers is one transfer, and packing it takes no time.",
    Cause.EXPOSED_COMM: "Each transfer finds compute that does not need its result, as far as there is compute to go "
    "round. The trace cannot show that, so the gain is at most this, and may be nothing.",
    Cause.STRAGGLER: "The late rank needs no more time than the others.",
}
_LARGE_PART = 0.25


def premises(model: Model, changes: Changes) -> list[str]:
    graph, work = model.graph, model.graph.work
    present = [*model.removable, *[Cause.SINGLE_STREAM] * changes.removes(Cause.BLOCKING_COPY)]
    present += [Cause.STRAGGLER] if model.culprit else []
    said = [
        _OF_CAUSES[cause] if cause in present else f"The trace shows no {cause.label}, so removing it changes nothing."
        for cause in Cause
        if changes.removes(cause)
    ]
    if changes.removes(Cause.BLOCKING_COPY) and transfers.pageable(graph, changes).any():
        bandwidth = transfers.link_bandwidth(graph, changes)
        origin = {
            "given": "as given",
            "trace": "as the trace's pinned copies do",
            "model": "a guess from the GPU's model. If you know better, give --link-bandwidth",
        }[bandwidth.origin]
        said.append(f"Once pinned, copies reach {bandwidth.bytes_per_second / 1e9:.3g} GB/s, {origin}.")
    if changes.streams:
        said.append(f"The {counted(int(chunks(work).max()) + 1, 'chunk')} do not depend on each other.")
    if changes.graph:
        said.append("Each run of launches between two host waits is one graph, which was captured beforehand.")
    lasting = work.selected & (work.end - work.start > HANDOVER_NS)
    if all((work.ops.engine[lasting] == way).any() for way in (H2D, D2H)) and not graph.pools.duplex_seen:
        said.append(f"Copies take {Sharing().duplex:.0%} longer while others run the opposite way.")
    said += blind_spots(model)
    if any(support.missing_records(model.view).values()):
        said.append("The work of the calls without a GPU record takes no time.")
    return said + _host_bound(model, changes)


def blind_spots(model: Model) -> list[str]:
    """The time that no change touches, though a real fix might."""
    work, said = model.graph.work, []
    if (work.ops.category[work.selected] == COMM).any():
        but = f", but for the waits for {model.culprit.name}" if model.culprit else ""
        said.append(f"Each rank is replayed alone, and waits for the other ranks as long as it did{but}.")
    unknown = max(int(parts[Cause.UNKNOWN]) for parts in model.totals.values())
    if unknown > SMALLEST_FINDING * model.recorded.wall_ns:
        said.append(f"The {duration(unknown)} of waits that the trace does not explain stay as they are.")
    return said


def _host_bound(model: Model, changes: Changes) -> list[str]:
    before, after = model.totals[model.slowest_device(changes)], model.outcome(changes).path_lengths
    shares = [
        parts[[Cause.HOST_LATE, Cause.PROFILER_OVERHEAD]].sum() / max(parts.sum(), 1) for parts in (before, after)
    ]
    return wording.tracers_cost(model.view) if max(shares) > _LARGE_PART else []
