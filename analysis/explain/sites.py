"""Where in the program a finding's time was lost."""

import re

import numpy as np

from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.results import Site
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.columns import (
    NONE,
    Column,
    Ints,
    groups,
    ints,
    labels,
    nullable,
    numbered_together,
    pick,
    relabelled,
    take_ints,
    whole,
)
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import COMM, Recording

MOST_SITES = 20
_COUNTER = re.compile(r"(?<=[# ])\d+$")


def find_sites(graph: Graph, recording: Recording, found: Instances, lost_ns: int) -> list[Site]:
    """An instance's site is the call that held the work up, or else the work's own launch."""
    work, calls = graph.work, graph.calls
    call = np.where(found.call == NONE, calls.of_op[found.op], found.call)
    weight = (found.ns if found.ns.any() else np.ones(len(found), np.int64)).astype(np.float64)
    call, share = call[call != NONE], (weight / max(weight.sum(), 1))[call != NONE]
    if not len(call):
        return []
    row, time = calls.id[call], calls.start[call]
    columns = {key: _taken(recording.calls[key], row) for key in ("name", "operator", "source")}
    around = range_at(recording, take_ints(recording.calls["thread"], row), time)
    columns["range"] = _taken(relabelled(recording.ranges["name"], _without_counter), around)

    # Without a frame, the kernels on either side tell the place in the loop.
    frameless, kernels = labels(columns["source"])[0] == NONE, np.where(work.category <= COMM, calls.op_thread, NONE)
    for key, find in (("after", work.last_launched), ("before", work.first_launched)):
        op = find(kernels, np.where(frameless, calls.thread[call], NONE), time)
        columns[key] = _taken(recording.operations["name"], pick(work.id, op))

    site, first = groups(*(labels(column)[0] for column in columns.values()))
    lost, counts = np.bincount(site, share) * lost_ns, np.bincount(site)
    sites = []
    for index in np.argsort(-lost, kind="stable")[:MOST_SITES].tolist():
        words = {key: column[int(first[index])].as_py() for key, column in columns.items()}
        sites.append(Site(call=words.pop("name"), count=int(counts[index]), lost_ns=int(lost[index]), **words))
    return sites


def range_at(recording: Recording, thread: Ints, time: Ints) -> Ints:
    """The innermost range on the call's own thread, or else on any: autograd's thread has no ranges."""
    own, asked = numbered_together(ints(recording.ranges["thread"]), thread)
    ranges = Intervals(own, ints(recording.ranges["start_ns"]), ints(recording.ranges["end_ns"]))
    found = ranges.innermost(asked, time)
    return np.where(found == NONE, ranges.regrouped(0 * own).innermost(0 * asked, time), found)


def _without_counter(name: str) -> str:
    """Makes all the steps one site, with a name that --range takes."""
    return _COUNTER.sub("*", name)


def _taken(column: Column, rows: Ints) -> Column:
    return whole(column).take(nullable(rows))
