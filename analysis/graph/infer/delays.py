"""What lies behind a delay that no other operation explains."""

import numpy as np

from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.waits import Waits
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, compact, groups, matches
from hipstream_trace.analysis.model.intervals import Intervals, during
from hipstream_trace.analysis.prepare.roles import Role, having


def explain_delays(trace: Trace, waits: Waits, delay_ns: Ints) -> tuple[Numbers, Ints]:
    """The likely cause of each operation's delay, and the part of it that went to allocating scratch memory."""
    allocating = during(trace.table, matches(trace.table["name"], api_names.SCRATCH_ALLOCATION.__eq__))
    ops, start, scratch_ns = np.flatnonzero((delay_ns > 0) & ~trace.work.on_link), trace.work.start, 0 * delay_ns
    scratch_ns[ops] = allocating.cover(Intervals.ungrouped(start[ops] - delay_ns[ops], start[ops]))
    found = np.full(len(delay_ns), np.int8(Cause.UNKNOWN))
    found[_behind_unseen_work(trace, waits, delay_ns)] = Cause.NOT_TRACED
    found[2 * scratch_ns > delay_ns] = Cause.SCRATCH_ALLOCATION
    return compact(found), compact(scratch_ns)


def _behind_unseen_work(trace: Trace, waits: Waits, delay_ns: Ints) -> Mask:
    """Work that was launched before the trace began has no record, and shows only as a delay of the work behind it.

    True for a stream's first operation if it waited on a GPU that seemed idle, and that nobody had drained yet.
    """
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
