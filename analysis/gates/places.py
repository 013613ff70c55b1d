"""Where in the timeline to look when an assertion fails."""

import numpy as np

from hipstream_trace.analysis.gates.results import Place
from hipstream_trace.analysis.gates.syntax import Assertion
from hipstream_trace.analysis.metrics.measure import merged_per
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM, COMPUTE, COPY, D2H, H2D
from hipstream_trace.analysis.model.view import View


def places(view: View, assertion: Assertion) -> list[Place]:
    """For each GPU, the longest stretch that counts against the assertion."""
    found = []
    for device, work in Operations.selected(view).by_gpu().items():
        what, stretches = _stretches(work, assertion.metric.name, wants_less=assertion.operator[0] == "<")
        if not len(stretches):
            what, stretches = (
                "the work measured",
                Intervals.ungrouped(work.start.min(keepdims=True), work.end.max(keepdims=True)),
            )
        worst, origin = (stretches.end - stretches.start).argmax(), view.process.first_ns
        found.append(Place(what, device, int(stretches.start[worst]) - origin, int(stretches.end[worst]) - origin))
    return found


def _stretches(work: Operations, metric: str, wants_less: bool) -> tuple[str, Intervals]:
    family, intervals = metric.split("_")[0], work.intervals
    classes = {"copy": work.category == COPY, "overlap": work.category == COPY, "comm": work.category == COMM}
    classes |= {"h2d": work.direction == H2D, "d2h": work.direction == D2H}
    if metric.endswith("_count"):
        return "", intervals[np.zeros(0, np.int64)]
    if (
        family in classes
        and ("overlap" in metric or "hidden" in metric or "exposed" in metric)
        and wants_less == ("exposed" in metric)
    ):
        exposed = intervals.regrouped(work.device)[classes[family]].merged().without(work.view.compute)
        return f"the longest {'communication' if family == 'comm' else 'copy'} time with no kernel beside it", exposed
    if family in ("peak", "mean"):
        lanes = intervals[work.category <= COMM] if metric.endswith("kernels") else merged_per(work, work.stream)
        stretches, level = lanes.levels()
        extreme = level.max(initial=0) if wants_less else level.min(initial=len(lanes))
        return f"the longest time with {extreme} running", stretches[level == extreme]
    if family in ("launch", "ready"):
        chosen = work.has_launch & ((work.column("launched_idle") == 1) | ("latency" not in metric))
        first = np.maximum(work.call_start, work.column("stream_free_ns")) if family == "ready" else work.call_start
        return "the slowest one", Intervals(work.cell, first, work.call_end if "call" in metric else work.start)[chosen]
    if family == "step":
        return "the slowest step", work.view.steps.times[np.unique(work.step[work.step != NONE])]
    if family in ("span", "wall", "idle") or metric == "busy_share":
        busy = intervals.regrouped(work.occurrence).merged()
        gaps = Intervals(busy.group[1:], busy.end[:-1], busy.start[1:])
        return "the longest idle time", gaps[busy.group[1:] == busy.group[:-1]]
    return "the longest such operation", intervals[classes.get(family, work.category == COMPUTE)]
