"""A breakdown as tables and sentences."""

from hipstream_trace.analysis.explain.results import Breakdown
from hipstream_trace.analysis.model.kernel_names import short_names
from hipstream_trace.analysis.model.units import duration, percent, printable, rate
from hipstream_trace.analysis.render.tables import Listing, left_out
from hipstream_trace.analysis.results import Analysis, BreakdownRow

_COUNTERS_SIDE_BY_SIDE = 3


def listing(found: Breakdown, most: int) -> Listing:
    rows, has_rates = found.rows[:most], any(row.flops is not None for row in found.rows)
    heads = {"category": found.by != "category" and not has_rates, "count": True, "time": True, "share": True}
    heads |= {"bound": has_rates and found.by != "shape"} | dict.fromkeys(("rate", "of roof", "gain"), has_rates)
    lines = [
        (name, *(cell for cell, is_shown in zip(_cells(row), heads.values(), strict=True) if is_shown))
        for name, row in zip(_names(found, rows), rows, strict=True)
    ]
    shown = (head for head, is_shown in heads.items() if is_shown)
    return Listing((found.by.title(), *shown), lines, left_out(len(rows), len(found.rows), "longest"))


def counters(found: Breakdown, most: int) -> list[Listing]:
    rows = [row for row in found.rows if row.counters][:most]
    names = sorted({name for row in rows for name in row.counters})
    return [
        Listing(
            ("Counters, summed", *(printable(name, 40) for name in some)),
            [
                (title, *(_count(row.counters.get(name)) for name in some))
                for title, row in zip(_names(found, rows), rows, strict=True)
            ],
        )
        for some in (names[at : at + _COUNTERS_SIDE_BY_SIDE] for at in range(0, len(names), _COUNTERS_SIDE_BY_SIDE))
    ]


def categories(analysis: Analysis, most: int) -> Listing:
    total_ns = sum(total.time_ns for total in analysis.categories)
    rows = [
        (printable(one.name, 40), f"{one.count:,}", duration(one.time_ns), percent(one.time_ns / (total_ns or 1)))
        for one in analysis.categories[:most]
    ]
    return Listing(
        ("Category", "count", "GPU time", "share"), rows, left_out(len(rows), len(analysis.categories), "longest")
    )


def headline(row: BreakdownRow) -> str:
    """Of a row that `explain` names."""
    name = f"{printable(row.name, 60)} ({row.category})" if row.name else f"{printable(row.category, 40)} kernels"
    words = f"{name}: {duration(row.time_ns)}, {percent(row.share)} of the GPU's work"
    words += f", at {percent(row.share_of_roofline)} of its roofline" * (row.share_of_roofline is not None)
    return words + ("." if row.gain_ns is None else f". Well tuned, it would gain {duration(row.gain_ns)}.")


def in_brief(rows: list[BreakdownRow]) -> str:
    names = (f"{printable(row.name or row.category, 32)} ({duration(row.gain_ns)})" for row in rows)
    return f"Tuning would gain most in {', '.join(names)}; --all says how."


def _names(found: Breakdown, rows: list[BreakdownRow]) -> list[str]:
    if found.by == "kernel":
        return short_names([row.name or "" for row in rows], 110)
    titles = (row.name or f"({row.category}, no operator)" for row in rows)
    return [printable(title.removeprefix("aten::") if found.by == "shape" else title) for title in titles]


def _cells(row: BreakdownRow) -> tuple[str, ...]:
    computes = row.bound == "compute" or (row.bound != "memory" and (row.flops or 0) > 100 * (row.bytes or 0))
    speed = f"{(row.flops_per_second or 0) / 1e12:,.1f} TF/s" if computes else rate(row.bytes_per_second)
    roof = "above" if row.above_peak and not row.bound else percent(row.share_of_roofline)
    figures = duration(row.time_ns), percent(row.share), row.bound or "n/a", speed, roof, duration(row.gain_ns)
    return printable(row.category, 40), f"{row.count:,}", *figures


def _count(value: float | None) -> str:
    return "n/a" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
