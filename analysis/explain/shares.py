"""Dividing one GPU's span among the causes, so that no time counts twice."""

from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.explain.attribution import (
    Attribution,
    PathTotals,
    attribute,
    find_activity,
    left_after_fixes,
)
from hipstream_trace.analysis.explain.scenarios import Scenarios, without
from hipstream_trace.analysis.graph.critical_path import WORK, critical_path
from hipstream_trace.analysis.graph.replay import Schedule
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import HOST_WAITS, Cause
from hipstream_trace.analysis.model.columns import Ints, Mask, Numbers, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import KINDS

_CROWDING = {Cause.DEVICE_FULL: False, Cause.COPY_ENGINE: True}
"""For each cause, whether it is about the link."""


class Account(NamedTuple):
    attribution: Attribution
    gains: dict[Cause, int]
    """What removing each cause alone gains on this GPU."""


def account_for(scenarios: Scenarios, device: int) -> Account:
    """Replays the GPU without each cause to learn how much time it lost, and then finds that time on the path."""
    gains, shares, best = _shares_of_the_gain(scenarios, device)
    staying_ns, lost_ns = _after_the_fixes(scenarios, device, best)
    shares[Cause.PROFILER_OVERHEAD] = max(scenarios.recorded.span_ns(device) - scenarios.baseline_span_ns(device), 0)
    lost_ns = {cause: ns for cause in Cause if (ns := lost_ns.get(cause, 0) + shares.get(cause, 0))}
    waited = {
        cause: _nodes_that_waited(scenarios, device, cause)
        for cause in lost_ns
        if cause.avoidable or cause in _CROWDING
    }
    # A collective waits for the straggler before it transfers, so that cause takes its part of a row first.
    suspects = dict(sorted(waited.items(), key=lambda item: item[0] != Cause.STRAGGLER))
    return Account(attribute(scenarios.activity(device), staying_ns, lost_ns, suspects), gains)


def critical_lanes(view: View, explained: Selection) -> dict[int, Intervals]:
    """Returns the lane that a picture draws for each GPU. `explained` is the selection that the findings are about."""
    view = view if explained == view.selection else View(view.recording, explained, view.waiting)
    if not len(view.rows):
        return {}
    scenarios = Scenarios(view)
    return {device: account_for(scenarios, device).attribution.lane() for device in scenarios.devices}


def _shares_of_the_gain(scenarios: Scenarios, device: int) -> tuple[dict[Cause, int], dict[Cause, int], list[Cause]]:
    """Returns what each cause gains alone, its share of the largest gain, and the causes whose removal gives that."""
    span, causes = scenarios.baseline_span_ns(device), scenarios.removable

    def gain(removed: list[Cause]) -> int:
        return max(span - scenarios.span_ns(without(removed), device), 0)

    alone = [gain([cause]) for cause in causes]
    independent = abs(gain(causes) - sum(alone)) <= thresholds.INDEPENDENT_CAUSES * span
    others = [] if independent else [[other for other in causes if other != cause] for cause in causes]
    # More overlap can make for a worse order, so removing all is not always best.
    best = max([causes, *others, *([cause] for cause in causes)], key=gain)
    last = [max(gain(causes) - gain(rest), 0) for rest in others] or alone
    # A cause's share lies between what it gains when it goes first, and when it goes last.
    weights = np.array(alone, np.float64) + np.array(last, np.float64) + 1e-9
    shares = np.diff(np.rint(np.cumsum(weights) / weights.sum() * gain(best)).astype(np.int64), prepend=0).tolist()
    return dict(zip(causes, alone, strict=True)), dict(zip(causes, shares, strict=True)), best if gain(best) else []


def _after_the_fixes(scenarios: Scenarios, device: int, removed: list[Cause]) -> tuple[Ints, dict[Cause, int]]:
    """Returns how much of each recorded row stays on the path, and the time that each cause still has there."""
    fixed, crowded_out = _fixed_path(scenarios.schedule(without(removed)), device)
    recorded = scenarios.activity(device)
    return left_after_fixes(recorded, fixed), _remaining(fixed.by_part, recorded.by_part) | crowded_out


def _fixed_path(fixed: Schedule, device: int) -> tuple[PathTotals, dict[Cause, int]]:
    """Sums the path of the fixed program. Also returns the work that is on it only because it queued for a resource."""
    path = critical_path(fixed, device)
    activity, crowded_out = find_activity(path, fixed.timing, device), {}
    sums = PathTotals(activity.by_part, totals(activity.node, activity.end - activity.start, len(fixed.time)))
    running = sums.by_part[WORK:].copy()
    for cause, on_link in _CROWDING.items():
        running -= (lost := np.minimum(_crowded_out(fixed, path.queued, on_link=on_link), running))
        crowded_out[cause] = int(lost.sum())
    return sums, crowded_out


def _crowded_out(schedule: Schedule, queued: Numbers, *, on_link: bool) -> Ints:
    """Returns, for each kind of work, the time that it would have overlapped had it not queued for the GPU or link."""
    graph, start, end = schedule.graph, schedule.time[queued], schedule.timing.end
    until = np.minimum(end[queued], np.append(start[1:], end.max()))
    lost = np.minimum(start - schedule.arrival[queued], until - start).clip(0)
    lost *= (graph.crowded & (graph.work.on_link == on_link))[queued]
    return totals(graph.work.work_kind[queued], lost, len(KINDS))


def _remaining(fixed: Ints, recorded: Ints) -> dict[Cause, int]:
    """Returns the waits that survive every fix. No cause keeps more of them than it had in the recording."""
    most = recorded.copy()
    # A call that no longer blocks still takes time to launch, and a fix can expose a delay that was hidden.
    most[Cause.HOST_LATE], most[Cause.UNKNOWN] = recorded[[Cause.HOST_LATE, *HOST_WAITS]].sum(), fixed[Cause.UNKNOWN]
    staying = [cause for cause in Cause if cause == Cause.HOST_LATE or not (cause.avoidable or cause == Cause.DISPATCH)]
    return {cause: int(min(fixed[cause], most[cause])) for cause in staying}


def _nodes_that_waited(scenarios: Scenarios, device: int, cause: Cause) -> Mask:
    """Marks the starts and ends of the operations that the cause delayed. A last False stands for every other node."""
    ops, marked = scenarios.instances(device, cause).op, np.zeros(scenarios.graph.nodes.first_call + 1, np.bool_)
    marked[ops], marked[scenarios.graph.nodes.first_end + ops] = True, True
    return marked
