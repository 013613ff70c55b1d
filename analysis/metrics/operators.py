"""GPU time by the PyTorch operator that launched it."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, labels, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMPUTE
from hipstream_trace.analysis.results import OperatorTotal


def operator_totals(work: Operations) -> list[OperatorTotal]:
    """Empty if the trace names no operators."""
    view, column = work.view, work.view.recording.operations["operator"]
    if column.null_count == len(column):
        return []
    codes, names = labels(column)
    code, running = np.where(codes == NONE, len(names), codes)[work.rows], work.intervals.regrouped(work.device)
    everything = Operations(view, np.flatnonzero(view.categories == COMPUTE))
    together = Intervals(everything.device, everything.start, everything.end).beyond_the_first().merged()
    hidden = np.where(work.category == COMPUTE, together.cover(running), view.compute.cover(running))
    length = running.end - running.start
    sums = (totals(code, values, len(names) + 1).tolist() for values in (np.ones_like(code), length, length - hidden))
    return [OperatorTotal(*row) for row in zip([*names, None], *sums, strict=True) if row[1]]


def combine_operators(parts: Iterable[OperatorTotal]) -> list[OperatorTotal]:
    """The longest first."""
    sums: dict[str | None, list[int]] = defaultdict(lambda: [0, 0, 0])
    for part in parts:
        count, total_ns, exposed_ns = sums[part.name]
        sums[part.name] = [count + part.count, total_ns + part.total_ns, exposed_ns + part.exposed_ns]
    return sorted((OperatorTotal(name, *values) for name, values in sums.items()), key=lambda total: -total.total_ns)
