"""The headline and the three answers, in the words that the terminal and the HTML report share."""

import shlex
from collections import Counter, defaultdict
from functools import partial
from heapq import nlargest
from typing import Literal, NamedTuple, TypeAlias

from hipstream_trace.analysis.explain.options import ON_THE_PATH
from hipstream_trace.analysis.explain.results import Contention, ExplainedDevice, Explanation, Finding, PathLeg, Site
from hipstream_trace.analysis.gates.results import Place
from hipstream_trace.analysis.model.kernel_names import short_names
from hipstream_trace.analysis.model.selection import AUTO, Selection
from hipstream_trace.analysis.model.units import counted, duration, moment, percent, printable, process_name
from hipstream_trace.analysis.model.warnings import FAULTS
from hipstream_trace.analysis.readers import READERS_BY_NAME
from hipstream_trace.analysis.results import (
    Analysis,
    Device,
    Run,
    Source,
    Step,
    StepKind,
    Straggler,
    TraceWarning,
    Values,
    amount,
)

Tone: TypeAlias = Literal["plain", "detail", "warning", "simulated", "pass", "fail", "cannot_tell"]
LABELS: dict[Tone | None, str] = {"pass": "PASS", "fail": "FAIL", "cannot_tell": "CANNOT TELL"}
_STEPS_SHOWN = 3
_RANKS_SHOWN = 8
_PATH_SHOWN = 62
_PATH_PARTS = 20
"""A job's path is told in parts that are at least one in so many of it."""
_WHY_LATE = {
    "host_late": "whose host is late",
    "compute": "whose kernels take longer",
    "blocking_copy": "whose copies take longer",
    "implicit_sync": "which stalls in frees and allocations",
    "warm_up": "which is still starting up",
    "profiler_overhead": "which the profiler stalls",
    "unknown": "for a reason that the trace does not show",
}
LAUNCH_LABELS = {
    "launch_latency": "latency, into an idle stream",
    "launch_delay": "delay, with backlog",
    "ready_wait": "wait once ready",
    "launch_call": "the call itself",
}


class Remark(NamedTuple):
    """A line of prose. Each output shows its tone in its own way. A detail belongs to the line before it."""

    text: str
    tone: Tone = "plain"


SIMULATED = Remark("Simulated: these times come from a model, and no GPU ran.", "simulated")
PREDICTED = Remark(
    "Predicted: these times are simulated from a recording, and the changed program never ran.", "simulated"
)


def origin(*sources: Source) -> list[Remark]:
    """The label of times that no GPU produced."""
    labels = {source.label for source in sources}
    return [PREDICTED] if "predicted" in labels else [SIMULATED] if "simulated" in labels else []


def title(result: Analysis | Explanation) -> str:
    run, count = result.run, len(result.devices) - sum(len(gpu.processes) - 1 for gpu in result.shared_gpus)
    subject = run.program if run else "Trace"
    names = {device.name or device.arch for device in result.devices}
    name = next(iter(names)) if len(names) == 1 else None
    gpus = (name or "one GPU") if count == 1 else f"{count} × {name}" if name else f"{count} GPUs"
    reader = READERS_BY_NAME.get(result.source.format or "")
    made_by = reader.label if reader else "several formats" if result.source.format else "nothing recorded"
    made_by = "predicted" if result.source.predicted else made_by
    return printable(f"{printable(subject, 60)}{f' on {gpus}' if count else ''} ({made_by})")


def scope(selection: Selection) -> str:
    """The selection, in the options that make it."""
    given = {
        "steps": selection.steps,
        "skip": selection.skip,
        "kind": selection.kind,
        "process": selection.process,
        "device": selection.device,
        "from": None if selection.from_ns is None else moment(selection.from_ns),
        "to": None if selection.to_ns is None else moment(selection.to_ns),
    }
    return " ".join(
        f"--{name} {shlex.quote(printable(str(value)))}"
        for name, value in (
            *(("range", name) for name in selection.ranges),
            *given.items(),
            *(("comm", pattern) for pattern in selection.comm),
            *(("category", words) for words in selection.categories),
        )
        if value is not None
    )


