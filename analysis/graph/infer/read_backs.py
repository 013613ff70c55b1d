"""The launches that depend on a value which the host read back from the GPU. A captured graph cannot hold those."""

import numpy as np

from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.waits import Waits
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    distinct_rows,
    groups,
    matches,
    minima,
    pick_mask,
    search,
)
from hipstream_trace.analysis.model.schema import D2H


def depends_on_read_back(trace: Trace, waits: Waits) -> Mask:
    """Has a value for each operation. A *run* is the operations from one read-back to the next."""
    work, calls, waiting = trace.work, trace.calls, np.flatnonzero(waits.waiting)
    following = search(work.launched, calls.start[waiting], "right")
    reads = (following > 0) & (following < len(work)) & (work.direction[following - 1] == D2H)
    if not reads.any():
        return np.zeros(len(work), np.bool_)
    first = np.unique(following[reads])
    run_end = np.append(first[1:], len(work))
    in_operator = matches(trace.table["operator"].take(calls.id[waiting[reads]]), api_names.SIZES_ITS_RESULT.match)
    compacts = np.array([bool(api_names.COMPACTION_KERNEL.search(name)) for name in work.names])
    sizes = np.isin(first, following[reads][in_operator]) | compacts[work.name[first]]
    varies = pick_mask(_varies(work, first), np.searchsorted(first, work.index, "right") - 1)
    return np.asarray(varies | _after_sizes(work, first[sizes], run_end[sizes]))


def _after_sizes(work: Work, first: Ints, run_end: Ints) -> Mask:
    """Once a tensor's size was read back, the rest of the step may be sized by it. Outside steps, that must recur."""
    step, steps = work.step + 1, int(work.step.max()) + 2
    since, until = minima(step[first], first, steps), np.full(steps, len(work))
    outside = step[first] == 0
    until[0] = run_end[outside].max() if outside.sum() > 1 else 0
    return np.asarray((work.index >= since[step]) & (work.index < until[step]))


def _varies(work: Work, first: Ints) -> Mask:
    """For each run: whether the runs at its place in the program mostly launch other shapes, each time.

    A value that is read at a step's end is a result, and steers nothing. The last run may be cut short.
    """
    inner = (work.step[first] == NONE) | (work.step[first] == work.step[first - 1])
    place = groups(work.name[(first - 2).clip(0)], work.name[first])[0]
    shapes = np.add.reduceat(np.random.default_rng(0).integers(2**32, size=work.shape.max() + 1)[work.shape], first)
    whole, places = np.flatnonzero(inner[:-1]), int(place.max()) + 1
    runs = np.bincount(place[whole], minlength=places)
    different = np.bincount(place[whole][distinct_rows(place[whole], shapes[whole])], minlength=places)
    return np.asarray(inner & ((different > 1) & (2 * different > runs))[place])
