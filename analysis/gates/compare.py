"""Two traces side by side, and whether the new one is worse."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.gates.results import ComparedMetric, ComparedSide, Comparison, MovedTime, Outcome, worst
from hipstream_trace.analysis.metrics import summary
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.metrics.device import kernel_totals
from hipstream_trace.analysis.metrics.repeats import spread_of, spreads, typical
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.selection import NothingSelectedError
from hipstream_trace.analysis.model.units import percent, printable
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import undermines
from hipstream_trace.analysis.ranks.trace_set import TraceSet
from hipstream_trace.analysis.results import SCHEMA_VERSION, Analysis, Run, amount

_MOVERS = 5
_DEVIATIONS = 3  # median deviations: about two standard ones
_GATED = ["span_ns", *(name for name, metric in METRICS.items() if metric.unit == "ratio")]


@dataclass(frozen=True)
class Limits:
    span_growth: float = 0.05
    overlap_drop: float = 0.05
    ignored: frozenset[str] = frozenset()


class _Side:
    def __init__(self, repeats: list[TraceSet]) -> None:
        self.repeats: list[Analysis] = []
        self.kernels: list[dict[str, int]] = []
        self.profilers: set[str] = set()
        for trace_set in repeats:
            parts = trace_set.map(_measure)
            self.repeats.append(summary.assemble(trace_set, [(process, found) for process, (found, _) in parts]))
            self.kernels.append(sum((times for _, (_, times) in parts), Counter[str]()))
            self.profilers |= {process.profiler for process, _ in parts}
        self.ranges = [{row.name: amount(row.metrics, "span_ns") for row in repeat.ranges} for repeat in self.repeats]
        self.metrics = spreads([repeat.metrics for repeat in self.repeats])
        self.typical = self.repeats[typical([repeat.metrics for repeat in self.repeats])]

    def doubts(self, metric: str, ignored: frozenset[str]) -> dict[str, str]:
        return {
            warning.code: warning.message
            for repeat in self.repeats
            for warning in repeat.warnings
            if warning.code not in ignored and undermines(warning.code, metric)
        }

    def describe(self) -> ComparedSide:
        return ComparedSide(self.typical.source, self.typical.run, self.typical.warnings, repeats=len(self.repeats))

    def conditions(self, *, with_settings: bool) -> dict[str, object]:
        run = self.typical.run or Run(backend="")
        gpus = Counter(device.name or device.arch or "unnamed" for device in self.typical.devices)
        conditions: dict[str, object] = {
            "GPUs": ", ".join(f"{count} × {name}" for name, count in sorted(gpus.items())),
            "tracer": ", ".join(sorted(self.profilers)),
            "program": run.workload or " ".join(run.command),
            "kernel count": self.typical.metrics["kernel_count"],
        }
        return {**conditions, **run.parameters, **run.environment} if with_settings else conditions


def _measure(view: View) -> tuple[summary.ProcessSummary, Counter[str]]:
    times = Counter({kernel.name: kernel.total_ns for kernel in kernel_totals(Operations.selected(view))})
    return summary.summarise_process(view), times


def compare(base_repeats: list[TraceSet], new_repeats: list[TraceSet], limits: Limits) -> Comparison:
    selection, sides = base_repeats[0].selection, []
    for name, repeats in (("BASE", base_repeats), ("NEW", new_repeats)):
        try:
            sides.append(_Side(repeats))
        except NothingSelectedError as error:
            reason = f"In {name}, {error}"
            return Comparison(SCHEMA_VERSION, "cannot_tell", reason, simulated=False, selection=selection)
    base, new = sides
    mixed = base.typical.source.simulated != new.typical.source.simulated
    rows = [_row(name, base, new, limits, judged=not mixed) for name in METRICS]
    return Comparison(
        schema_version=SCHEMA_VERSION,
        outcome="cannot_tell" if mixed else worst(row.outcome for row in rows),
        reason="One run is simulated and the other is real, so a difference means nothing." if mixed else None,
        simulated=base.typical.source.simulated or mixed,
        selection=selection,
        base=base.describe(),
        new=new.describe(),
        metrics=rows,
        kernels=_movers(base.kernels, new.kernels),
        ranges=_movers(base.ranges, new.ranges),
        differences=_differences(base, new),
    )


def _differences(base: _Side, new: _Side) -> list[str]:
    same_program = len({side.conditions(with_settings=False)["program"] for side in (base, new)}) == 1
    before, after = (side.conditions(with_settings=same_program) for side in (base, new))
    return [
        printable(f"{key}: {before.get(key) or 'not set'} in BASE, {after.get(key) or 'not set'} in NEW")
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _row(name: str, base: _Side, new: _Side, limits: Limits, judged: bool) -> ComparedMetric:
    before, after = base.metrics[name], new.metrics[name]
    outcome, reason = _judge(name, base, new, limits) if judged and name in _GATED else (None, None)
    return ComparedMetric(
        name=name,
        base=before.median if before else None,
        new=after.median if after else None,
        base_spread=before if len(base.repeats) > 1 else None,
        new_spread=after if len(new.repeats) > 1 else None,
        outcome=outcome,
        reason=reason,
    )


def _judge(name: str, base: _Side, new: _Side, limits: Limits) -> tuple[Outcome | None, str | None]:
    before, after, is_span = base.metrics[name], new.metrics[name], name == "span_ns"
    if not is_span and not before:
        return None, None  # a ratio that was never known cannot have dropped
    outcome: Outcome = "cannot_tell"
    reason = f"It is unknown in NEW: {new.typical.null_reasons.get(name, 'a repeat lacks it')}."
    if before and after and (before.median or not is_span):
        outcome, reason = _judge_change(name, base, new, limits)
    doubts_before = base.doubts(name, limits.ignored)
    if doubts := doubts_before | new.doubts(name, limits.ignored):
        code, message = next(iter(doubts.items()))
        # A fault that BASE shares, and no sign of a drop, must not keep the span from being judged.
        if outcome == "pass" and doubts_before and not is_span:
            return None, f"Not judged. {message}"
        return "cannot_tell", f"{reason} {message} To accept that: --ignore-warning {code}".strip()
    return outcome, reason or None


def _judge_change(name: str, base: _Side, new: _Side, limits: Limits) -> tuple[Outcome, str]:
    sides = [np.array([repeat.metrics[name] for repeat in side.repeats]) for side in (base, new)]
    before, after = (float(np.median(values)) for values in sides)
    if name == "span_ns":
        worse, change, limit = after - before, after / before - 1, limits.span_growth
        words = f"It grew by {percent(change)}; the limit is {percent(limit)}."
    else:
        worse, change, limit = before - after, before - after, limits.overlap_drop
        words = f"It dropped by {100 * change:.1f} points; the limit is {100 * limit:.1f}."
    if round(change, 12) <= limit:
        return "pass", ""
    if all(worse > spread.high - spread.low for side in (base, new) if (spread := side.metrics[name])):
        return "fail", words
    # One outlier widens the spread, but not the median deviation.
    if any(worse <= _DEVIATIONS * np.median(abs(values - np.median(values))) for values in sides):
        return "pass", f"{words} That is within the noise of the repeats."
    return "cannot_tell", f"{words} Only an outlier among the repeats could excuse that: use more repeats."


def _movers(base: list[dict[str, int]], new: list[dict[str, int]]) -> list[MovedTime]:
    """By the median time of each name, which is null on a side that lacks it."""

    def middle(repeats: list[dict[str, int]], name: str) -> int | None:
        spread = spread_of([times[name] for times in repeats if name in times])
        return round(spread.median) if spread else None

    moved = []
    for name in dict.fromkeys(name for times in base + new for name in times):
        before, after = middle(base, name), middle(new, name)
        if change := (after or 0) - (before or 0):
            moved.append(MovedTime(name, base_ns=before, new_ns=after, change_ns=change))
    return sorted(moved, key=lambda row: -abs(row.change_ns))[:_MOVERS]
