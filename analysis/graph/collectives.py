"""The communication operations of a graph, and the places at which it is joined to other graphs."""

from dataclasses import dataclass, replace

from hipstream_trace.analysis.model.columns import Ints, Mask
from hipstream_trace.analysis.model.waiting import Barriers


@dataclass(frozen=True)
class Collectives:
    """Each array has a value for each communication operation."""

    op: Ints
    known: Mask
    """True if the other ranks told how long it waited. Its effort is then its transfer alone, and otherwise all."""
    wait_ns: Ints
    hideable_ns: Ints
    """The transfer that has no compute beside it, as far as there is other compute to hide it."""
    bytes: Ints
    bus_bytes: Ints
    """What its bus bandwidth is measured by. Both sizes are NONE if the trace does not give them."""
    group: Ints


@dataclass(frozen=True)
class Joints:
    """Each array has a value for each matched collective, send or receive."""

    barriers: Barriers
    arrives: Ints
    """The node at which the member arrives: an operation's start or, if hosts meet, the return of a call."""
    leaves: Ints
    """The node that the barrier holds back: that operation's end, or the start of the host's next call."""
    arrived_ns: Ints
    """When it arrived in the recording."""

    def __len__(self) -> int:
        return len(self.arrives)

    def cut(self) -> "Joints":
        """None of them."""
        none = self.arrives[:0]
        return replace(self, barriers=self.barriers[none], arrives=none, leaves=none, arrived_ns=none)
