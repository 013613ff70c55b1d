"""A check's result as plain text, as JUnit XML and as Markdown."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from hipstream_trace.analysis import answers
from hipstream_trace.analysis.explain import UNASKED_LIMIT
from hipstream_trace.analysis.metrics.catalog import METRICS
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import counted, duration, moment, printable, shown

LABELS = {"pass": "PASS", "fail": "FAIL", "cannot_tell": "CANNOT TELL"}
_FINDINGS_SHOWN = 3


def subject(result: Document) -> str:
    scope = answers.scope(result)
    gpu = "" if result["device"] is None else f", GPU {result['device']}"
    unit = "" if result["process"] is None else f" on process {printable(result['process'])}{gpu}"
    return f"{printable(result['assertion'])}{f' [{scope}]' if scope else ''}{unit}"


def measured(result: Document) -> str:
    unit, value, spread = METRICS[result["metric"]].unit, result["value"], result["spread"]
    words = shown(value, unit)
    if value is not None and value != result["limit"] and words == shown(result["limit"], unit):
        words = (
            f"{value:,} ns" if unit == "ns" else f"{value:.6%}" if unit == "ratio" else f"{value:.6f}"
        )  # rounding hid it
    return f"median {words}, from {shown(spread['low'], unit)} to {shown(spread['high'], unit)}" if spread else words


def detail(result: Document) -> str:
    if where := result["where"]:
        return (
            f"Look at {where['what']}, {duration(where['to_ns'] - where['from_ns'])} on {answers.gpu_name(where)}: "
            f"--from {moment(max(where['from_ns'], 0))} --to {moment(max(where['to_ns'], 0) + 1000)}"
        )
    return printable(result["reason"] or "", 1000)


def tally(document: Document) -> str:
    counts = Counter(result["outcome"] for result in document["results"])
    words = {"pass": "passed", "fail": "failed", "cannot_tell": "could not be told"}
    line = ", ".join(f"{counts[outcome]} {word}" for outcome, word in words.items() if counts[outcome])
    line += f", over {counted(document['repeats'], 'repeat')}" if document["repeats"] > 1 else ""
    return line + (" (simulated)." if document["source"]["simulated"] else ".")


def reasons(document: Document) -> list[str]:
    """Why it failed, as far as the trace tells."""
    if document["outcome"] != "fail":
        return []
    if document["findings"] is None:
        return [f"Over {UNASKED_LIMIT:,} operations: run `hipstream-trace explain` for the reasons."]
    several = len({(each["process"], each["device"]) for each in document["findings"]}) > 1
    return [
        f"{answers.finding_heading(each, several)}. {each['summary']} {each['remedy']}"
        for each in answers.by_cause(document["findings"])[:_FINDINGS_SHOWN]
    ]


def as_text(document: Document) -> str:
    lines = []
    for result in document["results"]:
        value = "" if result["value"] is None else f": measured {measured(result)}"
        lines.append(f"{LABELS[result['outcome']]}  {subject(result)}{value}")
        lines += [f"      {words}" for words in [detail(result)] if words]
    return "\n".join([*lines, *(f"Why: {reason}" for reason in reasons(document)), *_notes(document), tally(document)])


def _notes(document: Document) -> list[str]:
    """The cautions that no result has quoted."""
    quoted = " ".join(result["reason"] or "" for result in document["results"])
    warnings = [each for each in document["warnings"] if each["severity"] != "note" and each["message"] not in quoted]
    return answers.cautions(document | {"run": None, "warnings": warnings})


def as_junit(document: Document) -> str:
    """Cannot tell is an error, not a skip: CI shows a skip as green."""
    counts = Counter(result["outcome"] for result in document["results"])
    root = ElementTree.Element("testsuites")
    name = "hipstream-trace" + (" (simulated)" if document["source"]["simulated"] else "")
    numbers = {"tests": counts.total(), "failures": counts["fail"], "errors": counts["cannot_tell"], "skipped": 0}
    suite = ElementTree.SubElement(root, "testsuite", {"name": name} | {key: str(n) for key, n in numbers.items()})
    for result in document["results"]:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=subject(result))
        message = f"measured {measured(result)}. {detail(result)}".strip()
        if result["outcome"] == "pass":
            ElementTree.SubElement(case, "system-out").text = message
        else:
            element = ElementTree.SubElement(
                case, "failure" if result["outcome"] == "fail" else "error", message=message
            )
            element.text = "\n".join([message, *reasons(document)])
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=False) + "\n"


def as_markdown(document: Document) -> str:
    rows = [(LABELS[each["outcome"]], subject(each), measured(each), detail(each)) for each in document["results"]]
    lines = [f"### hipstream-trace check: {LABELS[document['outcome']]}", "", tally(document), ""]
    lines += markdown_table(("Outcome", "Assertion", "Measured", "Detail"), rows)
    return (
        "\n".join([*lines, "", *(f"- {escaped(reason)}" for reason in reasons(document) + _notes(document))]).rstrip()
        + "\n"
    )


def markdown_table(heads: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *(map(escaped, row) for row in rows))]


def escaped(words: str) -> str:
    words = words.replace("&", "&amp;").replace("<", "&lt;").replace("@", "@&#8203;")  # no tags, and no mentions
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", words)
