"""Work on the null stream waits for the blocking streams, and they wait for it."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.dependencies import Dependencies
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.infer.trace import Trace
from hipstream_trace.analysis.model import api_names, thresholds
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, ints, lookup, pick, take_ints
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.neighbours import nearest, previous
from hipstream_trace.analysis.model.schema import COMM
from hipstream_trace.analysis.prepare.roles import Role, having

_NON_BLOCKING = 1
"""The bit of a stream's flags that frees it from the null stream."""


def through_null_stream(trace: Trace, ready: Ints, blocking_copy: Mask, blocked_rows: Ints) -> Dependencies:
    """`ready` is when each operation's launch, stream and events had let it go."""
    work, gpu = trace.work, trace.work.gpu
    known = (work.call_id != NONE) & (work.stream_id != NONE)
    if trace.platform.tracer.files_copies_under_stream_0:
        known &= ~(work.on_link & (work.stream_id == 0))
    is_null = known & (work.stream_id == trace.process.null_stream)
    others, nulls = np.flatnonzero(known & ~is_null), np.where(is_null, gpu, NONE)
    before, after = np.full(len(work), NONE), np.full(len(work), NONE)
    before[others] = nearest(nulls, gpu[others], others)
    after[others] = nearest(nulls, gpu[others], others, forward=True)
    first, last = np.flatnonzero(pick(before, work.before) != before), np.flatnonzero(pick(after, work.after) != after)
    around = Dependencies.of(np.append(before[first], last), np.append(first, after[last]), Kind.NULL_STREAM)
    found = Dependencies.join([around, _through_events(trace, others, blocked_rows)])
    if not len(found := found[found.complete]):
        return found

    op, (flags, certain) = np.where(is_null[found.target], found.source, found.target), _creation_flags(trace)
    said_blocking, met = (flags != NONE) & (flags & _NON_BLOCKING == 0), work.end[found.source]
    held_up = (met > ready[found.target]) & (work.start[found.target] - met <= thresholds.HANDOVER_NS)
    seen_blocking = np.isin(work.stream, work.stream[op[held_up]]) & ~(certain & (flags != NONE))
    broke_the_rule = np.isin(work.stream, work.stream[op[~found.respected(work)]])
    blocking = (said_blocking | seen_blocking) & ~broke_the_rule
    # A synchronous copy goes through the null stream, and the copy is the thing to change.
    by_copy = blocking_copy[found.source] | blocking_copy[found.target]
    cause = np.where(by_copy, np.int8(Cause.BLOCKING_COPY), found.cause)
    # A library orders its collectives by events, which look the same and are needed.
    for_data = ~said_blocking[op] & (work.category[op] == COMM)
    kind, cause = np.where(for_data, np.int8(Kind.DATA), found.kind), np.where(for_data, np.int8(Cause.DISPATCH), cause)
    return replace(found, kind=kind, cause=cause, inferred=~said_blocking[op])[blocking[op]]


def _through_events(trace: Trace, others: Ints, blocked_rows: Ints) -> Dependencies:
    """An event that is recorded on the null stream orders the other streams too, unless its call did the waiting."""
    work, records = trace.work, trace.records
    on_null = (records.stream != NONE) & (records.stream <= work.device.max())
    barriers = records.time[on_null & ~np.isin(records.row, blocked_rows)]
    if not len(barriers):
        return Dependencies.join([])
    barrier, end = np.searchsorted(barriers, work.launched[others]) - 1, np.append(work.end[others], 0)
    last_to_end = Intervals(np.append(work.device[others], work.device[0]), end, end).longest_reaching_earlier()
    source = pick(others, pick(last_to_end, pick(np.searchsorted(work.launched[others], barriers), barrier)))
    first = pick(barrier, previous(work.stream[others])) != barrier
    return Dependencies.of(source, others, Kind.NULL_STREAM)[first & (work.stream[source] != work.stream[others])]


def _creation_flags(trace: Trace) -> tuple[Ints, bool]:
    """The flags of each operation's stream, or NONE; and whether the trace named the streams that they belong to."""
    table, stream, listed = trace.table, trace.work.stream_id, trace.process.stream_flags
    if listed:
        return pick(np.array([*listed.values()]), lookup(np.array([*listed]), stream)), True
    creations = np.flatnonzero(having(trace.roles, Role.CREATES_STREAM))
    ids = take_ints(table["stream"], creations)
    certain = bool((ids != NONE).any())
    # A thread's own stream is a blocking one. It takes the next id when it is first used, and no call creates it.
    of_threads = np.unique(ints(table["stream"])[ints(table["stream_handle"]) == api_names.PER_THREAD_STREAM])
    of_threads = of_threads[of_threads > 0]
    in_order = np.setdiff1d(np.arange(1, len(ids) + len(of_threads) + 1), of_threads)[: len(ids)]
    if not certain and np.setdiff1d(stream, of_threads).max(initial=0) <= in_order.max(initial=0):
        ids = in_order  # the ids are no more than the creations, so the tracer numbered them in order
    takes_flags = having(trace.roles[creations], Role.TAKES_STREAM_FLAGS)
    flags = pick(np.where(takes_flags, take_ints(table["flags"], creations), 0), lookup(ids, stream))
    return np.where(np.isin(stream, of_threads), 0, flags), certain
