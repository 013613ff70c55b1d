"""Why work waits. docs/explain.md tells how each is recognised."""

from enum import IntEnum, auto


class Cause(IntEnum):
    HOST_LATE = 0
    HOST_SYNC = auto()
    BLOCKING_COPY = auto()
    IMPLICIT_SYNC = auto()
    NULL_STREAM = auto()
    EVENT_WAIT = auto()
    SHARED_QUEUE = auto()
    SINGLE_STREAM = auto()
    SMALL_TRANSFERS = auto()
    EXPOSED_COMM = auto()
    STRAGGLER = auto()
    WARM_UP = auto()
    DEVICE_FULL = auto()
    COPY_ENGINE = auto()
    PROFILER_OVERHEAD = auto()
    UNKNOWN = auto()
    DISPATCH = auto()
    """The usual microseconds from one operation to the next. Never a finding."""

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def avoidable(self) -> bool:
        return self < Cause.WARM_UP


AVOIDABLE = tuple(cause for cause in Cause if cause.avoidable)
HOST_WAITS = (Cause.HOST_SYNC, Cause.BLOCKING_COPY, Cause.IMPLICIT_SYNC)

HANDOVER_NS = 20_000
"""The longest that released work takes to start, or a call to return. Beyond it, something else held it."""
NEVER = -(2**62)
"""Earlier than any time."""
