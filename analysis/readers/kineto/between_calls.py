"""How many operators, Python frames and allocations the profiler recorded before each call."""

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, blockwise, numbered_together, pick
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.readers.kineto.events import ALLOCATION, CALL, FRAME, Events
from hipstream_trace.analysis.readers.rocprof import Part


def count_events(events: Events, calls: Part) -> Part:
    """An event counts for the next call on its thread."""
    marks, operators, rows = events.marks, events.operators, np.flatnonzero(calls["kind"] == CALL)

    def next_call(thread: Ints, start_ns: Ints) -> Ints:
        own, asked = numbered_together(calls["thread"][rows], thread)
        return pick(rows, latest(own, -calls["start_ns"][rows], asked, -start_ns))

    of_marks = blockwise(next_call, marks["thread"], marks["start_ns"])
    following = {
        "operators_before": blockwise(next_call, operators["thread"], operators["start_ns"]),
        "frames_before": of_marks[marks["kind"] == FRAME],
        "allocations_before": of_marks[marks["kind"] == ALLOCATION],
    }
    return {name: np.bincount(call + 1, minlength=len(calls["kind"]) + 1)[1:] for name, call in following.items()}
