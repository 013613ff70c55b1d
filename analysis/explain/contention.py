"""Whether overlap paid: how much slower the same kernel ran beside other work than alone."""

import numpy as np

from hipstream_trace.analysis.explain.results import Contention, SlowedKernel
from hipstream_trace.analysis.model.columns import NONE, groups, sizes
from hipstream_trace.analysis.model.company import compare_company
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMPUTE

_MOST_SLOWED = 3


def contention(ops: Operations) -> Contention | None:
    """Gives None unless some kernel, with one launch shape, ran both alone and beside others."""
    everything = Intervals.ungrouped(ops.start, ops.end)
    code, names = ops.names()
    kind, first = groups(code, ops.workgroups, ops.column("workgroup_size"))
    compute, chosen = (ops.category == COMPUTE) & (ops.end > ops.start), ops.occurrence != NONE
    if not len(everything.beyond_the_first()):
        return None
    company = compare_company(everything, ops.lane, kind, chosen)
    alone_count, beside_count = (sizes(kind, len(first), compute & rows) for rows in (company.alone, company.beside))
    alone = company.alone_ns
    beside = np.where(company.is_clear, company.beside_ns, np.minimum(company.beside_ns, alone))
    both = np.flatnonzero((alone_count > 0) & (beside_count > 0) & (alone > 0))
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
