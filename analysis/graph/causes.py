"""Why work waits. docs/explain.md tells how each is recognised."""

from enum import IntEnum


class Cause(IntEnum):
    HOST_LATE = 0
    HOST_SYNC = 1
    BLOCKING_COPY = 2
    IMPLICIT_SYNC = 3
    NULL_STREAM = 4
    EVENT_WAIT = 5
    SHARED_QUEUE = 6
    SINGLE_STREAM = 7
    SMALL_TRANSFERS = 8
    WARM_UP = 9
    DEVICE_FULL = 10
    COPY_ENGINE = 11
    PROFILER_OVERHEAD = 12
    UNKNOWN = 13
    DISPATCH = 14
    """The usual microseconds from one operation to the next. Never a finding."""

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def avoidable(self) -> bool:
        return self <= Cause.SMALL_TRANSFERS


AVOIDABLE = tuple(cause for cause in Cause if cause.avoidable)
HOST_WAITS = (Cause.HOST_SYNC, Cause.BLOCKING_COPY, Cause.IMPLICIT_SYNC)

HANDOVER_NS = 20_000
"""The longest that released work takes to start, or a call to return. Beyond it, something else held it."""
NEVER = -(2**62)
"""Earlier than any time."""
