"""Two traces side by side, and whether the new one is worse."""

from collections import Counter
from dataclasses import asdict, dataclass

import numpy as np

from hipstream_trace.analysis import integrity, summary
from hipstream_trace.analysis.assertions.check import worst
from hipstream_trace.analysis.job import Job
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.metrics.device import kernel_times
from hipstream_trace.analysis.metrics.work import Work
from hipstream_trace.analysis.repeats import Spread, spreads, typical
from hipstream_trace.analysis.selection import NothingSelectedError, View
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import percent, printable

_MOVERS = 5
_DEVIATIONS = 3  # median deviations: about two standard ones
_TRACERS = {"kineto": "PyTorch", "cupti": "CUPTI", "sim": "simulation"}
_GATED = ["span_ns", *(name for name, metric in METRICS.items() if metric.unit == "ratio")]


@dataclass(frozen=True)
class Limits:
    span_growth: float = 0.05
    overlap_drop: float = 0.05
    ignored: frozenset[str] = frozenset()


class _Side:
    def __init__(self, jobs: list[Job]) -> None:
        self.repeats: list[Document] = []
        self.kernels: list[Counter[str]] = []
        for job in jobs:
            parts = job.map(_measure)
            self.repeats.append(summary.assemble(job, [(process, found) for process, (found, _) in parts]))
            self.kernels.append(sum((times for _, (_, times) in parts), Counter()))
        self.ranges = [
            {each["name"]: each["metrics"]["span_ns"] for each in repeat["ranges"]} for repeat in self.repeats
        ]
        self.metrics = spreads([repeat["metrics"] for repeat in self.repeats])
        self.typical = self.repeats[typical([repeat["metrics"] for repeat in self.repeats])]

    def doubts(self, metric: str, ignored: frozenset[str]) -> dict[str, str]:
        warnings = (
            warning for repeat in self.repeats for warning in repeat["warnings"] if warning["code"] not in ignored
        )
        return {each["code"]: each["message"] for each in warnings if integrity.undermines(each["code"], metric)}

    def describe(self) -> Document:
        return {key: self.typical[key] for key in ("source", "run", "warnings")} | {"repeats": len(self.repeats)}

    def conditions(self) -> dict[str, object]:
        run = self.typical["run"] or {}
        gpus = Counter(device["name"] or device["arch"] or "unnamed" for device in self.typical["devices"])
        conditions: dict[str, object] = {
            "GPUs": ", ".join(f"{count} × {name}" for name, count in sorted(gpus.items())),
            "tracer": _TRACERS.get(self.typical["source"]["format"], "rocprofv3"),
            "program": run.get("workload") or " ".join(run.get("command", ())),
            "kernel count": self.typical["metrics"]["kernel_count"],
        }
        return conditions | dict(run.get("parameters", {})) | dict(run.get("environment", {}))


def _measure(view: View) -> tuple[summary.ProcessSummary, Counter[str]]:
    times = kernel_times(view, Work.of(view), np.arange(len(view.rows)))
    return summary.summarise_process(view), Counter({name: total for name, (_, total) in times.items()})


def compare(base_jobs: list[Job], new_jobs: list[Job], limits: Limits) -> Document:
    document: Document = {
        "schema_version": summary.SCHEMA_VERSION,
        "outcome": "cannot_tell",
        "reason": None,
        "simulated": False,
    }
    document |= {"selection": base_jobs[0].selection.document(), "base": None, "new": None}
    document |= {"metrics": [], "kernels": [], "ranges": [], "differences": []}
    sides = []
    for name, jobs in (("BASE", base_jobs), ("NEW", new_jobs)):
        try:
            sides.append(_Side(jobs))
        except NothingSelectedError as error:
            return document | {"reason": f"In {name}, {error}"}
    base, new = sides
    simulated = [side.typical["source"]["simulated"] for side in sides]
    mixed = simulated[0] != simulated[1]
    rows = [_row(name, base, new, limits, judged=not mixed) for name in METRICS]
    before, after = base.conditions(), new.conditions()
    if before["program"] != after["program"]:
        before, after = (dict(list(each.items())[:4]) for each in (before, after))
    return document | {
        "outcome": "cannot_tell" if mixed else worst(row["outcome"] for row in rows),
        "reason": "One run is simulated and the other is real, so a difference means nothing." if mixed else None,
        "simulated": any(simulated),
        "base": base.describe(),
        "new": new.describe(),
        "metrics": rows,
        "kernels": _movers([dict(each) for each in base.kernels], [dict(each) for each in new.kernels]),
        "ranges": _movers(base.ranges, new.ranges),
        "differences": [
            printable(f"{key}: {before.get(key) or 'not set'} in BASE, {after.get(key) or 'not set'} in NEW")
            for key in before | after
            if before.get(key) != after.get(key)
        ],
    }


def _row(name: str, base: _Side, new: _Side, limits: Limits, judged: bool) -> Document:
    before, after = base.metrics[name], new.metrics[name]
    outcome, reason = _judge(name, base, new, limits) if judged and name in _GATED else (None, None)
    return {
        "name": name,
        "base": before and before.median,
        "new": after and after.median,
        "base_spread": asdict(before) if before and len(base.repeats) > 1 else None,
        "new_spread": asdict(after) if after and len(new.repeats) > 1 else None,
        "outcome": outcome,
        "reason": reason,
    }


def _judge(name: str, base: _Side, new: _Side, limits: Limits) -> tuple[str | None, str | None]:
    before, after, is_span = base.metrics[name], new.metrics[name], name == "span_ns"
    if not is_span and not before:
        return None, None  # a ratio that was never known cannot have dropped
    outcome, reason = (
        "cannot_tell",
        f"It is unknown in NEW: {new.typical['null_reasons'].get(name, 'a repeat lacks it')}.",
    )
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


def _judge_change(name: str, base: _Side, new: _Side, limits: Limits) -> tuple[str, str]:
    sides = [np.array([repeat["metrics"][name] for repeat in side.repeats]) for side in (base, new)]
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


def _movers(base: list[dict[str, int]], new: list[dict[str, int]]) -> list[Document]:
    """By the median time of each name, which is null on a side that lacks it."""

    def middle(repeats: list[dict[str, int]], name: str) -> int | None:
        spread = Spread.of([each[name] for each in repeats if name in each])
        return round(spread.median) if spread else None

    rows: list[Document] = [
        {"name": name, "base_ns": middle(base, name), "new_ns": middle(new, name)}
        for name in dict.fromkeys(name for each in base + new for name in each)
    ]
    moved = [row | {"change_ns": change} for row in rows if (change := (row["new_ns"] or 0) - (row["base_ns"] or 0))]
    return sorted(moved, key=lambda row: -abs(row["change_ns"]))[:_MOVERS]
