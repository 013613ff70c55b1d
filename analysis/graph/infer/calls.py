"""The calls that a graph has: those that launch work or may wait for it."""

from dataclasses import replace

import numpy as np

from hipstream_trace.analysis.graph.calls import Calls
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import (
    NEVER,
    NONE,
    Mask,
    Table,
    at,
    compact,
    groups,
    ints,
    matches,
    maxima,
    pick,
    take_ints,
)
from hipstream_trace.analysis.model.intervals import Intervals, latest
from hipstream_trace.analysis.model.neighbours import following
from hipstream_trace.analysis.prepare.roles import Role, Roles, having


def read_calls(work: Work, table: Table, roles: Roles) -> Calls:
    start, end, launch_rows = ints(table["start_ns"]), ints(table["end_ns"]), work.call_id[work.call_id != NONE]
    wanted = having(roles, Role.SYNCHRONIZES | Role.POLLS | Role.COPIES | Role.ALLOCATES | Role.ENQUEUES_FUNCTION)
    wanted |= end - start > thresholds.SLOW_CALL_NS
    wanted &= matches(table["domain"], {"runtime", *table["domain"].take(launch_rows[:1]).to_pylist()}.__contains__)
    wanted &= (start >= start[launch_rows].min(initial=-NEVER)) & (start <= start[launch_rows].max(initial=0))
    wanted[launch_rows] = True
    rows = np.flatnonzero(wanted)
    if ((ordered := start[rows])[1:] <= ordered[:-1]).any():
        rows = rows[np.lexsort((-end[rows], ordered))]  # only equal starts change places, so `ordered` still holds
    thread, start, end = groups(compact(take_ints(table["thread"], rows)))[0], ordered, end[rows]

    # A call inside another, such as a driver's inside its runtime's, is a part of the outer one.
    holder, outermost = np.arange(len(rows)), np.ones(len(rows), np.bool_)
    if (start[1:] < end[:-1]).any():
        outermost = Intervals(thread, start, end).reach_of_earlier() <= start
        outer, inner = np.flatnonzero(outermost), np.flatnonzero(~outermost)
        holder[inner] = outer[latest(thread[outer], start[outer], thread[inner], start[inner])]
        end = maxima(holder, end, len(rows))
    place = np.full(len(table) + 1, NONE)
    place[rows] = holder
    return _with_polling_joined(
        _only(Calls(work, rows, roles[rows], thread, start, end, place[work.call_id]), outermost)
    )


def _only(calls: Calls, kept: Mask) -> Calls:
    if kept.all():
        return calls
    thread, start, end = (at(column, kept) for column in (calls.thread, calls.start, calls.end))
    of_op = pick(np.cumsum(kept) - 1, calls.of_op)
    return Calls(calls.work, calls.id[kept], calls.roles[kept], thread, start, end, of_op)


def _with_polling_joined(calls: Calls) -> Calls:
    """Queries that repeat until some work ends become one call. Any other query waits for nothing, and is dropped."""
    work, is_query = calls.work, calls.having(Role.POLLS) & ~calls.launches
    if not is_query.any():
        return calls
    repeats = is_query & is_query[calls.before] & (calls.before != NONE)
    after = following(calls.thread)
    first, last = np.flatnonzero(is_query & ~repeats), np.flatnonzero(is_query & ~(repeats[after] & (after != NONE)))
    first, last = (rows[np.argsort(calls.thread[rows], kind="stable")] for rows in (first, last))
    asked_before, answered = calls.start[calls.before[last]], calls.end[last]
    ended = pick(work.end, work.last_ended_anywhere(answered))
    steady = 2 * (calls.start[last] - asked_before) <= answered - calls.start[first]
    polled = repeats[last] & steady & (ended >= asked_before - thresholds.HANDOVER_NS)
    end, kept = calls.end.copy(), ~is_query
    end[first[polled]], kept[first[polled]] = answered[polled], True
    return _only(replace(calls, end=end), kept)
