"""The changes worth making to a process or a job, and what limits it after any."""

from itertools import combinations

import msgspec

from hipstream_trace.analysis.explain.results import Option, PredictedLimit
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.graph.chunks import can_be_dealt, chunks
from hipstream_trace.analysis.graph.critical_path import PARTS, WORK
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import Ints
from hipstream_trace.analysis.model.units import duration, percent
from hipstream_trace.analysis.model.work_kinds import KINDS
from hipstream_trace.analysis.prepare.roles import Role

_GRAPH = "graph"
ON_THE_PATH = KINDS | {
    "host_late": "the host",
    "dispatch": "the gaps between operations",
    "unknown": "unexplained waits",
    "shared_gpu": "other processes on the same GPU",
}


def worth_making(scenarios: Scenarios, given: Changes) -> list[Changes]:
    """Each fix that gains alone, each pair that gains only together, and the best of all. Each part must pay."""
    fixes = [cause.label for cause in scenarios.removable]
    fixes += [] if any(one.graph.calls.having(Role.LAUNCHES_GRAPH).any() for one in scenarios.subjects) else [_GRAPH]
    least = thresholds.SMALLEST_FINDING * scenarios.baseline_ns

    def changes(chosen: tuple[str, ...]) -> Changes:
        causes = tuple(fix for fix in chosen if fix != _GRAPH)
        return msgspec.structs.replace(given, without=causes, graph=_GRAPH in chosen)

    def less(chosen: tuple[str, ...], fix: str) -> tuple[str, ...]:
        return tuple(other for other in chosen if other != fix)

    def adds(chosen: tuple[str, ...], fix: str) -> int:
        return scenarios.wall_ns(changes(less(chosen, fix))) - scenarios.wall_ns(changes(chosen))

    best = tuple(fixes)
    while best:
        if adds(best, weakest := min(best, key=lambda fix: adds(best, fix))) > least:
            break
        best = less(best, weakest)
    candidates = dict.fromkeys([*combinations(fixes, 1), *combinations(best, 2), best])
    found = [changes(chosen) for chosen in candidates if chosen and all(adds(chosen, fix) > least for fix in chosen)]
    return found + _more_streams(scenarios, changes(less(best, Cause.SINGLE_STREAM.label)), found, least)


def paying(options: list[Option], baseline_ns: int) -> list[Option]:
    """What pays for one process need not pay for the job."""

    def fixes(option: Option) -> set[str]:
        changes = option.changes
        return {*changes.without, *[_GRAPH] * changes.graph, *[f"{changes.streams} streams"] * bool(changes.streams)}

    def adds(option: Option) -> int:
        return option.gain_ns - max([0, *(other.gain_ns for other in options if fixes(other) < fixes(option))])

    return [option for option in options if adds(option) > thresholds.SMALLEST_FINDING * baseline_ns]


def _more_streams(scenarios: Scenarios, fixed: Changes, found: list[Changes], least: float) -> list[Changes]:
    """The fewest streams that gain clearly more than any fix does."""
    if not all(can_be_dealt(subject.graph) for subject in scenarios.subjects):
        return []
    count = int(chunks(scenarios.subjects[scenarios.longest].graph.work).max()) + 1
    to_beat, chosen = min(map(scenarios.wall_ns, [Changes(), *found])), []
    for streams in dict.fromkeys(min(streams, count) for streams in (4, 8)):
        changes = msgspec.structs.replace(fixed, streams=streams)
        if scenarios.wall_ns(changes) < to_beat - least:
            to_beat, chosen = scenarios.wall_ns(changes), [changes]
    return chosen


def _one_more_fix(scenarios: Scenarios, changes: Changes) -> dict[str, Changes]:
    """For each cause that is left, the changes with that cause removed too."""
    skipped = (Cause.SHARED_QUEUE,) * bool(changes.queues) + (Cause.SINGLE_STREAM,) * bool(changes.streams)
    return {
        cause.label: msgspec.structs.replace(changes, without=(*changes.without, cause.label))
        for cause in scenarios.removable
        if not changes.removes(cause) and cause not in skipped
    }


def limit_after(scenarios: Scenarios, changes: Changes, parts: Ints) -> PredictedLimit:
    """`parts` is the time of the changed program's critical path in each of PARTS."""
    wall = scenarios.wall_ns(changes)
    largest = WORK + int(parts[WORK:].argmax())
    largest = int(parts.argmax()) if parts.max() > parts[largest] else largest
    gains = {cause: wall - scenarios.wall_ns(more) for cause, more in _one_more_fix(scenarios, changes).items()}
    cause = max(
        (cause for cause in gains if gains[cause] > thresholds.SMALLEST_FINDING * wall),
        key=gains.__getitem__,
        default=None,
    )
    name, ns = PARTS[largest], int(parts[largest])
    summary = f"{ON_THE_PATH.get(name, name)}, {percent(ns / max(wall, 1))} of the critical path"
    summary += f"; removing {cause} too would gain {duration(gains[cause])} more" if cause else ""
    return PredictedLimit(work=name, ns=ns, cause=cause, gain_ns=gains[cause] if cause else None, summary=summary)
