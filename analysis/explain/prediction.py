"""How long a program would take after a change."""

from dataclasses import dataclass
from functools import partial

import msgspec
import numpy as np

from hipstream_trace.analysis.explain import support, untraced_time
from hipstream_trace.analysis.explain.job_time import Standing, delays
from hipstream_trace.analysis.explain.options import limit_after, paying, worth_making
from hipstream_trace.analysis.explain.premises import blind_spots, premises
from hipstream_trace.analysis.explain.results import Option, PredictedLimit, Prediction
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.untraced_time import UntracedTime
from hipstream_trace.analysis.explain.what_ifs import arguments, asked_in
from hipstream_trace.analysis.graph.typical import typical
from hipstream_trace.analysis.metrics.tally import StepTimes
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.tracer_costs import GivenTime
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.job import with_job
from hipstream_trace.analysis.results import SCHEMA_VERSION, TraceWarning
from hipstream_trace.analysis.traces.overview import source_of, warnings_of
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.errors import UsageError

_INDISPENSABLE = ("calls_not_traced", "no_gpu_work")
"""No flag can make up for the calls, or for the work."""


@dataclass(frozen=True)
class _Question:
    changes: Changes
    known: GivenTime
    ignored: frozenset[str]


@dataclass(frozen=True)
class _Answer:
    """What one process gives, if it can be replayed."""

    time: UntracedTime
    recorded_steps: StepTimes
    baseline_steps: StepTimes
    options: list[tuple[Option, StepTimes]]
    objections: dict[tuple[str, str], str]
    """Why a what-if does not fit this process, by its field and the topic."""
    cautions: list[str]
    """What may keep a fix from showing."""
    straggles: bool


@dataclass(frozen=True)
class _ProcessPrediction:
    warnings: dict[str, int]
    obstacles: list[str]
    has_work: bool = True
    answer: _Answer | None = None


def predict(
    trace_set: TraceSet, changes: Changes, known: GivenTime, ignored: frozenset[str] = frozenset()
) -> Prediction:
    """Without a change, it lists those worth making."""
    (trace_set, job), question = with_job(trace_set.of_measured_phases()), _Question(changes, known, ignored)
    parts = trace_set.map(partial(_predict_process, question, [changes] if changes.any else None))
    counts = [(process, part.warnings) for process, part in parts]
    warnings = warnings_of(trace_set, counts, job.warnings, has_work=any(part.has_work for _, part in parts))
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
    answers = [part.answer for _, part in parts if part.answer]
    _require_a_fit(answers)

    slowest = max(answers, key=lambda part: part.time.baseline_ns)
    if not changes.any and len(answers) > 1:  # every process must be asked about the same changes
        punctual = max(answers, key=lambda part: (not part.straggles, part.time.baseline_ns))
        late = max(answers, key=lambda part: (part.straggles, part.time.baseline_ns))
        asked = list(dict.fromkeys(option.changes for part in (punctual, late) for option, _ in part.options))
        answers = [part.answer for _, part in trace_set.map(partial(_predict_process, question, asked)) if part.answer]
    options = [_of_job(answers, index) for index in range(len(answers[0].options))]
    time = untraced_time.of_job([part.time for part in answers])
    prediction = msgspec.structs.replace(
        untraced_time.described(prediction, time),
        recorded_step_time_ns=_median_step([part.recorded_steps for part in answers]),
        baseline_step_time_ns=_median_step([part.baseline_steps for part in answers]),
    )
    if not changes.any:
        options = sorted(paying(options, time.baseline_ns), key=lambda option: option.predicted_ns)
        assumptions = list(dict.fromkeys(words for option in options for words in option.assumptions))
        assumptions = time.notes + (assumptions if options else slowest.cautions)
        return msgspec.structs.replace(prediction, options=options, assumptions=assumptions)
    fields = {name: value for name, value in msgspec.structs.asdict(options[0]).items() if name != "arguments"}
    return msgspec.structs.replace(prediction, **fields | {"assumptions": time.notes + options[0].assumptions})


def _predict_process(question: _Question, asked: list[Changes] | None, view: View) -> _ProcessPrediction:
    if not len(view.rows):
        return _ProcessPrediction(view.warnings(), [], has_work=False)
    obstacles, given = support.obstacles(view), question.changes
    if _not_ignored(obstacles, question.ignored):
        return _ProcessPrediction(view.warnings(), obstacles)
    scenarios = Scenarios(view, question.known)
    asked = worth_making(scenarios, given) if asked is None else asked
    made = [scenarios.paying_part(scenarios.as_part_of_job(changes)) for changes in asked]
    limits = [limit_after(scenarios, changes) for changes in made]
    answer = _Answer(
        time=untraced_time.of_process(scenarios),
        recorded_steps=scenarios.recorded.step_times(),
        baseline_steps=scenarios.steps(Changes()),
        options=[_option(scenarios, *known) for known in zip(asked, made, limits, scenarios.bounds(made), strict=True)],
        objections={
            (name, topic): words
            for name, what_if in asked_in(given).items()
            for topic, words in what_if.objections(scenarios.graph, given).items()
        },
        cautions=blind_spots(scenarios),
        straggles=scenarios.standing.straggles,
    )
    return _ProcessPrediction(view.warnings(), obstacles, answer=answer)


def _option(
    scenarios: Scenarios, asked: Changes, made: Changes, limit: PredictedLimit, bounds: tuple[int, int]
) -> tuple[Option, StepTimes]:
    option = Option(
        changes=asked,
        arguments=arguments(asked),
        predicted_ns=scenarios.wall_ns(made),
        low_ns=bounds[0],
        high_ns=bounds[1],
        gain_ns=scenarios.baseline_ns - scenarios.wall_ns(made),
        step_time_ns=None,
        limit=limit,
        assumptions=premises(scenarios, asked),
    )
    return option, scenarios.steps(made)


def _median_step(of_processes: list[StepTimes]) -> int | None:
    """Each step takes as long as it does in its slowest process, as in `analyze`."""
    key, time = (np.concatenate([getattr(steps, name) for steps in of_processes]) for name in ("key", "time"))
    return typical(StepTimes.of(0 * key, key, time).time, 0) if len(key) else None


def _of_job(parts: list[_Answer], index: int) -> Option:
    options, steps = [part.options[index][0] for part in parts], [part.options[index][1] for part in parts]
    standings = [Standing(part.time.baseline_ns, part.straggles) for part in parts]
    added = delays(standings, without_straggler=options[0].changes.removes(Cause.STRAGGLER))
    slowest = max(added, key=lambda process: options[process].predicted_ns + added[process])
    predicted_ns = options[slowest].predicted_ns + added[slowest]
    return msgspec.structs.replace(
        options[slowest],
        predicted_ns=predicted_ns,
        low_ns=max(options[process].low_ns + ns for process, ns in added.items()),
        high_ns=max(options[process].high_ns + ns for process, ns in added.items()),
        gain_ns=max(part.time.baseline_ns for part in parts) - predicted_ns,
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


def _require_a_fit(parts: list[_Answer]) -> None:
    for topic, words in parts[0].objections.items():
        if all(topic in part.objections for part in parts):
            raise UsageError(words)
