"""Whether overlap paid: how much slower the same kernel ran beside other work than alone."""

import numpy as np

from hipstream_trace.analysis.explain.results import Contention, SlowedKernel
from hipstream_trace.analysis.metrics.tally import Samples
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Ints, groups
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMPUTE

_MOST_SLOWED = 3


def contention(ops: Operations) -> Contention | None:
    """Gives None unless some kernel, with one launch shape, ran both alone and beside others."""
    everything = Intervals.ungrouped(ops.start, ops.end)
    moments, length = everything.moments(), ops.end - ops.start
    company = moments.means(moments.load(np.ones(len(ops), np.int64)))
    code, names = ops.names()
    kind, first = groups(code, ops.workgroups, ops.column("workgroup_size"))
    compute, chosen = (ops.category == COMPUTE) & (length > 0), ops.occurrence != NONE

    def medians(rows: Ints) -> tuple[Ints, Ints]:
        samples = Samples.of(kind[rows], length[rows])
        return samples.percentile(50, len(first)), samples.counts(len(first))

    alone, alone_count = medians(np.flatnonzero(compute & (company < thresholds.ALONE_BELOW)))
    beside, beside_count = medians(np.flatnonzero(compute & chosen & (company > thresholds.IN_COMPANY_ABOVE)))
    both = np.flatnonzero((alone_count > 0) & (beside_count > 0))
    if not len(both):
        return None
    extra = ((beside - alone) * beside_count)[both]
    overlapped = int(everything[chosen].beyond_the_first().lengths(1)[0])
    return Contention(
        slowdown=float((beside * beside_count)[both].sum() / (alone * beside_count)[both].sum()),
        extra_ns=int(extra.sum()),
        overlapped_ns=overlapped,
        paid=bool(overlapped > extra.sum()),
        kernels=[
            SlowedKernel(
                name=names[code[first[slowed]]],
                alone_ns=int(alone[slowed]),
                beside_ns=int(beside[slowed]),
                alone_count=int(alone_count[slowed]),
                beside_count=int(beside_count[slowed]),
            )
            for slowed in both[np.argsort(-extra, kind="stable")[:_MOST_SLOWED]]
        ],
    )
