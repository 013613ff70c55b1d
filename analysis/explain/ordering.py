"""Waits that the program asked for: events, and the null stream's rule."""

import numpy as np

from hipstream_trace.analysis.explain.causes import HANDOVER_NS, TIE_NS, Cause
from hipstream_trace.analysis.explain.neighbours import Release, first_issued, last_issued, last_to_end
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Table,
    groups,
    ints,
    lookup,
    matches,
    pick,
    take_ints,
)
from hipstream_trace.analysis.model.intervals import Intervals, latest
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Recording, take

_NON_BLOCKING = 1
_STREAMS_TRIED = 8


def _named(calls: Table, pattern: api_names.Pattern) -> Table:
    return take(calls, np.flatnonzero(matches(calls["name"], pattern.match)))


def event_releases(recording: Recording, ops: Operations) -> tuple[Release, Release, Release]:
    """From the calls' arguments; from a wait directly before the launch; and from any since the stream's last."""
    waits, records = _named(recording.calls, api_names.WAIT_EVENT), _named(recording.calls, api_names.RECORD_EVENT)
    waited_at, recorded_at = ints(waits["start_ns"]), ints(records["start_ns"])
    event, _ = groups(np.concatenate([ints(records["event_handle"]), ints(waits["event_handle"])]))
    record = latest(event[: len(records)], recorded_at, event[len(records) :], waited_at)
    has_arguments = (ints(waits["event_handle"]) != NONE) & recording.process.has_streams
    source = last_issued(
        ops, pick(ints(records["stream"]), np.where(has_arguments, record, NONE)), pick(recorded_at, record)
    )
    waiter = first_issued(ops, ops.lane, ints(waits["stream"]), waited_at)
    known = np.flatnonzero((source != NONE) & (waiter != NONE) & (ints(waits["stream"]) != NONE))
    known = known[np.argsort(ops.end[source[known]], kind="stable")]
    proven = np.full(len(ops), NONE)
    proven[waiter[known]] = source[known]  # of several waits, the last assigned is the last to end

    # Without arguments: work that starts just as another stream's ends, with a wait call between their launches.
    waited_at, thread = waited_at[~has_arguments], ints(waits["thread"])[~has_arguments]
    other = last_to_end(ops, np.ones(len(ops), np.bool_)) if len(waited_at) else np.full(len(ops), NONE)
    last_wait = pick(waited_at, np.searchsorted(waited_at, ops.issued, side="right") - 1)
    fits = (pick(ops.issued, other) < last_wait) & (ops.start - pick(ops.end, other) <= HANDOVER_NS)
    fits &= pick(ops.issued, last_issued(ops, ops.lane, ops.issued - 1)) < last_wait
    waiter = np.setdiff1d(first_issued(ops, ops.thread, thread, waited_at), [NONE])
    directly = np.full(len(ops), NONE)
    directly[waiter] = np.where(fits[waiter], other[waiter], NONE)
    held_up = waiter[~fits[waiter] & (ops.start - ops.call_end > HANDOVER_NS)[waiter]]
    directly[held_up] = _last_tail(ops, held_up, last_wait[held_up])
    return (
        Release(Cause.EVENT_WAIT, proven, True),
        Release(Cause.EVENT_WAIT, directly, False),
        Release(Cause.EVENT_WAIT, np.where(fits, other, NONE), False),
    )


def _last_tail(ops: Operations, waiter: Ints, waited_at: Ints) -> Ints:
    """An event marks a stream's last work. Of the busiest streams' at each wait, the last to end before the waiter."""
    if not len(waiter):
        return waiter
    streams, counts = np.unique(ops.lane, return_counts=True)
    streams = streams[np.argsort(-counts, kind="stable")[:_STREAMS_TRIED]]
    tails = last_issued(ops, np.repeat(streams, len(waiter)), np.tile(waited_at, len(streams))).reshape(
        len(streams), -1
    )
    end = pick(ops.end, tails)
    end[(end > ops.start[waiter]) | (streams[:, None] == ops.lane[waiter])] = NONE
    return np.where(end.max(0) == NONE, NONE, tails[end.argmax(0), np.arange(len(waiter))])


def null_stream_release(recording: Recording, ops: Operations) -> Release:
    """Work on the null stream waits for the blocking streams, and they for it. An event recorded there counts too."""
    null_stream = recording.process.null_stream
    if not recording.process.has_streams:
        return Release(Cause.NULL_STREAM, np.full(len(ops), NONE), False)
    by_issue = np.argsort(ops.issued, kind="stable")
    is_null, flags = ops.lane == null_stream, _stream_flags(recording.calls, ops.lane)
    blocking = ((flags == NONE) | (flags & _NON_BLOCKING == 0)) & ~_broke_the_rule(ops, is_null, by_issue)

    ordered = by_issue[(is_null | blocking)[by_issue]]
    records = _named(recording.calls, api_names.RECORD_EVENT)
    barriers = np.sort(np.concatenate([ops.issued[is_null], ints(records["start_ns"])[ints(records["stream"]) == 0]]))
    barrier = pick(barriers, np.searchsorted(barriers, ops.issued) - 1)
    before = np.searchsorted(ops.issued[ordered], np.where(is_null, ops.issued - 1, barrier), side="right")
    # One row more, so that the reach of the first n rows stands in row n.
    ends = np.append(ops.end[ordered], 0)
    blocker = pick(ordered, Intervals.ungrouped(ends, ends).longest_reaching_earlier()[before])
    proven = np.where(is_null, pick(flags, blocker), flags) != NONE
    close = ops.start - pick(ops.end, blocker) <= HANDOVER_NS
    return Release(Cause.NULL_STREAM, np.where((is_null | blocking) & (proven | close), blocker, NONE), proven)


def _stream_flags(calls: Table, stream: Ints) -> Ints:
    """The flags with which each operation's stream was created, or NONE."""
    creations = _named(calls, api_names.CREATE_STREAM)
    ids = ints(creations["stream"])
    if (ids == NONE).all():
        # rocprofv3 numbers streams in order of creation, which tells only if it saw them all created.
        ids = np.arange(1, len(ids) + 1) if stream.max(initial=0) <= len(ids) else ids
    takes_flags = matches(creations["name"], api_names.TAKES_STREAM_FLAGS.search)
    return pick(np.where(takes_flags, ints(creations["flags"]), 0), lookup(ids, stream))


def _broke_the_rule(ops: Operations, is_null: Mask, by_issue: Ints) -> Mask:
    """The operations of streams that were seen to run beside the null stream, and so are non-blocking."""
    nulls = by_issue[is_null[by_issue]]
    following = np.searchsorted(ops.issued[nulls], ops.issued, side="right")
    before = pick(nulls, np.searchsorted(ops.issued[nulls], ops.issued) - 1)
    after = pick(nulls, np.where(following < len(nulls), following, NONE))
    broke = (pick(ops.end, before) > ops.start + TIE_NS) | (
        (after != NONE) & (pick(ops.start, after) < ops.end - TIE_NS)
    )
    return np.isin(ops.lane, ops.lane[broke & ~is_null & (ops.call != NONE)])


def event_calls_between(calls: Table, first: int, last: int) -> Ints:
    """The rows of the last record and the last wait in this time, as evidence."""
    found = []
    for pattern in (api_names.RECORD_EVENT, api_names.WAIT_EVENT):
        rows = np.flatnonzero(matches(calls["name"], pattern.match))
        start = take_ints(calls["start_ns"], rows)
        found.append(rows[(start >= first) & (start <= last)][-1:])
    return np.concatenate(found)
