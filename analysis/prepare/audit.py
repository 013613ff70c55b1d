"""Counting the signs that a recording is incomplete or cannot be trusted."""

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Table, coded, groups, ints, matches, take_ints
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.model.schema import CATEGORIES, COPY, DIRECTIONS, H2H, Process, Recording
from hipstream_trace.analysis.prepare.order import SKEW_NS

SPANNED_OPERATIONS = 5
_TIMES_KEPT = 1_000


def audit(recording: Recording) -> None:
    process, operations, calls = recording.process, recording.operations, recording.calls
    call = ints(operations["call_id"])
    if matches(calls["domain"], lambda domain: domain == "runtime").any():
        _calls_without_records(recording, call)
        _warn_at(process, "operation_without_call", ints(operations["issued_ns"])[call == NONE])
        early = ints(operations["start_ns"]) < ints(operations["call_start_ns"])
        process.warn("start_before_call", int(early.sum()))
    elif len(operations):
        process.warn("calls_not_traced")
        copy_records = (coded(operations["category"], CATEGORIES) == COPY) & (ints(operations["blit"]) == 0)
        if not copy_records.any() and not process.always_traces_copies:
            process.warn("copies_not_traced")
    process.warn("operation_spans_others", _spanning(operations))


def _calls_without_records(recording: Recording, call: Ints) -> None:
    calls = recording.calls
    silent = np.ones(len(calls), np.bool_)
    silent[call[call != NONE]] = False

    def unanswered(wanted: Mask) -> Ints:
        rows = np.flatnonzero(silent & wanted)
        # CUDA's runtime call and the driver call inside it share an id, and the work is linked to only one.
        answered = take_ints(calls["correlation"], call[call != NONE]) if len(rows) else rows
        rows = rows[~np.isin(take_ints(calls["correlation"], rows), answered)]
        return rows[~_capturing(calls, rows)]

    launches = unanswered(
        matches(calls["name"], lambda name: api_names.KERNEL_LAUNCH.match(name) or api_names.GRAPH_LAUNCH.match(name))
    )
    copies = unanswered(matches(calls["name"], api_names.COPY_CALL.match))
    needs_gpu = (take_ints(calls["bytes"], copies) != 0) & (coded(calls["direction"].take(copies), DIRECTIONS) != H2H)
    for code, rows in (("launch_without_record", launches), ("copy_without_record", copies[needs_gpu])):
        _warn_at(recording.process, code, take_ints(calls["start_ns"], rows))


def _warn_at(process: Process, code: str, times: Ints) -> None:
    process.warn(code, len(times))
    if 0 < len(times) <= _TIMES_KEPT:
        process.warning_times[code] = times.tolist()


def _capturing(calls: Table, rows: Ints) -> Mask:
    """Calls made while a graph is captured run nothing."""
    begins = np.flatnonzero(matches(calls["name"], api_names.BEGIN_CAPTURE.match))
    ends = np.flatnonzero(matches(calls["name"], api_names.END_CAPTURE.match))
    return np.asarray(np.searchsorted(begins, rows) > np.searchsorted(ends, rows))


def _spanning(operations: Table) -> int:
    """Operations that outlast many later ones on their own stream and queue, where work runs in order."""
    stream, queue = ints(operations["stream"]), ints(operations["queue"])
    start, end = ints(operations["start_ns"]), ints(operations["end_ns"])
    if not (ints(operations["stream_free_ns"]) > start + SKEW_NS).any():
        return 0
    # A graph's branches may really run at once, so its nodes count as one.
    call = ints(operations["call_id"])
    ordered = np.flatnonzero((stream != NONE) | (queue != NONE))
    lane, _ = groups(ints(operations["device"])[ordered], stream[ordered], queue[ordered])
    by_lane = np.argsort(lane, kind="stable")
    lane, rows = lane[by_lane], ordered[by_lane]
    last_inside = latest(lane, start[rows], lane, end[rows] - SKEW_NS)
    same_graph = (call[rows] != NONE) & (call[rows] == call[rows[last_inside]])
    return int(((last_inside - np.arange(len(rows)) >= SPANNED_OPERATIONS) & ~same_graph).sum())
