"""The `compare` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hipstream_trace.cli.options import STATUS, ForceFile, Json, Markdown, Scope, Tolerances, Workers


def compare(
    base: Annotated[Path, Argument(help="The trace to compare against.")],
    new: Annotated[Path, Argument(help="The trace to judge.")],
    scope: Scope,
    workers: Workers,
    tolerances: Tolerances,
    allow_simulated: Annotated[bool, Option("--allow-simulated", help="Judge a predicted run too.")] = False,
    json: Json = False,
    markdown: Markdown = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write the result as a page.")] = None,
    force: ForceFile = False,
) -> None:
    """Two traces side by side: exit 1 if NEW is worse."""
    from hipstream_trace.analysis.gates.compare import compare
    from hipstream_trace.analysis.render import comparison_text
    from hipstream_trace.analysis.store.output_files import Kind, require_safe
    from hipstream_trace.analysis.traces.trace_set import inputs_of
    from hipstream_trace.cli import outputs
    from hipstream_trace.cli.terminal import layout

    summary, page = outputs.planned(markdown, Kind.MARKDOWN, force), outputs.planned(html, Kind.PAGE, force)
    outputs.empty_earlier_results(summary, page)
    limits = replace(tolerances.limits(), allow_predicted=allow_simulated)
    sides = [scope.open([path], workers) for path in (base, new)]
    require_safe([summary, page], inputs_of(sides[0] + sides[1]))
    sides = [[repeat.held_if_single() if html else repeat for repeat in side] for side in sides]
    comparison = compare(sides[0], sides[1], limits)
    if summary:
        outputs.write_file(summary, comparison_text.as_markdown(comparison))
    if page:
        from hipstream_trace.analysis.render.html.before_and_after import Side, comparison_page

        outputs.write_file(page, comparison_page(comparison, Side(str(base), sides[0]), Side(str(new), sides[1])))
    if json:
        outputs.print_json(comparison)
    else:
        layout.line(f"BASE {base}\nNEW  {new}")
        for one in comparison.kinds or [comparison]:
            if words := comparison_text.lead(one):
                layout.heading(words)
            for listing in (*comparison_text.places(one), *comparison_text.listings(one)):
                layout.table(listing)
        layout.remarks([*comparison_text.remarks(comparison), comparison_text.verdict(comparison)], spaced=True)
    raise Exit(STATUS[comparison.outcome])
