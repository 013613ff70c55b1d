"""The output of `explain`."""

from hipstream_trace.analysis import answers, listings
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import counted, duration, moment, short_name
from hipstream_trace.cli.console import next_commands, out
from hipstream_trace.cli.terminal import layout

_GPUS = 2


def show(document: Document, trace: list[str]) -> None:
    layout.title(document)
    layout.remarks(answers.cautions(document), spaced=True)
    layout.heading(document["verdict"])
    notes(document, with_evidence=True)
    for device in sorted(document["devices"], key=lambda each: -each["span_ns"])[:_GPUS]:
        layout.table(listings.critical_path(device))
        if paid := answers.contention(device):
            layout.remarks([paid], spaced=True)
    if len(document["devices"]) > _GPUS:
        layout.remarks(
            [f"Those are the {_GPUS} longest of {len(document['devices']):,} GPUs; --json has all."], spaced=True
        )
    layout.remarks([f"note: {lack}" for lack in document["lacks"]], spaced=True)
    next_commands(["view", *trace])


def notes(document: Document, most: int | None = None, *, with_evidence: bool = False) -> None:
    findings = answers.by_cause(document["findings"])
    for number, finding in enumerate(findings[:most], 1):
        if with_evidence:
            out.print()
        heading = answers.finding_heading(finding, len(document["devices"]) > 1)
        layout.paragraph(f"{number}. {heading}", "bold yellow" if finding["avoidable"] else "", hanging=3)
        layout.paragraph(finding["summary"], indent=3)
        layout.paragraph(f"{'Fix: ' if finding['avoidable'] else ''}{finding['remedy']}", indent=3)
        for item in finding["evidence"] if with_evidence else ():
            when = f"{moment(item['at_ns']):>14} for {duration(item['end_ns'] - item['start_ns']):>8}"
            layout.line(f"     {item['role'].replace('_', ' '):<10} {when}  {short_name(item['name'], 34)}", "dim")
    if more := len(findings) - len(findings[:most]):
        layout.paragraph(f"And {counted(more, 'smaller finding')}: see `explain`.", "dim")
