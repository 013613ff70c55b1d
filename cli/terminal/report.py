"""The report of `analyze`, `run` and `record`."""

from hipstream_trace.analysis.explain.explanation import UNASKED_LIMIT
from hipstream_trace.analysis.render import breakdown_text, sentences, tables
from hipstream_trace.analysis.render.report import Report
from hipstream_trace.analysis.results import Device
from hipstream_trace.cli.console import next_commands, out
from hipstream_trace.cli.terminal import findings, layout, timeline

_ROWS = 12
_RANKS = 64
_FINDINGS = 3
_OPERATORS = 8
_CATEGORIES = 6


def show(report: Report, trace: list[str]) -> None:
    analysis = report.analysis
    layout.title(analysis)
    if analysis.devices:
        layout.paragraph(sentences.totals(analysis))
        out.print()
        layout.pairs(sentences.answers(analysis))
    layout.remarks(sentences.cautions(analysis.warnings, analysis.source, analysis.run), spaced=True)
    for words, tone in sentences.notable_steps(analysis, trace):
        layout.line(f"  {words}", "dim") if tone == "detail" else layout.paragraph(words)
    layout.table(tables.repeats(analysis))
    if analysis.devices:
        _details(report, sentences.slowest_first(analysis)[0])
    layout.table(tables.timings(analysis))
    layout.remarks(sentences.run_notes(analysis.run), spaced=True)


def suggest(report: Report, trace: list[str]) -> None:
    if report.analysis.devices:
        next_commands(["explain", *trace], ["view", *trace])


def _details(report: Report, device: Device) -> None:
    analysis, several = report.analysis, len(report.analysis.devices) > 1
    layout.table(tables.ranks(analysis, _RANKS))
    layout.table(tables.collectives(analysis, _ROWS))
    late = analysis.straggler and (analysis.straggler.process, analysis.straggler.device)
    which = "the straggler" if late == (device.process, device.device) else "which has the longest span"
    layout.heading(f"Timeline of {sentences.gpu_name(device)}, {which}" if several else "Timeline")
    timeline.show(report.thumbnails[device.process, device.device])
    if report.explanation:
        phases = report.explanation.selection != analysis.selection
        layout.heading(("In the measured phases: " if phases else "") + report.explanation.verdict)
        findings.top_findings(report.explanation, _FINDINGS, rest="explain --all shows")
    else:
        layout.heading(f"Over {UNASKED_LIMIT:,} operations: run `explain` for the reasons.")
    layout.table(breakdown_text.categories(analysis, _CATEGORIES))
    for listing in (tables.launches(analysis), tables.streams(device, _ROWS), tables.ranges(analysis, _ROWS)):
        layout.table(listing)
    layout.table(tables.operators(analysis, _OPERATORS))
