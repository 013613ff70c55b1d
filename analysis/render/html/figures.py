"""The pages' plots, as plotly.js takes them. None is a plot with nothing to show."""

from base64 import b64encode
from html import escape
from typing import TypeAlias

import msgspec
import numpy as np

from hipstream_trace.analysis.explain.results import Finding
from hipstream_trace.analysis.gates.results import Comparison, Sweep, SweepPoint
from hipstream_trace.analysis.metrics.catalog import METRICS, Metric
from hipstream_trace.analysis.metrics.tally import Samples
from hipstream_trace.analysis.model.columns import totals
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.render.palette import PAINTS
from hipstream_trace.analysis.render.sentences import LAUNCH_LABELS
from hipstream_trace.analysis.render.thumbnail import Thumbnail
from hipstream_trace.analysis.results import Device, Run

Plotly: TypeAlias = dict[str, object]
"""Part of a figure, in plotly.js's own terms."""
Figure: TypeAlias = Plotly | None

_COLOURS = {paint.name: paint.colour for paint in PAINTS}
_SERIES = [_COLOURS[name] for name in ("compute", "h2d", "d2h", "comm", "copy", "other")]
_LATENCY_EDGES_NS = np.logspace(2, 11, 55).round().astype(np.int64)
_MOST_POINTS = 1_000
_MOST_NAMES = 3_000


def _text(words: str) -> str:
    """Plotly reads tags in its text."""
    return escape(printable(words, 80), quote=False)


def _figure(title: str, traces: list[Plotly], x: Plotly, y: Plotly, **layout: object) -> Figure:
    return (
        {"data": traces, "layout": {"title": {"text": title}, "xaxis": x, "yaxis": y, "colorway": _SERIES} | layout}
        if traces
        else None
    )


def _axis(title: str, **settings: object) -> Plotly:
    return {"title": {"text": title}, "automargin": True} | settings


def timelines(thumbnails: list[Thumbnail], operations: int) -> Plotly:
    """GPUs get their operations one by one until that many are used up."""
    drawn, names = [], _MOST_NAMES
    for thumbnail in thumbnails:
        exact = None
        if thumbnail.operations and len(thumbnail.operations["row"]) <= operations and len(thumbnail.names) <= names:
            exact = {name: values.tolist() for name, values in thumbnail.operations.items()}
            exact["names"] = [_text(name) for name in thumbnail.names]
            operations, names = operations - len(exact["row"]), names - len(thumbnail.names)
        widths = np.diff(thumbnail.edges)
        drawn.append(
            {
                "lanes": thumbnail.lanes,
                "rows": thumbnail.rows,
                "first": int(thumbnail.edges[0]),
                "last": int(thumbnail.edges[-1]),
                "operations": exact,
                "kind": b64encode(thumbnail.kind.tobytes()).decode(),
                "fill": b64encode(thumbnail.fill.tobytes()).decode(),
                "kernels": (thumbnail.kernels_running / widths).round(3).tolist(),
                "streams": (thumbnail.streams_running / widths).round(3).tolist(),
            }
        )
    return {"kinds": msgspec.to_builtins(PAINTS), "gpus": drawn}


def place(finding: Finding, gpus: list[tuple[str, int]]) -> dict[str, int] | None:
    """Where the finding's worst instance is: from the work before it to the end of the work that waited."""
    if (key := (finding.process, finding.device)) not in gpus:
        return None
    items = [item for item in finding.evidence if item.kind == "operation"]
    first, last = min(item.at_ns for item in items), max(item.at_ns + item.length_ns for item in items)
    return {"gpu": gpus.index(key), "from": first, "to": last}


def copies(device: Device) -> Figure:
    ways = [total.direction or "unknown" for total in device.copies]
    colours = [_COLOURS.get(way, _COLOURS["copy"]) for way in ways]
    parts = {
        "hidden behind compute": ([total.hidden_ns for total in device.copies], ""),
        "exposed": ([total.busy_ns - total.hidden_ns for total in device.copies], "/"),
    }
    traces: list[Plotly] = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "y": ways,
            "x": [ns / 1e6 for ns in times],
            "marker": {"color": colours, "pattern": {"shape": hatching}},
        }
        for name, (times, hatching) in parts.items()
        if ways
    ]
    return _figure("Copy time by direction", traces, _axis("ms"), _axis(""), barmode="stack", bargap=0.5)


