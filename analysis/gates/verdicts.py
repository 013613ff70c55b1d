"""Whether a time or an overlap ratio has become worse."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import TypeAlias

from hipstream_trace.analysis.gates.host_pace import Steadied, steadied
from hipstream_trace.analysis.gates.noise import MOST_REPEATS, Change, judge_change
from hipstream_trace.analysis.gates.results import Outcome, worst
from hipstream_trace.analysis.gates.sides import Part, Side
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.units import duration, percent

TIMES = ("wall_ns", "step_time_mean_ns")
OVERLAPS = [name for name in METRICS if "overlap" in name]
LEAST_WORTH = 0.01
"""Of the span. Overlap that is worth less is not judged."""
_FASTEST_BY_CHANCE = 1 / 3
"""A run that takes less of its BASE's time than this has gained from more than a lucky host."""
_REPEAT = "Repeats would settle it."
Verdict: TypeAlias = tuple[Outcome | None, str | None]
"""No outcome means that it is not judged."""


@dataclass(frozen=True)
class Limits:
    span_growth: float = 0.05
    overlap_drop: float = 0.05
    ignored: frozenset[str] = frozenset()
    allow_predicted: bool = False


@dataclass
class Judge:
    base: Side
    new: Side
    limits: Limits

    def verdict(self, name: str) -> Verdict:
        base, new, is_time = self.base, self.new, name in TIMES
        steps = {repeat.metrics["step_count"] or 0 for side in (base, new) for repeat in side.repeats}
        if name == "wall_ns" and all(steps) and len(steps) > 1:
            return None, f"Not judged: the runs have from {min(steps):,} to {max(steps):,} steps."
        if (name != "wall_ns" and not base.metrics[name]) or (is_time and not new.metrics[name]):
            return None, None  # what was never known cannot have become worse
        doubts_before = base.doubts(name, self.limits.ignored)
        doubts = doubts_before | new.doubts(name, self.limits.ignored)
        outcome, reason = self._time(name, trusted=not doubts) if is_time else self._overlap(name)
        if not doubts or (not outcome and self._is_slight(name, base.totals())):
            return outcome, reason
        code, message = next(iter(doubts.items()))
        # A fault that BASE shares, and no sign of a drop, must not keep the time from being judged.
        if outcome in ("pass", None) and doubts_before and not is_time:
            return None, f"Not judged. {message}"
        reason = reason if outcome else None
        return "cannot_tell", f"{reason or ''} {message} To accept that: --ignore-warning {code}".strip()

    def _time(self, name: str, *, trusted: bool) -> Verdict:
        before, after = ([repeat.metrics[name] or 0 for repeat in side.repeats] for side in (self.base, self.new))
        if not all(before) or not all(after):
            return "cannot_tell", f"{'NEW' if all(before) else 'BASE'} has no GPU work to compare with."
        limit = self.limits.span_growth
        change = judge_change(before, after, limit, relative=True)
        grew = f"It grew by {percent(change.estimate)}" if change.estimate > 0 else "It did not grow"
        words = f"{grew}{_interval(change, '%')}; the limit is {percent(limit)}."
        if not trusted or not self._hosts:
            return _worded(change, words)

        noise = self._noise_ns(name)
        start_up = max(host.start_up_ns for host in self._hosts) / (1 if name == "wall_ns" else self.base.steps())
        whole = min(before[0], before[0] - noise[0] + start_up)
        steady = round((after[0] - noise[1] - (before[0] - noise[0])) / max(whole, 1), 12)
        pace = max((host.pace for host in self._hosts), key=lambda pace: abs(pace - 1))
        host = f"NEW's host is {percent(abs(pace - 1))} {'slower' if pace > 1 else 'faster'} throughout. " * (pace != 1)
        at_one_pace = f"{host}On one steady host it would change by {steady:+.1%}."
        if steady <= limit and change.outcome == "fail":
            pause = max(host.pause_ns for host in self._hosts)
            paused = f"NEW's host paused once for {duration(pause)}. " * (
                pause > limit * (self.base.typical.metrics["wall_ns"] or 0)
            )
            return "cannot_tell", f"{words} That may be the host's noise. {paused}{at_one_pace} {_REPEAT}"
        # The ranks of a job are replayed apart, which is too rough to overrule the measured time.
        if steady > limit and change.outcome == "pass" and len(self._hosts) == 1:
            hidden = after[0] > _FASTEST_BY_CHANCE * before[0]
            return (
                ("fail", f"{words} But the host's noise hides a slowdown. {at_one_pace}") if hidden else ("pass", None)
            )
        return _worded(change, words)

    def _overlap(self, name: str) -> Verdict:
        """A job's total can hide one rank's loss, so each GPU is judged too."""
        total = self._overlap_of(name, self.base.totals(), self.new.totals(), len(self.new.typical.processes))
        if total[0] == "fail" or self.base.ranks().total() == 1:
            return total
        ranked = None not in self.base.ranks() and None not in self.new.ranks()
        before, after = (side.by_gpu(name, ranked=ranked) for side in (self.base, self.new))
        verdicts = dict([total])
        for gpu in (gpu for gpu in before if gpu in after):
            outcome, words = self._overlap_of(name, before[gpu], after[gpu])
            verdicts.setdefault(outcome, f"On {gpu}: {words}")
        return total if (outcome := worst(verdicts)) == "pass" else (outcome, verdicts[outcome])

    def _overlap_of(self, name: str, base: list[Part], new: list[Part], processes: int = 1) -> Verdict:
        before, after = ([-ratio for part in side if (ratio := part.metrics[name]) is not None] for side in (base, new))
        if len(before) < len(base) or (self._is_slight(name, base) and self._is_slight(name, new)):
            return None, None
        verdict: Verdict = (
            "cannot_tell",
            f"It is unknown in NEW: {self.new.typical.null_reasons.get(name, 'a GPU or a repeat lacks it')}.",
        )
        if len(after) == len(new):
            change = judge_change(before, after, self.limits.overlap_drop, relative=False)
            dropped = f"It dropped by {100 * change.estimate:.1f} points" if change.estimate > 0 else "It did not drop"
            words = f"{dropped}{_interval(change, '')}; the limit is {100 * self.limits.overlap_drop:.1f}."
            verdict = _worded(change, words)
        if verdict[0] == "pass":
            return verdict

        same_work = self.base.steps() / self.new.steps() if self.base.steps() and self.new.steps() else 1
        exposed = [
            median(_time_of(name, part.sums) * (1 - (part.metrics[name] or 0)) for part in side) for side in (base, new)
        ]
        lost, least = exposed[1] * same_work - exposed[0], LEAST_WORTH * median(part.sums["span_ns"] for part in base)
        if lost < least:
            return None, f"Not judged: the exposed time grew by under {LEAST_WORTH:.0%} of the span, if at all."
        if verdict[0] == "fail" and self._hosts:
            # What one rank's host loses, the others wait for inside their collectives.
            family = name.partition("_")[0].replace("overlap", "copy")
            moved = [f"{family}_exposed_ns", *["wall_ns"] * (family == "comm" and len(self._hosts) > 1)]
            by_chance = max(noise[1] * same_work - noise[0] for noise in map(self._noise_ns, moved))
            if lost - by_chance * processes < least:
                return "cannot_tell", f"{verdict[1]} On one steady host it would not. {_REPEAT}"
        return verdict

    @staticmethod
    def _is_slight(name: str, parts: list[Part]) -> bool:
        return all(_time_of(name, part.sums) < LEAST_WORTH * part.sums["span_ns"] for part in parts)

    @cached_property
    def _hosts(self) -> list[Steadied]:
        """By process. Only single runs of real hosts need their own evidence."""
        sides = (self.base, self.new)
        if any(len(side.repeats) > 1 or side.typical.source.simulated for side in sides):
            return []
        pairs = zip(self.base.processes, self.new.processes, strict=False)
        return [
            steadied(*(next(side.trace_sets[0].views([process])) for side, process in zip(sides, pair, strict=True)))
            for pair in pairs
        ]

    def _noise_ns(self, name: str) -> list[int]:
        """Of BASE and of NEW. One slow host holds up the whole job."""
        return [max(host.noise_ns[name][side] for host in self._hosts) for side in (0, 1)]


def _time_of(overlap: str, sums: Counter[str]) -> int:
    """The time of which that ratio is a share, or could be."""
    if overlap == "overlap_efficiency":
        return min(sums["copy_ns"], sums["compute_in_span_ns"])
    return sums[overlap.replace("overlap", "ns")] + sums["undirected_ns"] * overlap.startswith(("h2d", "d2h"))


def _interval(change: Change, unit: str) -> str:
    ends = f"{100 * change.low:+.1f}{unit} to {100 * change.high:+.1f}{unit}"
    return f" (with 95% confidence, {ends})" if change.low < change.high else ""


def _worded(change: Change, words: str) -> Verdict:
    if change.outcome != "cannot_tell":
        return change.outcome, words if change.outcome == "fail" else None
    if change.repeats_needed:
        return "cannot_tell", f"{words} About {change.repeats_needed} repeats on each side would settle it."
    return "cannot_tell", f"{words} With this much noise, it would take over {MOST_REPEATS} repeats to settle."
