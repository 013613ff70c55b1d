"""Choosing a part of a trace: by range, GPU, process and time."""

import re
from collections.abc import Callable, Iterable
from numbers import Integral

from msgspec import Struct

from hipstream_trace.analysis.model.columns import ints, matches
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.model.units import parse_time
from hipstream_trace.errors import UsageError

FOREVER = 2**63 - 1


class NothingSelectedError(UsageError):
    """The range, GPU or process that was asked for is not in the trace."""


class Selection(Struct, frozen=True):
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
        *,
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
            range=self.range if range is None else range,
            device=self.device if device is None else int(device) if isinstance(device, Integral) else device,
            process=self.process if process is None else str(process),
            from_ns=nanoseconds(start, self.from_ns),
            to_ns=nanoseconds(end, self.to_ns),
            comm=self.comm + ((comm,) if isinstance(comm, str) else tuple(comm)),
        )

    def within(self, outer: "Selection") -> "Selection":
        for name in ("range", "device", "process"):
            if len({getattr(self, name), getattr(outer, name)} - {None}) > 1:
                raise UsageError(f"{name} {getattr(outer, name)!r} is selected already. Select from the whole trace.")
        start = max((time for time in (self.from_ns, outer.from_ns) if time is not None), default=None)
        end = min((time for time in (self.to_ns, outer.to_ns) if time is not None), default=None)
        return outer.changed(
            range=self.range, device=self.device, process=self.process, start=start, end=end, comm=self.comm
        )

    @property
    def narrows(self) -> bool:
        """Whether it leaves out any of a chosen process's operations."""
        return (self.range, self.device, self.from_ns, self.to_ns) != (None,) * 4

    def wants(self, process: Process) -> bool:
        return self.process is None or self.process in (*process.names().values(), process.host)

    def window(self, process: Process) -> tuple[int, int]:
        """In recorded time."""
        first = 0 if self.from_ns is None else process.first_ns + self.from_ns
        return first, FOREVER if self.to_ns is None else process.first_ns + self.to_ns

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
