"""How long a program would take after a change."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import structs

from hipstream_trace.analysis.explain import support, untraced_time
from hipstream_trace.analysis.explain.options import limit_after, paying, worth_making
from hipstream_trace.analysis.explain.premises import blind_spots, premises
from hipstream_trace.analysis.explain.results import Option, Prediction
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.untraced_time import UntracedTime
from hipstream_trace.analysis.explain.what_ifs import arguments, asked_in
from hipstream_trace.analysis.explain.whole_job import replay_together
from hipstream_trace.analysis.graph.assumptions import Scenario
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
    """What a process gives that waits for no other, or else the whole job."""

    time: UntracedTime
    recorded_steps: list[StepTimes]
    baseline_steps: list[StepTimes]
    options: list[tuple[Option, list[StepTimes]]]
    objections: dict[tuple[str, str], str]
    """Why a what-if fits none of its processes, by its field and the topic."""
    cautions: list[str]
    """What may keep a fix from showing."""


@dataclass(frozen=True)
class _Grounds:
    warnings: dict[str, int]
    obstacles: list[str]
    has_work: bool
    lacks_records: bool


def predict(
    trace_set: TraceSet, changes: Changes, known: GivenTime, ignored: frozenset[str] = frozenset()
) -> Prediction:
    """Without a change, it lists those worth making."""
    (trace_set, job), question = with_job(trace_set.of_measured_phases()), _Question(changes, known, ignored)
    asked, notes, scenarios, answers = [changes] if changes.any else None, [], None, []
    if job.is_joined:
        whole = replay_together(trace_set, job, known, _grounds)
        trace_set, job, grounds, notes, scenarios = (
            whole.trace_set,
            whole.job,
            whole.parts,
            whole.notes,
            whole.scenarios,
        )
    else:
        parts = trace_set.map(partial(_predict_process, question, asked))
        grounds, answers = [(process, own) for process, (own, _) in parts], [own for _, (_, own) in parts if own]
    processes, counts = [process for process, _ in grounds], [(process, own.warnings) for process, own in grounds]
    warnings = warnings_of(trace_set, counts, job.warnings, has_work=any(own.has_work for _, own in grounds))
    prediction = Prediction(
        schema_version=SCHEMA_VERSION,
        source=source_of(trace_set, processes),
        run=trace_set.run,
        selection=trace_set.selection,
        changes=changes,
        warnings=warnings,
    )
    if reason := _refusal([own for _, own in grounds], warnings, ignored):
        return structs.replace(prediction, reason=reason)
    if changes.removes(Cause.STRAGGLER) and support.lacks_peers(processes, job):
        return structs.replace(prediction, reason="One rank cannot show a straggler. Trace every rank.")
    answers = [_answer(scenarios, changes, asked)] if scenarios else answers
    _require_a_fit(answers)
    if not changes.any and len(answers) > 1:  # every process must be asked about the same changes
        asked = [option.changes for option, _ in max(answers, key=lambda part: part.time.baseline_ns).options]
        answers = [own for _, (_, own) in trace_set.map(partial(_predict_process, question, asked)) if own]
    missing = ["The work of the calls without a GPU record takes no time."] * any(
        own.lacks_records for _, own in grounds
    )
    return _answered(prediction, answers, notes, missing)


def _answered(prediction: Prediction, answers: list[_Answer], first: list[str], last: list[str]) -> Prediction:
    """The assumptions get those sentences before and after their own."""
    options = [_of_slowest(answers, index) for index in range(len(answers[0].options))]
    time = untraced_time.of_slowest([part.time for part in answers])
    prediction = structs.replace(
        untraced_time.described(prediction, time),
        recorded_step_time_ns=_median_step([steps for part in answers for steps in part.recorded_steps]),
        baseline_step_time_ns=_median_step([steps for part in answers for steps in part.baseline_steps]),
    )
    options = [structs.replace(option, assumptions=option.assumptions + last) for option in options]
    if prediction.changes.any:
        fields = {name: value for name, value in structs.asdict(options[0]).items() if name != "arguments"}
        return structs.replace(prediction, **fields | {"assumptions": first + time.notes + options[0].assumptions})
    options = sorted(paying(options, time.baseline_ns), key=lambda option: option.predicted_ns)
    assumptions = list(dict.fromkeys(words for option in options for words in option.assumptions))
    cautions = max(answers, key=lambda part: part.time.baseline_ns).cautions
    return structs.replace(
        prediction, options=options, assumptions=first + time.notes + (assumptions if options else cautions)
    )


def _grounds(view: View) -> _Grounds:
    if not len(view.rows):
        return _Grounds(view.warnings(), [], has_work=False, lacks_records=False)
    return _Grounds(view.warnings(), support.obstacles(view), True, any(support.missing_records(view).values()))


def _predict_process(question: _Question, asked: list[Changes] | None, view: View) -> tuple[_Grounds, _Answer | None]:
    grounds = _grounds(view)
    if not grounds.has_work or _not_ignored(grounds.obstacles, question.ignored):
        return grounds, None
    return grounds, _answer(Scenarios.of(view, question.known), question.changes, asked)


def _answer(scenarios: Scenarios, given: Changes, asked: list[Changes] | None) -> _Answer:
    asked = worth_making(scenarios, given) if asked is None else asked
    made, cautions = list(map(scenarios.paying_part, asked)), blind_spots(scenarios)
    return _Answer(
        time=untraced_time.of_scenarios(scenarios),
        recorded_steps=scenarios.recorded_times.steps,
        baseline_steps=scenarios.times(Scenario()).steps,
        options=[_option(scenarios, *known) for known in zip(asked, made, scenarios.bounds(made), strict=True)],
        objections=_objections(scenarios, given),
        cautions=cautions,
    )


def _objections(scenarios: Scenarios, given: Changes) -> dict[tuple[str, str], str]:
    found: dict[tuple[str, str], str] | None = None
    for graph in (subject.graph for subject in scenarios.subjects if subject.is_changed):
        own = {
            (name, topic): words
            for name, what_if in asked_in(given).items()
            for topic, words in what_if.objections(graph, given).items()
        }
        if not (found := own if found is None else {key: words for key, words in found.items() if key in own}):
            break
    return found or {}


def _option(
    scenarios: Scenarios, asked: Changes, made: Changes, bounds: tuple[int, int]
) -> tuple[Option, list[StepTimes]]:
    parts = scenarios.path(made).lengths()
    option = Option(
        changes=asked,
        arguments=arguments(asked),
        predicted_ns=scenarios.wall_ns(made),
        low_ns=bounds[0],
        high_ns=bounds[1],
        gain_ns=scenarios.baseline_ns - scenarios.wall_ns(made),
        step_time_ns=None,
        limit=limit_after(scenarios, made, parts),
        assumptions=premises(scenarios, asked),
    )
    return option, scenarios.times(Scenario(made)).steps


def _median_step(of_processes: list[StepTimes]) -> int | None:
    """Each step takes as long as it does in its slowest process, as in `analyze`."""
    key, time = (np.concatenate([getattr(steps, name) for steps in of_processes]) for name in ("key", "time"))
    return typical(StepTimes.of(0 * key, key, time).time, 0) if len(key) else None


def _of_slowest(parts: list[_Answer], index: int) -> Option:
    options = [part.options[index][0] for part in parts]
    slowest = max(options, key=lambda option: option.predicted_ns)
    return structs.replace(
        slowest,
        low_ns=max(option.low_ns for option in options),
        high_ns=max(option.high_ns for option in options),
        gain_ns=max(part.time.baseline_ns for part in parts) - slowest.predicted_ns,
        step_time_ns=_median_step([steps for part in parts for steps in part.options[index][1]]),
    )


def _not_ignored(obstacles: list[str], ignored: frozenset[str]) -> list[str]:
    return [code for code in obstacles if code not in ignored or code in _INDISPENSABLE]


def _refusal(parts: list[_Grounds], warnings: list[TraceWarning], ignored: frozenset[str]) -> str | None:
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
