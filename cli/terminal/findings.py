"""The output of `explain`."""

from hipstream_trace.analysis.explain.results import Explanation, Finding
from hipstream_trace.analysis.model.kernel_names import short_name
from hipstream_trace.analysis.model.units import counted, duration, moment
from hipstream_trace.analysis.render import breakdown_text, sentences, tables
from hipstream_trace.analysis.render.sentences import Remark
from hipstream_trace.cli.console import next_commands, out
from hipstream_trace.cli.terminal import layout

_FINDINGS = 3
_GPUS = 2
_SITES = 3


def show(explanation: Explanation, trace: list[str], timed: list[str], *, everything: bool) -> None:
    """Without `everything`, it fits on one screen. `trace` and `timed` are the words for the next command."""
    cautions = sentences.cautions(explanation.warnings, explanation.source, explanation.run)
    layout.title(explanation)
    layout.remarks(cautions if everything else _first_warning(cautions))
    layout.heading(explanation.verdict)
    if explanation.straggler:
        layout.paragraph(f"The straggler is {sentences.straggler(explanation.straggler)}")
    if explanation.unequal_stage:
        layout.paragraph(f"No rank straggles, but {sentences.unequal_stage(explanation.unequal_stage)}")
    if len({leg.process for leg in explanation.job_path}) > 1:
        layout.paragraph(sentences.job_path(explanation.job_path))
    if everything:
        _all_findings(explanation)
    else:
        top_findings(explanation, _FINDINGS, rest="--all shows", spaced=True)
    _busy_rows(explanation, in_full=everything or len(sentences.by_cause(explanation.findings)) < _FINDINGS)
    notes = [Remark(f"note: {lack}") for lack in explanation.lacks]
    layout.remarks(notes if everything else notes[:1], spaced=everything)
    predictable = any(finding.gain_ns is not None for finding in explanation.findings)
    if everything:
        next_commands(*[["predict", *trace, *timed]] * predictable, ["view", *trace])
    elif explanation.busy_rows and not predictable:
        next_commands(["breakdown", *trace, *timed, "--by", "operator"])
    else:
        next_commands(["predict", *trace, *timed] if predictable else ["explain", *trace, *timed, "--all"])


def top_findings(explanation: Explanation, most: int, *, rest: str, spaced: bool = False) -> None:
    findings = sentences.by_cause(explanation.findings)
    for number, (finding, gpus) in enumerate(findings[:most], 1):
        if spaced:
            out.print()
        _heading(explanation, number, finding, gpus)
        if not (finding.avoidable and finding.sites):
            layout.paragraph(finding.summary, indent=3)
        _sites_and_fix(finding, sites=int(finding.avoidable))
    smaller = [finding.cause for finding, _ in findings[most:]]
    if findings:
        also = f", and {counted(len(smaller), 'more finding')}: {', '.join(smaller)}" * bool(smaller)
        layout.paragraph(f"{rest} the evidence{also}.", "dim")


def _busy_rows(explanation: Explanation, *, in_full: bool) -> None:
    if not in_full and (gaining := [row for row in explanation.busy_rows if row.gain_ns]):
        layout.paragraph(breakdown_text.in_brief(gaining))
    elif in_full and explanation.busy_rows:
        layout.heading("The GPU is busy. These are most worth tuning:")
        for row in explanation.busy_rows:
            layout.paragraph(f"- {breakdown_text.headline(row)} {row.advice or ''}", hanging=2)


def _first_warning(cautions: list[Remark]) -> list[Remark]:
    warnings = [remark for remark in cautions if remark.tone == "warning"]
    more = f" --all shows {counted(len(warnings) - 1, 'more warning')}." * (len(warnings) > 1)
    return [Remark(first.text + more, first.tone) for first in warnings[:1]]


def _all_findings(explanation: Explanation) -> None:
    for number, (finding, gpus) in enumerate(sentences.by_cause(explanation.findings), 1):
        out.print()
        _heading(explanation, number, finding, gpus)
        layout.paragraph(finding.summary, indent=3)
        _sites_and_fix(finding, _SITES)
        _evidence(finding)
    for device in sorted(explanation.devices, key=lambda device: -device.span_ns)[:_GPUS]:
        layout.table(tables.critical_path(device))
        if device.contention:
            layout.remarks([Remark(sentences.whether_overlap_paid(device.contention))], spaced=True)
    if (gpus := len(explanation.devices)) > _GPUS:
        layout.remarks([Remark(f"Those are the {_GPUS} longest of {gpus:,} GPUs; --json has all.")], spaced=True)


def _heading(explanation: Explanation, number: int, finding: Finding, gpus: int) -> None:
    heading = sentences.finding_heading(finding, gpus, name_the_gpu=len(explanation.devices) > 1)
    layout.paragraph(f"{number}. {heading}", "bold yellow" if finding.avoidable else "", hanging=3)


def _sites_and_fix(finding: Finding, sites: int) -> None:
    for site in sentences.top_sites(finding, sites):
        layout.paragraph(f"At {site}", indent=3, hanging=3)
    layout.paragraph(f"{'Fix: ' * finding.avoidable}{finding.remedy} {sentences.about_the_gain(finding)}", indent=3)


def _evidence(finding: Finding) -> None:
    if finding.evidence:
        layout.line(f"     {'worst time':<10} {'started at':>14} {'lasted':>8}", "dim")
    for item in finding.evidence:
        when = f"{moment(item.at_ns):>14} {duration(item.length_ns):>8}"
        layout.line(f"     {item.role.replace('_', ' '):<10} {when}  {short_name(item.name, 34)}", "dim")