def totals(analysis: Analysis) -> str:
    metrics, number = analysis.metrics, partial(amount, analysis.metrics)
    work = f"{counted(number('kernel_count'), 'kernel')} and {counted(number('copy_count'), 'copy', 'copies')}"
    lane = "queue" if metrics["stream_count"] is None else "stream"
    busy = f", GPU busy {percent(number('busy_ns') / number('span_ns'))}" if metrics["span_ns"] else ""
    summed = f" summed over {len(analysis.devices)} GPUs" if len(analysis.devices) > 1 else ""
    if analysis.shared_gpus:  # each process's share of a GPU says little of the GPU
        summed, busy = f" summed over {len(analysis.processes)} processes", ""
    wall = f"wall time {duration(metrics['wall_ns'])}; " if summed else ""
    span = f"span {duration(metrics['span_ns'])}{summed}"
    return f"{work} on {counted(number(f'{lane}_count'), lane)}; {wall}{span}{busy}"


def answers(analysis: Analysis) -> list[tuple[str, str]]:
    metrics = analysis.metrics
    rows = [("Result", printable(analysis.run.headline, 500))] if analysis.run and analysis.run.headline else []
    rows += [("Straggler", words)] if (words := _job(analysis)) else []
    rows += [("Shared GPU", shared_gpus(analysis))] if analysis.shared_gpus else []
    kinds = [(f"{kind.kind.title()} steps", _steps_of_kind(kind)) for kind in analysis.step_kinds]
    rows += kinds or ([("Steps", _steps(analysis))] if analysis.steps or analysis.selection.steps else [])
    rows += [("Concurrency", _concurrency(metrics)), ("Copy overlap", _copies(analysis))]
    if metrics["comm_overlap"] is not None:
        rows.append(("Comm overlap", _hidden(metrics, "comm")))
    return [*rows, ("Launch latency", _launch(analysis))]


def _job(analysis: Analysis) -> str:
    if analysis.straggler:
        return straggler(analysis.straggler)
    if analysis.unequal_stage:
        return f"none, but {unequal_stage(analysis.unequal_stage)}"
    if len(analysis.devices) < 2 or not analysis.collectives:
        return ""
    matched = sum(total.total_ns for total in analysis.collectives if total.wait_ns is not None and not total.unmatched)
    if 2 * matched < sum(total.total_ns for total in analysis.collectives):
        return "cannot tell: too few of the collectives could be matched across the ranks"
    if any(warning.code in ("rank_missing", "unreadable_trace_file") for warning in analysis.warnings):
        return "none among the ranks that were read"
    waited = sum(total.waited_ns or 0 for total in analysis.processes)
    if 10 * waited > amount(analysis.metrics, "span_ns"):
        most = max(analysis.processes, key=lambda total: total.caused_ns or 0)
        share = f", {duration(most.caused_ns)} of that for {process_name(most.process, most.rank)}"
        words = f"none stands clear of the others, though the ranks wait {duration(waited)} for each other in all"
        return words + share * (2 * (most.caused_ns or 0) > waited)
    return "none: no rank is clearly later than the others on its own account"


def straggler(found: Straggler) -> str:
    name = gpu_name(found) if found.rank is None else process_name(found.process, found.rank)
    others = ", ".join(found.also_late[:_RANKS_SHOWN]) + (", …" if found.also_late[_RANKS_SHOWN:] else "")
    name = name if found.confidence == "proven" else f"likely {name}"
    return (
        f"{name}, {_WHY_LATE[found.cause]} ({found.cause}). It spends {duration(found.late_ns)} longer outside "
        f"communication than the others, who wait {duration(found.caused_ns)} for it in all."
    ) + (f" About as late: {others}." if others else "")


def unequal_stage(found: Straggler) -> str:
    others = counted(len(found.also_late), "other rank")
    whose = process_name(found.process, found.rank) + f" and {others}" * bool(found.also_late)
    return (
        f"the pipeline's stages are unequal. Stage {found.stage}, with {whose}, needs {duration(found.late_ns)} longer "
        f"than the others ({found.cause})."
    )


