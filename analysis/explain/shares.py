"""Dividing one GPU's span among the causes, so that no time counts twice."""

from collections import Counter
from collections.abc import Callable, Iterator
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
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.graph.critical_path import PARTS, WORK, critical_path
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.job_path import job_path
from hipstream_trace.analysis.graph.replay import JobSchedule, Schedule
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import HOST_WAITS, Cause
from hipstream_trace.analysis.model.columns import Ints, Mask, Numbers, totals
from hipstream_trace.analysis.model.work_kinds import KINDS

_CROWDING = {Cause.DEVICE_FULL: False, Cause.COPY_ENGINE: True}
"""For each cause, whether it is about the link."""
_STAYING: list[Cause] = [
    cause for cause in Cause if cause == Cause.HOST_LATE or not (cause.avoidable or cause == Cause.DISPATCH)
]
_COMM = PARTS.index("comm")


class Account(NamedTuple):
    attribution: Attribution
    gains: dict[Cause, int]
    """What removing each cause alone gains on this GPU."""


class _Shares(NamedTuple):
    gains: dict[Cause, int]
    shares: dict[Cause, int]
    """Of the largest gain."""
    best: list[Cause]
    """The causes whose removal gives that."""


def accounts(scenarios: Scenarios) -> Iterator[tuple[Gpu, Account]]:
    """Replays each GPU without each cause to learn how much time it lost, and then finds that time on its path. GPUs
    with the same best fixes come in a row, so that these are replayed once."""
    shares = {gpu: _shares(scenarios, gpu) for gpu in scenarios.gpus}
    for best in dict.fromkeys(tuple(own.best) for own in shares.values()):
        scenarios.activity(scenarios.gpus[0])  # before the schedule, so that the two replays are not in memory at once
        fixed = scenarios.schedule(without(best), everywhere=True)
        paths = {
            gpu: _fixed_path(fixed.of(gpu.subject), gpu.device) for gpu in shares if tuple(shares[gpu].best) == best
        }
        of_job = _job_path_lengths(scenarios, fixed)
        del fixed
        for gpu in list(paths):
            yield gpu, _account(scenarios, gpu, shares[gpu], of_job, *paths.pop(gpu))


def _account(
    scenarios: Scenarios, gpu: Gpu, own: _Shares, of_job: Ints | None, fixed: PathTotals, crowded_out: dict[Cause, int]
) -> Account:
    recorded, lost_ns = scenarios.activity(gpu), Counter(own.shares)
    lost_ns[Cause.PROFILER_OVERHEAD] = max(scenarios.recorded_times.span_ns[gpu] - scenarios.baseline_span_ns(gpu), 0)
    lost_ns.update(_remaining(fixed.by_part, recorded.by_part) | crowded_out)
    if of_job is not None:
        fixed, inherited = _with_waits_inherited(scenarios.graph_of(gpu), fixed, of_job)
        lost_ns.update(inherited)
    lost = {cause: lost_ns[cause] for cause in Cause if lost_ns[cause]}
    waited = {
        cause: _nodes_that_waited(scenarios, gpu, cause) for cause in lost if cause.avoidable or cause in _CROWDING
    }
    # A collective waits for the straggler before it transfers, so that cause takes its part of a row first.
    suspects = dict(sorted(waited.items(), key=lambda item: item[0] != Cause.STRAGGLER))
    return Account(attribute(recorded, left_after_fixes(recorded, fixed), lost, suspects), own.gains)


def _job_path_lengths(scenarios: Scenarios, fixed: JobSchedule) -> Ints | None:
    if not len(scenarios.untraced.crossings.graph):
        return None
    return job_path(fixed, *max(scenarios.gpus, key=scenarios.baseline_span_ns)).lengths()


