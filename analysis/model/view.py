"""One process, seen through a selection."""

import re
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, Table, coded, ints, matches
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import CATEGORIES, COMM, COMPUTE, DIRECTIONS, Recording
from hipstream_trace.analysis.model.selection import Selection


class View:
    """One process's recording, and the rows of its operations that a selection keeps."""

    def __init__(self, recording: Recording, selection: Selection) -> None:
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
        self.occurrence[~kept] = NONE
        self.rows = np.flatnonzero(self.occurrence != NONE)

    def column(self, name: str) -> Ints:
        """Of all the recording's operations, selected or not."""
        if name not in self._columns:
            self._columns[name] = ints(self.recording.operations[name])
        return self._columns[name]

    @cached_property
    def categories(self) -> Ints:
        """Of all the recording's operations, with the user's patterns applied."""
        operations = self.recording.operations
        category = coded(operations["category"], CATEGORIES)
        for pattern in self.selection.comm:
            category[(category == COMPUTE) & matches(operations["name"], re.compile(pattern).search)] = COMM
        return category

    @cached_property
    def directions(self) -> Ints:
        return coded(self.recording.operations["direction"], DIRECTIONS)

    def occurrence_at(self, time: Ints) -> Ints:
        """Which occurrence of the chosen range holds each moment, or NONE. Without a range, all are in the first."""
        first = np.zeros(len(time), np.int64)
        return first if self.occurrences is None else self.occurrences.holding(first, time)

    def host_rows(self, table: Table) -> Ints:
        """The calls or ranges in the window and the chosen range, and the calls behind the chosen operations."""
        start, end = ints(table["start_ns"]), ints(table["end_ns"])
        kept = (start < self.window[1]) & (end >= self.window[0])
        if self.occurrences is not None:
            kept &= (self.occurrences.cover(Intervals.ungrouped(start, end)) > 0) | (self.occurrence_at(start) != NONE)
        if table is self.recording.calls:
            call = self.column("call_id")[self.rows]
            kept[call[call != NONE]] = True
        return np.flatnonzero(kept)

    def warnings(self) -> dict[str, int]:
        """Work that is missing from outside the selection is no fault of what is inside."""
        counts = dict(self.process.warnings)
        for code, times in self.process.warning_times.items():
            issued = np.array(times, np.int64)
            counts[code] = int(((self.occurrence_at(issued) != NONE) & (issued < self.window[1])).sum())
        return {code: count for code, count in counts.items() if count}
