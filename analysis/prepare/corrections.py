"""What the calls reveal about operations, against what their own records say."""

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    coded,
    groups,
    ints,
    labels,
    lookup,
    matches,
    maxima,
    pick,
    pick_mask,
    text,
)
from hipstream_trace.analysis.model.schema import D2H, DIRECTIONS, H2D, Recording, with_columns
from hipstream_trace.analysis.model.selection import FOREVER


def separate_reused_streams(recording: Recording) -> bool:
    """rocprofv3 can give a new stream the id of a live one, once another has been destroyed. True if it did."""
    operations, calls = recording.operations, recording.calls
    if calls["stream_handle"].null_count == len(calls):
        return False
    destroyed = np.flatnonzero(matches(calls["name"], lambda name: "StreamDestroy" in name))
    if not len(destroyed):
        return False
    call, stream, handles = ints(operations["call_id"]), ints(operations["stream"]), ints(calls["stream_handle"])
    is_graph = matches(calls["name"], api_names.GRAPH_LAUNCH.match)
    rows = np.flatnonzero((pick(handles, call) > 0) & (stream > 0) & ~is_graph[call])
    number, first = groups(stream[rows], handles[call[rows]])
    by_first_use = np.argsort(first)
    ids, later = stream[rows][first], np.ones(len(first), np.bool_)
    later[by_first_use[groups(ids[by_first_use])[1]]] = False
    later &= call[rows][first] > destroyed[0]
    if not later.any():
        return False
    new_ids = np.where(later, stream.max() + np.cumsum(later), ids)
    renumbered, of_calls = stream.copy(), ints(calls["stream"])
    renumbered[rows] = new_ids[number]
    pair = groups(np.append(ids, of_calls), np.append(handles[call[rows][first]], handles))[0]
    known = lookup(pair[: len(ids)], pair[len(ids) :])
    recording.operations = with_columns(operations, stream=renumbered)
    recording.calls = with_columns(calls, stream=np.where(known == NONE, of_calls, pick(new_ids, known)))
    recording.process.warn("stream_id_reused", int(later.sum()))
    return True


def separate_threads_streams(recording: Recording) -> None:
    """In a call that ends in `_spt`, the null stream is the thread's own. rocprofv3 still gives it id 0."""
    operations, calls = recording.operations, recording.calls
    own = matches(calls["name"], lambda name: name.endswith("_spt"))
    if not own.any():
        return
    call, stream = ints(operations["call_id"]), ints(operations["stream"])
    handle, of_calls, thread = (ints(calls[name]) for name in ("stream_handle", "stream", "thread"))
    moved = pick_mask(own & (handle != api_names.LEGACY_STREAM), call) & (stream == 0)
    own &= (handle == 0) | np.isin(np.arange(len(calls)), call[moved])
    named = np.flatnonzero((handle == api_names.PER_THREAD_STREAM) & (of_calls > 0))
    known = pick(of_calls[named], lookup(thread[named], thread))
    ids = np.where(known == NONE, max(stream.max(initial=0), of_calls.max()) + 1 + groups(thread)[0], known)
    recording.operations = with_columns(operations, stream=np.where(moved, pick(ids, call), stream))
    recording.calls = with_columns(
        calls, stream=np.where(own, ids, of_calls), stream_handle=np.where(own, api_names.PER_THREAD_STREAM, handle)
    )


def turn_copies_round(recording: Recording) -> None:
    """ROCm can file an upload as a download. Its call says which it is."""
    operations, calls = recording.operations, recording.calls
    if calls["direction"].null_count == len(calls):
        return
    direction = coded(operations["direction"], DIRECTIONS)
    asked = pick(coded(calls["direction"], DIRECTIONS).astype(np.int64), ints(operations["call_id"]))
    if not (turned := np.isin(asked, (H2D, D2H)) & (direction == H2D + D2H - asked)).any():
        return
    name, names = labels(operations["name"])
    is_generic = turned & matches(operations["name"], lambda name: name.startswith("copy "))
    recording.operations = with_columns(
        operations,
        direction=text(np.where(turned, asked, direction), DIRECTIONS),
        name=text(np.where(is_generic, len(names) + asked, name), [*names, *(f"copy {way}" for way in DIRECTIONS)]),
    )


def forget_launches_before_tracing(recording: Recording) -> None:
    """Such work has no known launch time, and so is in no range."""
    operations = recording.operations
    if operations["call_id"].null_count in (0, len(operations)):
        return
    start, issued, correlation = (ints(operations[name]) for name in ("start_ns", "issued_ns", "correlation"))
    has_call = ints(operations["call_id"]) != NONE
    lane_id = ints(operations["stream" if recording.process.has_streams else "queue"])
    lane, first = groups(ints(operations["device"]), lane_id)
    first_called = -maxima(lane[has_call], -start[has_call], len(first), least=-FOREVER)[lane]
    ahead = (start < first_called) & (first_called != FOREVER)
    older = (correlation > 0) & (correlation < correlation[has_call].min())  # ids count up
    early = ~has_call & (issued == start) & (ahead | older)
    recording.operations = with_columns(operations, issued_ns=np.where(early, NONE, issued))
