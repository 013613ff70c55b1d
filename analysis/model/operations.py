"""GPU operations as every analysis sees them: NumPy columns, with skew removed."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Numbers, T, at, groups, labels, take_ints
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import COMM, COPY, D2D, DIRECTIONS
from hipstream_trace.analysis.model.selection import FOREVER
from hipstream_trace.analysis.model.view import View

CUS, UNKNOWN_LINK, PEER_LINK = NONE, len(DIRECTIONS), len(DIRECTIONS) + 1
"""Beside the directions, the engines that an operation can occupy. Only a graph tells the links to other GPUs apart."""
_SMALLEST_WAVE = 32


class Operations:
    """Some rows of a view's operations. A column is worked out when it is first used."""

    def __init__(self, view: View, rows: Ints, window: tuple[int, int] | None = None) -> None:
        self.view, self.rows, self._window = view, rows, window

    @staticmethod
    def selected(view: View) -> "Operations":
        """Cut to the selection's time window."""
        return Operations(view, view.rows, view.window)

    @staticmethod
    def on_gpu(view: View, device: int) -> "Operations":
        """Selected or not, and in order of start: what is outside a selection can still hold up what is inside."""
        return Operations(view, np.flatnonzero(view.column("device") == device)).in_order_of_start()

    def in_order_of_start(self) -> "Operations":
        """Only skew can have taken them out of it."""
        return self[np.argsort(self.start, kind="stable")] if (self.start[1:] < self.start[:-1]).any() else self

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Ints | Mask) -> "Operations":
        if chosen.dtype == np.bool_ and chosen.all():
            return self
        return Operations(self.view, self.rows[chosen], self._window)

    def cut_to(self, first: Ints, last: Ints, cell: Ints) -> "Operations":
        """Each to a window of its own."""
        cut = Operations(self.view, self.rows, self._window)
        cut.start, cut.end, cut.cell = self.start.clip(first, last), self.end.clip(first, last), cell
        return cut

    def by_gpu(self) -> dict[int, "Operations"]:
        return {device: self[self.device == device] for device in self.device[groups(self.device)[1]].tolist()}

    def column(self, name: str) -> Ints:
        """As recorded."""
        return self._mine(self.view.column(name)) if len(self) else self.rows

    def _mine(self, values: NDArray[T]) -> NDArray[T]:
        return values if self._is_everything else at(values, self.rows)

    @cached_property
    def _is_everything(self) -> bool:
        """Then the recording's columns serve, and are not copied."""
        return len(self) == len(self.view.occurrence) and bool((self.rows[1:] > self.rows[:-1]).all())

    def _cut(self, time: Ints) -> Ints:
        return time if self._window in (None, (0, FOREVER)) else time.clip(*self._window or ())

    @cached_property
    def start(self) -> Ints:
        return self._cut(self._mine(self.view.starts))

    @cached_property
    def end(self) -> Ints:
        return self._cut(self.column("end_ns"))

    @cached_property
    def occurrence(self) -> Ints:
        """Of the selected range; NONE for what the selection leaves out."""
        return self._mine(self.view.occurrence)

    @cached_property
    def cell(self) -> Ints:
        """Work in one cell never overlaps work in another. A cell is one GPU."""
        return groups(self.device)[0]

    @property
    def intervals(self) -> Intervals:
        return Intervals(self.cell, self.start, self.end)

    def names(self) -> tuple[Ints, list[str]]:
        """Each operation's code, and the name for each code."""
        codes, names = labels(self.view.recording.operations["name"])
        return self._mine(codes), names

    @cached_property
    def category(self) -> Numbers:
        return self._mine(self.view.categories)

    @cached_property
    def direction(self) -> Numbers:
        return self._mine(self.view.directions)

    @cached_property
    def engine(self) -> Numbers:
        """CUS, or the link that a copy occupies."""
        link = np.where(self.direction == NONE, UNKNOWN_LINK, self.direction)
        return np.where((self.category == COPY) & (self.direction != D2D), link, CUS)

    @cached_property
    def device(self) -> Ints:
        return self.column("device")

    @cached_property
    def stream(self) -> Ints:
        return self.column("stream")

    @cached_property
    def queue(self) -> Ints:
        return self.column("queue")

    @property
    def lane(self) -> Ints:
        """The stream or, where the trace has no stream ids, the queue."""
        return self.stream if self.view.process.has_streams else self.queue

    @cached_property
    def workgroups(self) -> Ints:
        return self.column("workgroups")

    @cached_property
    def load(self) -> NDArray[np.float64]:
        """The share of its GPU's threads that a kernel asks for, at most 1; 0 where that is unknown."""
        number, first = groups(self.device)
        gpus = map(self.view.process.gpu, self.device[first].tolist())
        room = np.array([(gpu.cu_count or 0) * (gpu.threads_per_cu or 0) for gpu in gpus], np.int64)[number]
        threads = self.workgroups.clip(0).astype(np.float64) * np.maximum(self.column("workgroup_size"), _SMALLEST_WAVE)
        return np.where((self.engine == CUS) & (room > 0), np.minimum(threads / room.clip(1), 1), 0)

    @cached_property
    def call(self) -> Ints:
        return self.column("call_id")

    @cached_property
    def call_start(self) -> Ints:
        return self.column("call_start_ns")

    @cached_property
    def call_end(self) -> Ints:
        return self.column("call_end_ns")

    @cached_property
    def thread(self) -> Ints:
        """Of the launching call."""
        return take_ints(self.view.recording.calls["thread"], self.call)

    @property
    def issued(self) -> Ints:
        """When it was launched. Work launched before tracing began has NONE, and so comes before all the rest."""
        return self.column("issued_ns")

    @cached_property
    def has_launch(self) -> Mask:
        """The kernels that launch figures count: those with a call that start inside the window."""
        start, (first, last) = self._mine(self.view.starts), self.view.window
        return np.asarray((self.category <= COMM) & (self.call != NONE) & (start >= first) & (start < last))

    @cached_property
    def collective(self) -> Ints:
        """Numbers them, such that those which carry out one collective together share a number."""
        shared = self.column("collective_id")
        return groups(shared, np.where(shared == NONE, self.rows, NONE))[0]

    @cached_property
    def step(self) -> Ints:
        """Its place among the view's steps, or NONE."""
        return self._mine(self.view.steps.of_operation)
