"""What one process learns from the rest of its job: how long it waited in each collective, and for whom."""

from dataclasses import dataclass

from hipstream_trace.analysis.model.columns import Ints


@dataclass(frozen=True)
class Culprit:
    """The job's straggler."""

    name: str
    cause: str
    late_ns: int
    device: int | None
    """Its GPU, if it is in this process."""


@dataclass(frozen=True)
class Waiting:
    """A row for each of the process's matched collectives."""

    operation: Ints
    """The id of its first operation."""
    collective: Ints
    """The same on all its members."""
    wait_ns: Ints
    avoidable_ns: Ints
    """The part of the wait that would go with the straggler."""
    culprit: Culprit | None
