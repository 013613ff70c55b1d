"""The selected operations as the metrics see them: skew removed, and cut to the time window."""

from dataclasses import dataclass, fields

import numpy as np

from hipstream_trace.analysis.columns import NONE, Ints, Mask, coded, groups
from hipstream_trace.analysis.intervals import Intervals
from hipstream_trace.analysis.schema import COMM, DIRECTIONS
from hipstream_trace.analysis.selection import View


@dataclass(frozen=True)
class Work:
    cell: Ints
    """Work in one cell never overlaps work in another. A cell is one GPU in one occurrence of a range."""
    start: Ints
    end: Ints
    category: Ints
    direction: Ints
    device: Ints
    stream: Ints
    queue: Ints
    issued: Ints
    call: Ints
    """NONE but for kernels that start inside the window."""
    call_start: Ints
    call_end: Ints
    stream_free: Ints
    launched_idle: Mask

    @staticmethod
    def of(view: View) -> "Work":
        start, device, category = (
            view.column("start_ns") + view.column("skew_ns"),
            view.column("device"),
            view.chosen(view.categories),
        )
        return Work(
            cell=groups(device, view.occurrence)[0],
            start=start.clip(*view.window),
            end=view.column("end_ns").clip(*view.window),
            category=category,
            direction=view.chosen(coded(view.recording.operations["direction"], DIRECTIONS)),
            device=device,
            stream=view.column("stream"),
            queue=view.column("queue"),
            issued=view.column("issued_ns"),
            call=np.where(
                (category <= COMM) & (start >= view.window[0]) & (start < view.window[1]), view.column("call_row"), NONE
            ),
            call_start=view.column("call_start_ns"),
            call_end=view.column("call_end_ns"),
            stream_free=view.column("stream_free_ns"),
            launched_idle=view.column("launched_idle") == 1,
        )

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Ints) -> "Work":
        return Work(*(getattr(self, each.name)[rows] for each in fields(self)))

    @property
    def intervals(self) -> Intervals:
        return Intervals(self.cell, self.start, self.end)