def shared_gpus(analysis: Analysis) -> str:
    first, ranks = analysis.shared_gpus[0], {total.process: total.rank for total in analysis.processes}
    names = [process_name(label, ranks.get(label)) for label in first.processes[:_RANKS_SHOWN]]
    names += ["…"] * (len(first.processes) > _RANKS_SHOWN)
    more = f". So are {counted(len(analysis.shared_gpus) - 1, 'more GPU')}." * (len(analysis.shared_gpus) > 1)
    return (
        f"GPU {first.device} is used by {', '.join(names)}, and is busy for {duration(first.busy_ns)} of "
        f"{duration(first.span_ns)} with their work together{more}"
    )


def job_path(legs: list[PathLeg]) -> str:
    """The large parts of a job's critical path, in the order in which they first take much time."""
    by_part: dict[str, Counter[str]] = defaultdict(Counter)
    for leg in legs:
        for part, ns in leg.parts.items():
            by_part[part][process_name(leg.process, leg.rank)] += ns
    large = {part: own for part, own in by_part.items() if _PATH_PARTS * own.total() >= legs[-1].end_ns}

    def onset(part: str) -> tuple[int, int]:
        longest = max(leg.parts.get(part, 0) for leg in legs)
        return next(
            (leg.start_ns, list(leg.parts).index(part)) for leg in legs if 2 * leg.parts.get(part, 0) >= longest
        )

    words = []
    for part in sorted(large, key=onset):
        (name, ns), own = large[part].most_common(1)[0], large[part]
        where = f"on {name}" if 3 * ns >= 2 * own.total() else f"on {len(own):,} ranks"
        words.append(f"{ON_THE_PATH.get(part, part)} {where} ({duration(own.total())})")
    return f"The job's critical path: {', then '.join(words)}."


def _steps(analysis: Analysis) -> str:
    if not analysis.steps:
        if analysis.selection.narrows:
            return "none in this selection"
        if analysis.selection.steps == AUTO:
            return "none: no sequence of launches repeats for much of the program"
        return "none with GPU work"
    times, metrics = [step.time_ns for step in analysis.steps], analysis.metrics
    inferred = ", inferred from the repeating launches" if analysis.steps[0].inferred else ""
    return (
        f"{len(times):,}{inferred}; the median takes {duration(metrics['step_time_p50_ns'])}, "
        f"the fastest {duration(min(times))} and the slowest {duration(max(times))}"
    )


def _steps_of_kind(kind: StepKind) -> str:
    words = f"{kind.count:,} in {duration(kind.time_ns)}"
    if kind.count > 1:
        words += f"; the median takes {duration(kind.step_time_p50_ns)}"
        words += f" and the slowest {duration(kind.step_time_max_ns)}"
    return words + (
        f"; {kind.tokens:,} tokens, {kind.tokens_per_second:,.0f} a second" if kind.tokens_per_second else ""
    )


def notable_steps(analysis: Analysis, trace: list[str]) -> list[Remark]:
    """The slowest of the steps that stand out, each with the command that shows it."""
    notable = [step for step in analysis.steps if step.stands_out]
    decoding = (kind.step_time_p50_ns for kind in analysis.step_kinds if kind.kind == "decode")
    median, remarks = max(next(decoding, amount(analysis.metrics, "step_time_p50_ns")), 1), []
    for step in sorted(nlargest(_STEPS_SHOWN, notable, key=lambda step: step.time_ns), key=lambda step: step.at_ns):
        what = "Warm-up" if step.stands_out == "warm_up" else "Stall"
        times = f"{step.time_ns / median:.1f} times the median"
        words = f"{what}: {printable(step.name, 60)} took {duration(step.time_ns)}, {times}."
        zoom = ["--process", _chosen_by(analysis, step)] if len(analysis.processes) > 1 else []
        zoom += ["--from", moment(step.at_ns), "--to", moment(step.at_ns + step.time_ns + 1000)]
        remarks += [
            Remark(words),
            Remark(printable(shlex.join(["hipstream-trace", "view", *trace, *zoom]), 4000), "detail"),
        ]
    if (more := len(notable) - _STEPS_SHOWN) > 0:
        remarks.append(Remark(f"{counted(more, 'more step stands', 'more steps stand')} out; --json has all."))
    if warm_up := sum(step.stands_out == "warm_up" for step in notable):
        remarks.append(Remark(f"--skip {warm_up + (analysis.selection.skip or 0)} leaves the warm-up out."))
    return remarks


