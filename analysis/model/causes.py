"""Why work waits. Each cause has a module of its name in explain/causes/, which finds it, removes it and words it."""

from enum import IntEnum, auto


class Cause(IntEnum):
    """The avoidable causes come first."""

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
    HOST_FUNCTION = auto()
    SCRATCH_ALLOCATION = auto()
    WARM_UP = auto()
    DEVICE_FULL = auto()
    COPY_ENGINE = auto()
    SHARED_GPU = auto()
    PROFILER_OVERHEAD = auto()
    NOT_TRACED = auto()
    UNKNOWN = auto()
    DISPATCH = auto()
    """The usual microseconds from one operation to the next. They are never a finding, and have no module."""

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def avoidable(self) -> bool:
        return self < Cause.WARM_UP


AVOIDABLE = tuple(cause for cause in Cause if cause.avoidable)
HOST_WAITS = (Cause.HOST_SYNC, Cause.BLOCKING_COPY, Cause.IMPLICIT_SYNC)
