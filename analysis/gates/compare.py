"""Two traces side by side, and whether the new one is worse."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.gates.results import ComparedMetric, ComparedSide, Comparison, MovedTime, Outcome, worst
from hipstream_trace.analysis.metrics import summary
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.metrics.device import kernel_totals
from hipstream_trace.analysis.metrics.repeats import spread_of, spreads, typical
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.selection import NothingSelectedError
from hipstream_trace.analysis.model.units import counted, percent, printable
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import undermines
from hipstream_trace.analysis.ranks.trace_set import TraceSet
from hipstream_trace.analysis.results import SCHEMA_VERSION, Analysis, Run, amount

_MOVERS = 5
_SIMULATED_AND_REAL = "One run is simulated and the other is real, so a difference means nothing."
_PREDICTED = "A prediction proves nothing about the changed program. To judge it anyway: --allow-simulated"
_DEVIATIONS = 3  # median deviations: about two standard ones
_TIMES = ("wall_ns", "step_time_p50_ns")
_OVERLAPS = [name for name in METRICS if "overlap" in name]


@dataclass(frozen=True)
class Limits:
    span_growth: float = 0.05
    overlap_drop: float = 0.05
    ignored: frozenset[str] = frozenset()
    allow_predicted: bool = False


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

    def ranks(self) -> Counter[int | None]:
        """How many GPUs worked, by rank."""
        rank = {total.process: total.rank for total in self.typical.processes}
        return Counter(rank[device.process] for device in self.typical.devices)

    def values(self, name: str) -> list[float | None]:
        return [repeat.metrics[name] for repeat in self.repeats]

    def by_gpu(self, name: str, *, ranked: bool) -> dict[str, list[float | None]]:
        """Each GPU's values over the repeats. Without ranks, nothing matches two runs' GPUs but their standing."""
        found: dict[str, list[float | None]] = defaultdict(list)
        for repeat in self.repeats:
            rank, seen = {total.process: total.rank for total in repeat.processes}, Counter[int | None]()
            by_value = sorted(repeat.devices, key=lambda device: -(device.metrics[name] or 0))
            for place, device in enumerate(repeat.devices if ranked else by_value, 1):
                seen[own := rank[device.process]] += 1
                label = f"rank {own}" + (f"'s GPU number {seen[own]}" if seen[own] > 1 else "")
                found[label if ranked else f"the GPU in place {place}"].append(device.metrics[name])
        return found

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
            "kernel count": str(self.typical.metrics["kernel_count"]),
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
    refusal = None
    if base.typical.source.predicted or new.typical.source.predicted:
        refusal = None if limits.allow_predicted else _PREDICTED
    elif base.typical.source.simulated != new.typical.source.simulated:
        refusal = _SIMULATED_AND_REAL
    rows = [_row(name, base, new, limits, judged=not refusal) for name in METRICS]
    doubt = refusal or _mismatch(base, new)
    outcome = worst([*(row.outcome for row in rows), "cannot_tell" if doubt else None])
    kernels, ranges = _movers(base.kernels, new.kernels), _movers(base.ranges, new.ranges)
    return Comparison(
        schema_version=SCHEMA_VERSION,
        outcome=outcome,
        reason=doubt if outcome == "cannot_tell" else None,
        simulated=base.typical.source.simulated or new.typical.source.simulated,
        selection=selection,
        base=base.describe(),
        new=new.describe(),
        metrics=rows,
        kernels=kernels[:_MOVERS],
        ranges=ranges[:_MOVERS],
        kernels_moved=len(kernels),
        ranges_moved=len(ranges),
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
    outcome, reason = _judge(name, base, new, limits) if judged and name in (*_TIMES, *_OVERLAPS) else (None, None)
    if judged and name == "span_ns" and base.ranks().total() == new.ranks().total() == 1:
        outcome = _judge("wall_ns", base, new, limits)[0]  # the same time, under the name that scripts know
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
    before, after, is_time = base.metrics[name], new.metrics[name], name in _TIMES
    steps = [side.metrics["step_count"] for side in (base, new)]
    if name == "wall_ns" and steps[0] and steps[1] and steps[0].median != steps[1].median:
        return None, f"Not judged: BASE has {steps[0].median:,} steps, and NEW has {steps[1].median:,}."
    if (name != "wall_ns" and not before) or (name == "step_time_p50_ns" and not after):
        return None, None  # what was never known cannot have become worse
    outcome: Outcome = "cannot_tell"
    reason = f"It is unknown in NEW: {new.typical.null_reasons.get(name, 'a repeat lacks it')}."
    if is_time and not (before and before.median):
        reason = "BASE has no GPU work to compare with."
    if before and after and (before.median or not is_time):
        outcome, reason = _judge_change(base.values(name), new.values(name), limits, is_time=is_time)
        if outcome == "pass" and not is_time and base.ranks().total() > 1:
            outcome, reason = _judge_each_gpu(name, base, new, limits) or (outcome, reason)
    doubts_before = base.doubts(name, limits.ignored)
    if doubts := doubts_before | new.doubts(name, limits.ignored):
        code, message = next(iter(doubts.items()))
        # A fault that BASE shares, and no sign of a drop, must not keep the time from being judged.
        if outcome == "pass" and doubts_before and not is_time:
            return None, f"Not judged. {message}"
        return "cannot_tell", f"{reason} {message} To accept that: --ignore-warning {code}".strip()
    return outcome, reason or None


def _judge_change(
    base: list[float | None], new: list[float | None], limits: Limits, *, is_time: bool
) -> tuple[Outcome, str]:
    # Signed so that more is worse.
    before, after = (np.array(values, np.float64) * (1 if is_time else -1) for values in (base, new))
    limit = limits.span_growth if is_time else limits.overlap_drop

    def change(earlier: float, later: float) -> float:
        return round(later / max(earlier, 1) - 1 if is_time else later - earlier, 12)

    middle = float(np.median(before))
    typical_change, worse = change(middle, float(np.median(after))), float(np.median(after)) - middle
    if typical_change <= limit:
        return "pass", ""
    words = f"It grew by {percent(typical_change)}; the limit is {percent(limit)}."
    if not is_time:
        words = f"It dropped by {100 * typical_change:.1f} points; the limit is {100 * limit:.1f}."
    # NEW's own noise excuses nothing: a program that has become erratic has become worse.
    noise = spread_of(base)
    if change(before.max(), after.min()) > limit or not noise or worse > noise.high - noise.low:
        return "fail", words
    # One outlier widens the spread, but not the median deviation.
    if worse <= _DEVIATIONS * np.median(abs(before - middle)):
        return "pass", f"{words} That is within the noise of BASE's repeats."
    return "cannot_tell", f"{words} Only an outlier among BASE's repeats could excuse that: use more repeats."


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
    return sorted(moved, key=lambda row: -abs(row.change_ns))


def _judge_each_gpu(name: str, base: _Side, new: _Side, limits: Limits) -> tuple[Outcome, str] | None:
    """The worst GPU's verdict, unless all pass: a job's total can hide one rank's loss."""
    ranked = None not in base.ranks() and None not in new.ranks()
    before, after = (side.by_gpu(name, ranked=ranked) for side in (base, new))
    verdicts: dict[Outcome, str] = {}
    for gpu in (gpu for gpu in before if gpu in after and None not in before[gpu]):
        outcome: Outcome = "cannot_tell"
        words = "It is unknown in NEW."
        if None not in after[gpu]:
            outcome, words = _judge_change(before[gpu], after[gpu], limits, is_time=False)
        verdicts.setdefault(outcome, f"On {gpu}: {words}")
    return None if (outcome := worst(verdicts)) == "pass" else (outcome, verdicts[outcome])


def _mismatch(base: _Side, new: _Side) -> str | None:
    """Why the two are not runs of the same job."""
    before, after = base.ranks(), new.ranks()
    if before.total() != after.total():
        return (
            f"BASE ran on {counted(before.total(), 'GPU')} and NEW on {after.total():,}, so they are not the same job."
        )
    if None not in before and None not in after and before != after:
        odd = min(rank or 0 for rank in (before - after) + (after - before))
        return f"The sides have different ranks, such as rank {odd}."
    if bool(base.metrics["step_count"]) != bool(new.metrics["step_count"]):
        return "Only one side has steps, so they may not have done the same amount of work."
    return None
