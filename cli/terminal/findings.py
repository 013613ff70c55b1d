"""The output of `explain`."""

from hipstream_trace.analysis.explain.results import Explanation
from hipstream_trace.analysis.model.kernel_names import short_name
from hipstream_trace.analysis.model.units import counted, duration, moment
from hipstream_trace.analysis.render import sentences, tables
from hipstream_trace.analysis.render.sentences import Remark
from hipstream_trace.cli.console import next_commands, out
from hipstream_trace.cli.terminal import layout

_GPUS = 2
_SITES = 3


def show(explanation: Explanation, trace: list[str]) -> None:
    layout.title(explanation)
    layout.remarks(sentences.cautions(explanation.warnings, explanation.source, explanation.run), spaced=True)
    layout.heading(explanation.verdict)
    if explanation.straggler:
        layout.paragraph(f"The straggler is {sentences.straggler(explanation.straggler)}")
    notes(explanation, with_evidence=True)
    for device in sorted(explanation.devices, key=lambda device: -device.span_ns)[:_GPUS]:
        layout.table(tables.critical_path(device))
        if device.contention:
            layout.remarks([Remark(sentences.whether_overlap_paid(device.contention))], spaced=True)
    if (gpus := len(explanation.devices)) > _GPUS:
        layout.remarks([Remark(f"Those are the {_GPUS} longest of {gpus:,} GPUs; --json has all.")], spaced=True)
    layout.remarks([Remark(f"note: {lack}") for lack in explanation.lacks], spaced=True)
    predictable = any(finding.gain_ns is not None for finding in explanation.findings)
    next_commands(*[["predict", *trace]] * predictable, ["view", *trace])


def notes(explanation: Explanation, most: int | None = None, *, with_evidence: bool = False) -> None:
    findings = sentences.by_cause(explanation.findings)
    for number, (finding, gpus) in enumerate(findings[:most], 1):
        if with_evidence:
            out.print()
        heading = sentences.finding_heading(finding, gpus, name_the_gpu=len(explanation.devices) > 1)
        layout.paragraph(f"{number}. {heading}", "bold yellow" if finding.avoidable else "", hanging=3)
        layout.paragraph(finding.summary, indent=3)
        for site in sentences.top_sites(finding, _SITES if with_evidence else 1):
            layout.paragraph(f"At {site}", indent=3, hanging=3)
        layout.paragraph(f"{'Fix: ' if finding.avoidable else ''}{finding.remedy}", indent=3)
        if gain := sentences.finding_gain(finding):
            layout.paragraph(gain, "bold", indent=3)
        if with_evidence and finding.evidence:
            layout.line(f"     {'worst time':<10} {'started at':>14} {'lasted':>8}", "dim")
            for item in finding.evidence:
                when = f"{moment(item.at_ns):>14} {duration(item.length_ns):>8}"
                layout.line(f"     {item.role.replace('_', ' '):<10} {when}  {short_name(item.name, 34)}", "dim")
    if more := len(findings) - len(findings[:most]):
        layout.paragraph(f"And {counted(more, 'smaller finding')}: see `explain`.", "dim")
