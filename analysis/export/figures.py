"""The pages' plots, as plotly.js takes them. None is a plot with nothing to show."""

from base64 import b64encode
from dataclasses import asdict
from html import escape
from typing import Any, TypeAlias

import numpy as np

from hipstream_trace.analysis.answers import LAUNCH_LABELS
from hipstream_trace.analysis.columns import totals
from hipstream_trace.analysis.kinds import KINDS
from hipstream_trace.analysis.metrics.catalog import METRICS, Metric
from hipstream_trace.analysis.metrics.tally import Samples
from hipstream_trace.analysis.sketch import Sketch
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import printable

Figure: TypeAlias = dict[str, Any] | None

_COLOURS = {kind.name: kind.colour for kind in KINDS}
_SERIES = [_COLOURS[name] for name in ("compute", "h2d", "d2h", "comm", "copy", "other")]
_LATENCY_EDGES_NS = np.logspace(2, 11, 55).round().astype(np.int64)
_MOST_POINTS = 1_000
_MOST_NAMES = 3_000


def _text(words: str) -> str:
    """Plotly reads tags in its text."""
    return escape(printable(words, 80), quote=False)


def _figure(title: str, traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    return (
        {"data": traces, "layout": {"title": {"text": title}, "xaxis": x, "yaxis": y, "colorway": _SERIES} | layout}
        if traces
        else None
    )


def _axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, "automargin": True} | settings


def timelines(sketches: list[Sketch], operations: int) -> dict[str, Any]:
    """GPUs get their operations one by one until that many are used up."""
    drawn, names = [], _MOST_NAMES
    for sketch in sketches:
        exact = None
        if sketch.operations and len(sketch.operations["row"]) <= operations and len(sketch.names) <= names:
            exact = {name: values.tolist() for name, values in sketch.operations.items()}
            exact["names"] = [_text(name) for name in sketch.names]
            operations, names = operations - len(exact["row"]), names - len(sketch.names)
        widths = np.diff(sketch.edges)
        drawn.append(
            {"rows": sketch.rows, "first": int(sketch.edges[0]), "last": int(sketch.edges[-1]), "operations": exact}
            | {"kind": b64encode(sketch.kind.tobytes()).decode(), "fill": b64encode(sketch.fill.tobytes()).decode()}
            | {"kernels": (sketch.kernels_running / widths).round(3).tolist()}
            | {"streams": (sketch.streams_running / widths).round(3).tolist()}
        )
    return {"kinds": [asdict(kind) for kind in KINDS], "gpus": drawn}


def place(finding: Document, gpus: list[tuple[str, int]]) -> dict[str, int] | None:
    """Where the finding's worst instance is: from the work before it to the end of the work that waited."""
    if (key := (finding["process"], finding["device"])) not in gpus:
        return None
    items = [each for each in finding["evidence"] if each["kind"] == "operation"]
    ends = (each["at_ns"] + each["end_ns"] - each["start_ns"] for each in items)
    return {"gpu": gpus.index(key), "from": min(each["at_ns"] for each in items), "to": max(ends)}


def copies(device: Document) -> Figure:
    rows = device["copies"]
    ways = [each["direction"] or "unknown" for each in rows]
    colours = [_COLOURS.get(way, _COLOURS["copy"]) for way in ways]
    parts = {
        "hidden behind compute": ([each["hidden_ns"] for each in rows], ""),
        "exposed": ([each["busy_ns"] - each["hidden_ns"] for each in rows], "/"),
    }
    traces = [
        {"type": "bar", "orientation": "h", "name": name, "y": ways, "x": [ns / 1e6 for ns in times]}
        | {"marker": {"color": colours, "pattern": {"shape": hatching}}}
        for name, (times, hatching) in parts.items()
    ]
    return _figure(
        "Copy time by direction", traces if rows else [], _axis("ms"), _axis(""), barmode="stack", bargap=0.5
    )


