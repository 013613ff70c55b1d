"""One sentence on a whole trace: what is avoidable, or why that cannot be told."""

from hipstream_trace.analysis.explain.results import ExplainedDevice, Finding
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.units import duration, percent
from hipstream_trace.analysis.model.work_kinds import KINDS


def verdict(
    findings: list[Finding], devices: list[ExplainedDevice], obstacles: list[str], waited: int, unseen: str
) -> str:
    """`waited` is the ranks' time waiting for each other. `unseen` says what is missing of the job, if anything."""
    span = sum(device.span_ns for device in devices)
    if not span:
        return "There is no GPU work to explain."
    if "counter_collection" in obstacles:
        return "Cannot tell: counter collection ran the kernels one at a time, so these waits are not the program's."
    of_span = f"of {duration(span)}" + (f" summed over {len(devices)} GPUs" if len(devices) > 1 else "")
    avoidable = sum(finding.lost_ns for finding in findings if finding.avoidable)
    unknown = sum(finding.lost_ns for finding in findings if finding.cause == "unknown")
    if faults := [code for code in obstacles if code != "calls_not_traced"]:
        return f"Cannot tell what is avoidable: records are missing or wrong (see the warning {faults[0]})."
    if avoidable:
        return f"{duration(avoidable)} {of_span} ({percent(avoidable / span)}) was lost to avoidable waits."
    if obstacles or unknown > thresholds.MOST_UNEXPLAINED * span:
        return f"Cannot tell what is avoidable: the trace leaves {duration(unknown)} {of_span} unexplained."
    if (
        untraced := sum(one.lost_ns for one in findings if one.cause == "not_traced")
    ) > thresholds.MOST_UNEXPLAINED * span:
        return f"Cannot tell what is avoidable: {duration(untraced)} {of_span} was not traced."
    if waited > thresholds.MOST_UNEXPLAINED * span:
        return f"Cannot tell what is avoidable: the ranks wait {duration(waited)} {of_span}, but for no one straggler."
    if idle := [device for device in devices if 2 * device.busy_ns < device.span_ns]:
        part = next(part for part in idle[0].critical_path if part not in KINDS)
        return (
            f"Cannot tell what is avoidable: the GPU was idle for {percent(1 - idle[0].busy_ns / idle[0].span_ns)} "
            f"of its span, most of that in {part}."
        )
    limits = {kind: sum(device.limit.ns for device in devices if device.limit.work == kind) for kind in KINDS}
    limit = max(limits, key=limits.__getitem__)
    opening = f"Cannot tell what is avoidable: {unseen}" if unseen else "Nothing avoidable"
    return f"{opening}. The limit is {KINDS[limit]}: {percent(limits[limit] / span)} of the critical path."
