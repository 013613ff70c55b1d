"""A job takes as long as its slowest process."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Standing:
    """How one process did in the recording."""

    wall_ns: int
    straggles: bool


def delays(processes: Sequence[Standing], *, without_straggler: bool) -> dict[int, int]:
    """What to add to the wall time of each process whose replay counts.

    A straggler's span is shorter than the job's if it starts late, and the job gains only what it gains. Once the
    straggler is fixed, only the other ranks' times are used.
    """
    cured = without_straggler and not all(process.straggles for process in processes)
    longest = max(process.wall_ns for process in processes)
    return {
        index: (longest - process.wall_ns) * process.straggles
        for index, process in enumerate(processes)
        if not (cured and process.straggles)
    }
