"""Whether the processes that were read are one whole job."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, pairwise

from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.model.warnings import FAULTS
from hipstream_trace.analysis.readers.discover import rank_in
from hipstream_trace.analysis.results import TraceWarning
from hipstream_trace.analysis.traces.trace_set import TraceSet

_NAMED = 8


def job_warnings(trace_set: TraceSet, processes: Sequence[Process]) -> list[TraceWarning]:
    """They bear on every figure, also on one rank's."""
    found: dict[str, list[str]] = defaultdict(list)
    missing = 0
    runs: dict[str, list[Process]] = defaultdict(list)
    for process in processes:
        runs[process.run].append(process)
    unread = [entry.file for entry in trace_set.passed_over if entry.likely_trace]
    whole_job = trace_set.selection.process is None
    for members in runs.values():
        found["repeated_process"] += _repeated(members)
        ranks = {process.rank for process in members if process.rank is not None}
        if not ranks or not whole_job:
            continue
        if working := {process.rank for process in members if process.devices}:
            found["rank_without_work"] += map(str, sorted(ranks - working))
        announced = ranks | {rank for file in unread if (rank := rank_in(file)) is not None}
        size = max(max(announced) + 1, *(process.world_size or 0 for process in members))
        if len(announced) > 1:
            missing += size - len(ranks)
            found["rank_missing"] += map(str, islice((rank for rank in range(size) if rank not in ranks), _NAMED))
        elif size > 1:
            found["lone_rank"] += map(str, ranks)
    # What a file's name already told as a missing rank is not said twice.
    found["unreadable_trace_file"] = [
        file for file in unread if whole_job and not (missing and rank_in(file) is not None)
    ]
    counts = {code: len(names) for code, names in found.items()} | {"rank_missing": missing}
    return [
        TraceWarning.of(FAULTS[code], count, _listed(found[code], count)) for code, count in counts.items() if count
    ]


def is_one_run(trace_set: TraceSet, processes: list[Process]) -> bool:
    return not trace_set.separate_runs and not _repeated(processes)


def _listed(names: list[str], count: int) -> str:
    return ", ".join(printable(name, 80) for name in names[:_NAMED]) + (", …" if count > _NAMED else "")


def _repeated(processes: list[Process]) -> list[str]:
    """The files of processes that are there twice. Containers share pids, but their processes run at the same time."""
    alike: dict[object, list[Process]] = defaultdict(list)
    for process in sorted((process for process in processes if process.devices), key=lambda process: process.first_ns):
        if process.pid is not None:
            alike[process.host, process.pid, process.rank].append(process)
        if process.rank is not None:
            alike[process.rank].append(process)
    twice = (
        later.source
        for same in alike.values()
        for earlier, later in pairwise(same)
        if (later.host and later.pid is not None and (earlier.host, earlier.pid) == (later.host, later.pid))
        or earlier.last_ns <= later.first_ns
        or (earlier.first_ns, earlier.last_ns) == (later.first_ns, later.last_ns)
    )
    return list(dict.fromkeys(twice))
