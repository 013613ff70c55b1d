"""The operator and the Python frame that each call was made in."""

import numpy as np

from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    labels,
    lookup,
    matches,
    numbered_together,
    per_label,
    pick,
    text,
)
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.readers.kineto.events import Events
from hipstream_trace.analysis.readers.kineto.frames import LIBRARY, PROGRAM, owner_of
from hipstream_trace.analysis.readers.rocprof import Part

_BACKWARD_NODE = "autograd::engine::evaluate_function"


def find_sites(events: Events, calls: Part) -> Part:
    thread, time = calls["thread"], calls["start_ns"]
    operator, operators = labels(events.operators["name"])
    frame, frames = labels(events.frames["name"])
    owner = per_label(events.frames["name"], owner_of)
    forward_thread, forward_time = _forward_moments(events, thread, time)
    source = np.full(len(time), NONE)
    for rows in (np.flatnonzero(owner == LIBRARY), np.flatnonzero(owner == PROGRAM)):
        # The better answers come later. A backward function written in Python has a frame of its own.
        own, forward = (_innermost(events.frames, rows, *at) for at in ((thread, time), (forward_thread, forward_time)))
        found = np.where(own == NONE, forward, own)
        source = np.where(found == NONE, source, found)
    inside = _innermost(events.operators, np.arange(len(operator)), thread, time)
    names = {"operator": text(pick(operator, inside), operators), "source": text(pick(frame, source), frames)}
    times = {f"operator_{name}": pick(events.operators[name], inside) for name in ("start_ns", "end_ns")}
    return names | times | {"operator_row": inside}


def _forward_moments(events: Events, thread: Ints, time: Ints) -> tuple[Ints, Ints]:
    """For a moment of the backward pass, the thread and time of its forward operator; else NONE."""
    links, operators = events.links, events.operators
    forward, backward = np.flatnonzero(links["forward"]), np.flatnonzero(links["forward"] == 0)
    nodes = np.flatnonzero(matches(operators["name"], lambda name: name.startswith(_BACKWARD_NODE)))
    node_of_link = _innermost(operators, nodes, links["thread"][backward], links["start_ns"][backward])
    link = pick(backward, lookup(node_of_link, _innermost(operators, nodes, thread, time)))
    origin = pick(forward, lookup(links["id"][forward], pick(links["id"], link)))
    return pick(links["thread"], origin), pick(links["start_ns"], origin)


def _innermost(part: Part, rows: Ints, thread: Ints, time: Ints) -> Ints:
    moments = np.sort(time)  # most frames hold no call
    rows = rows[np.searchsorted(moments, part["start_ns"][rows]) < np.searchsorted(moments, part["end_ns"][rows])]
    if not len(rows):
        return np.full(len(time), NONE)
    own, asked = numbered_together(part["thread"][rows], thread)
    return pick(rows, Intervals(own, part["start_ns"][rows], part["end_ns"][rows]).innermost(asked, time))
