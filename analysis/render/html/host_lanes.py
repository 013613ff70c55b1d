"""The host threads that launch a GPU's work or wait for it: their calls, with the operators and ranges above."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from msgspec import Struct

from hipstream_trace.analysis.model.columns import NONE, TEXT, Ints, groups, ints, lookup, whole
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.prepare.roles import Role, having, roles_of
from hipstream_trace.analysis.render.html.spans import Spans, spans, words

_THREADS, _RANGE_LEVELS = 16, 3
_OPERATORS, _CALLS, _BLOCKING = range(_RANGE_LEVELS, _RANGE_LEVELS + 3)
_SLOW_CALL_NS = 100_000
"""A call that neither launches nor waits is drawn if it takes this long."""


class Host(Struct):
    threads: list[int]
    spans: Spans
    """Each has its thread's place, and a level: three of ranges, then operators, calls and blocking calls."""
    left_out: int
    """So many of the shortest spans, and those of further threads."""


@dataclass(frozen=True)
class HostLanes:
    host: Host
    launch: Ints
    """For each operation, its call's place among the spans, or NONE."""


def host_lanes(work: Operations, blocking: Ints | None, origin: int, most: int) -> HostLanes | None:
    """Without `blocking`, which only the graph knows, the synchronizes stand for it."""
    calls, ranges = work.view.recording.calls, work.view.recording.ranges
    if not (launches := work.call[work.call != NONE]).size:
        return None
    start, end, thread = (ints(calls[name]) for name in ("start_ns", "end_ns", "thread"))
    first, last = min(int(start[launches].min()), int(work.start.min())), int(work.end.max())
    blocks = having(roles_of(calls["name"]), Role.SYNCHRONIZES)
    blocks[blocking if blocking is not None else []] = True
    matters = blocks & (end > first) & (start < last)
    matters[launches] = True
    threads, counts = np.unique(thread[matters], return_counts=True)
    threads = threads[np.lexsort((-counts, ~np.isin(threads, thread[launches])))]
    rows = np.flatnonzero(
        matters | ((end - start >= _SLOW_CALL_NS) & (end > first) & (start < last) & np.isin(thread, threads))
    )

    begun, ended = (ints(calls[f"operator_{side}_ns"]) for side in ("start", "end"))
    in_operators = rows[begun[rows] != NONE]
    in_operators = in_operators[groups(thread[in_operators], begun[in_operators])[1]]
    around = Intervals(ints(ranges["thread"]), ints(ranges["start_ns"]), ints(ranges["end_ns"]))
    marked = np.flatnonzero(np.isin(around.group, threads) & (around.end > first) & (around.start < last))
    marked = marked[np.lexsort((-around.end[marked], around.start[marked]))]
    depth = around[marked].regrouped(groups(around.group[marked])[0]).lanes() if len(marked) else marked
    marked, depth = marked[depth < _RANGE_LEVELS], depth[depth < _RANGE_LEVELS]

    parts = [Intervals(thread, start, end)[rows], Intervals(thread, begun, ended)[in_operators], around[marked]]
    everything = Intervals.join(parts)
    level = np.concatenate([np.where(blocks[rows], _BLOCKING, _CALLS), np.full(len(in_operators), _OPERATORS), depth])
    names = [calls["name"].take(rows), calls["operator"].take(in_operators), ranges["name"].take(marked)]
    place = np.argmax(everything.group[:, None] == threads[:_THREADS], axis=1)
    kept = np.flatnonzero(np.isin(everything.group, threads[:_THREADS]))
    kept = kept[np.argsort((everything.start - everything.end)[kept], kind="stable")[:most]]
    kept = kept[np.lexsort((everything.start[kept], level[kept] < _CALLS, place[kept]))]
    name = words(whole(pa.chunked_array(map(whole, names), TEXT)), kept, 80)
    columns = {"thread": place[kept].tolist(), "level": level[kept].tolist(), "name": name}
    packed = spans(everything.start[kept] - origin, everything.end[kept] - origin, dict(columns))
    call = np.append(rows, np.full(len(everything) - len(rows), NONE))[kept]
    return HostLanes(Host(threads[:_THREADS].tolist(), packed, len(everything) - len(kept)), lookup(call, work.call))
