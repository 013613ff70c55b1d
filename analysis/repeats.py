"""Folders of several runs, and the median and spread of repeated ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Literal

import msgspec

from hipstream_trace.analysis.job import Job, open_job
from hipstream_trace.analysis.manifest import GROUP_NAME, is_group_directory
from hipstream_trace.analysis.metrics.catalog import Values
from hipstream_trace.analysis.pool import Pool
from hipstream_trace.analysis.selection import Selection
from hipstream_trace.errors import TraceError


@dataclass(frozen=True)
class Group:
    """runs.json."""

    hipstream_runs: Literal["repeats", "all", "sweep"]
    runs: list[str]
    complete: bool = True

    def write(self, directory: Path) -> None:
        (directory / GROUP_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def open_repeats(paths: Sequence[Path], selection: Selection | None = None, pool: Pool | None = None) -> list[Job]:
    """A job per repeat. Anything but a folder of repeats is one job."""
    if len(paths) == 1 and is_group_directory(paths[0]):
        try:
            group = msgspec.json.decode((paths[0] / GROUP_NAME).read_bytes(), type=Group)
        except (msgspec.DecodeError, RecursionError) as error:
            raise TraceError(f"{paths[0] / GROUP_NAME}: the list of runs is damaged ({error})") from None
        if group.hipstream_runs == "repeats" and group.runs:
            jobs = [open_job([paths[0] / Path(name).name], selection, pool) for name in group.runs]
            return [replace(job, complete=job.complete and group.complete) for job in jobs]
    return [open_job(paths, selection, pool)]


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    """The least and the largest value; from ten repeats on, without the outer tenth at each end."""

    @staticmethod
    def of(values: Sequence[float | None]) -> "Spread | None":
        """Unknown if any repeat's value is."""
        known = sorted(value for value in values if value is not None)
        if len(known) < len(values) or not known:
            return None
        middle, outer = median(known), len(known) // 10
        is_whole = isinstance(known[0], int) and middle == int(middle)
        return Spread(int(middle) if is_whole else middle, known[outer], known[-1 - outer])


def spreads(repeats: Sequence[Values]) -> dict[str, Spread | None]:
    return {name: Spread.of([each[name] for each in repeats]) for name in repeats[0]}


def typical(repeats: Sequence[Values]) -> int:
    """The repeat with the median span."""
    return sorted(range(len(repeats)), key=lambda index: repeats[index]["span_ns"] or 0)[(len(repeats) - 1) // 2]