def queues(device: Document) -> Figure:
    busiest = sorted(device["streams"], key=lambda row: -row["busy_ns"])
    pairs = sorted(
        [(row["stream"], queue) for row in busiest if row["stream"] is not None for queue in row["queues"]][
            :_MOST_POINTS
        ]
    )
    trace: Document = {
        "type": "scatter",
        "mode": "markers",
        "x": [str(each[0]) for each in pairs],
        "y": [str(each[1]) for each in pairs],
    }
    trace |= {
        "marker": {"symbol": "square", "size": 12 if len(pairs) < 40 else 4},
        "hovertemplate": "stream %{x}, queue %{y}<extra></extra>",
    }
    order = [str(queue) for queue in sorted({queue for _, queue in pairs})]
    title = "Streams and their hardware queues" + (" (the busiest)" if len(pairs) == _MOST_POINTS else "")
    x, y = _axis("stream", type="category", nticks=12), _axis("queue", type="category", categoryarray=order)
    return _figure(title, [trace] if pairs else [], x, y)


def launches(parts: list[dict[str, Samples]]) -> Figure:
    traces, bins = [], len(_LATENCY_EDGES_NS)
    for family, label in LAUNCH_LABELS.items():
        counts = np.zeros(bins, np.int64)
        for samples in (each[family] for each in parts):
            counts += totals(np.searchsorted(_LATENCY_EDGES_NS, samples.value).clip(max=bins - 1), samples.count, bins)
        if len(used := np.flatnonzero(counts)):
            shown = slice(max(used[0] - 1, 0), used[-1] + 2)
            traces.append(
                {
                    "name": label,
                    "x": (_LATENCY_EDGES_NS[shown] / 1e3).tolist(),
                    "y": counts[shown].tolist(),
                    "mode": "lines",
                }
                | {"line": {"shape": "vh"}, "fill": "tozeroy", "hovertemplate": "%{y:,} up to %{x:,.3~r} µs"}
            )
    return _figure(
        "Launch distributions",
        traces,
        _axis("µs", type="log", dtick=1, exponentformat="none"),
        _axis("count", rangemode="tozero"),
    )


def workload(document: Document) -> Figure:
    timings = document["run"]["timings"][:_MOST_POINTS] if document["run"] else []
    by_streams = bool(timings) and document["run"]["workload"] == "launch"
    x = [_text(each["label"].removesuffix(" streams") if by_streams else each["label"]) for each in timings]
    traces = [
        {
            "type": "scatter" if by_streams else "bar",
            "name": name,
            "x": x,
            "y": [each[key] and each[key] / 1e6 for each in timings],
        }
        for name, key in (("traced", "ns"), ("untraced", "untraced_ns"))
        if len(timings) > 1 and timings[0][key]
    ]
    title, y = (
        "Wall time against streams" if by_streams else "Wall time",
        _axis("ms", type="log" if by_streams else "linear"),
    )
    return _figure(title, traces, _axis("streams" if by_streams else "", type="category"), y, bargap=0.5)


def _scaled(value: float | None, unit: str) -> float | None:
    return None if value is None else value / 1e6 if unit == "ns" else 100 * value if unit == "ratio" else value


_UNIT_NAMES = {"ns": "ms", "ratio": "%"}


def comparison(document: Document, unit: str) -> Figure:
    rows = [
        row
        for row in document["metrics"]
        if METRICS[row["name"]].unit == unit
        and not row["name"].startswith(("launch", "ready"))
        and (row["base"] or row["new"])
    ]
    names = [row["name"].removesuffix("_ns") for row in rows]
    traces = [
        {"type": "bar", "name": side.upper(), "x": names, "y": [_scaled(row[side], unit) for row in rows]}
        for side in ("base", "new")
    ]
    return _figure("Times" if unit == "ns" else "Overlap", traces if rows else [], _axis(""), _axis(_UNIT_NAMES[unit]))


def sweep(document: Document, metric: Metric) -> Figure:
    """The last swept name runs along x, with a line for each combination of the others."""
    *others, last = document["axes"]
    lines: dict[str, list[Document]] = {}
    for row in document["rows"]:
        lines.setdefault(" ".join(f"{name}={row['values'][name]}" for name in others), []).append(row)
    traces = [
        {"name": _text(name), "mode": "lines+markers", "x": [_text(row["values"][last]) for row in rows]}
        | {"y": [_scaled(row["metrics"][metric.name], metric.unit) for row in rows]}
        for name, rows in lines.items()
        if any(row["metrics"][metric.name] is not None for row in rows)
    ]
    y = _axis(_UNIT_NAMES.get(metric.unit, ""), rangemode="tozero")
    return _figure(metric.name.removesuffix("_ns"), traces, _axis(_text(last), type="category"), y)
