"""Whether a trace can carry a conclusion, and what it lacks for a better one."""

from collections.abc import Iterable, Sequence

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, ints, matches
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import undermines
from hipstream_trace.analysis.prepare.roles import Role, having, roles_of
from hipstream_trace.analysis.ranks.job import Job
from hipstream_trace.analysis.readers import remedy_for
from hipstream_trace.analysis.results import TraceWarning


def obstacles(view: View) -> list[str]:
    """The codes of the process's warnings that make its graph untrustworthy."""
    missing = missing_records(view)
    return [
        code
        for code in view.warnings()
        if code == "calls_not_traced"
        or (
            missing[code] > thresholds.MOST_MISSING * len(view.rows) if code in missing else undermines(code, "wall_ns")
        )
    ]


def job_obstacles(warnings: list[TraceWarning], of_processes: Iterable[Iterable[str]]) -> list[str]:
    """The codes of the warnings that no one process has, and that put the job's wall time in doubt."""
    own = {"lone_rank", *(code for codes in of_processes for code in codes)}  # a rank's own time can be replayed
    return [warning.code for warning in warnings if warning.code not in own and undermines(warning.code, "wall_ns")]


def lacks_peers(processes: Sequence[Process], job: Job) -> bool:
    """Whether it is one rank of a larger job, so that nothing tells its waits for the others from its transfers."""
    is_member = any(max(process.world_size or 0, (process.rank or 0) + 1) > 1 for process in processes)
    return is_member and len({process.rank for process in processes}) == 1 and not job.waited_ns


def missing_records(view: View) -> dict[str, int]:
    """Counts the calls without a GPU record, by warning. A copy before or after all the other work holds nothing up."""
    counts, faults, issued = view.warnings(), view.recording.faults, view.column("issued_ns")[view.rows]
    time = ints(faults["issued_ns"])[matches(faults["code"], "copy_without_record".__eq__)]
    amid = int(((time > issued.min()) & (time < issued.max())).sum())
    return {
        "launch_without_record": counts.get("launch_without_record", 0),
        "copy_without_record": min(counts.get("copy_without_record", 0), amid),
    }


def has_python_frames(view: View) -> bool:
    return "python_function" in view.process.records_not_used


def lacks(recording: Recording) -> list[str]:
    """What the trace does not have, and what would record it."""
    process, calls = recording.process, recording.calls
    waits = calls["event_handle"].filter(having(roles_of(calls["name"]), Role.WAITS_FOR_EVENT))
    operations = recording.operations
    unplaced = process.null_stream == NONE and (ints(operations["stream"]) == 0).any()
    missing = [
        (
            "calls_not_traced" in process.warnings,
            "No runtime calls, so no wait can be traced to the host.",
            "calls_not_traced",
        ),
        (waits.null_count > 0, "No call arguments, so event waits are inferred from timing.", "arguments"),
        (not process.has_streams, "No stream ids, so queues stand for streams.", "stream_ids_missing"),
        (unplaced, "Stream 0 is work whose stream was not recorded, so its order is unknown.", "stream_ids_missing"),
        (not process.has_queues, "No queue ids, so a shared queue is inferred by elimination.", "queues"),
        (
            not any(gpu.threads_per_cu for gpu in process.gpus),
            "No description of the GPU, so a full GPU cannot be recognised.",
            "gpus",
        ),
    ]
    return [f"{lack} {remedy_for(process, topic)}".strip() for applies, lack, topic in missing if applies]


def for_better_sites(view: View) -> list[str]:
    """What to record, so that sites name a source line or a range."""
    if (advice := remedy_for(view.process, "frames")) and not has_python_frames(view):
        return [f"No Python frames, so sites name no source line. {advice}"]
    if (
        (advice := remedy_for(view.process, "ranges"))
        and not len(view.recording.ranges)
        and not has_python_frames(view)
    ):
        return [f"No ranges, so sites go by the kernels around them. {advice}"]
    return []
