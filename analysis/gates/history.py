"""Metrics over many runs: adding one, and judging the series."""

import time
from pathlib import Path

import pyarrow as pa

from hipstream_trace.analysis.gates.drift import FEWEST_RUNS, MOST_RUNS, judge_drift
from hipstream_trace.analysis.gates.results import HistoryCheck, Trend, worst
from hipstream_trace.analysis.gates.sides import gpu_models
from hipstream_trace.analysis.gates.verdicts import LEAST_WORTH, Limits
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.metrics.repeats import spreads
from hipstream_trace.analysis.metrics.summary import summarise
from hipstream_trace.analysis.model.units import counted
from hipstream_trace.analysis.model.warnings import FAULTS, undermines
from hipstream_trace.analysis.results import SCHEMA_VERSION, Values, amount
from hipstream_trace.analysis.store.history import Entry, add_entry
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.errors import UsageError, suggestion

_EXPOSED = {"copy_overlap": "copy_exposed_ns", "comm_overlap": "comm_exposed_ns"}


def add(folder: Path, repeats: list[TraceSet], label: str, selection: str) -> Entry:
    analyses = [summarise(repeat, brief=True) for repeat in repeats]
    if len(kinds := [kind.kind for kind in analyses[0].step_kinds]) > 1:
        raise UsageError(f"the trace has {' and '.join(kinds)} steps, whose mix would decide the trend. Give --kind.")
    first, whole = analyses[0], [name for name, metric in METRICS.items() if metric.unit in ("count", "ns")]
    medians: Values = {
        name: None if spread is None else round(spread.median) if name in whole else spread.median
        for name, spread in spreads([analysis.metrics for analysis in analyses]).items()
    }
    ranks = sorted({device.rank for device in first.devices if device.rank is not None})
    warnings = (warning.code for one in analyses for warning in one.warnings if warning.severity != "note")
    entry = Entry(
        label=label,
        added_ns=time.time_ns(),
        program=first.run.program if first.run else None,
        gpus=gpu_models(first),
        ranks=",".join(map(str, ranks)) or None,
        selection=selection,
        origin=first.source.label,
        repeats=len(repeats),
        warnings=list(dict.fromkeys(warnings)),
        metrics=medians,
    )
    add_entry(folder, entry, {name: pa.int64() if name in whole else pa.float64() for name in METRICS})
    return entry


def since(entries: list[Entry], label: str | None) -> list[Entry]:
    labels = [entry.label for entry in entries]
    if label is not None and label not in labels:
        raise UsageError(f"no run has the label '{label}'. {suggestion(label, labels[::-1])}")
    return entries if label is None else entries[labels.index(label) :]


def like_the_latest(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.kind == entries[-1].kind][-MOST_RUNS:]


def check_history(entries: list[Entry], limits: Limits, *, allow_simulated: bool) -> HistoryCheck:
    runs, latest, reason = like_the_latest(entries), entries[-1], None
    if latest.origin and not allow_simulated:
        reason = f"The runs are {latest.origin}, which proves nothing about a GPU. To accept that: --allow-simulated"
    # The mean step does not depend on how many steps were traced.
    timed = "step_time_mean_ns" if latest.metrics.get("step_time_mean_ns") else "wall_ns"
    trends = [] if reason else [_trend(timed, runs, limits)]
    # An overlap ratio that is unknown or in doubt must not keep the time from being judged.
    trends += [_trend(name, runs, limits) for name in _EXPOSED if trends and not _doubt(latest, name, limits)]
    outcome = "cannot_tell" if reason else worst(trend.outcome for trend in trends)
    return HistoryCheck(SCHEMA_VERSION, outcome, reason, latest.label, latest.origin, len(entries), trends)


def _doubt(entry: Entry, metric: str, limits: Limits) -> str | None:
    for code in entry.warnings:
        if code not in limits.ignored and (code not in FAULTS or undermines(code, metric)):
            return f"The latest run has the warning {code}. To accept that: --ignore-warning {code}"
    value = entry.metrics.get(metric)
    return "It is unknown in the latest run." if value is None or not (value or metric in _EXPOSED) else None


def _trend(metric: str, runs: list[Entry], limits: Limits) -> Trend:
    sound, is_time = [run for run in runs if not _doubt(run, metric, limits)], metric not in _EXPOSED
    limit = limits.span_growth if is_time else limits.overlap_drop
    doubt = _doubt(runs[-1], metric, limits)
    if not doubt and len(sound) < FEWEST_RUNS:
        doubt = f"There are only {counted(len(sound), 'sound run')} like the latest, and it takes {FEWEST_RUNS}."
    if doubt:
        return Trend(metric, "cannot_tell" if is_time else None, len(sound), limit, reason=doubt)
    values = [(run.metrics[metric] or 0) * (1 if is_time else -1) for run in sound]
    drift = judge_drift(values, limit, relative=is_time)
    if not is_time and drift.outcome != "pass":
        earlier, latest = sound[(drift.began or 1) - 1].metrics, sound[-1].metrics
        shares = [amount(run, _EXPOSED[metric]) / max(amount(run, "span_ns"), 1) for run in (earlier, latest)]
        if shares[1] - shares[0] < LEAST_WORTH:
            reason = f"Not judged: the exposed time grew by under {LEAST_WORTH:.0%} of the span, if at all."
            return Trend(metric, None, len(sound), limit, reason=reason)
    began = None if drift.began is None else sound[drift.began].label
    return Trend(metric, drift.outcome, len(sound), limit, drift.change if is_time else -drift.change, began)
