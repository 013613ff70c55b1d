"""The reports' tables as plain text cells, which the terminal, HTML and Markdown each lay out in their own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import TypeAlias, TypeVar

from hipstream_trace.analysis.explain.results import ExplainedDevice
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.kernel_names import short_names
from hipstream_trace.analysis.model.units import (
    counted,
    duration,
    percent,
    printable,
    process_name,
    rate,
    shown,
    size,
)
from hipstream_trace.analysis.render.sentences import LAUNCH_LABELS, gpu_name
from hipstream_trace.analysis.results import Analysis, Device, ProcessTotal, Values, amount

Row: TypeAlias = tuple[str, ...]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Listing:
    heads: Row
    rows: Sequence[Row]
    note: str = ""


def _largest(items: Sequence[Item], most: int, size: Callable[[Item], int]) -> list[Item]:
    """All, in their own order; or else the largest first."""
    return list(items) if len(items) <= most else nlargest(most, items, key=size)


def left_out(shown: int, of: int, which: str) -> str:
    return f"The {shown:,} {which} of {of:,}; --json has all." if of > shown else ""


def _overview_columns(analysis: Analysis) -> dict[str, str]:
    """A metric for each head. The terminal has room for five, so collectives displace the least telling."""
    columns = {"kernels": "kernel_count", "copies": "copy_count", "span": "span_ns"}
    if not analysis.metrics["comm_ns"]:
        return columns | {"copy overlap": "copy_overlap", "streams": "mean_streams"}
    if not analysis.metrics["copy_ns"]:
        return columns | {"comm overlap": "comm_overlap", "streams": "mean_streams"}
    return columns | {"copy overlap": "copy_overlap", "comm overlap": "comm_overlap"}


def _overview(analysis: Analysis, metrics: Values) -> Row:
    return tuple(shown(metrics[name], METRICS[name].unit) for name in _overview_columns(analysis).values())


def launches(analysis: Analysis) -> Listing:
    metrics, percentiles = analysis.metrics, ("p50", "p95", "p99", "max")
    rows = [
        (label, f"{metrics[f'{family}_count']:,}", *(duration(metrics[f"{family}_{at}_ns"]) for at in percentiles))
        for family, label in LAUNCH_LABELS.items()
    ]
    return Listing(("Launch", "count", *percentiles), rows if metrics["launch_call_count"] else [])


def streams(device: Device, most: int) -> Listing:
    rows = []
    for use in _largest(device.streams, most, lambda use: use.busy_ns):
        lane = use.stream if device.grouped_by == "stream" else use.queue
        queues = ",".join(map(str, use.queues)) if len(use.queues) <= 4 else counted(len(use.queues), "queue")
        rows.append(
            (
                "unknown" if lane is None else str(lane),
                f"{use.operations:,}",
                duration(use.busy_ns),
                percent(use.utilisation),
                percent(use.concurrent_share),
                duration(use.metrics["ready_wait_p50_ns"]),
                queues or "n/a",
            )
        )
    heads = (device.grouped_by.title(), "ops", "busy", "of span", "beside others", "p50 wait", "queues")
    return Listing(heads, rows, left_out(len(rows), len(device.streams), "busiest"))


def ranges(analysis: Analysis, most: int) -> Listing:
    working = [total for total in analysis.ranges if total.metrics["span_ns"]]
    rows = [
        (printable(total.name, 80), f"{total.count:,}", *_overview(analysis, total.metrics))
        for total in _largest(working, most, lambda total: amount(total.metrics, "span_ns"))
    ]
    heads = ("Range", "times", *_overview_columns(analysis))
    return Listing(heads, rows, left_out(len(rows), len(working), "longest"))


def ranks(analysis: Analysis, most: int) -> Listing:
    """A row per process and GPU, if there is more than one. A process that ran nothing has a row too."""
    working = {device.process for device in analysis.devices}
    units = [(device.process, str(device.device), device.metrics) for device in analysis.devices]
    units += [(total.process, "none", total.metrics) for total in analysis.processes if total.process not in working]
    totals, late = {total.process: total for total in analysis.processes}, analysis.straggler
    in_a_job = any(total.waited_ns is not None for total in analysis.processes)

    def cells(total: ProcessTotal, metrics: Values) -> Row:
        if not in_a_job:
            return _overview(analysis, metrics)
        times = (metrics["comm_exposed_ns"], total.waited_ns, total.caused_ns)
        return duration(metrics["span_ns"]), percent(metrics["busy_share"]), *map(duration, times)

    def weight(unit: tuple[str, str, Values]) -> int:
        return totals[unit[0]].caused_ns or 0 if in_a_job else amount(unit[2], "span_ns")

    rows = [
        (process_name(process, totals[process].rank).removeprefix("process "), gpu, *cells(totals[process], metrics))
        for process, gpu, metrics in _largest(units, most, weight)
    ]
    note = left_out(len(rows), len(units), "that caused most waiting" if in_a_job else "longest")
    if len({gpu.process for gpu in analysis.devices}) > 1 and not late and not analysis.collectives:
        longest = max(analysis.processes, key=lambda total: amount(total.metrics, "wall_ns"))
        note = f"Slowest: {process_name(longest.process, longest.rank)}. {note}"
    heads = ("span", "busy", "exposed comm", "waited", "caused") if in_a_job else _overview_columns(analysis)
    return Listing(("Process", "GPU", *heads), rows if len(units) > 1 else [], note.strip())


def collectives(analysis: Analysis, most: int) -> Listing:
    rows = [
        (
            (total.kind or "unknown kind") + ("" if total.group is None else f" in {printable(total.group, 20)}"),
            f"{total.count:,}",
            size(total.bytes),
            duration(total.total_ns),
            duration(total.wait_ns),
            rate(total.algorithm_bytes_per_second),
            rate(total.bus_bytes_per_second),
        )
        for total in analysis.collectives[:most]
    ]
    heads = ("Collective, group", "count", "bytes", "time", "waiting", "algbw", "busbw")
    return Listing(heads, rows, left_out(len(rows), len(analysis.collectives), "longest"))


def operators(analysis: Analysis, most: int) -> Listing:
    rows = [
        (
            printable(total.name or "(none)", 60),
            f"{total.count:,}",
            duration(total.total_ns),
            duration(total.exposed_ns),
        )
        for total in analysis.operators[:most]
    ]
    return Listing(
        ("Operator", "ops", "GPU time", "exposed"), rows, left_out(len(rows), len(analysis.operators), "longest")
    )


def kernels(device: Device) -> Listing:
    names = short_names([total.name for total in device.top_kernels], 110)
    rows = [
        (name, f"{total.count:,}", duration(total.total_ns), duration(total.total_ns / total.count))
        for name, total in zip(names, device.top_kernels, strict=True)
    ]
    note = f"The {len(rows)} longest of {device.distinct_kernels:,} kernels; the query command can list them all."
    return Listing(("Kernel", "count", "total", "mean"), rows, note if device.distinct_kernels > len(rows) else "")


def copies(device: Device) -> Listing:
    rows = [
        (
            total.direction or "unknown",
            f"{total.count:,}",
            duration(total.busy_ns),
            duration(total.hidden_ns),
            duration(total.busy_ns - total.hidden_ns),
            rate(total.bytes_per_second),
        )
        for total in device.copies
    ]
    return Listing(("Copies", "count", "time", "hidden", "exposed", "bandwidth"), rows)


def timings(analysis: Analysis) -> Listing:
    """The workload's own figures, each beside the GPU span of the same work in the trace."""
    own = analysis.run.timings if analysis.run else []
    spans = {total.name: total.metrics["span_ns"] for total in analysis.ranges}
    heads: Row = ("Timed by the workload", "its figure", "GPU span")
    rows: list[Row] = [
        (printable(timing.label), duration(timing.ns), duration(spans.get(timing.range))) for timing in own
    ]
    if any(timing.untraced_ns for timing in own):
        heads += ("untraced", "tracer cost")
        for index, timing in enumerate(own):
            cost = f"{timing.ns / timing.untraced_ns - 1:+.1%}" if timing.untraced_ns else "n/a"
            rows[index] += (duration(timing.untraced_ns), cost)
    return Listing(heads, rows)


def repeats(analysis: Analysis) -> Listing:
    if not (found := analysis.repeats):
        return Listing((), [])
    rows = [
        (name.removesuffix("_ns"), *(shown(at, METRICS[name].unit) for at in (spread.median, spread.low, spread.high)))
        for name in ("span_ns", "copy_overlap", "mean_streams", "launch_latency_p50_ns", "launch_call_p50_ns")
        if (spread := found.metrics[name])
    ]
    note = f"The rest of this report shows repeat {found.shown}, which has the median span."
    return Listing((f"Over {found.count} repeats", "median", "low", "high"), rows, note)


def critical_path(device: ExplainedDevice) -> Listing:
    rows = [(part, duration(ns), percent(ns / device.span_ns)) for part, ns in device.critical_path.items()]
    rows.append(("span", duration(device.span_ns), ""))
    return Listing((f"Critical path of {gpu_name(device)}", "time", "share"), rows)
