"""Dividing one GPU's span among the causes and the kinds of work, so that nothing counts twice."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.explain.model import Model, without
from hipstream_trace.analysis.graph.causes import HOST_WAITS, Cause
from hipstream_trace.analysis.graph.path import Path, critical_path
from hipstream_trace.analysis.graph.pieces import WORK
from hipstream_trace.analysis.graph.replay import Replay
from hipstream_trace.analysis.model.columns import Ints, give_memory_back, totals
from hipstream_trace.analysis.model.work_kinds import KINDS, kinds_of

_NEGLIGIBLE = 0.005
_CROWDING = (Cause.DEVICE_FULL, Cause.COPY_ENGINE)


@dataclass(frozen=True)
class Shares:
    parts: Ints
    """By PARTS. They add up to the span."""
    gains: dict[Cause, int]
    """What removing each cause alone gains."""


def divide(model: Model, device: int) -> Shares:
    span, causes = model.recorded.span_ns(device), model.removable

    def gain(removed: list[Cause]) -> int:
        return max(span - model.span_ns(without(removed), device), 0)

    model.measure(map(without, [*([cause] for cause in causes), causes]))
    alone = [gain([cause]) for cause in causes]
    independent = abs(gain(causes) - sum(alone)) <= _NEGLIGIBLE * span  # then no more replays are needed
    others = [] if independent else [[other for other in causes if other != cause] for cause in causes]
    model.measure(map(without, others))
    # More overlap can make for a worse order, so removing all is not always best.
    best = max([causes, *others, *([cause] for cause in causes)], key=gain)
    best = best if gain(best) else []
    last = [max(gain(causes) - gain(rest), 0) for rest in others] or alone
    # A cause's share lies between what it gains when it goes first, and when it goes last.
    weights = np.array(alone, np.float64) + np.array(last, np.float64) + 1e-9
    give_memory_back()
    remaining = _remaining(model.replay(without(best)), device)  # first, since the recording's path is kept
    parts = _capped(remaining, model.totals[device])
    if causes:
        parts[causes] += np.diff(np.rint(np.cumsum(weights) / weights.sum() * gain(best)).astype(np.int64), prepend=0)
    return Shares(parts, dict(zip(causes, alone, strict=True)))


def _remaining(replay: Replay, device: int) -> Ints:
    """The path once the avoidable causes are gone."""
    path = critical_path(replay, device)
    parts = path.totals()
    for cause in _CROWDING:
        crowded = np.minimum(_crowded_out(path, on_link=cause == Cause.COPY_ENGINE), parts[WORK:])
        parts[WORK:] -= crowded
        parts[cause] = crowded.sum()
    return parts


def _capped(remaining: Ints, recorded: Ints) -> Ints:
    """No cause gets more of the remaining path than it had of the recording's."""
    parts, most = remaining.copy(), recorded.copy()
    most[Cause.HOST_LATE] = most[[Cause.HOST_LATE, *HOST_WAITS]].sum()  # what is left of it is the launches
    most[Cause.UNKNOWN] = parts[Cause.UNKNOWN]  # a delay that other waits hid is still not the usual gap
    for cause in Cause:
        kept = 0 if cause.avoidable and cause != Cause.HOST_LATE else min(parts[cause], most[cause])
        if cause not in (Cause.DISPATCH, *_CROWDING):
            parts[Cause.DISPATCH] += parts[cause] - kept
            parts[cause] = kept
    return parts


def _crowded_out(path: Path, *, on_link: bool) -> Ints:
    """By kind of work: the running time that would have been hidden, had there been room for it."""
    replay, graph = path.replay, path.replay.graph
    ops = path.nodes[path.reason == Cause.DEVICE_FULL]
    start = replay.time[ops]
    until = np.minimum(replay.end[ops], np.append(start[1:], replay.end.max()))
    lost = (
        np.minimum(start - replay.arrival[ops], until - start).clip(0)
        * (graph.crowded & (graph.work.on_link == on_link))[ops]
    )
    return totals(kinds_of(graph.work.ops.category, graph.work.ops.engine)[ops], lost, len(KINDS))
