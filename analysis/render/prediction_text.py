"""A prediction in sentences."""

import shlex

from hipstream_trace.analysis.explain.results import Option, Prediction
from hipstream_trace.analysis.explain.untraced_time import untraced_figure
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.units import duration, percent, printable


def arguments(words: list[str]) -> str:
    return printable(shlex.join(words))


def outcome(baseline_ns: int, found: Option | Prediction) -> str:
    predicted = found.predicted_ns or 0
    change = f"{percent(abs(predicted / baseline_ns - 1))} {'less' if predicted < baseline_ns else 'more'} time"
    if abs(predicted - baseline_ns) <= thresholds.SMALLEST_FINDING * baseline_ns:
        change = "no gain to speak of"
    return f"{duration(predicted)} ({duration(found.low_ns)} to {duration(found.high_ns)}): {change}"


def has_steps(found: Option | Prediction) -> bool:
    """A single step would only repeat the wall time."""
    return found.step_time_ns not in (None, found.predicted_ns)


def figures(prediction: Prediction) -> list[tuple[str, str]]:
    recorded_ns, baseline_ns = prediction.recorded_ns or 0, prediction.baseline_ns or 0
    rows = [("Recorded", duration(prediction.recorded_ns))]
    if duration(baseline_ns) != duration(recorded_ns):
        bounds = prediction.baseline_low_ns, prediction.baseline_high_ns
        rows.append(("Untraced", untraced_figure(prediction.baseline_origin, baseline_ns, *bounds)))
    if baseline_ns and prediction.limit:
        rows.append(("Predicted", outcome(baseline_ns, prediction)))
        if has_steps(prediction):
            rows.append(
                ("Step", f"{duration(prediction.step_time_ns)}, from {duration(prediction.baseline_step_time_ns)}")
            )
        rows.append(("Limit then", prediction.limit.summary))
    return rows


def before_assumptions(prediction: Prediction) -> str:
    if prediction.source.simulated:
        return "These are wall times, and they assume:"
    tracer = "under the same" if prediction.baseline_origin == "as_traced" else "without the"
    return f"These are wall times {tracer} tracer, and they assume:"
