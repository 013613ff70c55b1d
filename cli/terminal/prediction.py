"""The output of `predict`."""

from hipstream_trace.analysis.explain.results import Option, Prediction
from hipstream_trace.analysis.explain.untraced_time import tracer_matters
from hipstream_trace.analysis.explain.what_ifs import arguments
from hipstream_trace.analysis.model.units import duration
from hipstream_trace.analysis.render import prediction_text, sentences
from hipstream_trace.analysis.render.sentences import LABELS, Remark
from hipstream_trace.cli.console import next_commands, out
from hipstream_trace.cli.terminal import layout


def show(prediction: Prediction, traces: list[str], scope: list[str], others: list[str]) -> None:
    """`scope` and `others` are the options as typed, for the next command."""
    asked = f"Prediction for {prediction_text.arguments(arguments(prediction.changes))}"
    where = sentences.scope(prediction.selection)
    layout.paragraph(
        (asked if prediction.changes.any else "The changes worth making") + f" [{where}]" * bool(where), "bold"
    )
    layout.remarks(sentences.origin(prediction.source))
    layout.remarks(sentences.cautions(prediction.warnings, prediction.source, prediction.run), spaced=True)
    if prediction.reason:
        layout.remarks([Remark(f"{LABELS['cannot_tell']}  {prediction.reason}", "cannot_tell")], spaced=True)
        return
    out.print()
    layout.pairs(prediction_text.figures(prediction))
    if prediction.options is not None:
        _options(prediction.baseline_ns or 1, prediction.options)
    if prediction.changes.any or prediction.assumptions:
        predicted = prediction.changes.any or prediction.options
        layout.heading(prediction_text.before_assumptions(prediction) if predicted else "That assumes:")
        for words in prediction.assumptions or ["Nothing else changes."]:
            layout.paragraph(f"- {words}", hanging=2)
    selection = prediction.selection
    if prediction.directory and (selection.from_ns, selection.to_ns, selection.skip) != (None, None, None):
        # The stored run holds only that part, so these options would cut it again.
        next_commands(["report", prediction.directory])
    elif prediction.directory and tracer_matters(prediction.recorded_ns or 0, prediction.baseline_ns or 0):
        next_commands(["report", prediction.directory, *scope])  # `compare` would count the tracer's cost as a gain
    elif prediction.directory:
        next_commands(["report", prediction.directory, *scope], ["compare", traces[0], prediction.directory, *scope])
    elif prediction.options:
        next_commands(["predict", *traces, *scope, *others, *prediction.options[0].arguments, "-o", "predicted"])


def _options(baseline_ns: int, options: list[Option]) -> None:
    if not options:
        layout.heading("None of the fixes that can be predicted gains much.")
        layout.paragraph("`explain` shows where the time goes. To try faster kernels, give --speedup 'REGEX=2'.")
    for number, option in enumerate(options, 1):
        out.print()
        layout.paragraph(f"{number}. {prediction_text.arguments(option.arguments)}", "bold", hanging=3)
        step = f", and {duration(option.step_time_ns)} a step" if prediction_text.has_steps(option) else ""
        layout.paragraph(f"{prediction_text.outcome(baseline_ns, option)}{step}.", indent=3)
        layout.paragraph(f"The limit then: {option.limit.summary}.", indent=3)
