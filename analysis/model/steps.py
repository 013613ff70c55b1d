"""A program's iterations, and how long each took on each GPU."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, Table, groups, ints, labels, pick, take_ints
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.loops import loop_iterations
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.model.selection import Selection, named

DEFAULT_PATTERN, AUTO = "ProfilerStep#*", "auto"


@dataclass(frozen=True)
class Steps:
    """Only those with GPU work, in time order."""

    name: Ints
    words: list[str]
    """Indexed by `name`."""
    host: Intervals
    turn: Ints
    """By operation: its row of `times`, or NONE. A turn is one step on one GPU."""
    times: Intervals
    """Grouped by step."""
    device: Ints

    def __len__(self) -> int:
        return len(self.name)


def may_have_steps(recording: Recording, selection: Selection) -> bool:
    return selection.steps is not None or bool(named(recording.ranges, DEFAULT_PATTERN).any())


def find_steps(recording: Recording, selection: Selection) -> Steps:
    operations = recording.operations
    if selection.steps == AUTO:
        host = loop_iterations(recording)
        name, words = np.zeros(len(host), np.int64), ["step"]
    else:
        host, name, words = _from_ranges(recording.ranges, selection.steps or DEFAULT_PATTERN)
    turn = np.broadcast_to(np.int64(NONE), len(operations))
    if not len(host):
        return Steps(name, words, host, turn, host, device=name)

    step = host.holding(np.zeros(len(operations), np.int64), ints(operations["issued_ns"]))
    rows = np.flatnonzero(step != NONE)
    step, working = (number := groups(step[rows]))[0], step[rows][number[1]]
    device = ints(operations["device"])[rows]
    turn = turn.copy()
    turn[rows], first = groups(device, step)
    start = ints(operations["start_ns"]) + ints(operations["skew_ns"])
    own = Intervals(turn[rows], start[rows], ints(operations["end_ns"])[rows]).hulls(turn[rows])
    own = own.regrouped(groups(device[first])[0])
    previous_end = pick(own.end, own.longest_reaching_earlier())
    times = Intervals(
        step[first], np.where(previous_end == NONE, own.start, previous_end), np.maximum(own.end, previous_end)
    )
    return Steps(name[working], words, host[working], turn, times, device[first])


def _from_ranges(ranges: Table, pattern: str) -> tuple[Intervals, Ints, list[str]]:
    """A matching range inside another is a part of that step."""
    rows = np.flatnonzero(named(ranges, pattern))
    found = Intervals.ungrouped(take_ints(ranges["start_ns"], rows), take_ints(ranges["end_ns"], rows))
    order = np.lexsort((-found.end, found.start))
    found = found[order]
    outermost = found.end > pick(found.end, found.longest_reaching_earlier())
    name, words = labels(ranges["name"])
    return found[outermost], name[rows[order][outermost]], words
