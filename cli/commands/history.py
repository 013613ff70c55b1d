"""The `history` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hipstream_trace.cli.options import (
    STATUS,
    AllowSimulated,
    ForceFile,
    Json,
    Markdown,
    Scope,
    Tolerances,
    Traces,
    Workers,
)
from hipstream_trace.errors import UsageError

Folder = Annotated[Path, Argument(metavar="DIR", help="The history's folder.")]
Since = Annotated[str | None, Option(metavar="LABEL", help="Leave out the runs before this one.")]


def add(
    folder: Folder,
    traces: Traces,
    label: Annotated[str, Option(metavar="TEXT", help="What to call the run, such as its commit.")],
    scope: Scope,
    workers: Workers,
    json: Json = False,
) -> None:
    """Keep a run's metrics."""
    from hipstream_trace.analysis.gates import history
    from hipstream_trace.analysis.gates.results import History
    from hipstream_trace.analysis.model.units import path_text
    from hipstream_trace.analysis.render import history_text, sentences
    from hipstream_trace.analysis.results import SCHEMA_VERSION
    from hipstream_trace.analysis.store.manifest import is_run_directory
    from hipstream_trace.cli import outputs
    from hipstream_trace.cli.terminal import layout

    if not label.strip():
        raise UsageError("--label is empty. Give a name for the run, such as its commit.")
    if folder.is_file() or is_run_directory(folder):
        raise UsageError(f"{folder} is no history's folder. That comes first: history add DIR TRACE")
    entry = history.add(folder, scope.open(traces, workers), path_text(label), sentences.scope(scope.selection()))
    if json:
        outputs.print_json(History(SCHEMA_VERSION, [entry]))
    else:
        layout.line(f"Added {entry.label} to {folder}")
        layout.remarks(history_text.cautions([entry]))


def show(
    folder: Folder,
    since: Since = None,
    json: Json = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a page with a chart for each metric.")] = None,
    force: ForceFile = False,
) -> None:
    """List the runs, oldest first."""
    from hipstream_trace.analysis.gates import history
    from hipstream_trace.analysis.gates.results import History
    from hipstream_trace.analysis.render import history_text
    from hipstream_trace.analysis.results import SCHEMA_VERSION
    from hipstream_trace.analysis.store.history import history_files, read_entries
    from hipstream_trace.analysis.store.output_files import Kind, require_safe
    from hipstream_trace.cli import outputs
    from hipstream_trace.cli.terminal import layout

    page = outputs.planned(html, Kind.PAGE, force)
    require_safe([page], history_files(folder))
    entries = history.since(read_entries(folder), since)
    if page:
        from hipstream_trace.analysis.render.html.pages import history_page

        outputs.write_file(page, history_page(entries, str(folder)))
    if json:
        outputs.print_json(History(SCHEMA_VERSION, entries))
    else:
        layout.table(history_text.listing(entries))
        layout.remarks(history_text.cautions(entries), spaced=True)


def check(
    folder: Folder,
    tolerances: Tolerances,
    since: Since = None,
    allow_simulated: AllowSimulated = False,
    json: Json = False,
    markdown: Markdown = None,
    force: ForceFile = False,
) -> None:
    """Exit 1 if the runs have become worse, however slowly."""
    from hipstream_trace.analysis.gates import history
    from hipstream_trace.analysis.render import history_text
    from hipstream_trace.analysis.store.history import history_files, read_entries
    from hipstream_trace.analysis.store.output_files import Kind, require_safe
    from hipstream_trace.cli import outputs
    from hipstream_trace.cli.terminal import layout

    summary = outputs.planned(markdown, Kind.MARKDOWN, force)
    outputs.empty_earlier_results(summary)
    require_safe([summary], history_files(folder))
    entries = history.since(read_entries(folder), since)
    result = history.check_history(entries, tolerances.limits(), allow_simulated=allow_simulated)
    if summary:
        outputs.write_file(summary, history_text.as_markdown(result))
    if json:
        outputs.print_json(result)
    else:
        layout.remarks(history_text.as_remarks(result))
    raise Exit(STATUS[result.outcome])
