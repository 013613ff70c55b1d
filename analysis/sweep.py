"""The results of a sweep: a row per combination of values."""

import re
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hipstream_trace.analysis import summary
from hipstream_trace.analysis.job import Job
from hipstream_trace.analysis.listings import Listing
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.repeats import spreads
from hipstream_trace.analysis.selection import NothingSelectedError
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import duration, printable, shown

_OWN_COLUMNS = {"run": pa.string(), "repeats": pa.int64(), "simulated": pa.bool_(), "failure": pa.string()}
_OWN_COLUMNS |= {"warnings": pa.list_(pa.string()), "span_low_ns": pa.int64(), "span_high_ns": pa.int64()}
RESERVED_NAMES = {*_OWN_COLUMNS, *METRICS}
SHOWN = ("span_ns", "copy_overlap", "mean_streams", "launch_call_p50_ns")


def row(values: dict[str, str], run: str, jobs: list[Job], failure: str | None) -> Document:
    """The medians over the repeats. A run that failed has no metrics."""
    try:
        repeats = [] if failure else [summary.summarise(job, brief=True) for job in jobs]
    except NothingSelectedError as error:
        repeats, failure = [], str(error)
    found = spreads([each["metrics"] for each in repeats]) if repeats else dict.fromkeys(METRICS)
    codes = {each["code"] for repeat in repeats for each in repeat["warnings"] if each["severity"] != "note"}
    return {
        **{"values": values, "run": run, "repeats": len(repeats), "failure": failure, "warnings": sorted(codes)},
        "metrics": {name: spread and spread.median for name, spread in found.items()},
        "span_spread": asdict(span) if (span := found["span_ns"]) else None,
    }


def assemble(subject: str, axes: list[str], rows: list[Document], simulated: bool) -> Document:
    return {
        "schema_version": summary.SCHEMA_VERSION,
        "subject": subject,
        "simulated": simulated,
        "axes": axes,
        "rows": rows,
    }


def write_parquet(document: Document, path: Path) -> None:
    rows, columns = document["rows"], {}
    for name in rows[0]["values"]:
        values = pa.array([each["values"][name] for each in rows])
        whole = all(re.fullmatch("-?[0-9]{1,18}", each) for each in values.to_pylist())
        columns[name] = values.cast(pa.int64()) if whole else values
    flat = [
        each
        | {"simulated": document["simulated"]}
        | {f"span_{end}_ns": (each["span_spread"] or {}).get(end) for end in ("low", "high")}
        for each in rows
    ]
    columns |= {name: pa.array([each[name] for each in flat], kind) for name, kind in _OWN_COLUMNS.items()}
    for name, metric in METRICS.items():
        column = pa.array([each["metrics"][name] for each in rows], pa.float64())
        columns[name] = column.cast(pa.int64(), safe=False) if metric.unit in ("ns", "count") else column
    with path.open("wb") as file:
        pq.write_table(pa.table(columns), file)


def label(document: Document, of: Document) -> str:
    return printable(" ".join(f"{name}={of['values'][name]}" for name in document["axes"]))


def listing(document: Document) -> Listing:
    rows = []
    for each in document["rows"]:
        span, *cells = (shown(each["metrics"][name], METRICS[name].unit) for name in SHOWN)
        if each["repeats"] > 1:
            span += f" ±{duration((each['span_spread']['high'] - each['span_spread']['low']) / 2)}"
        rows.append((*(printable(each["values"][name], 40) for name in document["axes"]), span, *cells))
    sound = [each for each in document["rows"] if each["metrics"]["span_ns"]]
    best = min(sound, key=lambda each: each["metrics"]["span_ns"], default=None)
    note = f"Shortest span: {label(document, best)}." if best and len(sound) > 1 else ""
    return Listing((*map(printable, document["axes"]), "span", "copy overlap", "mean streams", "p50 call"), rows, note)


def remarks(document: Document) -> list[str]:
    return [
        f"warning: {label(document, each)}: {printable(each['failure'] or ', '.join(each['warnings']), 500)}"
        for each in document["rows"]
        if each["failure"] or each["warnings"]
    ]
