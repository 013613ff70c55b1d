"""A job's critical path, rank by rank."""

import numpy as np

from hipstream_trace.analysis.explain.results import PathLeg
from hipstream_trace.analysis.explain.subject import Subject
from hipstream_trace.analysis.graph.critical_path import PARTS
from hipstream_trace.analysis.graph.job_path import JobPath
from hipstream_trace.analysis.model.columns import groups, totals


def legs(path: JobPath, subjects: list[Subject]) -> list[PathLeg]:
    """Within a leg, the parts are in the order of the mean time at which they occur."""
    ns, leg = path.end - path.start, np.cumsum(np.diff(path.graph, prepend=path.graph[:1]) != 0)
    cell, first = groups(leg, path.part.astype(np.int64))
    spent_ns, since_ns = totals(cell, ns, len(first)), np.cumsum(ns)
    order = np.lexsort((np.bincount(cell, ns * (since_ns - ns / 2)) / spent_ns.clip(1), leg[first]))
    starts, ends = groups(leg)[1], np.cumsum(np.bincount(leg)) - 1
    processes = [subjects[number].process for number in path.graph[starts].tolist()]
    found = [
        PathLeg(process.label, process.rank, start, end, {})
        for process, start, end in zip(
            processes, (since_ns - ns)[starts].tolist(), since_ns[ends].tolist(), strict=True
        )
    ]
    for number, part, own_ns in zip(
        *(one[order].tolist() for one in (leg[first], path.part[first], spent_ns)), strict=True
    ):
        found[number].parts[PARTS[part]] = own_ns
    return found
