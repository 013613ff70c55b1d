"""One sentence on a whole trace: what is avoidable, or why that cannot be told."""

from hipstream_trace.analysis.explain.results import ExplainedDevice, Finding
from hipstream_trace.analysis.explain.untraced_time import UntracedTime, tracer_matters, untraced_figure
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.units import duration, percent
from hipstream_trace.analysis.model.work_kinds import KINDS


def verdict(
    findings: list[Finding],
    devices: list[ExplainedDevice],
    obstacles: list[str],
    waited: int,
    unseen: str,
    time: UntracedTime | None,
) -> str:
    """`waited` is the ranks' time waiting for each other. `unseen` says what is missing of the job, if anything."""
    if not time or not any(device.span_ns for device in devices):
        return "There is no GPU work to explain."
    if obstacles or not tracer_matters(time.recorded_ns, time.baseline_ns):
        return _conclusion(findings, devices, [device.span_ns for device in devices], obstacles, waited, unseen)
    untraced = untraced_figure(time.origin, time.baseline_ns, time.low_ns, time.high_ns)
    conclusion = _conclusion(findings, devices, [device.baseline_ns for device in devices], obstacles, waited, unseen)
    return f"Traced {duration(time.recorded_ns)}, and without the tracer {untraced}. {conclusion}"


def _conclusion(
    findings: list[Finding],
    devices: list[ExplainedDevice],
    spans: list[int],
    obstacles: list[str],
    waited: int,
    unseen: str,
) -> str:
    span = sum(spans)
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
    for device, span_ns in zip(devices, spans, strict=True):
        if 2 * (device.busy_ns + device.critical_path.get("shared_gpu", 0)) < span_ns:
            removed = {"profiler_overhead"} if span_ns < device.span_ns else set()
            part = next((part for part in device.critical_path if part not in {*KINDS, *removed}), "dispatch")
            idle = percent(1 - device.busy_ns / span_ns)
            return f"Cannot tell what is avoidable: the GPU was idle for {idle} of its span, most of that in {part}."
    limits = {kind: sum(device.limit.ns for device in devices if device.limit.work == kind) for kind in KINDS}
    limit = max(limits, key=limits.__getitem__)
    opening = f"Cannot tell what is avoidable: {unseen}" if unseen else "Nothing avoidable"
    return f"{opening}. The limit is {KINDS[limit]}: {percent(min(limits[limit] / span, 1))} of the critical path."
