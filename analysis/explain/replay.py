"""Replaying the critical path without its avoidable waits, to see how much of its work could have been hidden."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.explain.neighbours import last_to_end
from hipstream_trace.analysis.explain.path import Path
from hipstream_trace.analysis.explain.resources import FULL
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, lookup, pick
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.model.operations import CUS, Operations


@dataclass(frozen=True)
class RemovedWaits:
    """How far each step could move if the avoidable waits were gone."""

    opens: Ints
    """The avoidable cause that kept it behind the step before, or NONE."""
    movable: Mask
    saved_gap: Ints
    head_start: Ints
    """For a step that the host released: how much sooner an unblocked host would have issued it. Else NONE."""
    needs: list[Ints]
    """Operations that it must follow in any case."""


def replay(ops: Operations, path: Path, removed: RemovedWaits) -> tuple[Ints, Ints]:
    """By step: the running time that would be hidden, and the step whose wait is to blame."""
    steps = np.arange(len(path))
    opener = np.maximum.accumulate(np.where((removed.opens != NONE) | path.first, steps, 0))
    active = np.flatnonzero(removed.movable & (removed.opens[opener] != NONE))
    hidden = np.zeros(len(path), np.int64)
    if not len(active):
        return hidden, opener

    everything = np.ones(len(ops), np.bool_)
    in_stream = last_to_end(ops, everything, ops.lane, ops.engine)[path.op]
    in_hardware = last_to_end(ops, (ops.engine != CUS) | (ops.load >= FULL), ops.engine)[path.op]
    needs = [*removed.needs, in_stream, in_hardware]
    # A needed operation moves with its own step, or, off the path, with all that was saved until it ended.
    moved = [0] * (2 * len(path) + 1)
    floors = [zip(pick(ops.end, need).tolist(), _slots(ops, path, need).tolist(), strict=True) for need in needs]
    is_active = np.isin(steps, active)
    issued = np.where(ops.call[path.op] == NONE, 0, ops.issued[path.op])
    run = path.stop - path.start
    columns = (path.first, is_active, path.start, run, ops.load[path.op], issued, removed.saved_gap, removed.head_start)

    gains = []
    saved = host_moved = gpu_booked = 0
    rows = zip(*(column.tolist() for column in columns), zip(*floors, strict=True), strict=True)
    for step, (first, moves, start, length, load, issue, saved_gap, head_start, needed) in enumerate(rows):
        if first:
            saved, host_moved, gpu_booked = 0, 0, start
        saved += saved_gap
        if head_start != NONE:
            host_moved = max(host_moved + saved_gap, saved) + head_start
        begin = latest_begin = start - saved
        if moves:
            begin = min(begin, max(issue - host_moved, *[end - moved[slot] for end, slot in needed]))
        finish = begin + length
        if load:
            # A kernel uses up its share of the GPU, which leaves later ones the rest of the time before its end.
            gpu_booked += int(load * (max(begin - gpu_booked, 0) + length))
            gpu_booked = min(gpu_booked, latest_begin + length)
            finish = max(finish, gpu_booked)
        gain = min(latest_begin + length - finish, length)
        saved += gain
        moved[2 * step], moved[2 * step + 1] = start + length - finish, saved
        gains.append(gain)
    return np.array(gains, np.int64), opener


def _slots(ops: Operations, path: Path, needed: Ints) -> Ints:
    """Where in `moved` each needed operation's shift stands. The last slot stays 0."""
    occurrence = ops.occurrence[path.op]
    step = lookup(path.op, needed)
    passed = latest(occurrence, path.stop, occurrence, pick(ops.end, needed))
    on_path = (step != NONE) & (pick(occurrence, step) == occurrence)
    return np.select([on_path, passed != NONE], [2 * step, 2 * passed + 1], -1)
