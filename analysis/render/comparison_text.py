"""A comparison as tables and sentences."""

from collections.abc import Callable, Iterable

from hipstream_trace.analysis.gates.results import ComparedMetric, Comparison, MovedTime
from hipstream_trace.analysis.gates.verdicts import LEAST_WORTH, TIMES
from hipstream_trace.analysis.metrics.breakdown.budget import IDLE
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.kernel_names import short_names
from hipstream_trace.analysis.model.units import counted, duration, printable, shown
from hipstream_trace.analysis.render import markdown
from hipstream_trace.analysis.render.sentences import LABELS, Remark
from hipstream_trace.analysis.render.tables import Listing, Row, left_out
from hipstream_trace.analysis.results import Spread

_REMARKS_UNFOLDED = 3
_PLACES = 5
_LEAST_SAMPLES = 5


def listings(comparison: Comparison, *, every_metric: bool = False) -> list[Listing]:
    rows = [
        row
        for row in comparison.metrics
        if (row.base or row.new or row.outcome) and (every_metric or not _is_detail(row.name))
        if not (row.name == "span_ns" and _is_wall_time(row, comparison))
    ]
    return [
        _metrics(rows),
        _movers("Kernels", comparison.kernels, comparison.kernels_moved, short_names),
        _movers("Ranges", comparison.ranges, comparison.ranges_moved, _whole_names),
    ]


def budget_title(comparison: Comparison) -> str:
    return f"A {comparison.selection.kind or 'mean'} step" if comparison.per_step else "The wall time"


def budget_totals(comparison: Comparison) -> tuple[int, int]:
    budget = comparison.time_budget
    return sum(row.base_ns or 0 for row in budget), sum(row.new_ns or 0 for row in budget)


def lead(comparison: Comparison) -> str:
    """The category that changed most, and what became of the whole."""
    whole = budget_totals(comparison)
    if not comparison.categories or not all(whole):
        return ""
    words = f"{budget_title(comparison)} went from {duration(whole[0])} to {duration(whole[1])}."
    whose = "GPUs' summed" if _gpus(comparison) > 1 else "GPU's"
    most, waits = comparison.categories[0], comparison.time_budget[0]
    if abs(most.change_ns) >= LEAST_WORTH * whole[0]:
        words += f" Of the {whose} work, {printable(most.name, 40)} changed most: {_from_to(most)}."
    if waits.name == IDLE and abs(waits.change_ns) >= LEAST_WORTH * whole[0]:
        words += f" The GPU's idle time went {_from_to(waits)}."
    return words


def places(comparison: Comparison) -> list[Listing]:
    """Where the change is: the categories, the time budget, the operators and the shapes."""
    each = ", per step" * comparison.per_step
    lists = {
        "Category": comparison.categories,
        "Time budget": comparison.time_budget,
        "Operator": [row for row in comparison.operators if row.change_ns],
        "Shape": [row for row in comparison.shapes if row.change_ns],
    }
    found = []
    for title, moved in lists.items():
        whose = ", one GPU" if title == "Time budget" else ", all GPUs"
        rows = _moved_rows(moved if title == "Time budget" else moved[:_PLACES], _whole_names)
        found.append(
            Listing(
                (title + each + (whose if _gpus(comparison) > 1 else ""), "BASE", "NEW", "change"),
                rows,
                left_out(len(rows), len(moved), "that changed most"),
            )
        )
    return found


def _gpus(comparison: Comparison) -> int:
    return max((side.gpus for side in (comparison.base, comparison.new) if side), default=1)


def _from_to(row: MovedTime) -> str:
    return f"from {duration(row.base_ns)} to {duration(row.new_ns)}"


def cells(row: ComparedMetric) -> tuple[str, str, str]:
    return _value(row.name, row.base, row.base_spread), _value(row.name, row.new, row.new_spread), _change(row)


def _is_wall_time(span: ComparedMetric, comparison: Comparison) -> bool:
    return any(row.name == "wall_ns" and cells(row) == cells(span) for row in comparison.metrics)


def remarks(comparison: Comparison) -> list[Remark]:
    warnings = [f"warning: the runs may not be comparable. {difference}." for difference in comparison.differences]
    warnings += [
        f"warning {warning.code}, in {name}: {warning.message}"
        for name, side in (("BASE", comparison.base), ("NEW", comparison.new))
        for warning in (side.warnings if side else ())
        if warning.severity != "note"
    ]
    reasons = list(map(Remark, _reasons(comparison.metrics)))
    return [Remark(words, "warning") for words in warnings] + reasons


