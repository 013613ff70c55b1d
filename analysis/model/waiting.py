"""What one process learns from the rest of its job: how long it waited in each collective, and for whom."""

from dataclasses import dataclass, fields

from hipstream_trace.analysis.model.columns import Ints, Mask


@dataclass(frozen=True)
class Barriers:
    """Has a row for each member of a collective. A barrier falls once all of its rows have arrived."""

    joins: Ints
    """The barrier at which the row arrives. It has the number of its collective."""
    releases: Ints
    """A further barrier, for members that waited for this row alone. NONE if there are none."""
    awaits: Ints
    """The barrier that holds the row, or NONE for one that waits for nobody, such as a buffered send."""
    held_ns: Ints
    """How long it was held in the recording, also by ranks that were not read."""
    is_last: Mask
    """True for the row whose arrival made its barrier fall."""
    has_unread: Mask
    """True if a member of the collective was not read."""

    def __len__(self) -> int:
        return len(self.joins)

    def __getitem__(self, rows: Ints | Mask) -> "Barriers":
        return Barriers(*(getattr(self, column.name)[rows] for column in fields(Barriers)))


@dataclass(frozen=True)
class Waiting:
    """A row for each of the process's matched collectives."""

    operation: Ints
    """The id of its first operation."""
    step: Ints
    """Among the process's steps, or NONE."""
    wait_ns: Ints
    selected_ns: Ints
    """The part of the wait that lies in the time window. NONE for a collective that is not selected."""
    barriers: Barriers
    on_host: bool
    """True if the hosts met in calls that were not traced. `operation` is then the one that was launched next."""
    late_again_ns: int
    """For a straggler whose host pauses, the longest wait that it causes after the first collective. Otherwise 0."""

    @property
    def collective(self) -> Ints:
        """The same on all its members."""
        return self.barriers.joins


@dataclass(frozen=True)
class Peer:
    """One GPU of one process, as a member of its job."""

    source: str
    device: int
    name: str
    stage: int
    """Its place in a pipeline. Those of one stage do the same work."""
    late_by: str | None
    """The cause, if it is late throughout."""
