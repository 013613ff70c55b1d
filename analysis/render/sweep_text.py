"""A sweep as a table and sentences."""

from hipstream_trace.analysis.gates.results import Sweep, SweepPoint
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.units import duration, printable, shown
from hipstream_trace.analysis.render.sentences import Remark
from hipstream_trace.analysis.render.tables import Listing
from hipstream_trace.analysis.results import amount

SHOWN = ("span_ns", "copy_overlap", "mean_streams", "launch_call_p50_ns")
_TIE = 1.01
_TIES_NAMED = 4


def label(point: SweepPoint) -> str:
    return printable(" ".join(map("=".join, point.values.items())))


def fastest_first(sweep: Sweep) -> list[SweepPoint]:
    sound = [point for point in sweep.rows if point.metrics["wall_ns"]]
    return sorted(sound, key=lambda point: amount(point.metrics, "wall_ns"))


def standings(sweep: Sweep) -> dict[int, str]:
    """By row: the best, and then those that tie with it, within a percent or within the spread of their repeats."""
    if len(points := fastest_first(sweep)) < 2:
        return {}
    best, rows = points[0], {point.run: row for row, point in enumerate(sweep.rows)}

    def ties(point: SweepPoint) -> bool:
        own, its = point.span_spread, best.span_spread
        close = amount(point.metrics, "wall_ns") <= _TIE * amount(best.metrics, "wall_ns")
        return close or bool(point.repeats > 1 and own and its and own.low <= its.high and its.low <= own.high)

    return {rows[best.run]: "best"} | {rows[point.run]: "ties" for point in points[1:] if ties(point)}


def listing(sweep: Sweep) -> Listing:
    rows, has_steps = [], any(point.metrics["step_count"] for point in sweep.rows)
    for point in sweep.rows:
        span, *cells = (shown(point.metrics[name], METRICS[name].unit) for name in SHOWN)
        if point.repeats > 1 and point.span_spread:
            span += f" ±{duration((point.span_spread.high - point.span_spread.low) / 2)}"
        step = [duration(point.metrics["step_time_p50_ns"])] if has_steps else []
        rows.append((*(printable(point.values[name], 40) for name in sweep.axes), span, *step, *cells, point.run))
    marked = [label(sweep.rows[row]) for row in standings(sweep)]
    note = f"Shortest wall time: {marked[0]}." if marked else ""
    if ties := marked[1:]:
        note += f" About as short: {'; '.join(ties[:_TIES_NAMED])}"
        note += f"; and {len(ties) - _TIES_NAMED:,} more." if ties[_TIES_NAMED:] else "."
    heads = ("span", *(["step"] if has_steps else []), "copy overlap", "mean streams", "p50 call", "run")
    return Listing((*map(printable, sweep.axes), *heads), rows, note)


def remarks(sweep: Sweep) -> list[Remark]:
    return [
        Remark(f"warning: {label(point)}: {printable(point.failure or ', '.join(point.warnings), 500)}", "warning")
        for point in sweep.rows
        if point.failure or point.warnings
    ]
