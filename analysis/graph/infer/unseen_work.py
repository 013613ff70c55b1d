"""Work that was launched before the trace began has no record, and shows only as a delay of the work behind it."""

import numpy as np

from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.waits import Waits
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, groups
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.prepare.roles import Role, having


def behind_unseen_work(trace: Trace, waits: Waits, delay_ns: Ints) -> Mask:
    """True for a stream's first operation if it waited on a GPU that seemed idle, and that nobody had drained yet."""
    work, calls, view = trace.work, trace.calls, trace.view
    found = np.zeros(len(work), np.bool_)
    if not (trace.platform.tracer.starts_midway or having(trace.roles, Role.RESUMES_TRACING).any()):
        return found
    drained = calls.end[waits.whole_gpu].min(initial=-NEVER)
    ops = np.flatnonzero((delay_ns > 0) & (calls.of_op != NONE) & (work.launched < drained))
    ops = ops[np.isin(work.id[ops], groups(view.column("device"), view.column("stream"))[1])]
    delays = Intervals(work.device[ops], work.start[ops] - delay_ns[ops], work.start[ops])
    found[ops] = 2 * Intervals(work.device, work.start, work.end).merged().cover(delays) < delay_ns[ops]
    return found
