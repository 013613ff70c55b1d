"""One side of a comparison: what its repeats measure, and how it differs from the other."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from hipstream_trace.analysis.gates import where
from hipstream_trace.analysis.gates.results import ComparedSide, MovedTime
from hipstream_trace.analysis.gates.where import Spent
from hipstream_trace.analysis.metrics import summary
from hipstream_trace.analysis.metrics.breakdown.grouping import By
from hipstream_trace.analysis.metrics.device import kernel_totals
from hipstream_trace.analysis.metrics.repeats import spread_of, spreads, typical
from hipstream_trace.analysis.metrics.tally import Tally
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import undermines
from hipstream_trace.analysis.results import Analysis, Run, Values, amount
from hipstream_trace.analysis.traces.trace_set import TraceSet


@dataclass(frozen=True)
class Part:
    """A GPU, or a whole job, in one repeat."""

    metrics: Values
    sums: Counter[str]
    """What the metrics are made from."""


class Side:
    def __init__(self, trace_sets: list[TraceSet]) -> None:
        self.trace_sets = trace_sets
        self.repeats: list[Analysis] = []
        self.kernels: list[dict[str, int]] = []
        self.spent: list[list[Spent]] = []
        self.gpus: list[list[Part]] = []
        self.processes: list[Process] = []
        """Those with work, of every repeat."""
        for trace_set in trace_sets:
            parts = trace_set.measure(_measure)
            self.repeats.append(summary.assemble(trace_set, [(process, found) for process, (found, *_) in parts]))
            self.spent.append([own for _, (*_, own) in parts])
            self.kernels.append(sum((times for _, (_, times, _) in parts), Counter[str]()))
            self.gpus.append([gpu for _, (found, *_) in parts for gpu in _parts(found)])
            self.processes += [process for process, (found, *_) in parts if found.devices]
        self.ranges = list(map(_spans_of_ranges, self.repeats))
        self.metrics = spreads([repeat.metrics for repeat in self.repeats])
        self._shown = typical([repeat.metrics for repeat in self.repeats])
        self.typical = self.repeats[self._shown]

    def times(self, by: By, *, per_step: bool) -> dict[str, int]:
        return where.times(list(zip(self.repeats, self.spent, strict=True)), by, per_step=per_step)

    def budget(self, *, per_step: bool) -> dict[str, int]:
        return where.budget(self.typical, self.spent[self._shown], per_step=per_step)

    def kinds(self) -> set[str]:
        return {kind.kind for repeat in self.repeats for kind in repeat.step_kinds}

    def tokens_per_step(self) -> float | None:
        kinds = self.typical.step_kinds
        return kinds[0].tokens / kinds[0].count if len(kinds) == 1 and kinds[0].tokens else None

    def ranks(self) -> Counter[int | None]:
        """How many GPUs worked, by rank."""
        return Counter(device.rank for device in self.typical.devices)

    def steps(self) -> float:
        return spread.median if (spread := self.metrics["step_count"]) else 0

    def totals(self) -> list[Part]:
        """By repeat."""
        sums = (sum((gpu.sums for gpu in gpus), Counter[str]()) for gpus in self.gpus)
        return [Part(repeat.metrics, own) for repeat, own in zip(self.repeats, sums, strict=True)]

    def by_gpu(self, metric: str, *, ranked: bool) -> dict[str, list[Part]]:
        """Each GPU over the repeats. Without ranks, nothing matches two runs' GPUs but their standing in the metric."""
        found: dict[str, list[Part]] = defaultdict(list)
        for repeat, gpus in zip(self.repeats, self.gpus, strict=True):
            seen = Counter[int | None]()
            for device, gpu in zip(repeat.devices, gpus, strict=True) if ranked else ():
                seen[device.rank] += 1
                number = f"'s GPU number {seen[device.rank]}" if seen[device.rank] > 1 else ""
                found[f"rank {device.rank}{number}"].append(gpu)
            for place, gpu in enumerate(() if ranked else sorted(gpus, key=lambda gpu: -(gpu.metrics[metric] or 0)), 1):
                found[f"the GPU in place {place}"].append(gpu)
        return found

    def doubts(self, metric: str, ignored: frozenset[str]) -> dict[str, str]:
        return {
            warning.code: warning.message
            for repeat in self.repeats
            for warning in repeat.warnings
            if warning.code not in ignored and undermines(warning.code, metric)
        }

    def describe(self) -> ComparedSide:
        return ComparedSide(
            self.typical.source, self.typical.run, self.typical.warnings, len(self.repeats), len(self.typical.devices)
        )

    @property
    def run(self) -> Run:
        return self.typical.run or Run(backend="")

    def conditions(self, *, with_settings: bool) -> dict[str, object]:
        conditions: dict[str, object] = {
            "GPUs": gpu_models(self.typical),
            "tracer": ", ".join(sorted({process.profiler for process in self.processes})),
            "program": self.run.program,
            "kernel count": str(self.typical.metrics["kernel_count"]),
        }
        return {**conditions, **self.run.parameters, **self.run.environment} if with_settings else conditions


def gpu_models(analysis: Analysis) -> str:
    gpus = Counter(device.name or device.arch or "unnamed" for device in analysis.devices)
    return ", ".join(f"{count} × {name}" for name, count in sorted(gpus.items()))


def differences(base: Side, new: Side) -> list[str]:
    same_program = base.run.program == new.run.program
    before, after = (side.conditions(with_settings=same_program) for side in (base, new))
    if base.typical.source.predicted != new.typical.source.predicted:  # a predicted run's command is `predict`
        del before["program"], after["program"]
    found = [
        printable(f"{key}: {before.get(key) or 'not set'} in BASE, {after.get(key) or 'not set'} in NEW")
        for key in before | after
        if before.get(key) != after.get(key)
    ]
    return found + ["The program's arguments differ"] * (same_program and base.run.command[1:] != new.run.command[1:])


def movers(base: list[dict[str, int]], new: list[dict[str, int]]) -> list[MovedTime]:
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


def _spans_of_ranges(analysis: Analysis) -> dict[str, int]:
    """Steps are left out: once they overlap, each one's span grows though the program became faster."""
    steps = {name for step in analysis.steps for name in (step.name, step.name.rpartition(" ")[0]) if not step.inferred}
    return {row.name: amount(row.metrics, "span_ns") for row in analysis.ranges if row.name not in steps}


def _measure(view: View) -> tuple[summary.ProcessSummary, Counter[str], Spent]:
    work = Operations.selected(view)
    times = Counter({kernel.name: kernel.total_ns for kernel in kernel_totals(work)})
    return summary.summarise_process(view), times, where.spent(work)


def _parts(process: summary.ProcessSummary) -> list[Part]:
    def sums(tally: Tally, row: int) -> Counter[str]:
        return Counter({name: int(values[row]) for name, values in tally.sums.items()})

    return [Part(device.metrics, sums(process.by_gpu, row)) for row, device in enumerate(process.devices)]
