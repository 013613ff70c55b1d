"""Choosing a part of a trace: by range, GPU, process and time."""

import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from hipstream_trace.analysis.columns import NONE, Ints, Table, coded, ints, matches
from hipstream_trace.analysis.intervals import Intervals
from hipstream_trace.analysis.schema import CATEGORIES, COMM, COMPUTE, Process, Recording
from hipstream_trace.analysis.units import parse_time
from hipstream_trace.errors import UsageError

_FOREVER = 2**63 - 1


class NothingSelectedError(UsageError):
    """The range, GPU or process that was asked for is not in the trace."""


@dataclass(frozen=True)
class Selection:
    range: str | None = None
    device: int | None = None
    process: str | None = None
    from_ns: int | None = None
    to_ns: int | None = None
    comm: tuple[str, ...] = ()
    """Patterns for further kernels that count as communication."""

    def __post_init__(self) -> None:
        if not isinstance(self.range, str | None) or not isinstance(self.device, Integral | None):
            raise UsageError(f"range takes one name and device one number, not {self.range!r} and {self.device!r}")
        if self.to_ns is not None and self.to_ns <= (self.from_ns or 0):
            raise UsageError("--to must be later than --from")
        for pattern in self.comm:
            try:
                re.compile(pattern)
            except re.error as error:
                raise UsageError(f"--comm '{pattern}' is not a regular expression: {error}") from None

    def changed(
        self,
        range: str | None,
        device: int | None,
        process: str | int | None,
        start: str | int | None,
        end: str | int | None,
        comm: Iterable[str],
    ) -> "Selection":
        """With what is given, as users give it, in place of what was there."""

        def nanoseconds(time: str | int | None, otherwise: int | None) -> int | None:
            return otherwise if time is None else parse_time(f"{time}ns" if isinstance(time, Integral) else str(time))

        return Selection(
            self.range if range is None else range,
            self.device if device is None else device,
            self.process if process is None else str(process),
            *(nanoseconds(start, self.from_ns), nanoseconds(end, self.to_ns)),
            (*self.comm, *([comm] if isinstance(comm, str) else comm)),
        )

    def within(self, outer: "Selection") -> "Selection":
        for name in ("range", "device", "process"):
            if len({getattr(self, name), getattr(outer, name)} - {None}) > 1:
                raise UsageError(f"{name} {getattr(outer, name)!r} is selected already. Select from the whole trace.")
        start = max((each.from_ns for each in (self, outer) if each.from_ns is not None), default=None)
        end = min((each.to_ns for each in (self, outer) if each.to_ns is not None), default=None)
        return outer.changed(self.range, self.device, self.process, start, end, self.comm)

    def document(self) -> dict[str, Any]:
        return asdict(self) | {"comm": list(self.comm)}

    @property
    def narrows(self) -> bool:
        """Whether it leaves out any of a chosen process's operations."""
        return (self.range, self.device, self.from_ns, self.to_ns) != (None,) * 4

    def wants(self, process: Process) -> bool:
        return self.process is None or self.process in (*process.names().values(), process.host)

    def window(self, process: Process) -> tuple[int, int]:
        """In recorded time."""
        first = 0 if self.from_ns is None else process.first_ns + self.from_ns
        return first, _FOREVER if self.to_ns is None else process.first_ns + self.to_ns

    def occurrences(self, recording: Recording) -> Intervals | None:
        """Of the chosen range. Those that overlap count as one, so that no operation counts twice."""
        if self.range is None:
            return None
        ranges = recording.ranges
        chosen = matches(ranges["name"], lambda name: name == self.range)
        if not chosen.any():
            chosen = matches(ranges["name"], _wildcard(self.range))
        return Intervals.ungrouped(ints(ranges["start_ns"]), ints(ranges["end_ns"]))[chosen].merged(join_touching=False)


def _wildcard(pattern: str) -> Callable[[str], object]:
    return re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern))), re.DOTALL).fullmatch


class View:
    """One process's recording, and the operations of it that a selection keeps."""

    def __init__(self, recording: Recording, selection: Selection) -> None:
        self.recording, self.process, self.selection = recording, recording.process, selection
        self.window = selection.window(self.process)
        self.occurrences = selection.occurrences(recording)
        operations = recording.operations
        start, end = ints(operations["start_ns"]), ints(operations["end_ns"])
        kept = (start < self.window[1]) & ((end > self.window[0]) | (start >= self.window[0]))
        if selection.device is not None:
            kept &= ints(operations["device"]) == selection.device
        occurrence = self.occurrence_at(ints(operations["issued_ns"]))
        self.rows = np.flatnonzero(kept & (occurrence != NONE))
        self.occurrence = occurrence[self.rows]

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
            call = self.column("call_row")
            kept[call[call != NONE]] = True
        return np.flatnonzero(kept)

    def column(self, name: str) -> Ints:
        return self.chosen(ints(self.recording.operations[name]))

    def chosen(self, values: Ints) -> Ints:
        return values if len(self.rows) == len(values) else values[self.rows]

    @cached_property
    def categories(self) -> Ints:
        """Of all the recording's operations, with the user's patterns applied."""
        operations = self.recording.operations
        category = coded(operations["category"], CATEGORIES)
        for pattern in self.selection.comm:
            category[(category == COMPUTE) & matches(operations["name"], re.compile(pattern).search)] = COMM
        return category

    def warnings(self) -> dict[str, int]:
        """Work that is missing from outside the selection is no fault of what is inside."""
        counts = dict(self.process.warnings)
        for code, times in self.process.warning_times.items():
            issued = np.array(times, np.int64)
            counts[code] = int(((self.occurrence_at(issued) != NONE) & (issued < self.window[1])).sum())
        return {code: count for code, count in counts.items() if count}
