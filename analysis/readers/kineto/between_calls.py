"""How many operators, Python frames and allocations the profiler recorded before each call."""

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, numbered_together
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.kineto.events import ALLOCATION, CALL, FRAME, Events
from hipstream_trace.analysis.readers.rocprof import Part


def count_events(events: Events, calls: Part) -> Part:
    """An event counts for the next call on its thread."""
    marks, rows = events.marks, np.flatnonzero(calls["kind"] == CALL)
    parts = {
        "operators_before": events.operators,
        "frames_before": rocprof.rows_of(marks, marks["kind"] == FRAME),
        "allocations_before": rocprof.rows_of(marks, marks["kind"] == ALLOCATION),
    }
    counts = {}
    for name, part in parts.items():
        own, asked = numbered_together(calls["thread"][rows], part["thread"])
        following = latest(own, -calls["start_ns"][rows], asked, -part["start_ns"])
        counts[name] = np.bincount(rows[following[following != NONE]], minlength=len(calls["kind"]))
    return counts
