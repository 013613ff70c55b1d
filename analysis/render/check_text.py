"""A check's result as plain text, as JUnit XML and as Markdown."""

from collections import Counter
from xml.etree import ElementTree

from hipstream_trace.analysis.explain.explanation import UNASKED_LIMIT
from hipstream_trace.analysis.gates.results import Check, Judgement, Outcome
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.model.units import counted, duration, moment, printable, process_name, shown
from hipstream_trace.analysis.render import markdown, sentences
from hipstream_trace.analysis.render.sentences import LABELS, Remark
from hipstream_trace.analysis.render.tables import Listing

_FINDINGS_SHOWN = 3
_ROWS_UNFOLDED, _REMARKS_UNFOLDED = 10, 5


def subject(result: Judgement) -> str:
    scope = sentences.scope(result.selection)
    gpu = "" if result.device is None else f", GPU {result.device}"
    unit = "" if result.process is None else f" on {process_name(result.process, result.rank)}{gpu}"
    return f"{printable(result.assertion)}{f' [{scope}]' if scope else ''}{unit}"


def measured(result: Judgement) -> str:
    unit, value, spread = METRICS[result.metric].unit, result.value, result.spread
    words = shown(value, unit)
    if value is not None and value != result.limit and words == shown(result.limit, unit):
        # Rounding hid the difference.
        words = f"{value:,} ns" if unit == "ns" else f"{value:.6%}" if unit == "ratio" else f"{value:.6f}"
    return f"median {words}, from {shown(spread.low, unit)} to {shown(spread.high, unit)}" if spread else words


def detail(result: Judgement, *, in_python: bool = False) -> str:
    if where := result.where:
        return (
            f"Look at {where.what}, {duration(where.to_ns - where.from_ns)} on {sentences.gpu_name(where)}: "
            f"--from {moment(max(where.from_ns, 0))} --to {moment(max(where.to_ns, 0) + 1000)}"
        )
    return printable(result.doubt.words(in_python=in_python), 1000) if result.doubt else ""


def tally(check: Check) -> str:
    counts = Counter(result.outcome for result in check.results)
    words: dict[Outcome, str] = {"pass": "passed", "fail": "failed", "cannot_tell": "could not be told"}
    line = ", ".join(f"{counts[outcome]} {word}" for outcome, word in words.items() if counts[outcome])
    line += f", over {counted(check.repeats, 'repeat')}" if check.repeats > 1 else ""
    return line + (f" ({check.source.label})." if check.source.label else ".")


def reasons(check: Check) -> list[str]:
    """Why it failed, as far as the trace tells."""
    if check.outcome != "fail":
        return []
    if check.findings is None:
        return [f"Over {UNASKED_LIMIT:,} operations: run `hipstream-trace explain` for the reasons."]
    several = len({(finding.process, finding.device) for finding in check.findings}) > 1
    return [
        f"{sentences.finding_heading(finding, gpus, name_the_gpu=several)}. {finding.summary} {finding.remedy}"
        f" {sentences.about_the_gain(finding)}".rstrip()
        for finding, gpus in sentences.by_cause(check.findings)[:_FINDINGS_SHOWN]
    ]


def as_remarks(check: Check, *, in_python: bool = False) -> list[Remark]:
    remarks = []
    for result in check.results:
        value = "" if result.value is None else f": measured {measured(result)}"
        remarks.append(Remark(f"{LABELS[result.outcome]}  {subject(result)}{value}", result.outcome))
        remarks += [Remark(words, "detail") for words in [detail(result, in_python=in_python)] if words]
    return [*remarks, *(Remark(f"Why: {reason}") for reason in reasons(check)), *_notes(check), Remark(tally(check))]


def _notes(check: Check) -> list[Remark]:
    """The cautions that no result has quoted."""
    quoted = {(result.doubt.warning, result.doubt.count) for result in check.results if result.doubt}
    each = all(result.process is not None for result in check.results)
    warnings = [
        warning
        for warning in check.warnings
        if warning.severity != "note" and (warning.code, warning.count) not in quoted
        if not (each and warning.code == "separate_runs")
    ]
    return sentences.cautions(warnings, check.source, run=None)


def as_junit(check: Check) -> str:
    """Cannot tell is an error, not a skip: CI shows a skip as green."""
    counts = Counter(result.outcome for result in check.results)
    root = ElementTree.Element("testsuites")
    name = "hipstream-trace" + (f" ({check.source.label})" if check.source.label else "")
    numbers = {"tests": counts.total(), "failures": counts["fail"], "errors": counts["cannot_tell"], "skipped": 0}
    suite = ElementTree.SubElement(root, "testsuite", {"name": name} | {key: str(n) for key, n in numbers.items()})
    for result in check.results:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=subject(result))
        message = f"measured {measured(result)}. {detail(result)}".strip()
        if result.outcome == "pass":
            ElementTree.SubElement(case, "system-out").text = message
        else:
            element = ElementTree.SubElement(case, "failure" if result.outcome == "fail" else "error", message=message)
            element.text = "\n".join([message, *reasons(check)])
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=False) + "\n"


def as_markdown(check: Check) -> str:
    """Short enough for a pull request: what did not pass comes first, and the rest is folded."""

    def table(results: list[Judgement]) -> list[str]:
        rows = [(LABELS[result.outcome], subject(result), measured(result), detail(result)) for result in results]
        return markdown.table(Listing(("Outcome", "Assertion", "Measured", "Detail"), rows))

    results = sorted(check.results, key=lambda result: ("fail", "cannot_tell", "pass").index(result.outcome))
    said = markdown.bullets([*reasons(check), *(note.text for note in _notes(check))])
    shown = markdown.joined([tally(check)], table(results[:_ROWS_UNFOLDED]), said[:_REMARKS_UNFOLDED])
    folded = table(results[_ROWS_UNFOLDED:]), said[_REMARKS_UNFOLDED:]
    return markdown.summary(f"check: {LABELS[check.outcome]}", shown, *folded)
