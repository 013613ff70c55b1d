"""The `breakdown` command."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from hipstream_trace.cli.options import Json, Scope, Timed, Traces, Workers


class Rows(StrEnum):
    CATEGORY = "category"
    OPERATOR = "operator"
    SHAPE = "shape"
    KERNEL = "kernel"


def breakdown(
    traces: Traces,
    timed: Timed,
    scope: Scope,
    workers: Workers,
    by: Annotated[Rows, Option(help="What each row stands for.")] = Rows.CATEGORY,
    peak_flops: Annotated[
        str | None, Option(metavar="RATE", help="The GPU's peak for every data type, such as 1300TFLOP/s.")
    ] = None,
    peak_bandwidth: Annotated[str | None, Option(metavar="RATE", help="Its memory's peak, such as 5.3TB/s.")] = None,
    json: Json = False,
) -> None:
    """Where the GPU's time goes, how far each part is from its roofline, and what closing that gap gains."""
    from hipstream_trace.analysis.explain.breakdown import breakdown
    from hipstream_trace.analysis.metrics.repeats import representative
    from hipstream_trace.analysis.model.peaks import GivenPeaks
    from hipstream_trace.cli.outputs import print_json

    peaks, known = GivenPeaks.parse(peak_flops, peak_bandwidth), timed.known()
    found = breakdown(representative(scope.open(traces, workers))[0], by.value, peaks, known)
    if json:
        print_json(found)
        return
    from hipstream_trace.cli.terminal.breakdown import show

    show(found)
