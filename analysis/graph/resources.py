"""What running operations share: a GPU's compute units, and its link to the host.

These are not edges, because their order changes under a what-if. All that runs on a *resource* slows down once it asks
for more than there is. Before that, an operation waits in its engine's *queue* until the one ahead has made room.
"""

from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, Numbers

WHOLE = 1024
"""Stands for all of a resource, and for full speed."""


class Resources(NamedTuple):
    """Each array has a value for each operation. Loads are in parts of WHOLE."""

    resource: Numbers
    way: Numbers
    """1 for a download, which uses the other half of the link, and otherwise 0."""
    demand: Numbers
    """The load with which the operation slows others down."""
    footprint: Numbers
    """The load by its shape alone, with which it keeps others out."""
    effort: Ints
    """The operation's time if it ran alone, in nanoseconds times WHOLE."""
    duplex: int
    """How much of a link's load in one direction counts in the other."""
    tenant: Numbers
    """Numbers the processes that take turns on a resource, and is NONE on any other. Each tenant demands all of it."""


class Queues(NamedTuple):
    """Each array has a value for each operation."""

    queue: Numbers
    """NONE for an operation that slipped in beside the others."""
    turn: Numbers
    """The operation's place in the recorded order, which decides ties."""
    order_offset_ns: Ints
    """This is added to the operation's arrival, to reproduce the order in which the GPU served the queue."""
    hold_ns: Ints
    """The next operation may start this long after this one does. NONE holds the queue until this one ends."""
    linger_ns: Ints
    """How long an operation that holds the queue until its end still holds it afterwards."""
    holds_from_load: Numbers
    """The operation holds the queue only if its resource's footprints add up to this."""


def shared_speed(forth: Ints, back: Ints, duplex: int) -> Ints:
    """The speed of all that runs on a resource with these demands. The scheduler does the same for one moment."""
    load = np.maximum(forth, back) + np.minimum(forth, back) * duplex // WHOLE
    return np.asarray((WHOLE * WHOLE // load.clip(WHOLE)).clip(1))
