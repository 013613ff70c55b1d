"""What lies behind a delay that no other operation explains."""

import numpy as np

from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.graph.waits import Waits
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, compact, groups, matches, take_ints
from hipstream_trace.analysis.model.intervals import Intervals, during
from hipstream_trace.analysis.prepare.roles import Role, having


def delay_causes(trace: Trace, waits: Waits, delay_ns: Ints) -> Numbers:
    found = np.full(len(delay_ns), np.int8(Cause.UNKNOWN))
    found[_behind_unseen_work(trace, waits, delay_ns)] = Cause.NOT_TRACED
    found[_behind_host_functions(trace)] = Cause.HOST_FUNCTION
    found[_behind_scratch_allocations(trace, delay_ns)] = Cause.SCRATCH_ALLOCATION
    return compact(found)


def _behind_host_functions(trace: Trace) -> Ints:
    """The next operation on each function's stream or, if the call names none, of its thread. A trace shows only the
    call that enqueues a function, and then a gap."""
    work, calls = trace.work, trace.calls
    if not len(chosen := np.flatnonzero(calls.having(Role.ENQUEUES_FUNCTION))):
        return chosen
    time = calls.start[chosen]
    stream = trace.stream_of_calls(take_ints(trace.table["stream"], calls.id[chosen]), time)
    of_thread = work.first_launched(calls.op_thread, calls.thread[chosen], time)
    ops = np.where(stream == NONE, of_thread, work.first_launched(trace.stream_of_work, stream, time))
    return np.asarray(ops[ops != NONE])


def _behind_scratch_allocations(trace: Trace, delay_ns: Ints) -> Ints:
    allocating = during(trace.table, matches(trace.table["name"], api_names.SCRATCH_ALLOCATION.__eq__))
    ops, start = np.flatnonzero((delay_ns > 0) & ~trace.work.on_link), trace.work.start
    return ops[2 * allocating.cover(Intervals.ungrouped(start[ops] - delay_ns[ops], start[ops])) > delay_ns[ops]]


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
