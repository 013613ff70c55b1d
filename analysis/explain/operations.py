"""One GPU's operations, selected or not: what is outside a selection can still hold up what is inside."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.columns import NONE, Ints, Mask, coded, groups, ints, pick, take_ints
from hipstream_trace.analysis.intervals import Intervals, latest
from hipstream_trace.analysis.schema import COPY, D2D, DIRECTIONS, Gpu
from hipstream_trace.analysis.selection import View

CUS, UNKNOWN_LINK = NONE, len(DIRECTIONS)
"""Beside the directions, the engines that an operation can occupy."""
_WAVE = 32  # the smallest wave of either vendor


@dataclass(frozen=True)
class Operations:
    """In order of start, with skew removed."""

    gpu: Gpu
    row: Ints
    start: Ints
    end: Ints
    category: Ints
    engine: Ints
    stream: Ints
    """The queue, where there are no stream ids."""
    queue: Ints
    workgroups: Ints
    load: NDArray[np.float64]
    """The share of the GPU's threads that a kernel asks for, at most 1; 0 where that is unknown."""
    call: Ints
    thread: Ints
    issued: Ints
    call_end: Ints
    occurrence: Ints
    """NONE for what the selection leaves out."""

    @staticmethod
    def of(view: View, device: int) -> "Operations":
        table, gpu = view.recording.operations, view.process.gpu(device)
        start = ints(table["start_ns"]) + ints(table["skew_ns"])
        rows = np.flatnonzero(ints(table["device"]) == device)
        rows = rows[np.argsort(start[rows], kind="stable")]

        def column(name: str) -> Ints:
            return ints(table[name])[rows]

        occurrence = np.full(len(table), NONE)
        occurrence[view.rows] = view.occurrence
        category, direction = view.categories[rows], coded(table["direction"], DIRECTIONS)[rows]
        link = np.where(direction == NONE, UNKNOWN_LINK, direction)
        engine = np.where((category == COPY) & (direction != D2D), link, CUS)
        workgroups, call, issued = column("workgroups"), column("call_row"), column("issued_ns")
        if (call != NONE).any():
            # Ids count up, so these were launched before tracing began.
            correlation, first = column("correlation"), issued.min() - 1
            issued[(call == NONE) & (correlation > 0) & (correlation < correlation[call != NONE].min())] = first
        threads = workgroups.clip(0).astype(np.float64) * np.maximum(column("workgroup_size"), _WAVE)
        room = (gpu.cu_count or 0) * (gpu.threads_per_cu or 0)
        return Operations(
            *(gpu, rows, start[rows], column("end_ns"), category, engine),
            *(column("stream" if view.process.has_streams else "queue"), column("queue"), workgroups),
            np.where(engine == CUS, np.minimum(threads / room, 1), 0) if room else np.zeros(len(rows)),
            *(call, take_ints(view.recording.calls["thread"], call), issued, column("call_end_ns")),
            occurrence[rows],
        )

    def __len__(self) -> int:
        return len(self.start)

    def last_to_end(self, among: Mask, *keys: Ints) -> Ints:
        """For each operation, the one among these, with the same keys, that ended last before it began."""
        group = groups(*keys)[0] if keys else np.zeros(len(self), np.int64)
        rows = np.flatnonzero(among & (self.end > self.start))
        return pick(rows, latest(group[rows], self.end[rows], group, self.start))

    def last_issued(self, stream: Ints, time: Ints) -> Ints:
        """The operation that each stream had last been given at each moment."""
        number, _ = groups(np.concatenate([self.stream, stream]))
        found = latest(number[: len(self)], self.issued, number[len(self) :], time)
        return np.where(stream == NONE, NONE, found)

    def first_issued(self, key: Ints, asked_key: Ints, time: Ints) -> Ints:
        """The first operation with each key (a stream or a thread) that was issued at or after each moment."""
        number, _ = groups(np.concatenate([key, asked_key]))
        backwards = np.arange(len(self))[::-1]
        return pick(backwards, latest(number[backwards], -self.issued[backwards], number[len(self) :], -time))

    def intervals(self, group: Ints | None = None) -> Intervals:
        return Intervals.ungrouped(self.start, self.end) if group is None else Intervals(group, self.start, self.end)


@dataclass(frozen=True)
class Release:
    """One thing that each operation may have waited for."""

    cause: int
    blocker: Ints
    """NONE where this does not apply."""
    proven: Mask | bool
