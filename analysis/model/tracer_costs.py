"""What a tracer costs for each thing that it records, and what the user knows of the program's time without it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hipstream_trace.analysis.model.units import given_time
from hipstream_trace.errors import UsageError

Origin: TypeAlias = Literal["given", "calibrated", "estimated", "guessed", "as_traced"]
"""Where the cost comes from: the user's untraced time, a calibration on the machine that made the trace, a tracer that
was measured on other machines, or the trace's cheapest calls. With `as_traced`, no cost is taken out."""


@dataclass(frozen=True)
class EventCosts:
    """The costs on a host whose traced launch takes `at_launch_ns`, and graph launch `at_node_ns` for each node."""

    at_launch_ns: int
    at_node_ns: int
    call_ns: int
    """For each call of the runtime."""
    launch_ns: int
    """What a launch costs beyond that."""
    graph_node_ns: int
    """For each operation that a graph launch starts."""
    kernel_ns: int
    """The GPU's time for each operation."""


@dataclass(frozen=True)
class FrameworkCosts:
    """The costs on a host whose traced launch takes `at_launch_ns`."""

    at_launch_ns: int
    call_ns: int
    own_call_ns: int
    own_operator_ns: int
    """The program's own time is the larger of that for its calls and that for its operators."""
    operator_ns: int
    shapes_ns: int
    """What an operator costs beyond that, if its shapes are recorded."""
    frame_ns: int
    allocation_ns: int


@dataclass(frozen=True)
class GivenTime:
    """At most one field is set."""

    step_ns: int | None = None
    wall_ns: int | None = None
    as_traced: bool = False

    @staticmethod
    def parse(step: str | int | None, wall: str | int | None, as_traced: bool) -> "GivenTime":
        """The times are text such as "31.6ms", or nanoseconds."""
        if (step is not None) + (wall is not None) + bool(as_traced) > 1:
            raise UsageError("give only one of --untraced-step, --untraced-time and --as-traced")
        times = [None if time is None else given_time(time) for time in (step, wall)]
        if 0 in times:
            raise UsageError("an untraced time must be more than 0")
        return GivenTime(times[0], times[1], bool(as_traced))


NO_GIVEN_TIME = GivenTime()
