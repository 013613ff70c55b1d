"""A table of edges, and the kinds that there are."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum, auto

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, Mask, Numbers, at, compact


class Kind(IntEnum):
    """What an edge stands for. If two edges are met at once, the critical path follows the later kind."""

    BETWEEN_CALLS = 0
    """From the return of one call to the start of the next. Edge i leads to call i."""
    THREAD = auto()
    """From the root to a thread's first call, and along a thread where BETWEEN_CALLS comes from another thread."""
    IN_CALL = auto()
    """From a call's start to its return. Edge i is call i."""
    WAIT = auto()
    """From an operation to the return of a call that waits for it."""
    LAUNCH = auto()
    """From a call's return, or a blocking copy's start, to its operation. Edge i leads to operation i."""
    EARLY_START = auto()
    """From a call's start to its operation, if that starts before the call returns."""
    HOST_FUNCTION = auto()
    """From what let a host function start, to the next operation of its stream and to a call that waited for it."""
    EVENT = auto()
    NULL_STREAM = auto()
    HARDWARE_QUEUE = auto()
    STREAM = auto()
    DATA = auto()
    """The target needs the source's result, so no fix removes the edge."""


BETWEEN_OPERATIONS = (Kind.EVENT, Kind.NULL_STREAM, Kind.HARDWARE_QUEUE, Kind.STREAM, Kind.DATA)


@dataclass(frozen=True)
class Edges:
    """The target happens no sooner than `lag_ns` after the source."""

    source: Numbers
    target: Numbers
    lag_ns: Ints
    cause: Numbers
    """What the time up to the target is put down to, if this edge holds it up."""
    inferred: Mask
    """True if the recorded times suggest the edge, and no record states it."""
    tracer_ns: Ints
    """The tracer's part of the lag: its stalls and, once the graph is `charged`, its cost for each event."""
    warm_up_ns: Ints
    """The part of the lag that went to loading code or starting a library."""
    unseen_ns: Ints
    """The part of the lag in which tracing was paused, or a copy ran that has no record."""

    @staticmethod
    def of(
        source: Numbers,
        target: Numbers,
        lag_ns: Ints | int,
        cause: Numbers | int,
        inferred: Mask | bool = False,
        tracer_ns: Ints | int = 0,
        warm_up_ns: Ints | int = 0,
        unseen_ns: Ints | int = 0,
    ) -> "Edges":
        """A single value stands for all the edges."""
        columns = (source, target, lag_ns, cause, inferred, tracer_ns, warm_up_ns, unseen_ns)
        types = (np.int32, np.int32, np.int64, np.int8, np.bool_, np.int64, np.int64, np.int64)
        return Edges(
            *(
                compact(np.broadcast_to(np.asarray(values, kind), len(source)))
                for values, kind in zip(columns, types, strict=True)
            )
        )

    @staticmethod
    def join(parts: Sequence["Edges"]) -> "Edges":
        return Edges(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(Edges)))

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: Mask) -> "Edges":
        return self if chosen.all() else Edges(*(at(getattr(self, column.name), chosen) for column in fields(Edges)))

    @property
    def overhead_ns(self) -> Ints:
        """The parts of the lag that no change to the program shortens."""
        return self.tracer_ns + self.warm_up_ns + self.unseen_ns
