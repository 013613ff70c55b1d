"""Where the time of two runs differs: by category, operator and shape, and as a budget that adds up."""

from collections import Counter
from dataclasses import dataclass
from statistics import median

import numpy as np

from hipstream_trace.analysis.gates.results import MovedTime
from hipstream_trace.analysis.metrics.breakdown.budget import IDLE, busy_budget
from hipstream_trace.analysis.metrics.breakdown.grouping import By, times_by
from hipstream_trace.analysis.metrics.steps import listed_steps
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.results import Analysis, amount

COMPARED_BY: tuple[By, ...] = ("category", "operator", "shape")


@dataclass(frozen=True)
class Spent:
    """In one process. Each time is there twice: of all its work, and of that in steps."""

    times: dict[tuple[By, bool], Counter[str]]
    budgets: dict[bool, Counter[str]]


def spent(work: Operations) -> Spent:
    def named(own: Operations, by: By) -> Counter[str]:
        times = times_by(own, by).items()
        return Counter({key.title: ns for key, ns in times if key.title and (key.shape or by != "shape")})

    view, parts, budgets = work.view, {False: work}, {False: busy_budget(work, None)}
    if steps := listed_steps(work):  # a selected step counts whole, wherever a time window cuts it
        on_gpu = view.column("device") == view.selection.device if view.selection.device is not None else True
        everything = Operations(view, np.flatnonzero(np.broadcast_to(on_gpu, len(view.occurrence))))
        parts[True] = everything[
            np.isin(everything.step, steps.position) & (view.occurrence_at(everything.issued) != NONE)
        ]
        budgets[True] = busy_budget(everything, steps.times.as_one_group().merged())
    return Spent({(by, in_steps): named(own, by) for by in COMPARED_BY for in_steps, own in parts.items()}, budgets)


def times(repeats: list[tuple[Analysis, list[Spent]]], by: By, *, per_step: bool) -> dict[str, int]:
    """Summed over the processes, and the median of the repeats."""
    sums = [
        (
            sum((own.times.get((by, per_step), Counter[str]()) for own in parts), Counter[str]()),
            _steps(analysis, per_step),
        )
        for analysis, parts in repeats
    ]
    names = dict.fromkeys(name for own, _ in sums for name in own)
    return {name: round(median(own[name] / steps for own, steps in sums)) for name in names}


def budget(analysis: Analysis, parts: list[Spent], *, per_step: bool) -> dict[str, int]:
    """Of the process that takes longest. The rest of the wall time, or of the mean step, is idle."""
    whole = "step_time_mean_ns" if per_step else "wall_ns"
    walls = [amount(process.metrics, whole) for process in analysis.processes]
    busy = parts[walls.index(max(walls))].budgets.get(per_step, Counter[str]()) if parts else Counter[str]()
    found = {name: ns // _steps(analysis, per_step) for name, ns in busy.items()}
    return found | {IDLE: found.get(IDLE, 0) + amount(analysis.metrics, whole) - sum(found.values())}


def side_by_side(base: dict[str, int], new: dict[str, int]) -> list[MovedTime]:
    """The largest change first. Empty if a side has nothing to go by, such as no shapes."""
    pairs = ((name, base.get(name, 0), new.get(name, 0)) for name in (base | new if base and new else ()))
    rows = (MovedTime(name, before, after, after - before) for name, before, after in pairs)
    return sorted(rows, key=lambda row: -abs(row.change_ns))


def _steps(analysis: Analysis, per_step: bool) -> int:
    return max(amount(analysis.metrics, "step_count"), 1) if per_step else 1
