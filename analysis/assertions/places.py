"""Where in the timeline to look when an assertion fails."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.assertions.syntax import Assertion
from hipstream_trace.analysis.columns import NONE
from hipstream_trace.analysis.intervals import Intervals
from hipstream_trace.analysis.metrics.measure import merged_per
from hipstream_trace.analysis.metrics.work import Work
from hipstream_trace.analysis.schema import COMM, COMPUTE, COPY, D2H, H2D
from hipstream_trace.analysis.selection import View


@dataclass(frozen=True)
class Place:
    what: str
    device: int
    from_ns: int
    to_ns: int
    """Both from the process's first GPU operation."""


def places(view: View, assertion: Assertion) -> list[Place]:
    """For each GPU, the longest stretch that counts against the assertion."""
    found, everything = [], Work.of(view)
    for device in np.unique(everything.device).tolist():
        work = everything[np.flatnonzero(everything.device == device)]
        what, stretches = _stretches(work, assertion.metric.name, wants_less=assertion.operator[0] == "<")
        if not len(stretches):
            what, stretches = (
                "the work measured",
                Intervals.ungrouped(work.start.min(keepdims=True), work.end.max(keepdims=True)),
            )
        worst, origin = (stretches.end - stretches.start).argmax(), view.process.first_ns
        found.append(Place(what, device, int(stretches.start[worst]) - origin, int(stretches.end[worst]) - origin))
    return found


def _stretches(work: Work, metric: str, wants_less: bool) -> tuple[str, Intervals]:
    family, intervals = metric.split("_")[0], work.intervals
    classes = {"copy": work.category == COPY, "overlap": work.category == COPY, "comm": work.category == COMM}
    classes |= {"h2d": work.direction == H2D, "d2h": work.direction == D2H}
    if metric.endswith("_count"):
        return "", intervals[np.zeros(0, np.int64)]
    if family in classes and ("overlap" in metric or "hidden" in metric) and not wants_less:
        exposed = intervals[classes[family]].merged().without(intervals[work.category == COMPUTE].merged())
        return f"the longest {'communication' if family == 'comm' else 'copy'} time with no kernel beside it", exposed
    if family in ("peak", "mean"):
        lanes = intervals[work.category <= COMM] if metric.endswith("kernels") else merged_per(work, work.stream)
        stretches, level = lanes.levels()
        extreme = level.max(initial=0) if wants_less else level.min(initial=len(lanes))
        return f"the longest time with {extreme} running", stretches[level == extreme]
    if family in ("launch", "ready"):
        chosen = (work.call != NONE) & (work.launched_idle | ("latency" not in metric))
        first = np.maximum(work.call_start, work.stream_free) if family == "ready" else work.call_start
        return "the slowest one", Intervals(work.cell, first, work.call_end if "call" in metric else work.start)[chosen]
    if family in ("span", "idle"):
        busy = intervals.merged()
        gaps = Intervals(busy.group[1:], busy.end[:-1], busy.start[1:])
        return "the longest idle time", gaps[busy.group[1:] == busy.group[:-1]]
    return "the longest such operation", intervals[classes.get(family, work.category == COMPUTE)]
