"""One run or several, each stored with its HTML report."""

from pathlib import Path

from hipstream_trace.analysis.explain.explanation import UNASKED_LIMIT
from hipstream_trace.analysis.model.units import path_text
from hipstream_trace.analysis.render.html import pages
from hipstream_trace.analysis.render.report import Report, gather
from hipstream_trace.analysis.render.thumbnail import Size
from hipstream_trace.analysis.store.group import Group
from hipstream_trace.analysis.traces.pool import Pool
from hipstream_trace.analysis.traces.search import open_repeats
from hipstream_trace.cli.recording import recorder
from hipstream_trace.cli.recording.plan import Plan
from hipstream_trace.cli.recording.process import Notify
from hipstream_trace.errors import RunError


def record_series(
    plans: list[Plan], output: Path, *, force: bool, thumbnail: Size, pool: Pool, notify: Notify
) -> tuple[dict[Path, Report], list[str]]:
    """The report on each run directory, and why runs failed. Several plans get a directory each, inside the output."""
    reports, failures = {}, []
    with recorder.new_run_directory(output, force, notify) as staging:
        for plan in plans:
            directory = staging if len(plans) == 1 else staging / plan.name
            notify(plan.announcement())
            failure = recorder.record(plan, directory, pool, notify)
            if recorder.kept_name(directory):
                report = gather(open_repeats([directory], pool=pool), thumbnail, UNASKED_LIMIT)
                final = output / directory.relative_to(staging)
                (directory / "report.html").write_text(pages.report_page(report, [path_text(final)]), encoding="utf-8")
                reports[final] = report
            failures += [failure.message] if failure else []
            if failure and failure.interrupted:
                break
        if not reports:
            raise RunError("\n".join([*failures, "Nothing was recorded."]))
        if len(plans) > 1:
            Group("all", [directory.name for directory in reports], complete=not failures).write(staging)
    return reports, failures
