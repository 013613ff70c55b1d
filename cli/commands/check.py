"""The `check` command."""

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
    from hipstream_trace.analysis.gates.check import check
    from hipstream_trace.analysis.gates.rules import make_rules, read_rules
    from hipstream_trace.analysis.render import check_text
    from hipstream_trace.analysis.store.atomic import protect
    from hipstream_trace.cli import outputs
    from hipstream_trace.cli.terminal import layout

    files = [(path, form) for path, form in ((junit, check_text.as_junit), (markdown, check_text.as_markdown)) if path]
    outputs.empty_earlier_results(junit, markdown)
    wanted = make_rules(assertions or (), scope.selection(), each, ignored or ())
    if not rules and not wanted and Path("pyproject.toml").is_file():
        rules = [Path("pyproject.toml")]
    wanted += [rule for path in rules or () for rule in read_rules(path, scope.selection(), each, ignored or ())]
    repeats = [repeat.held_if_single() for repeat in scope.open([trace], workers)]
    for path, _ in files:
        protect([*(rules or ()), *(file for repeat in repeats for file in repeat.inputs)], path)
    result = check(repeats, wanted, allow_simulated)
    for path, form in files:
        outputs.write_file(path, form(result))
    if json:
        outputs.print_json(result)
    else:
        layout.remarks(check_text.as_remarks(result))
    raise Exit(STATUS[result.outcome])
