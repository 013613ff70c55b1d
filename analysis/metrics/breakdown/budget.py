"""One GPU's time, cut into parts that do not overlap."""

from collections import Counter

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, at, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM, COMPUTE, COPY

IDLE = "idle"
_BEHIND_COMPUTE = {"exposed_comm": COMM, "exposed_copies": COPY}


def busy_budget(work: Operations, within: Intervals | None) -> Counter[str]:
    """Of the process's busiest GPU. A moment goes to the compute kernel that began first, and else to the rest."""
    budgets = (_of_gpu(own.in_order_of_start(), within) for own in work.by_gpu().values())
    return max(budgets, key=Counter.total, default=Counter())


def _of_gpu(work: Operations, within: Intervals | None) -> Counter[str]:
    def lengths(intervals: Intervals) -> Ints:
        return intervals.end - intervals.start if within is None else within.cover(intervals)

    everything, computes = work.intervals.as_one_group(), work.category == COMPUTE
    kernels, (category, categories) = everything[computes], work.view.kernel_categories
    own = Intervals.ungrouped(np.maximum(kernels.start, kernels.reach_of_earlier()).clip(max=kernels.end), kernels.end)
    times = totals(at(category, work.rows[computes]), lengths(own), len(categories))
    budget = Counter(dict(zip(categories, times.tolist(), strict=True)))
    for name, kind in _BEHIND_COMPUTE.items():
        budget[name] += int(lengths(everything[work.category <= kind].merged()).sum()) - budget.total()
    budget["memset"] += int(lengths(everything.merged()).sum()) - budget.total()
    return +budget
