"""Explaining each process, and putting the processes together with a verdict."""

from dataclasses import dataclass

import msgspec

from hipstream_trace.analysis.explain.device import explain_devices
from hipstream_trace.analysis.explain.results import ExplainedDevice, Explanation, Finding
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import matches
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.model.units import duration, percent
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import KINDS
from hipstream_trace.analysis.ranks.overview import source_of, warnings_of
from hipstream_trace.analysis.ranks.trace_set import TraceSet
from hipstream_trace.analysis.results import SCHEMA_VERSION

UNASKED_LIMIT = 250_000
"""Reports add findings unasked only up to this many operations in a process."""


@dataclass(frozen=True)
class ProcessExplanation:
    devices: list[ExplainedDevice]
    findings: list[Finding]
    lacks: list[str]
    warnings: dict[str, int]


def explain_process(view: View) -> ProcessExplanation:
    devices = explain_devices(view)
    findings = [finding for device in devices for finding in device.findings()]
    lacks = _lacks(view.recording) if devices else []
    return ProcessExplanation([device.overview() for device in devices], findings, lacks, view.warnings())


def explain(trace_set: TraceSet) -> Explanation:
    trace_set = trace_set.of_measured_phases()
    return assemble(trace_set, trace_set.map(explain_process, whole=True))


def assemble(trace_set: TraceSet, parts: list[tuple[Process, ProcessExplanation]]) -> Explanation:
    named = msgspec.structs.replace
    findings = [named(finding, process=process.label) for process, part in parts for finding in part.findings]
    devices = [named(device, process=process.label) for process, part in parts for device in part.devices]
    warnings = warnings_of(trace_set, [(process, part.warnings) for process, part in parts], has_work=bool(devices))
    return Explanation(
        schema_version=SCHEMA_VERSION,
        source=source_of(trace_set, [process for process, _ in parts]),
        run=trace_set.run,
        selection=trace_set.selection,
        verdict=_verdict(findings, devices, {warning.code for warning in warnings}),
        findings=sorted(findings, key=lambda finding: -finding.lost_ns),
        devices=devices,
        lacks=list(dict.fromkeys(lack for _, part in parts for lack in part.lacks)),
        warnings=warnings,
    )


def _verdict(findings: list[Finding], devices: list[ExplainedDevice], warnings: set[str]) -> str:
    span = sum(device.span_ns for device in devices)
    if not span:
        return "There is no GPU work to explain."
    if "counter_collection" in warnings:
        return "Cannot tell: counter collection ran the kernels one at a time, so these waits are not the program's."
    of_span = f"of {duration(span)}" + (f" summed over {len(devices)} GPUs" if len(devices) > 1 else "")
    avoidable = sum(finding.lost_ns for finding in findings if finding.avoidable)
    unknown = sum(finding.lost_ns for finding in findings if finding.cause == "unknown")
    if avoidable:
        return f"{duration(avoidable)} {of_span} ({percent(avoidable / span)}) was lost to avoidable waits."
    if "calls_not_traced" in warnings or unknown > span / 10:
        return f"Cannot tell what is avoidable: the trace leaves {duration(unknown)} {of_span} unexplained."
    limits = {kind: sum(device.limit.ns for device in devices if device.limit.work == kind) for kind in KINDS}
    limit = max(limits, key=limits.__getitem__)
    return f"Nothing avoidable. The limit is {KINDS[limit]}: {percent(limits[limit] / span)} of the critical path."


def _lacks(recording: Recording) -> list[str]:
    """What the trace does not have, and what would record it."""
    process, calls = recording.process, recording.calls
    waits = calls["event_handle"].filter(matches(calls["name"], api_names.WAIT_EVENT.match))
    lacks = {
        "No HIP calls, so no wait can be traced to the host: record with --hip-runtime-trace.": (
            "calls_not_traced" in process.warnings
        ),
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
    return [lack for lack, applies in lacks.items() if applies]
