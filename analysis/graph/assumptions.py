"""What a trace cannot show. A prediction's bounds come from replaying with these assumptions changed."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Literal, NamedTuple

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.platforms import Applies


@dataclass(frozen=True)
class Pace:
    host: float = 1.0
    """Scales the host's time in and between calls, but not its long pauses."""
    gaps: float = 1.0
    """Scales the gaps between dependent operations."""
    kernels: float = 1.0
    """Scales the time of kernels, whose clocks and caches depend on what else runs."""
    link: float = 1.0
    """Scales the time of copies."""
    graph_nodes: float = 1.0
    """Scales the time that a new graph's launch takes for each node."""
    keeps_doubtful_waits: bool = True
    """Whether unexplained waits stay, and guessed event waits that the recording never put to the test."""
    captured_pause_ns: int = 0
    """So much of each pause in a framework may be its own code, such as an optimizer's, which a graph does not run."""
    turns: float = 1.0
    """Scales all the time on a GPU on which processes take turns. A change shifts who waits for whose turn."""
    fewer_turns: float = 1.0
    """There, a faster kernel may also save whole rounds of waiting. Its factor is raised to this power."""
    least_habit: Applies = Applies.LIKELY
    """The runtime has the costly habits that are at least this sure."""
    pins_doubtful_copies: bool = True
    """Whether a slow blocking copy is pageable, where the trace does not say."""
    unsized_copies: float = 1.0
    """Scales such a copy once it is pinned, if the trace does not give its size."""
    like_peers: float = 0.5
    """A late rank becomes like this quantile of its peers."""
    work_varies_by_chance: bool = True
    """Whether peers that all differ in their work may do so by chance, which no fix removes."""
    unread_ranks_change: bool = True
    """Whether ranks that were not read keep up with the changed ones, where the trace shows no wait for them."""


@dataclass(frozen=True)
class Sharing:
    duplex: float = thresholds.DUPLEX_SLOWDOWN
    one_workgroup_fills_a_cu: Literal["never", "in_libraries", "always"] = "in_libraries"
    """Libraries are tuned that way, even where the trace does not show it in their registers or shared memory."""
    chunks_are_independent: bool = False
    """Whether the kernels of one stream could run side by side, once `single_stream` is removed."""
    comm_can_hide: bool = True
    """Whether any compute is free to run beside a collective, or all of it needs the result."""


class Cost(IntEnum):
    """How much the tracer is taken to have cost."""

    LEAST = 0
    LIKELY = auto()
    MOST = auto()
    NOTHING = auto()
    """The graph stays as it was recorded."""


class Scenario(NamedTuple):
    """What one replay is asked."""

    changes: Changes = Changes()
    pace: Pace = Pace()
    sharing: Sharing = Sharing()
    cost: Cost = Cost.LIKELY
    everywhere: bool = False
    """Whether the processes that the user did not select change too."""
    only_collectives: bool = False
    """True for such a process: its part in a collective changes with the other members'."""


# Both were fitted on the tuning sets of benchmarks/pairs and benchmarks/jobs, which were recorded on NVIDIA GPUs.
PACES = (
    Pace(
        host=0.88,
        gaps=0.5,
        kernels=0.975,
        link=0.96,
        graph_nodes=0.25,
        keeps_doubtful_waits=False,
        captured_pause_ns=3_000_000,
        turns=0.94,
        fewer_turns=2,
        least_habit=Applies.YES,
        unsized_copies=0.25,  # real pageable uploads on ROCm ran at 13 GB/s, and pinned ones at 52
        like_peers=0,
        work_varies_by_chance=False,
    ),
    Pace(
        host=1.12,
        gaps=2.0,
        kernels=1.015,
        link=1.06,
        graph_nodes=1.875,
        turns=1.1,
        least_habit=Applies.UNLIKELY,
        pins_doubtful_copies=False,
        like_peers=1,
        unread_ranks_change=False,
    ),
)
SHARINGS = (
    Sharing(duplex=0.1, one_workgroup_fills_a_cu="never", chunks_are_independent=True),
    Sharing(duplex=0.5, one_workgroup_fills_a_cu="always", comm_can_hide=False),
)
