"""Where the time of each communication operation went."""

from dataclasses import dataclass

from hipstream_trace.analysis.model.columns import Ints, Mask
from hipstream_trace.analysis.model.waiting import Culprit


@dataclass(frozen=True)
class Collectives:
    """Each array has a value for each communication operation."""

    op: Ints
    length_ns: Ints
    """The operation's time, less what edits have cut out of it."""
    known: Mask
    """True if the other ranks told how long it waited. Otherwise all its time counts as transfer."""
    wait_ns: Ints
    for_straggler_ns: Ints
    hideable_ns: Ints
    """The transfer that has no compute beside it, as far as there is other compute to hide it."""
    tiny: Mask
    """True if its message is so small that all the transfer is fixed cost."""
    culprit: Culprit | None
