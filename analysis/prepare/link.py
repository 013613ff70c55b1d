"""Finding each GPU operation's launching call, and what that call tells about it."""

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Table,
    coded,
    constant,
    groups,
    ints,
    lookup,
    matches,
    nullable,
    per_label,
    pick,
    take_ints,
    text,
    whole,
)
from hipstream_trace.analysis.model.intervals import Intervals, latest
from hipstream_trace.analysis.model.schema import CATEGORIES, COPY, D2D, DIRECTIONS, Recording, with_columns


def link(recording: Recording) -> None:
    operations, calls, ranges = recording.operations, recording.calls, recording.ranges
    innermost = _with_correlation(calls, operations)
    call = _enclosing_runtime_call(calls, innermost)

    issued = ints(operations["start_ns"])
    for table, rows in ((ranges, _with_correlation(ranges, operations)), (calls, innermost), (calls, call)):
        issued = np.where(rows == NONE, issued, ints(table["start_ns"]).take(rows)) if len(table) else issued
    operations = with_columns(
        operations,
        call_id=call,
        call_start_ns=take_ints(calls["start_ns"], call),
        call_end_ns=take_ints(calls["end_ns"], call),
        issued_ns=issued,
    )
    if calls["operator"].null_count < len(calls) and operations["operator"].null_count == len(operations):
        operations = with_columns(operations, operator=whole(calls["operator"]).take(nullable(call)))
    recording.operations = _with_devices(_classified(operations, calls, call), calls, call)
    recording.calls = _with_stream_ids(calls, call, ints(operations["stream"]))
    recording.counters = with_kernel_ids(recording.counters, recording.operations)


def with_kernel_ids(counters: Table, operations: Table) -> Table:
    if not len(counters):
        return counters
    key = groups(*(np.append(ints(operations[name]), ints(counters[name])) for name in ("device", "start_ns")))[0]
    return with_columns(counters, kernel_id=lookup(key[: len(operations)], key[len(operations) :]))


def _with_correlation(host: Table, operations: Table) -> Ints:
    """The row that has each operation's id. An id of 0 is none."""
    if not len(host):
        return constant(NONE, len(operations))
    correlation = ints(operations["correlation"])
    return lookup(ints(host["correlation"]), np.where(correlation == 0, NONE, correlation))


def _enclosing_runtime_call(calls: Table, rows: Ints) -> Ints:
    """With HSA tracing on, GPU work carries the id of an HSA call inside the HIP call that launched it."""
    is_runtime = matches(calls["domain"], lambda domain: domain == "runtime")
    inner = np.flatnonzero(rows != NONE)
    inner = inner[~is_runtime[rows[inner]]]
    # A program that uses HSA itself, as OpenMP's offloading does, has no other calls.
    if not len(inner) or (not is_runtime.any() and matches(calls["name"], api_names.WAIT_FOR_SIGNAL.match).any()):
        return rows
    runtime, start = np.flatnonzero(is_runtime), ints(calls["start_ns"])
    thread, _ = groups(ints(calls["thread"]))
    found = Intervals(thread, start, ints(calls["end_ns"]))[runtime].holding(thread[rows[inner]], start[rows[inner]])
    rows = rows.copy()
    rows[inner] = pick(runtime, found)
    return rows


def _classified(operations: Table, calls: Table, call: Ints) -> Table:
    """Tell kernels by their names; give blit kernels their call's direction and size."""
    given = coded(operations["category"], CATEGORIES)
    category = np.where(given == NONE, per_label(operations["name"], api_names.category_of_kernel), given)
    copies = np.flatnonzero(category == COPY)
    operations = with_columns(
        operations, category=text(category, CATEGORIES), blit=(category == COPY) & (given == NONE)
    )

    def of_call(name: str) -> Table:
        return whole(calls[name]).take(nullable(call[copies]))

    asked = coded(of_call("direction"), DIRECTIONS)
    asked = np.where(asked == NONE, per_label(of_call("name"), api_names.direction_in), asked)
    direction, size = coded(operations["direction"], DIRECTIONS).copy(), ints(operations["bytes"])
    # ROCm 7.0 records every rectangular copy as device to device.
    doubtful = (direction[copies] == D2D) & matches(of_call("name"), api_names.RECTANGULAR_COPY.match)
    direction[copies] = np.where((direction[copies] == NONE) | doubtful, asked, direction[copies])

    # A call that was split in pieces does not say how large each was.
    of_copy, told = groups(call[copies])[0], ints(of_call("bytes"))
    learnt = (size[copies] == NONE) & (told != NONE) & (np.bincount(of_copy)[of_copy] == 1)
    if learnt.any():
        size = size.copy()
        size[copies[learnt]] = told[learnt]
    return with_columns(operations, direction=text(direction, DIRECTIONS), bytes=size)


def _with_devices(operations: Table, calls: Table, call: Ints) -> Table:
    """Some copies name no GPU. Each goes to the one that its stream or its thread used last, or else to the busiest."""
    device = ints(operations["device"])
    if (device != NONE).all():
        return operations
    stream, issued = (ints(operations[name]) for name in ("stream", "issued_ns"))
    thread, known, device = take_ints(calls["thread"], call), np.flatnonzero(device != NONE), device.copy()
    for keys, usable in (((thread, stream), stream > 0), ((stream,), stream > 0), ((thread,), thread != NONE)):
        key, rows = groups(*keys)[0], np.flatnonzero((device == NONE) & usable)
        last = latest(key[known], issued[known], key[rows], issued[rows])
        device[rows] = pick(device[known], np.where(last == NONE, lookup(key[known], key[rows]), last))
    devices, uses = np.unique(device[known], return_counts=True)
    return with_columns(
        operations, device=np.where(device == NONE, devices[uses.argmax()] if len(known) else 0, device)
    )


def _with_stream_ids(calls: Table, call: Ints, stream: Ints) -> Table:
    """Calls name a stream by a pointer, and operations by an id. Launches tell which pointer is which id."""
    if calls["stream_handle"].null_count == len(calls):
        return calls
    handle, given = ints(calls["stream_handle"]), ints(calls["stream"])
    telling = np.flatnonzero((pick(handle, call) != NONE) & (stream != NONE))
    telling = telling[np.unique(call[telling], return_index=True)[1]]
    # A destroyed stream's pointer may come back as another stream's, so each life of a pointer counts alone.
    pointer, _ = groups(handle, np.where(handle == api_names.PER_THREAD_STREAM, ints(calls["thread"]), NONE))
    row = np.arange(len(calls))
    destroyed = np.flatnonzero(matches(calls["name"], lambda name: "StreamDestroy" in name))
    life, _ = groups(pointer, latest(pointer[destroyed], destroyed, pointer, row - 1))
    learnt = np.where(
        (handle == 0) | (handle == api_names.LEGACY_STREAM), 0, pick(stream[telling], lookup(life[call[telling]], life))
    )
    return with_columns(calls, stream=np.where(given == NONE, learnt, given))
