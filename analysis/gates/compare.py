"""Two traces side by side, and whether the new one is worse."""

from dataclasses import replace

from msgspec import structs

from hipstream_trace.analysis.gates.results import ComparedMetric, Comparison, worst
from hipstream_trace.analysis.gates.sides import Side, differences, movers
from hipstream_trace.analysis.gates.verdicts import OVERLAPS, TIMES, Judge, Limits, Verdict
from hipstream_trace.analysis.gates.where import COMPARED_BY, side_by_side
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.inference import STEP_KINDS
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
    if len(base.kinds() | new.kinds()) > 1:
        return _kind_by_kind(base, new, limits)
    refusal, judge = _refusal(base, new, limits), Judge(base, new, limits)
    other_work = _other_tokens(base, new, limits)
    verdicts = {} if refusal or other_work else {name: judge.verdict(name) for name in (*TIMES, *OVERLAPS)}
    rows = [_row(name, base, new, verdicts.get(name, (None, None))) for name in METRICS]
    doubt = refusal or _mismatch(base, new) or other_work
    outcome = worst([*(row.outcome for row in rows), "cannot_tell" if doubt else None])
    kernels, ranges = movers(base.kernels, new.kernels), movers(base.ranges, new.ranges)
    per_step = bool(base.steps() and new.steps())
    categories, operators, shapes = (
        side_by_side(base.times(by, per_step=per_step), new.times(by, per_step=per_step)) for by in COMPARED_BY
    )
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
        per_step=per_step,
        categories=categories,
        operators=operators,
        shapes=shapes,
        time_budget=side_by_side(base.budget(per_step=per_step), new.budget(per_step=per_step)),
    )


def _kind_by_kind(base: Side, new: Side, limits: Limits) -> Comparison:
    """A decode step is never compared with a prefill step, and a total over both depends on their mix."""

    def of_kind(side: Side, kind: str) -> list[TraceSet]:
        return [replace(repeat, selection=repeat.selection.changed(kind=kind)) for repeat in side.trace_sets]

    shared, selection = base.kinds() & new.kinds(), base.trace_sets[0].selection
    if not shared:
        before, after = (" and ".join(sorted(side.kinds())) or "no inference" for side in (base, new))
        reason = f"BASE has {before} steps and NEW has {after} steps, which cannot be compared."
        return Comparison(SCHEMA_VERSION, "cannot_tell", reason, simulated=False, selection=selection)
    kinds = [compare(of_kind(base, kind), of_kind(new, kind), limits) for kind in STEP_KINDS if kind in shared]
    outcome = worst(one.outcome for one in kinds)
    shown = structs.replace(next(one for one in kinds if one.outcome == outcome), kinds=kinds)
    if outcome == "pass" and (alone := base.kinds() ^ new.kinds()):
        reason = f"Only one side has {min(alone)} steps. The other kinds pass; to judge one of them, give --kind."
        return structs.replace(shown, outcome="cannot_tell", reason=reason)
    return shown


def _other_tokens(base: Side, new: Side, limits: Limits) -> str | None:
    before, after = base.tokens_per_step(), new.tokens_per_step()
    if before and after and abs(after / before - 1) > limits.span_growth:
        return f"A step has {before:,.1f} tokens in BASE and {after:,.1f} in NEW, so they did not do the same work."
    return None


def _row(name: str, base: Side, new: Side, verdict: Verdict) -> ComparedMetric:
    before, after = base.metrics[name], new.metrics[name]
    family, is_percentile, _ = name.replace("_max_", "_p").partition("_p")
    counts = [side.metrics.get(f"{family}_count") for side in (base, new) if is_percentile and family != "step_time"]
    return ComparedMetric(
        name=name,
        base=before.median if before else None,
        new=after.median if after else None,
        base_spread=before if len(base.repeats) > 1 else None,
        new_spread=after if len(new.repeats) > 1 else None,
        outcome=verdict[0],
        reason=verdict[1],
        samples=min((int(count.median) for count in counts if count), default=None),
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
