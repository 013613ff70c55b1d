"""Two traces side by side, and whether the new one is worse."""

from hipstream_trace.analysis.gates.results import ComparedMetric, Comparison, worst
from hipstream_trace.analysis.gates.sides import Side, differences, movers
from hipstream_trace.analysis.gates.verdicts import OVERLAPS, TIMES, Judge, Limits, Verdict
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.selection import NothingSelectedError
from hipstream_trace.analysis.model.units import counted
from hipstream_trace.analysis.results import SCHEMA_VERSION
from hipstream_trace.analysis.traces.trace_set import TraceSet

_MOVERS = 5
_SIMULATED_AND_REAL = "One run is simulated and the other is real, so a difference means nothing."
_PREDICTED = "A prediction proves nothing about the changed program. To judge it anyway: --allow-simulated"


def compare(base_repeats: list[TraceSet], new_repeats: list[TraceSet], limits: Limits) -> Comparison:
    selection, sides = base_repeats[0].selection, []
    for name, repeats in (("BASE", base_repeats), ("NEW", new_repeats)):
        try:
            sides.append(Side(repeats if repeats[1:] else [repeats[0].held_if_single()]))
        except NothingSelectedError as error:
            reason = f"In {name}, {error}"
            return Comparison(SCHEMA_VERSION, "cannot_tell", reason, simulated=False, selection=selection)
    base, new = sides
    refusal, judge = _refusal(base, new, limits), Judge(base, new, limits)
    verdicts = {} if refusal else {name: judge.verdict(name) for name in (*TIMES, *OVERLAPS)}
    rows = [_row(name, base, new, verdicts.get(name, (None, None))) for name in METRICS]
    doubt = refusal or _mismatch(base, new)
    outcome = worst([*(row.outcome for row in rows), "cannot_tell" if doubt else None])
    kernels, ranges = movers(base.kernels, new.kernels), movers(base.ranges, new.ranges)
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
        differences=differences(base, new),
    )


def _row(name: str, base: Side, new: Side, verdict: Verdict) -> ComparedMetric:
    before, after = base.metrics[name], new.metrics[name]
    return ComparedMetric(
        name=name,
        base=before.median if before else None,
        new=after.median if after else None,
        base_spread=before if len(base.repeats) > 1 else None,
        new_spread=after if len(new.repeats) > 1 else None,
        outcome=verdict[0],
        reason=verdict[1],
    )


def _refusal(base: Side, new: Side, limits: Limits) -> str | None:
    """Why no difference between the two means anything."""
    if base.typical.source.predicted or new.typical.source.predicted:
        return None if limits.allow_predicted else _PREDICTED
    if base.typical.source.simulated != new.typical.source.simulated:
        return _SIMULATED_AND_REAL
    before, after = base.ranks(), new.ranks()
    if before and after and None not in before | after and not before & after:
        first, second = (min(rank or 0 for rank in ranks) for ranks in (before, after))
        return f"The sides have different ranks, such as rank {first} in BASE and rank {second} in NEW."
    return None


def _mismatch(base: Side, new: Side) -> str | None:
    """Why the two are not runs of the same job."""
    before, after = base.ranks(), new.ranks()
    if before.total() != after.total():
        return (
            f"BASE ran on {counted(before.total(), 'GPU')} and NEW on {after.total():,}, so they are not the same job."
        )
    if None not in before and None not in after and before != after:
        odd = min(rank or 0 for rank in (before - after) + (after - before))
        return f"The sides have different ranks, such as rank {odd}."
    if bool(base.steps()) != bool(new.steps()):
        return "Only one side has steps, so they may not have done the same amount of work."
    return None
