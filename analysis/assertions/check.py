"""Judging rules. Whatever is in doubt gives `cannot tell`, never a pass."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

from hipstream_trace.analysis import explain, integrity, summary
from hipstream_trace.analysis.assertions.places import Place, places
from hipstream_trace.analysis.assertions.rules import Rule
from hipstream_trace.analysis.assertions.syntax import parse
from hipstream_trace.analysis.job import Job
from hipstream_trace.analysis.repeats import Spread, typical
from hipstream_trace.analysis.selection import NothingSelectedError, Selection, View
from hipstream_trace.analysis.summary import Document
from hipstream_trace.errors import UsageError

Outcome: TypeAlias = Literal["pass", "fail", "cannot_tell"]
_NOTHING_SELECTED = "it ran nothing in the selection"


def worst(outcomes: Iterable[str]) -> Outcome:
    found = set(outcomes)
    return "fail" if "fail" in found else "cannot_tell" if "cannot_tell" in found else "pass"


@dataclass(frozen=True)
class _Unit:
    """What an assertion is required of: the whole trace, or one GPU of one process."""

    process: str | None
    device: int | None
    metrics: Document
    null_reasons: dict[str, str]
    warnings: list[Document]


@dataclass(frozen=True)
class _Measured:
    document: Document
    whole: _Unit
    gpus: list[_Unit]


def check(jobs: list[Job], rules: list[Rule], allow_simulated: bool = False) -> Document:
    """`jobs` are the repeats of one run."""
    if not rules:
        raise UsageError("there is nothing to check. Give an assertion, such as 'copy_overlap >= 60%'.")
    results: list[list[Document]] = [[] for _ in rules]
    seen: Document = {}
    explanation: Document | None = None
    for selection in dict.fromkeys(rule.selection for rule in rules):
        mine = {index: rule for index, rule in enumerate(rules) if rule.selection == selection}
        try:
            repeats = [_measure(replace(job, selection=selection)) for job in jobs]
        except NothingSelectedError as error:
            for index, rule in mine.items():
                results[index] = [_result(rule, "cannot_tell", reason=str(error))]
            continue
        shown = typical([each.whole.metrics for each in repeats])
        seen = seen or repeats[shown].document
        for index, rule in mine.items():
            results[index] = _judge_all(
                rule, repeats, shown, repeats[0].document["source"]["simulated"] and not allow_simulated
            )
        failed = [
            (rule, result) for index, rule in mine.items() for result in results[index] if result["outcome"] == "fail"
        ]
        if failed:
            found = _investigate(replace(jobs[shown], selection=selection), failed)
            explanation = explanation or found
    flat = [result for of_rule in results for result in of_rule]
    seen = seen or summary.summarise(replace(jobs[0], selection=Selection()), brief=True)
    return {key: seen[key] for key in ("schema_version", "source", "warnings")} | {
        "outcome": worst(result["outcome"] for result in flat),
        "repeats": len(jobs),
        "results": flat,
        "findings": explanation["findings"] if explanation else None,
    }


def _measure(job: Job) -> _Measured:
    parts = job.map(partial(summary.summarise_process, brief=True))
    document, gpus = summary.assemble(job, parts), []
    for process, part in parts:
        warnings = summary.warnings(job, [(process, part.warnings)], has_work=True)
        ran = {each["device"]: each for each in part.devices}
        # A rank that should have worked and shows nothing must not be overlooked.
        expected: list[int | None] = [each for each in process.devices if job.selection.device in (None, each)]
        for device in expected or ([None] if not process.devices and (warnings or process.rank is not None) else []):
            found = ran.get(device, {"metrics": {}, "null_reasons": {}})
            gpus.append(_Unit(process.label, device, found["metrics"], found["null_reasons"], warnings))
    return _Measured(
        document, _Unit(None, None, document["metrics"], document["null_reasons"], document["warnings"]), gpus
    )


def _judge_all(rule: Rule, repeats: list[_Measured], shown: int, simulated: bool) -> list[Document]:
    by_repeat = [each.gpus if rule.each and each.gpus else [each.whole] for each in repeats]
    if len({len(units) for units in by_repeat}) > 1:
        return [_result(rule, "cannot_tell", reason="the repeats do not use the same GPUs")]
    return [_judge(rule, units, units[shown], simulated) for units in zip(*by_repeat, strict=True)]


def _judge(rule: Rule, repeats: tuple[_Unit, ...], shown: _Unit, simulated: bool) -> Document:
    name = rule.assertion.metric.name
    spread = Spread.of([unit.metrics.get(name) for unit in repeats])
    doubts = [
        f"{warning['message']} {warning['remedy']} To accept that: --ignore-warning {warning['code']}"
        for unit in repeats
        for warning in unit.warnings
        if warning["code"] not in rule.ignored and integrity.undermines(warning["code"], name)
    ]
    if not spread:
        reason = next(
            unit.null_reasons.get(name, _NOTHING_SELECTED) for unit in repeats if unit.metrics.get(name) is None
        )
        doubts = [
            " ".join([f"{name} is unknown: {reason}.", *(each.partition(" To accept")[0] for each in doubts[:1])])
        ]
    if simulated:
        doubts.append("The run is simulated, which proves nothing about a GPU. To accept that: --allow-simulated")
    outcome: Outcome = (
        "cannot_tell" if doubts or not spread else "pass" if rule.assertion.holds(spread.median) else "fail"
    )
    result = _result(rule, outcome, doubts[0] if doubts else None) | {"process": shown.process, "device": shown.device}
    return result | {
        "value": spread and spread.median,
        "spread": asdict(spread) if spread and len(repeats) > 1 else None,
    }


def _result(rule: Rule, outcome: Outcome, reason: str | None = None) -> Document:
    assertion = rule.assertion
    return {
        **{
            "assertion": assertion.text,
            "metric": assertion.metric.name,
            "operator": assertion.operator,
            "limit": assertion.limit,
        },
        **{
            "outcome": outcome,
            "value": None,
            "spread": None,
            "reason": reason,
            "process": None,
            "device": None,
            "where": None,
        },
        "selection": rule.selection.document(),
    }


def _investigate(job: Job, failed: list[tuple[Rule, Document]]) -> Document | None:
    """Add to each failure where to look, and explain the trace unless it is too large."""
    small = job.largest_stored_process() <= explain.UNASKED_LIMIT
    texts = list(dict.fromkeys(rule.assertion.text for rule, _ in failed))
    parts = job.map(partial(_look, texts, small), whole=small)
    for rule, result in failed:
        candidates = [
            (process.label, place)
            for process, (found, _) in parts
            for place in found[rule.assertion.text]
            if not rule.each or (process.label, place.device) == (result["process"], result["device"])
        ]
        if candidates:
            label, place = max(candidates, key=lambda each: each[1].to_ns - each[1].from_ns)
            result["where"] = asdict(place) | {"process": label}
    explained = [(process, found) for process, (_, found) in parts if found]
    return explain.assemble(job, explained) if len(explained) == len(parts) else None


def _look(
    texts: list[str], whole: bool, view: View
) -> tuple[dict[str, list[Place]], explain.ProcessExplanation | None]:
    small = whole and view.process.operation_count <= explain.UNASKED_LIMIT
    return {text: places(view, parse(text)) for text in texts}, explain.explain_process(view) if small else None
