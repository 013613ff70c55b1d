"""What `explain` says of a busy GPU: the operators that are most worth tuning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hipstream_trace.analysis.explain.gains import Walls, replay_rows, with_gains
from hipstream_trace.analysis.explain.results import ExplainedDevice
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.metrics.breakdown.rows import ProcessRows, measure_rows
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.peaks import NO_GIVEN_PEAKS
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.results import BreakdownRow

_ROWS, _CANDIDATES = 3, 8
_NO_KERNELS = ("copy", "memset", "comm")


@dataclass(frozen=True)
class Tuning:
    rows: list[ProcessRows]
    walls: Walls | None


def tuning_of(
    scenarios: Scenarios, devices: list[ExplainedDevice], view_of: Callable[[int], View], *, trusted: bool
) -> Tuning | None:
    """None unless compute kernels keep some GPU busy for most of its time."""
    if not any(gpu.limit.work == "compute" and 2 * gpu.busy_ns > _traced_ns(gpu) for gpu in devices):
        return None
    timed = {number: subject for number, subject in enumerate(scenarios.subjects) if subject.devices}
    # A job's other ranks are read again only if their gains can be told.
    first = measure_rows(view_of(scenarios.longest), "operator", NO_GIVEN_PEAKS)
    if not trusted or not any(sums.bounds for sums in first.sums.values()):
        return Tuning([first], None)
    rows = {
        subject.process.source: first
        if number == scenarios.longest
        else measure_rows(view_of(number), "operator", NO_GIVEN_PEAKS)
        for number, subject in timed.items()
    }
    return Tuning(list(rows.values()), replay_rows(scenarios, rows, _CANDIDATES))


def _traced_ns(gpu: ExplainedDevice) -> int:
    return gpu.baseline_ns - gpu.critical_path.get("not_traced", 0)


def worth_tuning(parts: Sequence[Tuning | None], *, trusted: bool) -> list[BreakdownRow]:
    """Those with the largest gain. Where no gain is known, the longest that have a category or some advice."""
    walls = [part.walls for part in parts if part and part.walls]
    is_replayed = trusted and len(walls) == len(parts)
    rows = with_gains([own for part in parts if part for own in part.rows], walls if is_replayed else [])
    rows = [row for row in rows if row.category not in _NO_KERNELS]
    if (
        2 * sum(row.time_ns - row.without_formula_ns for row in rows if row.bound) > sum(row.time_ns for row in rows)
        and is_replayed
    ):
        return sorted((row for row in rows if row.gain_ns), key=lambda row: -(row.gain_ns or 0))[:_ROWS]
    large = (row for row in rows if (row.share or 0) > thresholds.SMALLEST_FINDING)
    return [row for row in large if row.category != "other" or row.name or row.advice][:_ROWS]
