"""What the tracer cost a graph's host and GPU, before it is scaled to a time that the user knows."""

from dataclasses import dataclass
from typing import NamedTuple

from hipstream_trace.analysis.model.columns import Numbers
from hipstream_trace.analysis.model.tracer_costs import Origin


class Scales(NamedTuple):
    """Multiples of a cost."""

    least: float
    most: float
    """Those two bound a range."""
    utmost: float
    """The largest that a time from the user can ask for."""


@dataclass(frozen=True)
class TracerCost:
    origin: Origin
    scales: Scales
    before_ns: Numbers
    """For each call, the cost of the events since the call before it."""
    inside_ns: Numbers
    """For each call, the cost of recording it and the work that it launches."""
    launch_ns: int
    """That cost for a usual launch."""
    graph_share: float
    """The tracer's share of a graph launch."""
    kernel_ns: int
    """The GPU's time for each operation."""
