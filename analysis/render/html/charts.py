"""The pages' charts: lines, which pygal lays out as SVG, and bars. The style sheet paints both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import log10
from xml.etree.ElementTree import Element

import numpy as np
import pygal

from hipstream_trace.analysis.gates.results import Sweep, SweepPoint
from hipstream_trace.analysis.metrics.catalog import Metric
from hipstream_trace.analysis.metrics.tally import Samples, SharedSamples
from hipstream_trace.analysis.model.columns import totals
from hipstream_trace.analysis.model.units import duration, printable, shown
from hipstream_trace.analysis.render import sweep_text
from hipstream_trace.analysis.render.sentences import LAUNCH_LABELS
from hipstream_trace.analysis.results import Device, Run
from hipstream_trace.analysis.store.history import Entry

_STYLES = 8
"""As many as the style sheet has."""
BLANK = _STYLES
"""The style of the empty part of a bar."""
_BINS_PER_DECADE = 6
_LATENCY_EDGES_NS = np.logspace(2, 11, 9 * _BINS_PER_DECADE + 1).round().astype(np.int64)
_MOST_POINTS = 200
_MOST_TICKS = 8


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    tip: str = ""
    mark: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    legend: list[str]
    """In the order of the styles."""
    svg: str = ""
    bars: list[tuple[str, list[tuple[int, float]], str]] = field(default_factory=list)
    """A label; the style and the share of the width of each part; and the figures."""
    note: str = ""


def _lines(
    series: Sequence[Sequence[Point]],
    x_title: str,
    ticks: Mapping[int, str],
    spell: Callable[[float], str],
    **more: object,
) -> str:
    chart = pygal.XY(width=440, height=250, margin=12, show_legend=False, print_labels=True, max_scale=6, **more)
    chart.x_title, chart.value_formatter, chart.truncate_label, chart.dots_size = x_title, spell, 14, 3
    chart.x_labels = [{"value": at, "label": label} for at, label in _thinned(ticks).items()]
    chart.margin_right, chart.disable_xml_declaration = 36, True
    for points in series:
        values = [
            {"value": (point.x, point.y), "formatter": lambda _, tip=point.tip: tip}
            | ({"label": point.mark, "node": {"r": 7, "class": "marked"}} if point.mark else {})
            for point in points
        ]
        chart.add("", values)
    chart.add_xml_filter(_plain)
    return str(chart.render())


def _thinned(ticks: Mapping[int, str]) -> dict[int, str]:
    return dict(list(ticks.items())[:: -(-len(ticks) // _MOST_TICKS)])


def _plain(svg: Element) -> Element:
    """Without pygal's script, styles and comments. A point's value becomes the browser's own tooltip."""
    del svg.attrib["id"]
    for parent in list(svg.iter()):
        for child in list(parent):
            if child.get("class") == "value":
                child.tag = "title"
            elif child.tag in ("defs", "desc", "title") or callable(child.tag):
                parent.remove(child)
    return svg


def copies(device: Device) -> Chart | None:
    longest = max((total.busy_ns for total in device.copies), default=0)
    bars = [
        (
            total.direction or "unknown",
            [(0, total.hidden_ns / longest), (1, (total.busy_ns - total.hidden_ns) / longest)],
            f"{duration(total.hidden_ns)} hidden of {duration(total.busy_ns)}",
        )
        for total in device.copies
        if longest
    ]
    return Chart("Copy time by direction", ["hidden behind compute", "exposed"], bars=bars) if bars else None


def queues(device: Device) -> Chart | None:
    busiest = sorted(device.streams, key=lambda use: -use.busy_ns)
    pairs = [(use.stream, queue) for use in busiest if use.stream is not None for queue in use.queues]
    if len(pairs) < 2:
        return None
    streams, used = (sorted(set(ids)) for ids in zip(*pairs[:_MOST_POINTS], strict=True))
    points = [
        Point(streams.index(stream), used.index(queue), f"stream {stream}, queue {queue}")
        for stream, queue in pairs[:_MOST_POINTS]
    ]
    y_ticks = _thinned({place: f"queue {queue}" for place, queue in enumerate(used)})
    y_labels = [{"value": at, "label": label} for at, label in y_ticks.items()]
    svg = _lines([points], "stream", dict(enumerate(map(str, streams))), str, stroke=False, y_labels=y_labels)
    note = f"The {len(points)} busiest of {len(pairs):,} pairs." if pairs[_MOST_POINTS:] else ""
    return Chart("Streams and their hardware queues", [], svg, note=note)


