"""Judging rules. Whatever is in doubt gives `cannot tell`, never a pass."""

from dataclasses import dataclass, replace
from functools import partial

from msgspec.structs import replace as changed

from hipstream_trace.analysis.explain import explanation
from hipstream_trace.analysis.explain.explanation import ProcessExplanation
from hipstream_trace.analysis.explain.results import Finding
from hipstream_trace.analysis.explain.whole_job import MOST_CONFIRMED
from hipstream_trace.analysis.gates.places import places
from hipstream_trace.analysis.gates.results import Check, Doubt, Judgement, Outcome, Place, worst
from hipstream_trace.analysis.gates.rules import Rule
from hipstream_trace.analysis.gates.syntax import parse
from hipstream_trace.analysis.metrics import summary
from hipstream_trace.analysis.metrics.repeats import spread_of, typical
from hipstream_trace.analysis.model.selection import NothingSelectedError, Selection
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import undermines
from hipstream_trace.analysis.ranks.job import Job, with_job
from hipstream_trace.analysis.results import SCHEMA_VERSION, Analysis, TraceWarning, Values
from hipstream_trace.analysis.traces.completeness import job_warnings
from hipstream_trace.analysis.traces.overview import in_order
from hipstream_trace.analysis.traces.trace_set import TraceSet
from hipstream_trace.errors import UsageError

_UNREAL = {
    "simulated": Doubt("The run is simulated, which proves nothing about a GPU.", accepted_by="allow_simulated"),
    "predicted": Doubt(
        "The run is predicted, which proves nothing about a changed program.", accepted_by="allow_simulated"
    ),
}


@dataclass(frozen=True)
class _Unit:
    """What an assertion is required of: the whole trace, or one GPU of one process."""

    process: str | None
    device: int | None
    metrics: Values
    null_reasons: dict[str, str]
    warnings: list[TraceWarning]
    rank: int | None = None


@dataclass(frozen=True)
class _Measured:
    analysis: Analysis
    whole: _Unit
    gpus: list[_Unit]


def check(repeats: list[TraceSet], rules: list[Rule], allow_simulated: bool = False) -> Check:
    if not rules:
        raise UsageError("there is nothing to check. Give an assertion, such as 'copy_overlap >= 60%'.")
    judgements: dict[Rule, list[Judgement]] = {}
    analysis: Analysis | None = None
    findings: list[Finding] | None = None
    for selection in dict.fromkeys(rule.selection for rule in rules):
        mine = [rule for rule in rules if rule.selection == selection]
        selected = [replace(repeat, selection=selection) for repeat in repeats]
        try:
            measured = [_measure(repeat) for repeat in selected]
        except NothingSelectedError as error:
            judgements |= {rule: [_judgement(rule, "cannot_tell", Doubt(str(error)))] for rule in mine}
            continue
        shown = typical([repeat.whole.metrics for repeat in measured])
        analysis = analysis or measured[shown].analysis
        source = measured[0].analysis.source
        unreal = [_UNREAL[source.label]] if source.label and not allow_simulated else []
        judged = {rule: _judge_all(rule, measured, shown, unreal) for rule in mine}
        if any(judgement.outcome == "fail" for of_rule in judged.values() for judgement in of_rule):
            judged, found = _investigate(selected[shown], judged)
            findings = found if findings is None else findings
        judgements |= judged
    results = [judgement for rule in rules for judgement in judgements[rule]]
    analysis = analysis or summary.summarise(replace(repeats[0], selection=Selection()), brief=True)
    return Check(
        schema_version=SCHEMA_VERSION,
        source=analysis.source,
        warnings=analysis.warnings,
        outcome=worst(result.outcome for result in results),
        repeats=len(repeats),
        results=results,
        findings=findings,
    )


def _measure(trace_set: TraceSet) -> _Measured:
    parts = trace_set.measure(partial(summary.summarise_process, brief=True))
    analysis, gpus = summary.assemble(trace_set, parts), []
    of_job = job_warnings(trace_set, [process for process, _ in parts])
    for process, part in parts:
        warnings = in_order(trace_set, part.warnings, of_job, dict.fromkeys(part.warnings, process))
        ran: dict[int | None, tuple[Values, dict[str, str]]] = {
            gpu.device: (gpu.metrics, gpu.null_reasons) for gpu in part.devices
        }
        # A process whose records were lost must not be overlooked. One that merely idled is no unit.
        expected: list[int | None] = [gpu for gpu in process.devices if trace_set.selection.device in (None, gpu)]
        for device in expected or ([None] if not process.devices and part.warnings else []):
            metrics, null_reasons = ran.get(device, ({}, {}))
            gpus.append(_Unit(process.label, device, metrics, null_reasons, warnings, process.rank))
    return _Measured(analysis, _Unit(None, None, analysis.metrics, analysis.null_reasons, analysis.warnings), gpus)