def queues(device: Device) -> Figure:
    busiest = sorted(device.streams, key=lambda use: -use.busy_ns)
    pairs = [(use.stream, queue) for use in busiest if use.stream is not None for queue in use.queues]
    pairs = sorted(pairs[:_MOST_POINTS])
    trace: Plotly = {
        "type": "scatter",
        "mode": "markers",
        "x": [str(stream) for stream, _ in pairs],
        "y": [str(queue) for _, queue in pairs],
        "marker": {"symbol": "square", "size": 12 if len(pairs) < 40 else 4},
        "hovertemplate": "stream %{x}, queue %{y}<extra></extra>",
    }
    order = [str(queue) for queue in sorted({queue for _, queue in pairs})]
    title = "Streams and their hardware queues" + (" (the busiest)" if len(pairs) == _MOST_POINTS else "")
    x, y = _axis("stream", type="category", nticks=12), _axis("queue", type="category", categoryarray=order)
    return _figure(title, [trace] if pairs else [], x, y)


def launches(parts: list[dict[str, Samples]]) -> Figure:
    traces: list[Plotly] = []
    bins = len(_LATENCY_EDGES_NS)
    for family, label in LAUNCH_LABELS.items():
        counts = np.zeros(bins, np.int64)
        for samples in (part[family] for part in parts):
            counts += totals(np.searchsorted(_LATENCY_EDGES_NS, samples.value).clip(max=bins - 1), samples.count, bins)
        if len(used := np.flatnonzero(counts)):
            shown = slice(max(used[0] - 1, 0), used[-1] + 2)
            traces.append(
                {
                    "name": label,
                    "x": (_LATENCY_EDGES_NS[shown] / 1e3).tolist(),
                    "y": counts[shown].tolist(),
                    "mode": "lines",
                    "line": {"shape": "vh"},
                    "fill": "tozeroy",
                    "hovertemplate": "%{y:,} up to %{x:,.3~r} µs",
                }
            )
    return _figure(
        "Launch distributions",
        traces,
        _axis("µs", type="log", dtick=1, exponentformat="none"),
        _axis("count", rangemode="tozero"),
    )


def workload(run: Run | None) -> Figure:
    if not run or len(timings := run.timings[:_MOST_POINTS]) < 2:
        return None
    by_streams = run.workload == "launch"
    labels = run.parameters["streams"].split(",") if by_streams else [timing.label for timing in timings]
    series: dict[str, list[int | None]] = {
        "traced": [timing.ns for timing in timings],
        "untraced": [timing.untraced_ns for timing in timings],
    }
    traces: list[Plotly] = [
        {
            "type": "scatter" if by_streams else "bar",
            "name": name,
            "x": [_text(label) for label in labels[: len(timings)]],
            "y": [_scaled(ns, "ns") for ns in times],
        }
        for name, times in series.items()
        if times[0]
    ]
    x, y = _axis("streams" if by_streams else "", type="category"), _axis("ms", type="log" if by_streams else "linear")
    return _figure("Wall time against streams" if by_streams else "Wall time", traces, x, y, bargap=0.5)


def _scaled(value: float | None, unit: str) -> float | None:
    return None if value is None else value / 1e6 if unit == "ns" else 100 * value if unit == "ratio" else value


_UNIT_NAMES = {"ns": "ms", "ratio": "%"}


def comparison(compared: Comparison, unit: str) -> Figure:
    rows = [
        row
        for row in compared.metrics
        if METRICS[row.name].unit == unit and not row.name.startswith(("launch", "ready")) and (row.base or row.new)
    ]
    names = [row.name.removesuffix("_ns") for row in rows]
    traces: list[Plotly] = [
        {"type": "bar", "name": side, "x": names, "y": [_scaled(value, unit) for value in values]}
        for side, values in (("BASE", [row.base for row in rows]), ("NEW", [row.new for row in rows]))
    ]
    return _figure("Times" if unit == "ns" else "Overlap", traces if rows else [], _axis(""), _axis(_UNIT_NAMES[unit]))


def sweep(swept: Sweep, metric: Metric) -> Figure:
    """The last swept name runs along x, with a line for each combination of the others."""
    *others, last = swept.axes
    lines: dict[str, list[SweepPoint]] = {}
    for point in swept.rows:
        lines.setdefault(" ".join(f"{name}={point.values[name]}" for name in others), []).append(point)
    traces: list[Plotly] = [
        {
            "name": _text(name),
            "mode": "lines+markers",
            "x": [_text(point.values[last]) for point in points],
            "y": [_scaled(point.metrics[metric.name], metric.unit) for point in points],
        }
        for name, points in lines.items()
        if any(point.metrics[metric.name] is not None for point in points)
    ]
    y = _axis(_UNIT_NAMES.get(metric.unit, ""), rangemode="tozero")
    return _figure(metric.name.removesuffix("_ns"), traces, _axis(_text(last), type="category"), y)
