"""A job takes as long as its slowest process."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Standing:
    """Of one process, in the recording."""

    wall_ns: int
    straggles: bool


def delays(processes: Sequence[Standing], *, without_straggler: bool) -> dict[int, int]:
    """By the processes whose replays count: what to add to each one's wall time.

    A straggler's span is shorter than the job's if it starts late, and the job gains only what it gains. One that no
    longer straggles is like the others, whose replays show better what that means.
    """
    cured = without_straggler and not all(process.straggles for process in processes)
    longest = max(process.wall_ns for process in processes)
    return {
        index: (longest - process.wall_ns) * process.straggles
        for index, process in enumerate(processes)
        if not (cured and process.straggles)
    }
