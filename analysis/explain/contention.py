"""Whether overlap paid: how much slower the same kernel ran beside other work than alone."""

from typing import Any

import numpy as np

from hipstream_trace.analysis.columns import NONE, Ints, groups, ints, labels
from hipstream_trace.analysis.explain.operations import Operations
from hipstream_trace.analysis.metrics.tally import Samples
from hipstream_trace.analysis.schema import COMPUTE, Recording

_MOST_SLOWED = 3


def contention(recording: Recording, ops: Operations) -> dict[str, Any] | None:
    """None unless some kernel, with one launch shape, ran both ways."""
    stretches, level = ops.intervals().levels()
    shared, length = stretches[level > 1].cover(ops.intervals()), ops.end - ops.start
    code, names = labels(recording.operations["name"])
    kind, first = groups(code[ops.row], ops.workgroups, ints(recording.operations["workgroup_size"])[ops.row])
    compute, chosen = (ops.category == COMPUTE) & (length > 0), ops.occurrence != NONE

    def medians(rows: Ints) -> tuple[Ints, Ints]:
        samples = Samples.of(kind[rows], length[rows])
        return samples.percentile(50, len(first)), samples.counts(len(first))

    alone, alone_count = medians(np.flatnonzero(compute & (20 * shared <= length)))
    beside, beside_count = medians(np.flatnonzero(compute & chosen & (2 * shared > length)))
    both = np.flatnonzero((alone_count > 0) & (beside_count > 0))
    if not len(both):
        return None
    extra = ((beside - alone) * beside_count)[both]
    stretches, level = ops.intervals()[chosen].levels()
    overlapped = int(((stretches.end - stretches.start) * (level - 1)).sum())
    return {
        "slowdown": float((beside * beside_count)[both].sum() / (alone * beside_count)[both].sum()),
        "extra_ns": int(extra.sum()),
        "overlapped_ns": overlapped,
        "paid": bool(overlapped > extra.sum()),
        "kernels": [
            {"name": names[code[ops.row[first[each]]]], "alone_ns": int(alone[each]), "beside_ns": int(beside[each])}
            | {"alone_count": int(alone_count[each]), "beside_count": int(beside_count[each])}
            for each in both[np.argsort(-extra, kind="stable")[:_MOST_SLOWED]]
        ],
    }
