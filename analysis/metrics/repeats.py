"""Repeated runs: their median and spread, and the analysis of the typical one."""

from collections.abc import Callable, Sequence
from statistics import median

from msgspec import structs

from hipstream_trace.analysis.metrics.summary import assemble, summarise, summarise_process, whole_job
from hipstream_trace.analysis.ranks.job import Job
from hipstream_trace.analysis.results import Analysis, Repeats, Spread, Values, amount
from hipstream_trace.analysis.traces.trace_set import TraceSet


def spread_of(values: Sequence[float | None]) -> Spread | None:
    """Unknown if any repeat's value is."""
    known = sorted(value for value in values if value is not None)
    if len(known) < len(values) or not known:
        return None
    middle, outer = median(known), len(known) // 10
    is_whole = isinstance(known[0], int) and middle == int(middle)
    return Spread(median=int(middle) if is_whole else middle, low=known[outer], high=known[-1 - outer])


def spreads(repeats: Sequence[Values]) -> dict[str, Spread | None]:
    return {name: spread_of([metrics[name] for metrics in repeats]) for name in repeats[0]}


def typical(repeats: Sequence[Values]) -> int:
    """The repeat with the median span."""
    return sorted(range(len(repeats)), key=lambda index: amount(repeats[index], "wall_ns"))[(len(repeats) - 1) // 2]


def analyse(repeats: list[TraceSet], confirm: Callable[[TraceSet, Job], Job]) -> Analysis:
    """The analysis of a report, without the rest of it. `confirm` puts a rank that seems late to the test."""
    trace_set, spread = representative(repeats)
    job = whole_job(trace_set, parts := trace_set.measure(summarise_process))
    return structs.replace(
        assemble(trace_set, parts, confirm(trace_set, job) if job.names_a_rank else job), repeats=spread
    )


def representative(repeats: list[TraceSet]) -> tuple[TraceSet, Repeats | None]:
    """Of several repeats the one with the median span, and the spread of them all."""
    if len(repeats) == 1:
        return repeats[0], None
    metrics = [summarise(repeat, brief=True).metrics for repeat in repeats]
    shown = typical(metrics)
    return repeats[shown], Repeats(count=len(repeats), shown=shown + 1, metrics=spreads(metrics))
