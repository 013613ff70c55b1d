"""What `selftest` measured of one GPU and its runtime, in place of what the model would assume."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta


@dataclass(frozen=True)
class Machine:
    gpu: str | None
    link_bytes_per_second: Annotated[int, Meta(ge=1)]
    """The mean of pinned uploads and downloads."""
    queues: int | None
    """How many hardware queues the streams get by default. This and the next are None without queue ids."""
    null_stream_keeps_a_queue: bool | None
    copy_engines: int
    """How many uploads of different streams ran at once, of four."""
    launch_latency_ns: int
    """From a launch's return to its kernel's start, on an idle GPU."""
    graph_first_node_ns: int
    """From the start of a graph's launch to that of its first node."""
    graph_node_ns: int
    """The time that a traced graph launch takes for each node."""
    graph_starts_after_launch: bool
    graph_gap_ns: int
    """Between two nodes of an untraced graph, beyond their traced lengths."""