def _chosen_by(analysis: Analysis, step: Step) -> str:
    alone = step.rank is not None and sum(total.rank == step.rank for total in analysis.processes) == 1
    return f"rank{step.rank}" if alone else step.process


def _concurrency(metrics: Values) -> str:
    kernels = counted(amount(metrics, "peak_kernels"), "kernel")
    if metrics["mean_streams"] is None:
        return f"at most {kernels} at once; streams unknown: the trace has no stream ids"
    streams = counted(amount(metrics, "peak_streams"), "stream")
    return f"at most {streams} and {kernels} at once; {metrics['mean_streams']:.2f} streams on average"


def _hidden(metrics: Values, what: str) -> str:
    return f"{percent(metrics[f'{what}_overlap'])} of {duration(metrics[f'{what}_ns'])} hidden behind compute"


def _copies(analysis: Analysis) -> str:
    metrics = analysis.metrics
    if metrics["copy_overlap"] is None:
        return f"n/a: {analysis.null_reasons['copy_overlap']}"
    ways = [f"{way} {percent(share)}" for way in ("h2d", "d2h") if (share := metrics[f"{way}_overlap"]) is not None]
    return _hidden(metrics, "copy") + (f" ({', '.join(ways)})" if ways else "")


def _launch(analysis: Analysis) -> str:
    metrics = analysis.metrics
    by_queue = " (by queue)" if metrics["stream_count"] is None else ""
    if metrics["launch_latency_count"]:
        median, p99 = duration(metrics["launch_latency_p50_ns"]), duration(metrics["launch_latency_p99_ns"])
        return f"{median} median from call to GPU start, p99 {p99}{by_queue}"
    if metrics["launch_call_count"]:
        return (
            f"every kernel queued behind earlier work{by_queue}; "
            f"the median call took {duration(metrics['launch_call_p50_ns'])}, "
            f"and the median wait once ready {duration(metrics['ready_wait_p50_ns'])}"
        )
    return f"n/a: {analysis.null_reasons['launch_delay_p50_ns']}"


def whether_overlap_paid(contention: Contention) -> str:
    if contention.slowdown < 1.02:
        return "Overlap paid: kernels ran no slower beside other work than alone."
    return (
        f"Overlap {'paid' if contention.paid else 'did not pay'}: "
        f"kernels took {contention.slowdown:.2f} times as long beside other work as alone, "
        f"which cost {duration(contention.extra_ns)} against {duration(contention.overlapped_ns)} overlapped."
    )


def by_cause(findings: list[Finding]) -> list[tuple[Finding, int]]:
    """The largest finding of each cause, with the number of GPUs that have it: ranks mostly share their faults.

    The avoidable causes come first, in the order of the figures that their headings give.
    """
    gpus = Counter(finding.cause for finding in findings for _ in finding.processes or [finding.process])
    largest = {finding.cause: finding for finding in reversed(findings)}
    found = [(largest[cause], count) for cause, count in gpus.items()]
    return sorted(found, key=lambda pair: (not pair[0].avoidable, -(_own_gain(pair[0]) or pair[0].lost_ns)))


def _own_gain(finding: Finding) -> int | None:
    """The gain, unless it would make a large finding look small: other causes hide it, or the launches remain."""
    launch_bound = finding.cause == "host_late" and 2 * (finding.gain_ns or 0) < finding.lost_ns
    return None if finding.pays_with or launch_bound else finding.gain_ns


