"""A breakdown as pictures: time by category, a roofline, and the way from one run's time to another's."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from math import ceil, floor, log10

from hipstream_trace.analysis.explain.results import Prediction
from hipstream_trace.analysis.gates.results import Comparison
from hipstream_trace.analysis.metrics.breakdown.rows import as_row, combined, measure_rows
from hipstream_trace.analysis.model.peaks import NO_GIVEN_PEAKS
from hipstream_trace.analysis.model.units import duration, percent, printable, rate
from hipstream_trace.analysis.render.comparison_text import budget_title, budget_totals, signed
from hipstream_trace.analysis.render.html.charts import BLANK, Chart
from hipstream_trace.analysis.render.report import Report
from hipstream_trace.analysis.results import Analysis

_POINTS, _BARS, _ROOFS = 200, 12, 2
_LEAST_SHARE = 0.001
"""Of the longest shape's time. Tiny shapes are so slow that they would squash the rest into a corner."""
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 420, 12, 216


@dataclass(frozen=True)
class Roofline:
    """In the coordinates of roofline.html."""

    legend: list[str]
    points: list[tuple[int, float, float, float, str]]
    """A style, x, y, a radius and a tip."""
    roofs: list[tuple[str, str, float]]
    """A name, the line's points, and the height of its level part."""
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    note: str


def categories(analysis: Analysis) -> Chart | None:
    rows, total_ns = analysis.categories[:_BARS], sum(row.time_ns for row in analysis.categories)
    bars = [
        (
            printable(row.name, 40),
            [(0, row.time_ns / rows[0].time_ns)],
            f"{duration(row.time_ns)}, {percent(row.time_ns / total_ns)}",
        )
        for row in rows
        if total_ns
    ]
    return Chart("GPU time by category", [], bars=bars) if bars else None


def roofline(report: Report) -> Roofline | None:
    """A point for each shape that computes anything. There is a roof if all the GPUs have the same known peaks."""
    if not any(summary.has_shapes for _, summary in report.summaries):
        return None
    parts = [own for _, own in report.trace_set.map(partial(measure_rows, by="shape", given=NO_GIVEN_PEAKS))]
    sums = combined(parts)
    total_ns = sum(own.amounts["time_ns"] for own in sums.values())
    every = [
        row for key, own in sums.items() if (row := as_row(key, own, total_ns, None)).flops_per_second and row.bytes
    ]
    if not (rows := [row for row in every if row.time_ns > _LEAST_SHARE * every[0].time_ns][:_POINTS]):
        return None
    places = [(log10((row.flops or 1) / (row.bytes or 1)), log10(row.flops_per_second or 1)) for row in rows]
    known = [peaks for part in parts for peaks in part.gpus.values()]
    peaks = known[0] if all(one == known[0] for one in known) else None
    used = sum((part.matrix_types for part in parts), Counter[str]())
    types = [name for name, _ in used.most_common() if peaks and name in peaks.flops][:_ROOFS] or ["f32"]
    levels = {name: log10(peaks.flops[name]) for name in types} if peaks else {}
    slope = log10(peaks.bytes_per_second or 1) if peaks else 0
    xs, ys = [x for x, _ in places] + [y - slope for y in levels.values()], [*(y for _, y in places), *levels.values()]
    west, east, south, north = floor(min(xs)), ceil(max(xs) + 0.01), floor(min(ys)), ceil(max(ys) + 0.01)

    def at(x: float, y: float) -> tuple[float, float]:
        across, up = (x - west) / (east - west), (y - south) / (north - south)
        return round(_LEFT + across * (_RIGHT - _LEFT), 1), round(_BOTTOM - up * (_BOTTOM - _TOP), 1)

    def roof(level: float) -> str:
        foot = max(west, south - slope)
        corners = at(foot, foot + slope), at(level - slope, level), at(east, level)
        return " ".join(f"{x},{y}" for x, y in corners)

    legend, points = list(dict.fromkeys(row.category for row in rows))[:8], []
    for row, place in zip(rows, places, strict=True):
        share = (
            f", {percent(row.share_of_roofline)} of its roofline" if row.bound else ", above the peak" * row.above_peak
        )
        tip = f"{printable(row.name or '')}: {duration(row.time_ns)}{share}"
        style = legend.index(row.category) if row.category in legend else 0
        points.append((style, *at(*place), round(2.5 + 9 * (row.share or 0) ** 0.5, 1), tip))
    note = (
        f"The roof is the {peaks.model}'s peak, with {rate(peaks.bytes_per_second)}."
        if peaks
        else "The GPUs' peaks are unknown or differ, so there is no roof."
    )
    return Roofline(
        legend=[printable(name, 40) for name in legend],
        points=points,
        roofs=[(name, roof(level), at(east, level)[1]) for name, level in levels.items()],
        x_ticks=[(at(x, south)[0], f"{10**x:,g}") for x in range(west, east + 1, ceil((east - west) / 6))],
        y_ticks=[(at(west, y)[1], f"{10 ** (y - 12):,g}") for y in range(north, south - 1, -ceil((north - south) / 6))],
        note=f"A larger point takes more time. {note}"
        + f" These are the {len(rows)} longest of {len(every):,} shapes." * (len(every) > len(rows)),
    )


def waterfall(comparison: Comparison) -> Chart | None:
    """The rows that grew come first, so that no bar reaches below zero."""
    budget = comparison.time_budget
    base_ns, new_ns = budget_totals(comparison)
    changes = sorted((row for row in budget if row.change_ns), key=lambda row: (row.change_ns < 0, -abs(row.change_ns)))
    if not (most := base_ns + sum(max(row.change_ns, 0) for row in changes)):
        return None
    bars, level = [("BASE", [(0, base_ns / most)], duration(base_ns))], base_ns
    for row in changes:
        parts = [
            (BLANK, min(level, level + row.change_ns) / most),
            (1 if row.change_ns > 0 else 2, abs(row.change_ns) / most),
        ]
        bars.append((printable(row.name, 40), parts, signed(row.change_ns)))
        level += row.change_ns
    return Chart(
        f"{budget_title(comparison)}, from BASE to NEW",
        ["in all", "grew", "shrank"],
        bars=[*bars, ("NEW", [(0, new_ns / most)], duration(new_ns))],
    )


def predicted(found: Prediction) -> Chart:
    times = {
        "traced": (found.recorded_ns, found.recorded_ns, found.recorded_ns),
        "untraced": (found.baseline_low_ns, found.baseline_ns, found.baseline_high_ns),
        "fixed": (found.low_ns, found.predicted_ns, found.high_ns),
    }
    if found.baseline_origin == "as_traced":
        del times["untraced"]
    most = max(max(high or 0 for *_, high in times.values()), 1)
    bars = [
        (name, [(0, (low or 0) / most), (1, ((high or 0) - (low or 0)) / most)], duration(likely))
        for name, (low, likely, high) in times.items()
    ]
    return Chart("Wall time", ["at least", "the range"], bars=bars)
