"""The `predict` command."""

from dataclasses import asdict, make_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from hipstream_trace.analysis.model.changes import WHAT_IFS, Changes
from hipstream_trace.cli.options import STATUS, Ignored, Json, Scope, Timed, Traces, Workers
from hipstream_trace.errors import UsageError

if TYPE_CHECKING:
    WhatIfs = Any
else:
    WhatIfs = make_dataclass(
        "WhatIfs",
        [
            (
                asked.keyword,
                Annotated[asked.given_as | None, Option(asked.option, metavar=asked.metavar, help=asked.help)],
                None,
            )
            for asked in WHAT_IFS.values()
        ],
    )


def predict(
    traces: Traces,
    what_ifs: WhatIfs,
    timed: Timed,
    scope: Scope,
    workers: Workers,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Store the predicted timeline as a run directory.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page with the recorded and the predicted run.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Replace the run directory, or a file that hipstream-trace did not write.")
    ] = False,
    ignored: Ignored = None,
    json: Json = False,
) -> None:
    """How long the program would take after a change; or, without one, the changes worth making."""
    from msgspec.structs import replace

    from hipstream_trace.analysis.explain.predicted_run import write_predicted_run
    from hipstream_trace.analysis.explain.prediction import predict
    from hipstream_trace.analysis.explain.untraced_time import tracer_matters
    from hipstream_trace.analysis.explain.what_ifs import parse_changes
    from hipstream_trace.analysis.gates.rules import warning_codes
    from hipstream_trace.analysis.metrics.repeats import representative
    from hipstream_trace.analysis.model.units import path_text
    from hipstream_trace.analysis.store.atomic import new_directory, protect
    from hipstream_trace.analysis.store.output_files import Kind, require_safe
    from hipstream_trace.analysis.traces.trace_set import inputs_of
    from hipstream_trace.cli import console, outputs
    from hipstream_trace.cli.terminal import prediction as terminal

    changes, known = parse_changes(asdict(what_ifs)), timed.known()
    if (output or html) and not changes.any:
        what = "-o stores" if output else "--html shows"
        raise UsageError(f"{what} the timeline of one change. Give that change, such as --without host_sync.")
    repeats, page = scope.open(traces, workers), outputs.planned(html, Kind.PAGE, force)
    require_safe([page], inputs_of(repeats), output)
    if output:
        protect(inputs_of(repeats), output)
    trace_set = representative(repeats)[0]
    if output or page:
        trace_set = trace_set.held_if_single()
    prediction = predict(trace_set, changes, known, warning_codes(ignored or ()))
    if output and not prediction.reason:
        with new_directory(output, force, notify=console.notice) as directory:
            write_predicted_run(trace_set, prediction, known, directory)
        prediction = replace(prediction, directory=path_text(output))
    if page and not prediction.reason:
        from hipstream_trace.analysis.render.html.before_and_after import Side, prediction_page

        with TemporaryDirectory() as scratch:
            changed, untraced = output or Path(scratch, "changed"), None
            if not output:
                write_predicted_run(trace_set, prediction, known, changed)
            if tracer_matters(prediction.recorded_ns or 0, prediction.baseline_ns or 0):
                untraced = Path(scratch, "untraced")
                write_predicted_run(trace_set, replace(prediction, changes=Changes()), known, untraced)
            recorded = Side(" ".join(map(str, traces)), [trace_set])
            outputs.write_file(page, prediction_page(prediction, recorded, changed, untraced))
    if json:
        outputs.print_json(prediction)
    else:
        phases = [] if scope.range else [word for name in prediction.selection.ranges for word in ("--range", name)]
        accepted = [word for code in ignored or () for word in ("--ignore-warning", code)]
        terminal.show(prediction, list(map(str, traces)), [*scope.words(), *phases], [*timed.words(), *accepted])
    raise Exit(STATUS["cannot_tell" if prediction.reason else "pass"])