def launches(parts: list[Mapping[str, Samples | SharedSamples]]) -> Chart | None:
    series, bins = {}, len(_LATENCY_EDGES_NS)
    for family, label in LAUNCH_LABELS.items():
        counts = np.zeros(bins, np.int64)
        for samples in (part[family] for part in parts):
            counts += totals(np.searchsorted(_LATENCY_EDGES_NS, samples.value).clip(max=bins - 1), samples.count, bins)
        if len(used := np.flatnonzero(counts)):
            near = range(max(used[0] - 1, 0), min(used[-1] + 2, bins))
            series[label] = [
                Point(at, int(counts[at]), f"{counts[at]:,} up to {duration(_LATENCY_EDGES_NS[at])}") for at in near
            ]
    if not series:
        return None
    places = [int(point.x) for points in series.values() for point in points]
    first, last = min(places) // _BINS_PER_DECADE, -(-max(places) // _BINS_PER_DECADE)
    ticks = {decade * _BINS_PER_DECADE: duration(10 ** (2 + decade)) for decade in range(first, last + 1)}
    spell, width = partial(shown, unit="count"), (min(ticks), max(ticks))
    svg = _lines(list(series.values()), "time, on a logarithmic scale", ticks, spell, xrange=width)
    return Chart("Launch distributions: how many took how long", list(series), svg)


def workload(run: Run | None) -> Chart | None:
    if not run or len(timings := run.timings[:_MOST_POINTS]) < 2:
        return None
    times = {"traced": [timing.ns for timing in timings], "untraced": [timing.untraced_ns or 0 for timing in timings]}
    times = {name: own for name, own in times.items() if all(own)}
    if not times:
        return None
    if run.workload == "launch":
        streams = dict(enumerate(map(printable, run.parameters["streams"].split(",")[: len(timings)])))
        series = [[Point(at, log10(ns), duration(ns)) for at, ns in enumerate(own)] for own in times.values()]
        svg = _lines(series, "streams", streams, lambda power: duration(10**power))
        return Chart("Wall time against streams, on a logarithmic scale", list(times), svg)
    longest = max(map(max, times.values()))
    bars = [
        (printable(timing.label) * (style == 0), [(style, own[at] / longest)], duration(own[at]))
        for at, timing in enumerate(timings)
        for style, own in enumerate(times.values())
    ]
    return Chart("Wall time", list(times), bars=bars)


def sweep(swept: Sweep, metric: Metric) -> Chart | None:
    """The last swept name runs along x, with a line for each combination of the others."""
    *others, last = swept.axes
    marks, places = sweep_text.standings(swept), list(dict.fromkeys(point.values[last] for point in swept.rows))
    marks = marks if metric.name == "wall_ns" else {}  # the best point need not be the best by another metric
    lines: dict[str, list[Point]] = {}

    def line(point: SweepPoint) -> str:
        return printable(" ".join(f"{name}={point.values[name]}" for name in others), 80)

    for row, point in enumerate(swept.rows):
        if (value := point.metrics[metric.name]) is not None:
            tip = f"{sweep_text.label(point)}: {shown(value, metric.unit)}"
            lines.setdefault(line(point), []).append(
                Point(places.index(point.values[last]), value, tip, marks.get(row, ""))
            )
    if not lines:
        return None
    fastest_first = list(dict.fromkeys(line(point) for point in sweep_text.fastest_first(swept)))
    kept = sorted(lines, key=[*fastest_first, *lines].index)[:_STYLES]
    names = [name for name in lines if name in kept]
    ticks, spell = dict(enumerate(map(printable, places))), partial(shown, unit=metric.unit)
    svg = _lines([lines[name] for name in names], printable(last), ticks, spell, include_x_axis=True)
    note = f"The {len(names)} fastest of {len(lines):,} series." if len(lines) > _STYLES else ""
    return Chart(metric.name.removesuffix("_ns"), names if others else [], svg, note=note)


def history(runs: list[Entry], metric: Metric) -> Chart | None:
    spell, ticks = partial(shown, unit=metric.unit), {at: printable(run.label[:8]) for at, run in enumerate(runs)}
    points = [
        Point(at, value, f"{printable(run.label, 80)}: {spell(value)}")
        for at, run in enumerate(runs)
        if (value := run.metrics.get(metric.name)) is not None
    ]
    if not any(point.y for point in points):
        return None
    is_level = len({spell(point.y) for point in points}) == 1  # then a change that no tick can show must not look steep
    svg = _lines([points], "run", ticks, spell, x_label_rotation=30, include_x_axis=is_level)
    return Chart(metric.name.removesuffix("_ns"), [], svg)
