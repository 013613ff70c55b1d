"""`run`, `record` and `run all`: record, store, report and gate."""

import time
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from hipstream_trace.analysis import answers
from hipstream_trace.analysis.assertions import render
from hipstream_trace.analysis.assertions.check import check, worst
from hipstream_trace.analysis.assertions.rules import make_rules
from hipstream_trace.analysis.explain import UNASKED_LIMIT
from hipstream_trace.analysis.export import pages
from hipstream_trace.analysis.repeats import Group, open_repeats
from hipstream_trace.analysis.report import Report, gather
from hipstream_trace.analysis.selection import NothingSelectedError
from hipstream_trace.analysis.summary import SCHEMA_VERSION, Document
from hipstream_trace.cli import console
from hipstream_trace.cli.launch import recorder
from hipstream_trace.cli.launch.plan import Plan, seconds
from hipstream_trace.cli.launch.process import Failure
from hipstream_trace.cli.options import STATUS, Gate, Running, Scope, Workers
from hipstream_trace.cli.terminal import layout, report, timeline
from hipstream_trace.errors import RunError


def default_directory(name: str) -> Path:
    stem = f"{name.lstrip('.')}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path("runs", f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(path for path in paths if not path.exists())


def start(
    plan: Plan, running: Running, quiet: bool, directory: Path, workers: Workers, label: str = ""
) -> Failure | None:
    plan = replace(plan, timeout=seconds(running.timeout), repeats=running.repeat, quiet=quiet)
    how = {"sim": "in the simulation", "cuda": "under CUPTI", "hip": "under rocprofv3"}[plan.backend]
    console.notice(f"Running {plan.name}{label} {how}")
    return recorder.record(plan, directory, workers.pool(), console.notice)


@dataclass(frozen=True)
class Series:
    running: Running
    gate: Gate
    scope: Scope
    workers: Workers
    json: bool

    def run(self, plans: list[Plan]) -> int:
        """The exit status. Several plans get a run directory each, inside the output."""
        rules = make_rules(self.gate.require or (), self.scope.selection(), self.gate.each, self.gate.ignored or ())
        output = self.running.output or default_directory(plans[0].name if len(plans) == 1 else "all")
        reports, failures = self._record(plans, output)
        documents: list[Document] = []
        unmatched = None
        for directory, found in reports.items():
            jobs = self.scope.open([directory], self.workers)
            try:
                found = gather(jobs, (timeline.size(),), UNASKED_LIMIT) if self.scope.words() else found
            except NothingSelectedError as error:
                unmatched = error  # the whole run is shown instead
            verdict = check(jobs, rules, self.gate.allow_simulated) if rules else None
            documents.append(found.document | {"directory": str(directory), "check": verdict})
            if not self.json:
                self._show(found, directory, verdict, last=len(documents) == len(reports))
        if self.json:
            console.print_json(
                documents[0] if len(plans) == 1 else {"schema_version": SCHEMA_VERSION, "runs": documents}
            )
        if failures:
            raise RunError("\n".join([*failures, f"What was recorded is kept in {output}, marked incomplete."]))
        if unmatched and not rules:
            raise unmatched
        return STATUS[worst(each["check"]["outcome"] for each in documents if each["check"])]

    def _record(self, plans: list[Plan], output: Path) -> tuple[dict[Path, Report], list[str]]:
        reports, failures = {}, []
        with recorder.new_run_directory(output, self.running.force, console.notice) as staging:
            for plan in plans:
                directory = staging if len(plans) == 1 else staging / plan.name
                failure = start(plan, self.running, self.json, directory, self.workers)
                if recorder.kept_name(directory):
                    jobs = open_repeats([directory], pool=self.workers.pool())
                    found = gather(jobs, (timeline.size(), pages.SKETCH), UNASKED_LIMIT)
                    console.write_file(directory / "report.html", pages.report_page(found))
                    reports[output / directory.relative_to(staging)] = found
                failures += [failure.message] if failure else []
                if failure and failure.interrupted:
                    break
            if not reports:
                raise RunError("\n".join([*failures, "Nothing was recorded."]))
            if len(plans) > 1:
                Group("all", [each.name for each in reports], complete=not failures).write(staging)
        return reports, failures

    def _show(self, found: Report, directory: Path, verdict: Document | None, *, last: bool) -> None:
        report.show(found)
        console.out.print()
        layout.line(f"Stored in {directory}, with report.html")
        if last:
            report.suggest(found, [str(directory), *(self.scope.words() if answers.scope(found.document) else ())])
        if verdict:
            layout.remarks(render.as_text(verdict).splitlines(), spaced=True)
        if not last:
            console.out.print()
