"""A prediction in sentences."""

import shlex

from hipstream_trace.analysis.explain.results import Option, Prediction
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.units import duration, percent, printable


def arguments(words: list[str]) -> str:
    return printable(shlex.join(words))


def outcome(recorded_ns: int, found: Option | Prediction) -> str:
    predicted = found.predicted_ns or 0
    change = f"{percent(abs(predicted / recorded_ns - 1))} {'less' if predicted < recorded_ns else 'more'} time"
    if abs(predicted - recorded_ns) <= thresholds.SMALLEST_FINDING * recorded_ns:
        change = "no gain to speak of"
    return f"{duration(predicted)} ({duration(found.low_ns)} to {duration(found.high_ns)}): {change}"


def has_steps(found: Option | Prediction) -> bool:
    """A single step would only repeat the wall time."""
    return found.step_time_ns not in (None, found.predicted_ns)


def figures(prediction: Prediction) -> list[tuple[str, str]]:
    rows = [("Recorded", duration(prediction.recorded_ns))]
    if prediction.recorded_ns and prediction.limit:
        rows.append(("Predicted", outcome(prediction.recorded_ns, prediction)))
        if has_steps(prediction):
            rows.append(
                ("Step", f"{duration(prediction.step_time_ns)}, from {duration(prediction.recorded_step_time_ns)}")
            )
        rows.append(("Limit then", prediction.limit.summary))
    return rows
