"""Whether a trace can carry a conclusion, and what it lacks for a better one."""

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import ints, matches
from hipstream_trace.analysis.model.schema import Recording
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.warnings import undermines

_FEW = 0.01
"""Of the operations. Most traces lose a launch or two where tracing stops."""


def obstacles(view: View) -> list[str]:
    """The codes of the process's warnings that make its graph untrustworthy."""
    missing = missing_records(view)
    return [
        code
        for code in view.warnings()
        if code == "calls_not_traced"
        or (missing[code] > _FEW * len(view.rows) if code in missing else undermines(code, "wall_ns"))
    ]


def missing_records(view: View) -> dict[str, int]:
    """By warning: the calls without a GPU record. A copy before or after all the other work holds nothing up."""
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
    waits = calls["event_handle"].filter(matches(calls["name"], api_names.WAIT_EVENT.match))
    from_pytorch = process.profiler == "PyTorch"
    missing = {
        "No HIP calls, so no wait can be traced to the host: record with "
        + ("ProfilerActivity.CPU too." if from_pytorch else "--hip-runtime-trace."): "calls_not_traced"
        in process.warnings,
        "No call arguments, so event waits are inferred from timing. On AMD, --output-format rocpd has them.": (
            waits.null_count > 0
        ),
        "No stream ids, so queues stand for streams: record with ROCm 7.0 or later, without --group-by-queue.": (
            not process.has_streams
        ),
        "No queue ids, so a shared queue is inferred by elimination. On AMD, rocprofv3 records them.": (
            not process.has_queues
        ),
        "No description of the GPU, so a full GPU cannot be recognised: keep rocprofv3's agent_info.csv.": (
            not any(gpu.threads_per_cu for gpu in process.gpus)
        ),
    }
    return [lack for lack, applies in missing.items() if applies]
