"""The operations that a graph has, in order of launch."""

import msgspec
import numpy as np

from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.columns import NONE, Ints, at, groups, labels
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import CUS, PEER_LINK, Operations
from hipstream_trace.analysis.model.view import View


def read_work(view: View) -> tuple[Work, Operations]:
    """The selected operations, and all that ran meanwhile: what is outside a selection can hold up what is inside."""
    measured = view.occurrence != NONE
    if view.selection.device is not None:
        view = View(view.recording, msgspec.structs.replace(view.selection, device=None), view.waiting)
    start, end = view.column("start_ns"), view.column("end_ns")
    ops = Operations(view, np.flatnonzero((end >= start[view.rows].min()) & (start <= end[view.rows].max())))
    ops = ops.in_order_of_start()
    stream, has_call = _streams(ops), ops.call != NONE
    # A kernel that lies inside the one before it was started early, and waited for that one's end.
    earlier = Intervals(stream, ops.start, ops.end).longest_reaching_earlier()
    early = (earlier != NONE) & (ops.queue[earlier] == ops.queue) & (ops.end[earlier] <= ops.end)
    early &= (ops.engine == CUS) & (ops.engine[earlier] == CUS)
    start = np.where(early, np.maximum(ops.start, ops.end[earlier]), ops.start)
    # Work without a call takes its place behind what ran before it on its stream.
    launched = np.where(has_call, ops.call_start, 0) if has_call.any() else ops.start
    launched = np.maximum(launched, Intervals(stream, launched, launched).reach_of_earlier())
    order = np.argsort(launched, kind="stable")
    ops, (name, names) = ops[order], ops.names()
    peer = ops.column("peer_device")
    labelled = {"category": view.kernel_categories, "operator": labels(view.recording.operations["operator"])}
    work = Work(
        id=ops.rows,
        call_id=ops.call,
        name=at(name, order),
        names=names,
        labels={what: (at(codes, ops.rows), words) for what, (codes, words) in labelled.items()},
        device=ops.device,
        stream=at(stream, order),
        stream_id=ops.stream,
        queue_id=ops.queue,
        on_null_stream=(ops.stream == view.process.null_stream) | (ops.lane == NONE),
        category=ops.category,
        direction=ops.direction,
        engine=np.where(peer == NONE, ops.engine, PEER_LINK),
        peer=peer,
        **{
            column: ops.column(column)
            for column in ("workgroups", "workgroup_size", "lds_bytes", "registers", "bytes", "pinned", "collective_id")
        },
        is_blit=ops.column("blit") == 1,
        load=ops.load,
        launched=launched[order],
        reported_start=ops.start,
        start=start[order],
        end=ops.end,
        occurrence=ops.occurrence,
        step=ops.step,
        measured=measured[ops.rows],
    )
    return work, ops


def _streams(ops: Operations) -> Ints:
    """A peer copy is filed under its source GPU, and may yet be on a stream of the GPU that receives it."""
    device, peer = ops.device, ops.column("peer_device")
    if (copies := peer != NONE).any():
        lane = groups(ops.lane)[0]
        gpus = int(max(device.max(), peer.max())) + 1
        with_other_work = (lane * gpus + device)[~copies]
        here, there = (np.isin(lane * gpus + gpu, with_other_work) for gpu in (device, peer))
        device = np.where(copies & there & ~here, peer, device)
    return groups(device, ops.lane)[0]