def finding_heading(finding: Finding, gpus: int, *, name_the_gpu: bool) -> str:
    if (gain_ns := _own_gain(finding)) is not None:
        heading = f"{finding.cause}: removing it gains {duration(gain_ns)}"
    else:
        heading = f"{finding.cause}: takes {duration(finding.lost_ns)}, {percent(finding.share_of_span)} of the span"
    remarks = ["not avoidable"] * (not finding.avoidable) + [finding.confidence] * (finding.cause != "unknown")
    if finding.processes and gpus > 1:
        remarks.append(f"on {process_name(finding.process, finding.rank)} and {gpus - 1:,} more")
    elif name_the_gpu:
        remarks.append(f"{gpus:,} GPUs, worst " * (gpus > 1) + f"on {gpu_name(finding)}")
    return f"{heading} ({', '.join(remarks)})"


def about_the_gain(finding: Finding) -> str:
    """What the heading leaves unsaid, if anything."""
    if finding.gain_ns is None:
        return ""
    if finding.pays_with:
        return f"It pays only together with {', '.join(finding.pays_with)}; alone it gains {_little(finding.gain_ns)}."
    if _own_gain(finding) is None:
        return f"Removing only the host's long pauses gains {_little(finding.gain_ns)}."
    if (own := finding.gpu_gain_ns or 0) - finding.gain_ns > own / 10:
        return f"This GPU would gain {duration(own)} if the others kept up."
    return ""


def _little(gain_ns: int) -> str:
    return f"just {duration(gain_ns)}" if gain_ns else "nothing"


def top_sites(finding: Finding, most: int) -> list[str]:
    sites = [site for site in finding.sites[:most] if 20 * site.lost_ns >= finding.sites[0].lost_ns]
    return [_site(site, site.lost_ns / finding.lost_ns) for site in sites]


def _site(site: Site, share: float) -> str:
    call = printable(site.call, 60) + (f" in {printable(site.operator, 70)}" if site.operator else "")
    amount = f"({counted(site.count, 'time')}{f', {share:.0%} of the loss' * (round(share, 2) < 1)})"
    if site.source:
        path, bracket, rest = printable(site.source, 1000).rpartition("(")
        return f"{path if len(path) <= _PATH_SHOWN else '…' + path[-_PATH_SHOWN:]}{bracket}{rest}, {call} {amount}"
    place = [f"in range {printable(site.range, 60)}"] if site.range else []
    around = {side: name for side, name in (("after", site.after), ("before", site.before)) if name}
    place += map(" ".join, zip(around, short_names([*around.values()]), strict=True))
    return f"{', '.join([call, *place])} {amount}"


def gpu_name(on: Device | ExplainedDevice | Finding | Place | Straggler) -> str:
    return f"GPU {on.device} of {process_name(on.process, on.rank)}"


def slowest_first(analysis: Analysis) -> list[Device]:
    """The straggler, and then by span."""
    late = analysis.straggler and (analysis.straggler.process, analysis.straggler.device)
    return sorted(
        analysis.devices, key=lambda gpu: ((gpu.process, gpu.device) != late, -amount(gpu.metrics, "span_ns"))
    )


def run_notes(run: Run | None) -> list[Remark]:
    """What the workload said, and the settings that it ran under."""
    if not run:
        return []
    notes = [f"validation: {run.validation}"] if run.validation else []
    return [Remark(printable(note, 500)) for note in (*notes, *run.notes, *map("=".join, run.environment.items()))]


def cautions(warnings: list[TraceWarning], source: Source, run: Run | None) -> list[Remark]:
    """All that the reader must know before trusting the numbers."""
    remarks = [
        Remark(f"note {warning.code}: {warning.message}")
        if warning.severity == "note"
        else Remark(f"warning {warning.code}: {warning.message} {warning.remedy}", "warning")
        for warning in warnings
        if FAULTS[warning.code].shown
    ]
    said = [run.failure, *run.cautions] if run else []
    remarks += [Remark(f"warning: {printable(words, 1000)}", "warning") for words in said if words]
    if passed := source.passed_over:
        first = f"{', such as' if passed[1:] else ':'} {printable(passed[0].file, 80)}"
        remarks.append(
            Remark(f"note: passed over {counted(len(passed), 'file')}{first}: {printable(passed[0].cause, 120)}.")
        )
    return remarks
