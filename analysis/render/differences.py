"""What got better and what got worse between two runs, and which findings went and came."""

from collections import Counter

from hipstream_trace.analysis.explain.results import Explanation
from hipstream_trace.analysis.gates.results import ComparedMetric, Comparison
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.units import duration, percent
from hipstream_trace.analysis.model.warnings import undermines
from hipstream_trace.analysis.render import comparison_text
from hipstream_trace.analysis.render.tables import Listing

_LESS_IS_BETTER = {
    "wall_ns": "wall time",
    "step_time_mean_ns": "mean step",
    "step_time_p50_ns": "median step",
    "idle_ns": "GPU idle",
    "compute_ns": "compute time",
    "copy_exposed_ns": "exposed copies",
    "comm_exposed_ns": "exposed communication",
    "launch_latency_p50_ns": "median launch latency",
    "launch_call_p50_ns": "median launch call",
}
_MORE_IS_BETTER = {"copy_overlap": "copy overlap", "comm_overlap": "communication overlap"}
_OVERLAPPED = {"copy_overlap": "copy_ns", "comm_overlap": "comm_ns"}
_SMALLEST = 0.01


def small_print(comparison: Comparison, gpus: int) -> str:
    words = f"Changes worth under {_SMALLEST:.0%} of the span, or within the spread of the repeats, are left out."
    if _steps_differ(comparison):
        return (
            f"{words} So are the wall time and all other totals, since the two sides have different numbers of steps."
        )
    return words + (
        f" Times other than the wall time and those of a step or a launch are summed over {gpus:,} GPUs." * (gpus > 1)
    )


def _steps_differ(comparison: Comparison) -> bool:
    return any(row.name == "step_count" and row.base and row.new and row.base != row.new for row in comparison.metrics)


def better_and_worse(comparison: Comparison) -> tuple[Listing, Listing]:
    """Each with the largest change first."""
    rows, found = {row.name: row for row in comparison.metrics}, []
    sides = [side for side in (comparison.base, comparison.new) if side]
    for name, label in (_LESS_IS_BETTER | _MORE_IS_BETTER).items():
        row, is_sum = rows[name], name.endswith("_ns") and not name.endswith(("_p50_ns", "_mean_ns"))
        if row.base is None or row.new is None or (is_sum and _steps_differ(comparison)) or not _matters(row, rows):
            continue
        size = abs(row.new - row.base) / (1 if METRICS[name].unit == "ratio" else row.base or 1)
        better = (row.new < row.base) == (name in _LESS_IS_BETTER)
        doubts = [warning.code for side in sides for warning in side.warnings if undermines(warning.code, name)]
        label += f" (in doubt: {doubts[0]})" if doubts else ""
        before, after, change = comparison_text.cells(row)
        found.append((size, better, (label, before, after, f"{'▲' if row.new > row.base else '▼'} {change}")))
    found.sort(key=lambda one: -one[0])
    better_ones, worse_ones = ([cells for _, better, cells in found if better == wanted] for wanted in (True, False))
    heads = ("BASE", "NEW", "change")
    return Listing(("Better", *heads), better_ones), Listing(("Worse", *heads), worse_ones)


def _matters(row: ComparedMetric, rows: dict[str, ComparedMetric]) -> bool:
    def larger(name: str) -> float:
        return max(rows[name].base or 0, rows[name].new or 0)

    change = abs((row.new or 0) - (row.base or 0))
    noise = max((spread.high - spread.low for spread in (row.base_spread, row.new_spread) if spread), default=0)
    family, is_median, _ = row.name.replace("_mean_", "_p50_").partition("_p50_")
    worth = change * (
        larger(f"{family}_count") if is_median else larger(_OVERLAPPED[row.name]) if row.name in _OVERLAPPED else 1
    )
    return (
        not comparison_text.rests_on_few(row)
        and change > noise
        and worth >= _SMALLEST * larger("wall_ns" if row.name.startswith(("wall", "step")) else "span_ns")
    )


def findings(base: Explanation, new: Explanation) -> Listing:
    before, after = _lost(base), _lost(new)
    went, came = (
        "cannot tell" if side.verdict.startswith("Cannot tell") else word
        for side, word in ((new, "went"), (base, "came"))
    )
    rows = [
        (
            cause,
            went if cause not in after else came if cause not in before else "stayed",
            *(duration(lost[cause]) if cause in lost else "not seen" for lost in (before, after)),
        )
        for cause in sorted(before | after, key=lambda cause: -abs(after[cause] - before[cause]))
    ]
    summed = ", summed over the GPUs" if len(base.devices) > 1 else ""
    least = percent(thresholds.SMALLEST_FINDING)
    note = f"The time lost to each cause{summed}. Under {least} of a GPU's span, it is no finding."
    return Listing(("Finding", "", "BASE", "NEW"), rows, note)


def _lost(explanation: Explanation) -> Counter[str]:
    return sum((Counter({finding.cause: finding.lost_ns}) for finding in explanation.findings), Counter[str]())
