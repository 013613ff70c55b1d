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
    DEVICE_FULL = 8
    COPY_ENGINE = 9
    PROFILER_OVERHEAD = 10
    UNKNOWN = 11
    DISPATCH = 12
    """The usual microseconds from one operation to the next of its stream. Never a finding."""

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def avoidable(self) -> bool:
        return self <= Cause.SINGLE_STREAM


HOST_BLOCKS = (Cause.HOST_SYNC, Cause.BLOCKING_COPY, Cause.IMPLICIT_SYNC)

HANDOVER_NS = 50_000
"""The longest that released work takes to start. Beyond it, something else held it."""
TIE_NS = 1_000
"""Releases this close count as simultaneous."""
