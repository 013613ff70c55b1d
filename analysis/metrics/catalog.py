"""The one table of metrics: name, unit, meaning, formula, and when each is unknown."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.metrics.tally import Tally
from hipstream_trace.analysis.model.columns import Mask
from hipstream_trace.analysis.results import Values

Unit: TypeAlias = Literal["count", "ns", "ratio", "mean"]
Gap: TypeAlias = tuple[Callable[[Tally], Mask], str]
"""The rows in which a metric is null, and why."""


@dataclass(frozen=True)
class Metric:
    name: str
    unit: Unit
    meaning: str
    formula: Callable[[Tally], NDArray[Any]]
    gaps: tuple[Gap, ...] = ()


def _none(name: str, reason: str) -> Gap:
    return lambda tally: tally.sums[name] == 0, reason


def _sum(name: str, meaning: str, *gaps: Gap) -> Metric:
    return Metric(name, "ns" if name.endswith("_ns") else "count", meaning, lambda tally: tally.sums[name], gaps)


def _quotient(name: str, unit: Unit, meaning: str, *, part: str, of: str, gaps: tuple[Gap, ...]) -> Metric:
    return Metric(name, unit, meaning, lambda tally: tally.sums[part] / np.maximum(tally.sums[of], 1), gaps)


def _difference(name: str, meaning: str, *, whole: str, part: str) -> Metric:
    return Metric(name, "ns", meaning, lambda tally: tally.sums[whole] - tally.sums[part])


def _distribution(family: str, meaning: str, reason: str, *, none_is_unknown: bool = False) -> list[Metric]:
    empty: Gap = (lambda tally: tally.distribution(family).counts(tally.rows) == 0, reason)

    def percentile(label: str, percent: int) -> Metric:
        return Metric(
            f"{family}_{label}_ns",
            "ns",
            meaning,
            lambda tally: tally.distribution(family).percentile(percent, tally.rows),
            (empty,),
        )

    count = Metric(
        f"{family}_count",
        "count",
        meaning,
        lambda tally: tally.distribution(family).counts(tally.rows),
        (empty,) if none_is_unknown else (),
    )
    return [percentile("p50", 50), percentile("p95", 95), percentile("p99", 99), percentile("max", 100), count]


_NO_STREAMS: Gap = (lambda tally: tally.sums["without_stream"] > 0, "the trace has no stream ids")
_NO_QUEUES: Gap = (lambda tally: tally.sums["without_queues"] > 0, "the trace has no queue ids")
_NO_DIRECTION: Gap = (
    lambda tally: 20 * tally.sums["undirected_ns"] > tally.sums["copy_ns"],
    "over 5% of copy time has no known direction",
)
_NO_COPIES = _none("copy_ns", "no copies were recorded")
_NO_CALLS = "no kernel has a recorded launching call"


def _directed_overlap(way: str, words: str) -> Metric:
    return _quotient(
        f"{way}_overlap",
        "ratio",
        f"the hidden share of {words} copy time",
        part=f"{way}_hidden_ns",
        of=f"{way}_ns",
        gaps=(_NO_DIRECTION, _none(f"{way}_ns", f"no {words} copies were recorded")),
    )


LAUNCH_FAMILIES = {
    "launch_latency": "call's start to GPU start, for kernels launched into an idle stream",
    "launch_delay": "call's start to GPU start, for all kernels: mostly backlog",
    "ready_wait": "GPU start minus the later of the call's start and the end of the stream's earlier work",
    "launch_call": "the launching call's duration, once per call",
}
LAUNCH_METRICS = [
    metric
    for family, meaning in LAUNCH_FAMILIES.items()
    for metric in _distribution(
        family, meaning, "no recorded call launched into an idle stream" if family == "launch_latency" else _NO_CALLS
    )
]
_STEP_METRICS = _distribution(
    "step_time",
    "from the end of one step's GPU work to the end of the next one's, over all of a process's GPUs",
    "the trace has no steps: name their ranges with --steps, or try --steps auto",
    none_is_unknown=True,
)
_OTHER_METRICS = [
    _sum("kernel_count", "compute and communication kernels"),
    _sum("copy_count", "copy records and blit kernels"),
    _sum("memset_count", "memsets"),
    _sum("stream_count", "streams that ran an operation", _NO_STREAMS),
    _sum("queue_count", "hardware queues that ran an operation", _NO_QUEUES),
    _sum("span_ns", "first GPU start to last GPU end"),
    Metric(
        "wall_ns",
        "ns",
        "first GPU start to last GPU end over all of a process's GPUs; of a job, the longest process's",
        lambda tally: tally.peaks["wall_ns"],
    ),
    _sum("busy_ns", "time when any operation runs"),
    _difference("idle_ns", "the span less the busy time", whole="span_ns", part="busy_ns"),
    _quotient(
        "busy_share",
        "ratio",
        "the busy time as a share of the span",
        part="busy_ns",
        of="span_ns",
        gaps=(_none("span_ns", "no GPU work was recorded"),),
    ),
    _sum("compute_ns", "time when a compute kernel runs"),
    _sum("copy_ns", "time when a copy runs"),
    _sum("comm_ns", "time when a communication kernel runs"),
    _sum("copy_hidden_ns", "time when a copy and a compute kernel both run"),
    _sum("comm_hidden_ns", "time when a communication and a compute kernel both run"),
    _difference(
        "copy_exposed_ns", "copy time with no compute kernel beside it", whole="copy_ns", part="copy_hidden_ns"
    ),
    _difference(
        "comm_exposed_ns", "communication time with no compute kernel beside it", whole="comm_ns", part="comm_hidden_ns"
    ),
    _quotient(
        "copy_overlap",
        "ratio",
        "the hidden share of copy time",
        part="copy_hidden_ns",
        of="copy_ns",
        gaps=(_NO_COPIES,),
    ),
    _quotient(
        "comm_overlap",
        "ratio",
        "the hidden share of communication time",
        part="comm_hidden_ns",
        of="comm_ns",
        gaps=(_none("comm_ns", "no communication kernels were recorded"),),
    ),
    _directed_overlap("h2d", "host-to-device"),
    _directed_overlap("d2h", "device-to-host"),
    Metric(
        "overlap_efficiency",
        "ratio",
        "hidden copy time as a share of what could be hidden",
        formula=lambda tally: (
            tally.sums["copy_hidden_ns"] / np.minimum(tally.sums["copy_ns"], tally.sums["compute_in_span_ns"]).clip(1)
        ),
        gaps=(_NO_COPIES, _none("compute_in_span_ns", "no compute kernels were recorded")),
    ),
    Metric("peak_kernels", "count", "the most kernels running at once", lambda tally: tally.peaks["peak_kernels"]),
    _quotient(
        "mean_kernels",
        "mean",
        "kernels running at once, while any runs",
        part="every_kernel_ns",
        of="any_kernel_ns",
        gaps=(_none("any_kernel_ns", "no kernels were recorded"),),
    ),
    Metric(
        "peak_streams",
        "count",
        "the most streams active at once",
        lambda tally: tally.peaks["peak_streams"],
        (_NO_STREAMS,),
    ),
    _quotient(
        "mean_streams",
        "mean",
        "streams active at once, while any is",
        part="every_stream_ns",
        of="any_stream_ns",
        gaps=(_NO_STREAMS, _none("any_stream_ns", "no GPU work was recorded")),
    ),
]
_STEP_COUNT = replace(_STEP_METRICS[-1], name="step_count", meaning="steps that launched GPU work")
_STEP_MEAN = replace(
    _STEP_METRICS[0],
    name="step_time_mean_ns",
    meaning="the mean step's time",
    formula=lambda tally: tally.steps.means(tally.rows),
)
METRICS = {
    metric.name: metric for metric in (*_OTHER_METRICS, _STEP_COUNT, _STEP_MEAN, *_STEP_METRICS, *LAUNCH_METRICS)
}


def values(tally: Tally, metrics: Iterable[Metric] = METRICS.values()) -> list[Values]:
    """For each row."""
    columns = {}
    for metric in metrics:
        column = metric.formula(tally).astype(object)
        for applies, _ in metric.gaps:
            column[applies(tally)] = None
        columns[metric.name] = column.tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def null_reasons(tally: Tally) -> list[dict[str, str]]:
    """For each row."""
    reasons: list[dict[str, str]] = [{} for _ in range(tally.rows)]
    for metric in METRICS.values():
        for applies, reason in metric.gaps:
            for row in np.flatnonzero(applies(tally)):
                reasons[row].setdefault(metric.name, reason)
    return reasons
