"""The reports' tables as plain text cells, which the terminal, HTML and Markdown each lay out in their own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest

from hipstream_trace.analysis.answers import LAUNCH_LABELS, gpu_name
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import counted, duration, percent, printable, short_name, shown

Row = tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    heads: Row
    rows: Sequence[Row]
    note: str = ""


def _largest(items: Sequence[Document], most: int, size: Callable[[Document], int]) -> list[Document]:
    """All, in their own order; or else the largest first."""
    return list(items) if len(items) <= most else nlargest(most, items, key=size)


def _left_out(shown: int, of: int, which: str) -> str:
    return f"The {shown:,} {which} of {of:,}; --json has all." if of > shown else ""


def launches(document: Document) -> Listing:
    m = document["metrics"]
    rows = [
        (label, f"{m[f'{family}_count']:,}", *(duration(m[f"{family}_{at}_ns"]) for at in ("p50", "p95", "p99", "max")))
        for family, label in LAUNCH_LABELS.items()
    ]
    return Listing(("Launch", "count", "p50", "p95", "p99", "max"), rows if m["launch_call_count"] else [])


def streams(device: Document, most: int) -> Listing:
    key, rows = device["grouped_by"], []
    for row in _largest(device["streams"], most, lambda each: each["busy_ns"]):
        queues = ",".join(map(str, row["queues"])) if len(row["queues"]) <= 4 else counted(len(row["queues"]), "queue")
        rows.append(
            (
                *("unknown" if row[key] is None else str(row[key]), f"{row['operations']:,}", duration(row["busy_ns"])),
                *(percent(row["utilisation"]), percent(row["concurrent_share"])),
                *(duration(row["metrics"]["ready_wait_p50_ns"]), queues or "n/a"),
            )
        )
    heads = (key.title(), "ops", "busy", "of span", "beside others", "p50 wait", "queues")
    return Listing(heads, rows, _left_out(len(rows), len(device["streams"]), "busiest"))


def _overview(m: Document) -> Row:
    counts = f"{m['kernel_count']:,}", f"{m['copy_count']:,}"
    return (*counts, duration(m["span_ns"]), percent(m["copy_overlap"]), shown(m["mean_streams"], "mean"))


_OVERVIEW = ("kernels", "copies", "span", "copy overlap", "streams")


def ranges(document: Document, most: int) -> Listing:
    working = [each for each in document["ranges"] if each["metrics"]["span_ns"]]
    rows = [
        (printable(each["name"], 80), f"{each['count']:,}", *_overview(each["metrics"]))
        for each in _largest(working, most, lambda each: each["metrics"]["span_ns"])
    ]
    return Listing(("Range", "times", *_OVERVIEW), rows, _left_out(len(rows), len(working), "longest"))


def ranks(document: Document, most: int) -> Listing:
    """A row per process and GPU, if there is more than one. A process that ran nothing has a row too."""
    working = {device["process"] for device in document["devices"]}
    units = document["devices"] + [each for each in document["processes"] if each["process"] not in working]
    rank = {each["process"]: each["rank"] for each in document["processes"]}
    rows = [
        (
            printable(each["process"], 60)
            + ("" if rank[each["process"]] is None else f" (rank {rank[each['process']]})"),
            *(str(each.get("device", "none")), *_overview(each["metrics"])),
        )
        for each in _largest(units, most, lambda each: each["metrics"]["span_ns"])
    ]
    note = _left_out(len(rows), len(units), "slowest")
    if (slowest := document["slowest_process"]) is not None:
        note = (
            f"Slowest: process {printable(slowest)}{'' if rank[slowest] is None else f', rank {rank[slowest]}'}. {note}"
        )
    return Listing(("Process", "GPU", *_OVERVIEW), rows if len(units) > 1 else [], note.strip())


def kernels(device: Document) -> Listing:
    rows = [
        (
            short_name(each["name"], 110),
            f"{each['count']:,}",
            duration(each["total_ns"]),
            duration(each["total_ns"] / each["count"]),
        )
        for each in device["top_kernels"]
    ]
    return Listing(("Kernel", "count", "total", "mean"), rows)


def copies(device: Document) -> Listing:
    rows = [
        (
            *(
                each["direction"] or "unknown",
                f"{each['count']:,}",
                duration(each["busy_ns"]),
                duration(each["hidden_ns"]),
            ),
            duration(each["busy_ns"] - each["hidden_ns"]),
            "n/a" if each["bytes_per_second"] is None else f"{each['bytes_per_second'] / 1e9:,.3g} GB/s",
        )
        for each in device["copies"]
    ]
    return Listing(("Copies", "count", "time", "hidden", "exposed", "bandwidth"), rows)


def timings(document: Document) -> Listing:
    """The workload's own figures, each beside the GPU span of the same work in the trace."""
    own = document["run"]["timings"] if document["run"] else []
    spans = {each["name"]: each["metrics"]["span_ns"] for each in document["ranges"]}
    heads: Row = ("Timed by the workload", "its figure", "GPU span")
    rows: list[Row] = [
        (printable(each["label"]), duration(each["ns"]), duration(spans.get(each["range"]))) for each in own
    ]
    if any(each["untraced_ns"] for each in own):
        heads += ("untraced", "tracer cost")
        rows = [
            (
                *row,
                duration(each["untraced_ns"]),
                f"{each['ns'] / each['untraced_ns'] - 1:+.1%}" if each["untraced_ns"] else "n/a",
            )
            for row, each in zip(rows, own, strict=True)
        ]
    return Listing(heads, rows)


def repeats(document: Document) -> Listing:
    if not (found := document.get("repeats")):
        return Listing((), [])
    units = {"span_ns": "ns", "copy_overlap": "ratio", "mean_streams": "mean"}
    units |= {"launch_latency_p50_ns": "ns", "launch_call_p50_ns": "ns"}
    rows = [
        (name.removesuffix("_ns"), *(shown(spread[key], unit) for key in ("median", "low", "high")))
        for name, unit in units.items()
        if (spread := found["metrics"][name])
    ]
    note = f"The rest of this report shows repeat {found['shown']}, which has the median span."
    return Listing((f"Over {found['count']} repeats", "median", "low", "high"), rows, note)


def critical_path(device: Document) -> Listing:
    rows = [(part, duration(ns), percent(ns / device["span_ns"])) for part, ns in device["critical_path"].items()]
    return Listing(
        (f"Critical path of {gpu_name(device)}", "time", "share"), [*rows, ("span", duration(device["span_ns"]), "")]
    )
