"""What one process learns from the rest of its job: how long it waited in each collective, and for whom."""

from dataclasses import dataclass

from hipstream_trace.analysis.model.columns import Ints


@dataclass(frozen=True)
class Culprit:
    """The job's straggler, with any others that are as late."""

    name: str
    cause: str
    own: dict[int, tuple[str, int]]
    """For each late GPU of this process: its cause, and by how long it is late."""


@dataclass(frozen=True)
class Waiting:
    """A row for each of the process's matched collectives."""

    operation: Ints
    """The id of its first operation."""
    collective: Ints
    """The same on all its members."""
    step: Ints
    """Among the process's steps, or NONE."""
    wait_ns: Ints
    selected_ns: Ints
    """The part of the wait that lies in the time window. NONE for a collective that is not selected."""
    avoidable_ns: Ints
    """The part of the wait that would go with the straggler."""
    culprit: Culprit | None