def verdict(comparison: Comparison) -> Remark:
    words = {"pass": "NEW is no worse than BASE, within the limits.", "fail": "NEW is worse than BASE."}
    reason = printable(comparison.reason or words.get(comparison.outcome, "A figure that is judged is in doubt."), 1000)
    sides = {"BASE": comparison.base, "NEW": comparison.new}
    predicted = " and ".join(name for name, side in sides.items() if side and side.source.predicted)
    simulated = f" (predicted: {predicted})" if predicted else " (simulated)" if comparison.simulated else ""
    reason += "".join(
        f" {str(one.selection.kind).title()}: {LABELS[one.outcome].strip().lower()}." for one in comparison.kinds
    )
    return Remark(f"{LABELS[comparison.outcome]}  {reason}{simulated}", comparison.outcome)


def as_markdown(comparison: Comparison) -> str:
    """Short enough for a pull request: what was judged, the kernels that matter, and why. The rest is folded."""
    judged = [row for row in comparison.metrics if row.outcome]
    telling = [row for row in judged if row.outcome != "pass" or row.name in TIMES]
    least = LEAST_WORTH * sum(row.base or 0 for row in comparison.metrics if row.name == "span_ns")
    kernels = [kernel for kernel in comparison.kernels if abs(kernel.change_ns) >= least][
        : 3 if len(telling) < 6 else 1
    ]
    reasons = _reasons(judged)
    said = [*reasons, *(remark.text for remark in remarks(comparison) if remark.text not in reasons)]
    shown = markdown.joined(
        [markdown.escaped(verdict(comparison).text)],
        [markdown.escaped(words) for one in comparison.kinds or [comparison] if (words := lead(one))],
        markdown.table(_metrics(telling)),
        markdown.table(_movers("Kernels", kernels, 0, short_names)),
        markdown.bullets(said[:_REMARKS_UNFOLDED]),
    )
    tables = [listing for one in comparison.kinds or [comparison] for listing in (*places(one), *listings(one))]
    folded = *map(markdown.table, tables), markdown.bullets(said[_REMARKS_UNFOLDED:])
    return markdown.summary("compare", shown, *folded)


def _metrics(rows: Iterable[ComparedMetric]) -> Listing:
    lines = [(row.name.removesuffix("_ns"), *cells(row), LABELS.get(row.outcome, "")) for row in rows]
    return Listing(("Metric", "BASE", "NEW", "change", ""), lines)


def _reasons(rows: Iterable[ComparedMetric]) -> list[str]:
    """Each once, with the metrics that share it."""
    names: dict[str, list[str]] = {}
    for row in rows:
        if row.reason:
            names.setdefault(row.reason, []).append(row.name.removesuffix("_ns"))
    return [f"{', '.join(sharing)}: {reason}" for reason, sharing in names.items()]


def _whole_names(names: list[str]) -> list[str]:
    return list(map(printable, names))


def _moved_rows(moved: list[MovedTime], spell: Callable[[list[str]], list[str]]) -> list[Row]:
    return [
        (name, duration(row.base_ns), duration(row.new_ns), signed(row.change_ns))
        for name, row in zip(spell([row.name for row in moved]), moved, strict=True)
    ]


def _movers(title: str, moved: list[MovedTime], of: int, spell: Callable[[list[str]], list[str]]) -> Listing:
    rows = _moved_rows(moved, spell)
    note = f"{len(rows)} of the {of:,} {title.lower()} that changed." if of > len(rows) else ""
    return Listing((f"{title} that moved most", "BASE", "NEW", "change"), rows, note)


def _is_detail(name: str) -> bool:
    return name.startswith(("launch", "ready", "step_time")) and not name.endswith(("mean_ns", "p50_ns", "call_p99_ns"))


def _value(metric: str, value: float | None, spread: Spread | None) -> str:
    unit, noise = METRICS[metric].unit, spread.high - spread.low if spread else 0
    return shown(value, unit) + (f" ±{shown(noise / 2, unit)}" if noise else "")


def _change(row: ComparedMetric) -> str:
    if row.base is None or row.new is None or row.base == row.new:
        return ""
    if METRICS[row.name].unit == "ratio":
        return f"{100 * (row.new - row.base):+.1f} pt"
    if rests_on_few(row):
        return counted(row.samples or 0, "sample")
    if not row.base:
        return "from 0"
    return f"{row.new / row.base:,.0f} times" if row.new > 10 * row.base else f"{row.new / row.base - 1:+,.1%}"


def rests_on_few(row: ComparedMetric) -> bool:
    return row.samples is not None and row.samples < _LEAST_SAMPLES


def signed(ns: int) -> str:
    return ("+" if ns > 0 else "") + duration(ns)
