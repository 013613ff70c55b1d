"""Waits for hardware: a copy engine, room on the GPU, or a hardware queue."""

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.explain.causes import HANDOVER_NS, Cause
from hipstream_trace.analysis.explain.neighbours import Release, last_to_end
from hipstream_trace.analysis.model.columns import NONE, Ints, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import CUS, Operations
from hipstream_trace.analysis.model.schema import D2H, H2D

FULL = 0.9
"""The share of the GPU's threads from which on it counts as full."""


def copy_engine_release(ops: Operations) -> Release:
    on_link = (ops.engine == H2D) | (ops.engine == D2H)
    return Release(Cause.COPY_ENGINE, np.where(on_link, last_to_end(ops, on_link, ops.engine), NONE), True)


def queue_release(ops: Operations) -> Release:
    return Release(Cause.SHARED_QUEUE, last_to_end(ops, ops.queue != NONE, ops.queue), True)


def room_releases(ops: Operations, ready: Ints, has_queues: bool) -> tuple[Release, Release, Release]:
    """For kernels that start as another ends: the GPU was full; it may have been; or it clearly was not.

    `ready` is when all else had released each operation.
    """
    is_kernel = ops.engine == CUS
    cu_count = ops.view.process.gpu(int(ops.device[0])).cu_count
    ended = np.where(is_kernel, last_to_end(ops, is_kernel), NONE)
    ended = np.where(ops.start - pick(ops.end, ended) <= HANDOVER_NS, ended, NONE)
    # Room appears as a kernel drains, which can be long before its end.
    running = np.flatnonzero(is_kernel)
    by_end = running[np.argsort(ops.end[running], kind="stable")]
    following = np.searchsorted(ops.end[by_end], ops.start, side="right")
    draining = np.where(is_kernel & (ops.start - ready > HANDOVER_NS), _first_begun(ops, by_end, following), NONE)
    blocker = np.where(ended == NONE, draining, ended)

    load = _load_at(ops, np.minimum(pick(ops.end, blocker), ops.start) - 1)
    workgroups = pick(ops.workgroups, blocker)
    # Registers or shared memory can fill a CU with one workgroup, and the trace does not show that.
    perhaps = (load + ops.load > 1) | ((workgroups >= cu_count) if cu_count else False)
    gpu_had_room = ~perhaps & (load > 0) & (workgroups != NONE) & (ops.workgroups != NONE) & (not has_queues)
    return (
        Release(Cause.DEVICE_FULL, np.where(load >= FULL, blocker, NONE), True),
        Release(Cause.DEVICE_FULL, np.where(perhaps, blocker, NONE), False),
        Release(Cause.SHARED_QUEUE, np.where(gpu_had_room, ended, NONE), False),
    )


def _first_begun(ops: Operations, by_end: Ints, position: Ints) -> Ints:
    """The next kernel to end, if it began before the operation did; else the one that runs on longest."""
    candidate = pick(by_end, np.where(position < len(by_end), position, NONE))
    longest = Intervals((ops.engine == CUS).astype(np.int64), ops.start, ops.end).longest_reaching_earlier()
    longest = np.where(pick(ops.end, longest) > ops.start, longest, NONE)
    return np.where(candidate < np.arange(len(ops)), candidate, longest)


def _load_at(ops: Operations, time: Ints) -> NDArray[np.float64]:
    by_end = np.argsort(ops.end, kind="stable")
    begun, ended = (np.concatenate([[0], np.cumsum(load)]) for load in (ops.load, ops.load[by_end]))
    load = (
        begun[np.searchsorted(ops.start, time, side="right")]
        - ended[np.searchsorted(ops.end[by_end], time, side="right")]
    )
    return np.asarray(load.round(6))
