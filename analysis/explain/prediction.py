"""How long a program would take after a change."""

from dataclasses import dataclass, field
from functools import partial

import msgspec
import numpy as np

from hipstream_trace.analysis.explain import support
from hipstream_trace.analysis.explain.job_time import Standing, delays
from hipstream_trace.analysis.explain.options import limit_after, paying, worth_making
from hipstream_trace.analysis.explain.premises import blind_spots, premises
from hipstream_trace.analysis.explain.results import Option, PredictedLimit, Prediction
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.what_ifs import arguments, asked_in
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import with_job
from hipstream_trace.analysis.results import SCHEMA_VERSION, TraceWarning
from hipstream_trace.analysis.traces.overview import source_of, warnings_of
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.errors import UsageError

_INDISPENSABLE = ("calls_not_traced", "no_gpu_work")
"""No flag can make up for the calls, or for the work."""


@dataclass(frozen=True)
class _ProcessPrediction:
    warnings: dict[str, int]
    obstacles: list[str]
    recorded_ns: int = 0
    steps: StepTimes = field(default_factory=StepTimes)
    options: list[tuple[Option, StepTimes]] = field(default_factory=list)
    objections: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why a what-if does not fit this process, by its field and the topic."""
    cautions: list[str] = field(default_factory=list)
    """What may keep a fix from showing."""
    straggles: bool = False


def predict(trace_set: TraceSet, changes: Changes, ignored: frozenset[str] = frozenset()) -> Prediction:
    """Without a change, it lists those worth making."""
    trace_set, job = with_job(trace_set.of_measured_phases())
    parts = trace_set.map(partial(_predict_process, changes, [changes] if changes.any else None, ignored))
    working = [part for _, part in parts if part.recorded_ns]
    counts = [(process, part.warnings) for process, part in parts]
    warnings = warnings_of(trace_set, counts, job.warnings, has_work=bool(working))
    prediction = Prediction(
        schema_version=SCHEMA_VERSION,
        source=source_of(trace_set, [process for process, _ in parts]),
        run=trace_set.run,
        selection=trace_set.selection,
        changes=changes,
        warnings=warnings,
    )
    if reason := _refusal([part for _, part in parts], warnings, ignored):
        return msgspec.structs.replace(prediction, reason=reason)
    if changes.removes(Cause.STRAGGLER) and support.lacks_peers([process for process, _ in parts], job):
        return msgspec.structs.replace(prediction, reason="One rank cannot show a straggler. Trace every rank.")
    _require_a_fit(working)

    slowest = max(working, key=lambda part: part.recorded_ns)
    if not changes.any and len(working) > 1:  # every process must be asked about the same changes
        punctual = max(working, key=lambda part: (not part.straggles, part.recorded_ns))
        late = max(working, key=lambda part: (part.straggles, part.recorded_ns))
        asked = list(dict.fromkeys(option.changes for part in (punctual, late) for option, _ in part.options))
        again = trace_set.map(partial(_predict_process, changes, asked, ignored))
        working = [part for _, part in again if part.recorded_ns]
    options = [_of_job(working, index) for index in range(len(working[0].options))]
    prediction = msgspec.structs.replace(
        prediction,
        recorded_ns=slowest.recorded_ns,
        recorded_step_time_ns=_median_step([part.steps for part in working]),
    )
    if not changes.any:
        options = sorted(paying(options, slowest.recorded_ns), key=lambda option: option.predicted_ns)
        assumptions = list(dict.fromkeys(words for option in options for words in option.assumptions))
        assumptions = assumptions if options else slowest.cautions
        return msgspec.structs.replace(prediction, options=options, assumptions=assumptions)
    fields = {name: value for name, value in msgspec.structs.asdict(options[0]).items() if name != "arguments"}
    return msgspec.structs.replace(prediction, **fields)


def _predict_process(
    given: Changes, asked: list[Changes] | None, ignored: frozenset[str], view: View
) -> _ProcessPrediction:
    if not len(view.rows):
        return _ProcessPrediction(view.warnings(), [])
    obstacles = support.obstacles(view)
    if _not_ignored(obstacles, ignored):
        return _ProcessPrediction(view.warnings(), obstacles, recorded_ns=1)
    scenarios = Scenarios(view)
    asked = worth_making(scenarios, given) if asked is None else asked
    limits = [limit_after(scenarios, scenarios.as_part_of_job(changes)) for changes in asked]
    bounds = scenarios.bounds(list(map(scenarios.as_part_of_job, asked)))
    return _ProcessPrediction(
        warnings=view.warnings(),
        obstacles=obstacles,
        recorded_ns=scenarios.recorded.wall_ns,
        steps=scenarios.recorded.step_times(),
        options=[_option(scenarios, *known) for known in zip(asked, limits, bounds, strict=True)],
        objections={
            (name, topic): words
            for name, what_if in asked_in(given).items()
            for topic, words in what_if.objections(scenarios.graph, given).items()
        },
        cautions=blind_spots(scenarios),
        straggles=scenarios.standing.straggles,
    )


def _option(
    scenarios: Scenarios, asked: Changes, limit: PredictedLimit, bounds: tuple[int, int]
) -> tuple[Option, StepTimes]:
    changes = scenarios.as_part_of_job(asked)
    option = Option(
        changes=asked,
        arguments=arguments(asked),
        predicted_ns=scenarios.wall_ns(changes),
        low_ns=bounds[0],
        high_ns=bounds[1],
        gain_ns=scenarios.recorded.wall_ns - scenarios.wall_ns(changes),
        step_time_ns=None,
        limit=limit,
        assumptions=premises(scenarios, asked),
    )
    return option, scenarios.outcome(changes).steps


def _median_step(of_processes: list[StepTimes]) -> int | None:
    """Each step takes as long as it does in its slowest process, as in `analyze`."""
    key, time = (np.concatenate([getattr(steps, name) for steps in of_processes]) for name in ("key", "time"))
    return typical(StepTimes.of(0 * key, key, time).time, 0) if len(key) else None


def _of_job(parts: list[_ProcessPrediction], index: int) -> Option:
    options, steps = [part.options[index][0] for part in parts], [part.options[index][1] for part in parts]
    standings = [Standing(part.recorded_ns, part.straggles) for part in parts]
    added = delays(standings, without_straggler=options[0].changes.removes(Cause.STRAGGLER))
    slowest = max(added, key=lambda process: options[process].predicted_ns + added[process])
    predicted_ns = options[slowest].predicted_ns + added[slowest]
    return msgspec.structs.replace(
        options[slowest],
        predicted_ns=predicted_ns,
        low_ns=max(options[process].low_ns + ns for process, ns in added.items()),
        high_ns=max(options[process].high_ns + ns for process, ns in added.items()),
        gain_ns=max(part.recorded_ns for part in parts) - predicted_ns,
        step_time_ns=_median_step([steps[process] for process in added]),
    )


def _not_ignored(obstacles: list[str], ignored: frozenset[str]) -> list[str]:
    return [code for code in obstacles if code not in ignored or code in _INDISPENSABLE]


def _refusal(parts: list[_ProcessPrediction], warnings: list[TraceWarning], ignored: frozenset[str]) -> str | None:
    of_job = support.job_obstacles(warnings, (part.warnings for part in parts))
    codes = _not_ignored([*of_job, *(code for part in parts for code in part.obstacles)], ignored)
    if not (found := next((warning for warning in warnings if warning.code in codes), None)):
        return None
    way_out = "" if found.code in _INDISPENSABLE else f" To predict all the same, ignore the warning {found.code}."
    return f"{found.message} {found.remedy}{way_out}"


def _require_a_fit(parts: list[_ProcessPrediction]) -> None:
    for topic, words in parts[0].objections.items():
        if all(topic in part.objections for part in parts):
            raise UsageError(words)