def _with_waits_inherited(graph: Graph, fixed: PathTotals, of_job: Ints) -> tuple[PathTotals, dict[Cause, int]]:
    """What a fixed rank still waits in collectives goes to what the job's path has more of, such as the launches of
    another rank's host. Gives the path without that time, and the causes that take it."""
    waited_ns, beyond = max(fixed.by_part[_COMM] - of_job[_COMM], 0), (of_job - fixed.by_part).clip(0)
    inherited = {cause: int(beyond[cause] * min(waited_ns / max(beyond.sum(), 1), 1)) for cause in _STAYING}
    by_part, by_node, ends = fixed.by_part.copy(), fixed.by_node.copy(), graph.nodes.first_end + graph.collectives.op
    by_part[_COMM] -= sum(inherited.values())
    by_node[ends] = by_node[ends] * (by_part[_COMM] / max(fixed.by_part[_COMM], 1))
    return PathTotals(by_part, by_node), inherited


def _shares(scenarios: Scenarios, gpu: Gpu) -> _Shares:
    """What makes a rank late costs its peers as `straggler`, and only itself under its own name."""

    def gain(removed: list[Cause]) -> int:
        return max(scenarios.gain_ns(without(removed), gpu), 0)

    first = [Cause.STRAGGLER] * (Cause.STRAGGLER in scenarios.removable and not scenarios.is_late(gpu))
    first = first if gain(first) else []
    causes, span = sorted({*scenarios.removable} - {Cause.STRAGGLER}), scenarios.baseline_span_ns(gpu)
    shares, best = _shares_of_the_gain(causes, lambda removed: max(gain(first + removed) - gain(first), 0), span)
    gains = {cause: gain([cause]) for cause in first + causes}
    return _Shares(gains, shares | {cause: gains[cause] for cause in first}, first + best)


def _shares_of_the_gain(
    causes: list[Cause], gain: Callable[[list[Cause]], int], span_ns: int
) -> tuple[dict[Cause, int], list[Cause]]:
    alone = [gain([cause]) for cause in causes]
    independent = abs(gain(causes) - sum(alone)) <= thresholds.INDEPENDENT_CAUSES * span_ns
    others = [] if independent else [[other for other in causes if other != cause] for cause in causes]
    # More overlap can make for a worse order, so removing all is not always best.
    best = max([causes, *others, *([cause] for cause in causes)], key=gain)
    last = [max(gain(causes) - gain(rest), 0) for rest in others] or alone
    # A cause's share lies between what it gains when it goes first, and when it goes last.
    weights = np.array(alone, np.float64) + np.array(last, np.float64) + 1e-9
    shares = np.diff(np.rint(np.cumsum(weights) / weights.sum() * gain(best)).astype(np.int64), prepend=0).tolist()
    return dict(zip(causes, shares, strict=True)), best if gain(best) else []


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
    lost *= (graph.crowded & (graph.work.on_copy_engine == on_link))[queued]
    return totals(graph.work.work_kind[queued], lost, len(KINDS))


def _remaining(fixed: Ints, recorded: Ints) -> dict[Cause, int]:
    """Returns the waits that survive every fix. No cause keeps more of them than it had in the recording."""
    most = recorded.copy()
    # A call that no longer blocks still takes time to launch, and a fix can expose a delay that was hidden.
    most[Cause.HOST_LATE], most[Cause.UNKNOWN] = recorded[[Cause.HOST_LATE, *HOST_WAITS]].sum(), fixed[Cause.UNKNOWN]
    return {cause: int(min(fixed[cause], most[cause])) for cause in _STAYING}


def _nodes_that_waited(scenarios: Scenarios, gpu: Gpu, cause: Cause) -> Mask:
    """Marks the starts and ends of the operations that the cause delayed. A last False stands for every other node."""
    ops, nodes = scenarios.instances(gpu, cause).op, scenarios.graph_of(gpu).nodes
    marked = np.zeros(nodes.first_call + 1, np.bool_)
    marked[ops], marked[nodes.first_end + ops] = True, True
    return marked
