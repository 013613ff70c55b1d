"""The `check` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hipstream_trace.cli.options import (
    STATUS,
    TRACE_HELP,
    AllowSimulated,
    Each,
    ForceFile,
    Ignored,
    Json,
    Markdown,
    Scope,
    Workers,
)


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
    force: ForceFile = False,
) -> None:
    """Assert on metrics: exit 0 pass, 1 fail, 3 cannot tell."""
    from hipstream_trace.analysis.gates.check import check
    from hipstream_trace.analysis.gates.rules import make_rules, read_rules
    from hipstream_trace.analysis.render import check_text
    from hipstream_trace.analysis.store.output_files import Kind, require_safe
    from hipstream_trace.analysis.traces.trace_set import inputs_of
    from hipstream_trace.cli import outputs
    from hipstream_trace.cli.terminal import layout

    cases, summary = outputs.planned(junit, Kind.JUNIT, force), outputs.planned(markdown, Kind.MARKDOWN, force)
    outputs.empty_earlier_results(cases, summary)
    wanted = make_rules(assertions or (), scope.selection(), each, ignored or ())
    if not rules and not wanted and Path("pyproject.toml").is_file():
        rules = [Path("pyproject.toml")]
    wanted += [rule for path in rules or () for rule in read_rules(path, scope.selection(), each, ignored or ())]
    repeats = scope.open([trace], workers)
    require_safe([cases, summary], [*(rules or ()), *inputs_of(repeats)])
    result = check([repeat.held_if_single() for repeat in repeats], wanted, allow_simulated)
    if cases:
        outputs.write_file(cases, check_text.as_junit(result))
    if summary:
        outputs.write_file(summary, check_text.as_markdown(result))
    if json:
        outputs.print_json(result)
    else:
        layout.remarks(check_text.as_remarks(result))
    raise Exit(STATUS[result.outcome])
