"""A sweep as a table and sentences."""

from hipstream_trace.analysis.gates.results import Sweep, SweepPoint
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.units import duration, printable, shown
from hipstream_trace.analysis.render.sentences import Remark
from hipstream_trace.analysis.render.tables import Listing
from hipstream_trace.analysis.results import amount

SHOWN = ("span_ns", "copy_overlap", "mean_streams", "launch_call_p50_ns")


def label(point: SweepPoint) -> str:
    return printable(" ".join(map("=".join, point.values.items())))


def listing(sweep: Sweep) -> Listing:
    rows, has_steps = [], any(point.metrics["step_count"] for point in sweep.rows)
    for point in sweep.rows:
        span, *cells = (shown(point.metrics[name], METRICS[name].unit) for name in SHOWN)
        if point.repeats > 1 and point.span_spread:
            span += f" ±{duration((point.span_spread.high - point.span_spread.low) / 2)}"
        step = [duration(point.metrics["step_time_p50_ns"])] if has_steps else []
        rows.append((*(printable(point.values[name], 40) for name in sweep.axes), span, *step, *cells))
    sound = [point for point in sweep.rows if point.metrics["wall_ns"]]
    best = min(sound, key=lambda point: amount(point.metrics, "wall_ns"), default=None)
    note = f"Shortest wall time: {label(best)}." if best and len(sound) > 1 else ""
    heads = ("span", *(["step"] if has_steps else []), "copy overlap", "mean streams", "p50 call")
    return Listing((*map(printable, sweep.axes), *heads), rows, note)


def remarks(sweep: Sweep) -> list[Remark]:
    return [
        Remark(f"warning: {label(point)}: {printable(point.failure or ', '.join(point.warnings), 500)}", "warning")
        for point in sweep.rows
        if point.failure or point.warnings
    ]
