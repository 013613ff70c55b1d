"""The report of `analyze`, `run` and `record`."""

from hipstream_trace.analysis import answers, listings
from hipstream_trace.analysis.explain import UNASKED_LIMIT
from hipstream_trace.analysis.report import Report
from hipstream_trace.analysis.summary import Document
from hipstream_trace.cli.console import next_commands, out
from hipstream_trace.cli.terminal import findings, layout, timeline

_ROWS = 12
_RANKS = 64
_FINDINGS = 3


def show(report: Report) -> None:
    document = report.document
    layout.title(document)
    if document["devices"]:
        layout.paragraph(answers.totals(document))
        out.print()
        layout.pairs(answers.answers(document))
    layout.remarks(answers.cautions(document), spaced=True)
    layout.table(listings.repeats(document))
    if document["devices"]:
        _details(report, answers.slowest_first(document)[0])
    layout.table(listings.timings(document))
    layout.remarks(answers.run_notes(document), spaced=True)


def suggest(report: Report, trace: list[str]) -> None:
    if report.document["devices"]:
        next_commands(["explain", *trace], ["view", *trace])


def _details(report: Report, device: Document) -> None:
    document, several = report.document, len(report.document["devices"]) > 1
    layout.table(listings.ranks(document, _RANKS))
    layout.heading(f"Timeline of {answers.gpu_name(device)}, which has the longest span" if several else "Timeline")
    timeline.show(report.sketches[timeline.size()][device["process"], device["device"]])
    if report.explanation:
        layout.heading(report.explanation["verdict"])
        findings.notes(report.explanation, _FINDINGS)
    else:
        layout.heading(f"Over {UNASKED_LIMIT:,} operations: run `explain` for the reasons.")
    for listing in (listings.launches(document), listings.streams(device, _ROWS), listings.ranges(document, _ROWS)):
        layout.table(listing)
