"""Choosing a part of a trace: by range, GPU, process and time."""

import re
from collections.abc import Iterable
from numbers import Integral

import numpy as np
from msgspec import Struct

from hipstream_trace.analysis.model.columns import Mask, Table, ints, matches
from hipstream_trace.analysis.model.inference import STEP_KINDS, runs_of_kind
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.model.units import given_time, printable
from hipstream_trace.errors import UsageError

FOREVER = 2**63 - 1
AUTO = "auto"
"""For `steps`: they are inferred from the launches."""


class NothingSelectedError(UsageError):
    """The range, GPU or process that was asked for is not in the trace."""


class Selection(Struct, frozen=True):
    device: int | None = None
    process: str | None = None
    from_ns: int | None = None
    to_ns: int | None = None
    comm: tuple[str, ...] = ()
    """Patterns for further kernels that count as communication."""
    ranges: tuple[str, ...] = ()
    """Work in any of them is selected."""
    steps: str | None = None
    skip: int | None = None
    kind: str | None = None
    """Only the inference steps of this kind."""
    categories: tuple[str, ...] = ()
    """The user's own, each as NAME=REGEX."""

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in self.ranges) or not isinstance(self.device, Integral | None):
            raise UsageError(f"range takes names and device one number, not {self.ranges!r} and {self.device!r}")
        if not isinstance(self.steps, str | None) or not isinstance(self.skip, int | None) or (self.skip or 0) < 0:
            raise UsageError(f"steps takes a pattern and skip a count, not {self.steps!r} and {self.skip!r}")
        if self.steps == "":
            raise UsageError("steps is empty. Give the name of the ranges that are iterations, or auto.")
        if self.to_ns is not None and self.to_ns <= (self.from_ns or 0):
            raise UsageError("--to must be later than --from")
        for pattern in self.comm:
            require_regex("--comm", pattern)
        if self.kind not in (None, *STEP_KINDS):
            raise UsageError(f"a step's kind is one of {', '.join(STEP_KINDS)}, not '{printable(str(self.kind))}'")
        for name, _, pattern in (str(words).partition("=") for words in self.categories):
            if not name.strip() or not pattern:
                raise UsageError(f"--category takes NAME=REGEX, such as 'stencil=^wave', not '{printable(name)}'")
            require_regex("--category", pattern)

    def changed(
        self,
        *,
        range: str | Iterable[str] | None = None,
        steps: str | None = None,
        skip: int | None = None,
        device: int | None = None,
        process: str | int | None = None,
        start: str | int | None = None,
        end: str | int | None = None,
        comm: Iterable[str] = (),
        kind: str | None = None,
        category: Iterable[str] = (),
    ) -> "Selection":
        """With what is given, as users give it, in place of what was there."""

        def nanoseconds(time: str | int | None, otherwise: int | None) -> int | None:
            return otherwise if time is None else given_time(time)

        names = self.ranges
        if range is not None:
            names = (range,) if isinstance(range, str) or not isinstance(range, Iterable) else tuple(range)
        return Selection(
            ranges=names,
            steps=self.steps if steps is None else steps,
            skip=self.skip if skip is None else int(skip) if isinstance(skip, Integral) else skip,
            device=self.device if device is None else int(device) if isinstance(device, Integral) else device,
            process=self.process if process is None else str(process),
            from_ns=nanoseconds(start, self.from_ns),
            to_ns=nanoseconds(end, self.to_ns),
            comm=self.comm + ((comm,) if isinstance(comm, str) else tuple(comm)),
            kind=self.kind if kind is None else kind,
            categories=self.categories + ((category,) if isinstance(category, str) else tuple(category)),
        )

    def within(self, outer: "Selection") -> "Selection":
        for name in ("ranges", "steps", "skip", "device", "process", "kind"):
            if len({getattr(self, name), getattr(outer, name)} - {None, ()}) > 1:
                chosen = (
                    f"range {', '.join(map(repr, outer.ranges))}"
                    if name == "ranges"
                    else f"{name} {getattr(outer, name)!r}"
                )
                raise UsageError(f"{chosen} is selected already. Select from the whole trace.")
        return outer.changed(
            range=self.ranges or None,
            steps=self.steps,
            skip=self.skip,
            device=self.device,
            process=self.process,
            start=max((time for time in (self.from_ns, outer.from_ns) if time is not None), default=None),
            end=min((time for time in (self.to_ns, outer.to_ns) if time is not None), default=None),
            comm=self.comm,
            kind=self.kind,
            category=self.categories,
        )

    @property
    def narrows(self) -> bool:
        """Whether it leaves out any of a chosen process's operations."""
        return bool(self.ranges or self.kind) or (self.skip, self.device, self.from_ns, self.to_ns) != (None,) * 4

    def needs_all_of(self, process: Process) -> bool:
        """Whether its metrics need more than the selected operations: the calls, and the work that is left out."""
        return self.steps == AUTO or process.communicates or bool(self.comm)

    def wants(self, process: Process) -> bool:
        return self.process is None or self.process in (*process.names().values(), process.host)

    def window(self, process: Process) -> tuple[int, int]:
        """In recorded time."""
        first = 0 if self.from_ns is None else process.first_ns + self.from_ns
        return first, FOREVER if self.to_ns is None else process.first_ns + self.to_ns

    def occurrences(self, recording: Recording) -> Intervals | None:
        """Of the chosen ranges. Those that overlap count as one, so that no operation counts twice."""
        ranges = recording.ranges
        if not self.ranges:
            return runs_of_kind(ranges, self.kind) if self.kind else None
        chosen = np.logical_or.reduce([named(ranges, pattern) for pattern in self.ranges])
        found = Intervals.ungrouped(ints(ranges["start_ns"]), ints(ranges["end_ns"]))[chosen].merged(
            join_touching=False
        )
        return found.without(found.without(runs_of_kind(ranges, self.kind))) if self.kind else found


def require_regex(option: str, pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise UsageError(f"{option} '{pattern}' is not a regular expression: {error}") from None


def named(ranges: Table, pattern: str) -> Mask:
    """Those of exactly that name or, if there are none, those that match it with * as any text."""
    exact = matches(ranges["name"], lambda name: name == pattern)
    wildcard = re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern))), re.DOTALL)
    return exact if exact.any() else matches(ranges["name"], wildcard.fullmatch)