def _judge_all(rule: Rule, repeats: list[_Measured], shown: int, unreal: list[Doubt]) -> list[Judgement]:
    by_repeat = [repeat.gpus if rule.per_gpu and repeat.gpus else [repeat.whole] for repeat in repeats]
    if len({len(units) for units in by_repeat}) > 1:
        return [_judgement(rule, "cannot_tell", Doubt("the repeats do not use the same GPUs"))]
    return [_judge(rule, units, units[shown], unreal) for units in zip(*by_repeat, strict=True)]


def _judge(rule: Rule, repeats: tuple[_Unit, ...], shown: _Unit, unreal: list[Doubt]) -> Judgement:
    name = rule.assertion.metric.name
    spread = spread_of([unit.metrics.get(name) for unit in repeats])
    doubts = [
        Doubt(f"{warning.message} {warning.remedy}", warning.code, warning.count, accepted_by="ignore_warnings")
        for unit in repeats
        for warning in unit.warnings
        if warning.code not in rule.ignored and undermines(warning.code, name)
    ]
    if not spread:
        lacking = next(unit for unit in repeats if unit.metrics.get(name) is None)
        unknown = f"{name} is unknown: {lacking.null_reasons.get(name, 'it ran nothing in the selection')}."
        doubts = [
            Doubt(f"{unknown} {doubts[0].message}", doubts[0].warning, doubts[0].count) if doubts else Doubt(unknown)
        ]
    doubts += unreal
    outcome: Outcome = (
        "cannot_tell" if doubts or not spread else "pass" if rule.assertion.holds(spread.median) else "fail"
    )
    return changed(
        _judgement(rule, outcome, doubts[0] if doubts else None),
        process=shown.process,
        rank=shown.rank,
        device=shown.device,
        value=spread.median if spread else None,
        spread=spread if len(repeats) > 1 else None,
    )


def _judgement(rule: Rule, outcome: Outcome, doubt: Doubt | None) -> Judgement:
    return Judgement(
        assertion=rule.assertion.text,
        metric=rule.assertion.metric.name,
        operator=rule.assertion.operator,
        limit=rule.assertion.limit,
        outcome=outcome,
        reason=doubt.words() if doubt else None,
        doubt=doubt,
        selection=rule.selection,
    )


def _investigate(
    trace_set: TraceSet, judged: dict[Rule, list[Judgement]]
) -> tuple[dict[Rule, list[Judgement]], list[Finding] | None]:
    """Add to each failure where to look, and explain the trace unless it is too large."""
    small = trace_set.largest_stored_process() <= explanation.UNASKED_LIMIT
    failed = {result.assertion for results in judged.values() for result in results if result.outcome == "fail"}
    trace_set, job = with_job(trace_set) if small else (trace_set, Job())
    parts = (trace_set.map if small else trace_set.measure)(partial(_look, failed, small and not job.is_joined))

    def placed(rule: Rule, result: Judgement) -> Judgement:
        candidates = [
            changed(place, process=process.label, rank=process.rank)
            for process, (found, _) in parts
            for place in (found[result.assertion] if result.outcome == "fail" else ())
            if not rule.per_gpu or (process.label, place.device) == (result.process, result.device)
        ]
        return changed(result, where=max(candidates, key=lambda place: place.to_ns - place.from_ns, default=None))

    explained = [(process, found) for process, (_, found) in parts if found]
    findings = explanation.assemble(trace_set, explained, job).findings if len(explained) == len(parts) else None
    if job.is_joined and job.size.operations <= MOST_CONFIRMED:
        findings = explanation.explain_job(trace_set, job).findings
    units = {
        (result.process, result.device) for results in judged.values() for result in results if result.outcome == "fail"
    }
    if findings and (None, None) not in units and not job.is_joined:
        findings = [finding for finding in findings if (finding.process, finding.device) in units]
    return {rule: [placed(rule, result) for result in results] for rule, results in judged.items()}, findings


def _look(texts: set[str], whole: bool, view: View) -> tuple[dict[str, list[Place]], ProcessExplanation | None]:
    small = whole and view.process.operation_count <= explanation.UNASKED_LIMIT
    return {text: places(view, parse(text)) for text in texts}, explanation.explain_process(view) if small else None
