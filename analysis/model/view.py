"""One process, seen through a selection."""

import re
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.model.categories import Categorised, categorise
from hipstream_trace.analysis.model.columns import (
    NONE,
    Ints,
    Mask,
    Numbers,
    Table,
    coded,
    compact,
    constant,
    ints,
    labels,
    matches,
)
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.platforms import Platform, platform_of
from hipstream_trace.analysis.model.schema import CATEGORIES, COMM, COMPUTE, DIRECTIONS, Recording
from hipstream_trace.analysis.model.selection import Selection
from hipstream_trace.analysis.model.steps import find_steps
from hipstream_trace.analysis.model.waiting import Waiting
from hipstream_trace.analysis.model.warnings import FAULTS


class View:
    """One process's recording, and the rows of its operations that a selection keeps."""

    def __init__(
        self, recording: Recording, selection: Selection, waiting: Waiting | None = None, *, has_peers: bool = False
    ) -> None:
        self.waiting, self.has_peers = waiting, has_peers
        self.recording, self.process, self.selection = recording, recording.process, selection
        self._columns: dict[str, Ints] = {}
        self.window = selection.window(self.process)
        self.occurrences = selection.occurrences(recording)
        start, end = self.column("start_ns"), self.column("end_ns")
        kept = (start < self.window[1]) & ((end > self.window[0]) | (start >= self.window[0]))
        if selection.device is not None:
            kept &= self.column("device") == selection.device
        self.occurrence = self.occurrence_at(self.column("issued_ns"))
        """By row of the recording's operations. NONE for those that the selection leaves out."""
        self.steps = find_steps(recording, selection)
        self.skipped = np.zeros(0, np.int64)
        """The rows that nothing but `--skip` leaves out."""
        if selection.skip is not None:
            early = self.steps.of_operation < selection.skip
            self.skipped, kept = np.flatnonzero(kept & early & (self.occurrence != NONE)), kept & ~early
        self.occurrence = self.occurrence if kept.all() else np.where(kept, self.occurrence, NONE)
        self.rows = np.flatnonzero(self.occurrence != NONE)

    def column(self, name: str) -> Ints:
        """Of all the recording's operations, selected or not."""
        if name not in self._columns:
            self._columns[name] = compact(ints(self.recording.operations[name]))
        return self._columns[name]

    @cached_property
    def platform(self) -> Platform:
        return platform_of(self.process, labels(self.recording.operations["name"])[1])

    @cached_property
    def categories(self) -> Numbers:
        """Of all the recording's operations, with the user's patterns applied."""
        operations = self.recording.operations
        category = coded(operations["category"], CATEGORIES).astype(np.int8)
        for pattern in self.selection.comm:
            category[(category == COMPUTE) & matches(operations["name"], re.compile(pattern).search)] = COMM
        return category

    @cached_property
    def kernel_categories(self) -> Categorised:
        """Of all the recording's operations."""
        return categorise(self.recording.operations, self.categories, self.selection.categories)

    @property
    def has_shapes(self) -> bool:
        return bool(self.recording.operations["shape"].null_count < len(self.recording.operations))

    @cached_property
    def starts(self) -> Ints:
        """Of all the recording's operations, with skew removed."""
        start, skew = self.column("start_ns"), self.column("skew_ns")
        return start + skew if skew.any() else start

    @cached_property
    def communicates(self) -> bool:
        return self.process.communicates or bool(self.selection.comm and (self.categories == COMM).any())

    @cached_property
    def directions(self) -> Numbers:
        return coded(self.recording.operations["direction"], DIRECTIONS).astype(np.int8)

    @cached_property
    def compute(self) -> Intervals:
        """When compute kernels run, grouped by GPU number. A selection chooses what is measured, not what hides it."""
        return Intervals(self.column("device"), self.starts, self.column("end_ns"))[self.categories == COMPUTE].merged()

    def occurrence_at(self, time: Ints) -> Ints:
        """Which occurrence of the chosen range holds each moment, or NONE. Without a range, all are in the first."""
        first = constant(0, len(time))
        return first if self.occurrences is None else self.occurrences.holding(first, time)

    def host_rows(self, table: Table) -> Ints:
        """The calls or ranges in the window and the chosen range, and the calls behind the chosen operations."""
        start, end = ints(table["start_ns"]), ints(table["end_ns"])
        kept = (start < self.window[1]) & (end >= self.window[0])
        if self.occurrences is not None:
            kept &= (self.occurrences.cover(Intervals.ungrouped(start, end)) > 0) | (self.occurrence_at(start) != NONE)
        if self.selection.skip is not None:
            kept &= (self._later_steps().cover(Intervals.ungrouped(start, end)) > 0) | self._in_later_steps(start)
        if table is self.recording.calls:
            call = self.column("call_id")[self.rows]
            kept[call[call != NONE]] = True
        return np.flatnonzero(kept)

    def warnings(self) -> dict[str, int]:
        """A fault outside the selection does not count against it, unless its wrong times reach in."""
        counts, faults = dict(self.process.warnings), self.recording.faults
        if not self.selection.narrows or not len(faults):
            return counts
        device, issued, start, end = (ints(faults[name]) for name in ("device", "issued_ns", "start_ns", "end_ns"))
        launched_inside = self.occurrence_at(issued) != NONE
        if self.selection.skip is not None:
            launched_inside &= self._in_later_steps(issued)
        selected = Intervals.ungrouped(self.column("start_ns"), self.column("end_ns"))[self.rows]
        beside = selected.hulls(self.occurrence[self.rows]).merged().cover(Intervals.ungrouped(start, end)) > 0
        misleads = matches(faults["code"], lambda code: FAULTS[code].misleads_neighbours)
        applies = (launched_inside | (beside & misleads)) & (start < self.window[1]) & (end > self.window[0])
        if self.selection.device is not None:
            applies &= (device == self.selection.device) | (device == NONE)
        code, codes = labels(faults["code"])
        counts |= {codes[known]: int((applies & (code == known)).sum()) for known in np.unique(code)}
        return {name: count for name, count in counts.items() if count}

    def _later_steps(self) -> Intervals:
        return self.steps.host[np.arange(len(self.steps)) >= (self.selection.skip or 0)].merged()

    def _in_later_steps(self, time: Ints) -> Mask:
        return np.asarray(self._later_steps().holding(np.zeros(len(time), np.int64), time) != NONE)
