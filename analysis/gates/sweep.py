"""The results of a sweep: a row per combination of values."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hipstream_trace.analysis.gates.results import Sweep, SweepPoint
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.metrics.repeats import spreads
from hipstream_trace.analysis.metrics.summary import summarise
from hipstream_trace.analysis.model.selection import NothingSelectedError
from hipstream_trace.analysis.traces.trace_set import TraceSet

_OWN_COLUMNS = {"run": pa.string(), "repeats": pa.int64(), "simulated": pa.bool_(), "failure": pa.string()}
_OWN_COLUMNS |= {"warnings": pa.list_(pa.string()), "span_low_ns": pa.int64(), "span_high_ns": pa.int64()}
RESERVED_NAMES = {*_OWN_COLUMNS, *METRICS}


def measure_point(values: dict[str, str], run: str, repeats: list[TraceSet], failure: str | None) -> SweepPoint:
    """The medians over the repeats. A run that failed has no metrics."""
    try:
        analyses = [] if failure else [summarise(repeat, brief=True) for repeat in repeats]
    except NothingSelectedError as error:
        analyses, failure = [], str(error)
    found = spreads([analysis.metrics for analysis in analyses]) if analyses else dict.fromkeys(METRICS)
    codes = {warning.code for analysis in analyses for warning in analysis.warnings if warning.severity != "note"}
    return SweepPoint(
        values=values,
        run=run,
        repeats=len(analyses),
        failure=failure,
        warnings=sorted(codes),
        metrics={name: spread.median if spread else None for name, spread in found.items()},
        span_spread=found["span_ns"],
    )


def write_parquet(sweep: Sweep, path: Path) -> None:
    points, columns = sweep.rows, {}
    for name in sweep.axes:
        values = [point.values[name] for point in points]
        whole = all(re.fullmatch("-?[0-9]{1,18}", value) for value in values)
        columns[name] = pa.array(values).cast(pa.int64() if whole else pa.string())
    own: dict[str, list[object]] = {
        "run": [point.run for point in points],
        "repeats": [point.repeats for point in points],
        "simulated": [sweep.simulated] * len(points),
        "failure": [point.failure for point in points],
        "warnings": [point.warnings for point in points],
        "span_low_ns": [point.span_spread and point.span_spread.low for point in points],
        "span_high_ns": [point.span_spread and point.span_spread.high for point in points],
    }
    columns |= {name: pa.array(own[name], kind) for name, kind in _OWN_COLUMNS.items()}
    for name, metric in METRICS.items():
        column = pa.array([point.metrics[name] for point in points], pa.float64())
        columns[name] = column.cast(pa.int64(), safe=False) if metric.unit in ("ns", "count") else column
    with path.open("wb") as file:
        pq.write_table(pa.table(columns), file)
