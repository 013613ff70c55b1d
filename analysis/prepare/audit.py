"""Counting the signs that a recording is incomplete or cannot be trusted."""

import numpy as np

from hipstream_trace.analysis.model import api_names, schema
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Table,
    coded,
    ints,
    matches,
    take_ints,
    text,
)
from hipstream_trace.analysis.model.schema import CATEGORIES, COPY, DIRECTIONS, FAULTY, H2H, Recording
from hipstream_trace.analysis.model.selection import FOREVER
from hipstream_trace.analysis.prepare.contradictions import Contradictions


def audit(recording: Recording) -> None:
    """May run again on a stored recording: it sets its counts, and does not add to them."""
    process, operations, calls = recording.process, recording.operations, recording.calls
    call, contradictions = ints(operations["call_id"]), Contradictions(recording)
    spanning, overrunning = contradictions.overruns()
    faulty = {
        "operation_spans_others": spanning,
        "operation_overruns_next": overrunning,
        "operation_outlasts_synchronize": contradictions.outlasts_synchronize() & ~spanning & ~overrunning,
        "operation_on_other_clock": contradictions.on_other_clock(),
        "graph_nodes_missing": contradictions.partial_replays(),
    }
    places: dict[str, dict[str, Ints]] = {}
    counts: dict[str, int] = {}
    if matches(calls["domain"], lambda domain: domain == "runtime").any() or (call != NONE).any():
        faulty["operation_without_call"] = call == NONE
        counts["start_before_call"] = int((ints(operations["start_ns"]) < ints(operations["call_start_ns"])).sum())
        for code, rows in _calls_without_records(calls, call).items():
            issued = take_ints(calls["start_ns"], rows)  # the missing work may have run at any later time
            places[code] = {"issued_ns": issued, "start_ns": issued, "end_ns": np.full(len(rows), FOREVER)}
    elif len(operations):
        copy_records = (coded(operations["category"], CATEGORIES) == COPY) & (ints(operations["blit"]) == 0)
        counts["calls_not_traced"] = 1
        counts["copies_not_traced"] = int(not copy_records.any() and not process.always_traces_copies)
    for code, chosen in faulty.items():
        places[code] = {name: take_ints(operations[name], np.flatnonzero(chosen)) for name in FAULTY.names[1:]}
    counts |= {code: len(columns["start_ns"]) for code, columns in places.items()}
    process.warnings = {code: count for code, count in (process.warnings | counts).items() if count}
    parts = [columns | {"code": text(np.zeros(counts[code], np.int64), [code])} for code, columns in places.items()]
    recording.faults = schema.table(FAULTY, parts)


def _calls_without_records(calls: Table, call: Ints) -> dict[str, Ints]:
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
    return {"launch_without_record": launches, "copy_without_record": copies[needs_gpu]}


def _capturing(calls: Table, rows: Ints) -> Mask:
    """Calls made while a graph is captured run nothing."""
    begins = np.flatnonzero(matches(calls["name"], api_names.BEGIN_CAPTURE.match))
    ends = np.flatnonzero(matches(calls["name"], api_names.END_CAPTURE.match))
    return np.asarray(np.searchsorted(begins, rows) > np.searchsorted(ends, rows))
