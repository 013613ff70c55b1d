"""check and compare."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hipstream_trace.cli.options import (
    STATUS,
    TRACE_HELP,
    AllowSimulated,
    Each,
    Ignored,
    Json,
    Markdown,
    Scope,
    Workers,
)
from hipstream_trace.errors import UsageError


def check(
    trace: Annotated[Path, Argument(help=TRACE_HELP)],
    scope: Scope,
    workers: Workers,
    assertions: Annotated[
        list[str] | None,
        Argument(metavar="[ASSERTION]...", help="Such as 'copy_overlap >= 60%' or 'launch_call_p99 < 50us'."),
    ] = None,
    rules: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A TOML file of assertions. Without any: ./pyproject.toml.")
    ] = None,
    each: Each = False,
    allow_simulated: AllowSimulated = False,
    ignored: Ignored = None,
    json: Json = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
    markdown: Markdown = None,
) -> None:
    """Assert on metrics: exit 0 pass, 1 fail, 3 cannot tell."""
    from hipstream_trace.analysis.assertions import render
    from hipstream_trace.analysis.assertions.check import check
    from hipstream_trace.analysis.assertions.rules import make_rules, read_rules
    from hipstream_trace.analysis.atomic import protect
    from hipstream_trace.cli import console
    from hipstream_trace.cli.terminal import layout

    files = [(path, form) for path, form in ((junit, render.as_junit), (markdown, render.as_markdown)) if path]
    _empty_earlier_results(junit, markdown)
    wanted = make_rules(assertions or (), scope.selection(), each, ignored or ())
    if not rules and not wanted and Path("pyproject.toml").is_file():
        rules = [Path("pyproject.toml")]
    wanted += [rule for path in rules or () for rule in read_rules(path, scope.selection(), each, ignored or ())]
    jobs = [job.held_if_single() for job in scope.open([trace], workers)]
    for path, _ in files:
        protect([*(rules or ()), *(each for job in jobs for each in job.inputs)], path)
    document = check(jobs, wanted, allow_simulated)
    for path, form in files:
        console.write_file(path, form(document))
    if json:
        console.print_json(document)
    else:
        layout.remarks(render.as_text(document).splitlines())
    raise Exit(STATUS[document["outcome"]])


def compare(
    base: Annotated[Path, Argument(help="The trace to compare against.")],
    new: Annotated[Path, Argument(help="The trace to judge.")],
    scope: Scope,
    workers: Workers,
    max_span_growth: Annotated[str, Option(metavar="PERCENT", help="Fail if the span grows by more.")] = "5%",
    max_overlap_drop: Annotated[str, Option(metavar="POINTS", help="Fail if an overlap ratio drops by more.")] = "5",
    ignored: Ignored = None,
    json: Json = False,
    markdown: Markdown = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write the result as a page.")] = None,
) -> None:
    """Two traces side by side: exit 1 if NEW is worse."""
    from hipstream_trace.analysis.assertions import comparison_text
    from hipstream_trace.analysis.assertions.compare import Limits, compare
    from hipstream_trace.analysis.assertions.rules import warning_codes
    from hipstream_trace.analysis.export.pages import comparison_page
    from hipstream_trace.cli import console
    from hipstream_trace.cli.terminal import layout

    _empty_earlier_results(markdown)
    growth, drop = _share("--max-span-growth", max_span_growth), _share("--max-overlap-drop", max_overlap_drop)
    limits = Limits(growth, drop, warning_codes(ignored or ()))
    sides = [scope.open([path], workers) for path in (base, new)]
    files = [(path, form) for path, form in ((markdown, comparison_text.as_markdown), (html, comparison_page)) if path]
    for path, _ in files:
        for job in sides[0] + sides[1]:
            job.protect_inputs(path)
    document = compare(sides[0], sides[1], limits)
    for path, form in files:
        console.write_file(path, form(document))
    if json:
        console.print_json(document)
    else:
        layout.line(f"BASE {base}\nNEW  {new}")
        for listing in comparison_text.listings(document):
            layout.table(listing)
        layout.remarks([*comparison_text.remarks(document), comparison_text.verdict(document)], spaced=True)
    raise Exit(STATUS[document["outcome"]])


def _empty_earlier_results(*paths: Path | None) -> None:
    """Or an error would leave the last run's pass for CI to show."""
    for path in (each for each in paths if each and each.is_file()):
        with path.open("rb") as file:
            ours = file.read(100).startswith(
                (b'<testsuites>\n  <testsuite name="hipstream-trace', b"### hipstream-trace ")
            )
        if ours:
            path.write_bytes(b"")


def _share(option: str, percentage: str) -> float:
    try:
        number = float(percentage.strip().removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number < float("inf"):
        raise UsageError(f"{option} takes a percentage such as 5%, not '{percentage}'")
    if 0 < number < 1 and "%" not in percentage:
        raise UsageError(f"{option} {percentage} is ambiguous: write {number:g}% or {100 * number:g}%")
    return number / 100
