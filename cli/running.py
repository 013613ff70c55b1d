"""What `run` and `record` share: record, report and gate."""

import msgspec

from hipstream_trace.analysis.explain.explanation import UNASKED_LIMIT
from hipstream_trace.analysis.gates.check import check
from hipstream_trace.analysis.gates.results import RecordedRun, RecordedRuns, worst
from hipstream_trace.analysis.gates.rules import make_rules
from hipstream_trace.analysis.model.selection import NothingSelectedError
from hipstream_trace.analysis.model.units import path_text
from hipstream_trace.analysis.render import check_text
from hipstream_trace.analysis.render.report import Report, gather
from hipstream_trace.analysis.results import SCHEMA_VERSION
from hipstream_trace.cli import console, outputs
from hipstream_trace.cli.options import STATUS, Gate, Running, Scope, Workers
from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.cli.recording.recorder import default_directory
from hipstream_trace.cli.recording.series import record_series
from hipstream_trace.cli.terminal import layout, report, timeline
from hipstream_trace.errors import RunError


def record_and_report(
    plans: list[Plan], running: Running, gate: Gate, scope: Scope, workers: Workers, *, json: bool
) -> int:
    """The exit status."""
    rules = make_rules(gate.require or (), scope.selection(), gate.each, gate.ignored or ())
    output = running.output or default_directory(plans[0].name if len(plans) == 1 else "all")
    reports, failures = record_series(
        [running.applied_to(plan, quiet=json) for plan in plans],
        output,
        force=running.force,
        thumbnail=timeline.size(),
        pool=workers.pool(),
        notify=console.notice,
    )
    runs: list[RecordedRun] = []
    unmatched = None
    for directory, found in reports.items():
        repeats = scope.open([directory], workers)
        try:
            found = gather(repeats, timeline.size(), UNASKED_LIMIT) if scope.words() else found
        except NothingSelectedError as error:
            unmatched = error  # the whole run is shown instead
        verdict = check(repeats, rules, gate.allow_simulated) if rules else None
        runs.append(
            RecordedRun(**msgspec.structs.asdict(found.analysis), directory=path_text(directory), check=verdict)
        )
        if not json:
            _show(found, runs[-1], [] if unmatched else scope.words(), last=len(runs) == len(reports))
    if json:
        outputs.print_json(runs[0] if len(plans) == 1 else RecordedRuns(SCHEMA_VERSION, runs))
    if failures:
        raise RunError("\n".join([*failures, f"What was recorded is kept in {output}, marked incomplete."]))
    if unmatched and not rules:
        raise unmatched
    return STATUS[worst(run.check.outcome for run in runs if run.check)]


def _show(found: Report, run: RecordedRun, options: list[str], *, last: bool) -> None:
    report.show(found, [run.directory])
    console.out.print()
    layout.line(f"Stored in {run.directory}, with report.html")
    if last:
        report.suggest(found, [run.directory, *options])
    if run.check:
        layout.remarks(check_text.as_remarks(run.check), spaced=True)
    if not last:
        console.out.print()
