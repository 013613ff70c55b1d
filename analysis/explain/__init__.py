"""Why work did not overlap: the document that `explain --json` prints."""

from dataclasses import dataclass

from hipstream_trace.analysis import summary, vocabulary
from hipstream_trace.analysis.columns import matches
from hipstream_trace.analysis.explain.device import explain_devices
from hipstream_trace.analysis.job import Job
from hipstream_trace.analysis.kinds import KINDS
from hipstream_trace.analysis.schema import Process, Recording
from hipstream_trace.analysis.selection import View
from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import duration, percent

UNASKED_LIMIT = 250_000
"""Reports add findings unasked only up to this many operations in a process."""


@dataclass(frozen=True)
class ProcessExplanation:
    devices: list[Document]
    findings: list[Document]
    lacks: list[str]
    warnings: dict[str, int]


def explain_process(view: View) -> ProcessExplanation:
    devices = explain_devices(view)
    findings = [finding for device in devices for finding in device.findings()]
    lacks = _lacks(view.recording) if devices else []
    return ProcessExplanation([device.overview() for device in devices], findings, lacks, view.warnings())


def explain(job: Job) -> Document:
    return assemble(job, job.map(explain_process, whole=True))


def assemble(job: Job, parts: list[tuple[Process, ProcessExplanation]]) -> Document:
    findings: list[Document] = [
        finding | {"process": process.label} for process, part in parts for finding in part.findings
    ]
    devices = [{"process": process.label} | device for process, part in parts for device in part.devices]
    warnings = summary.warnings(job, [(process, part.warnings) for process, part in parts], has_work=bool(devices))
    return summary.header(job, [process for process, _ in parts]) | {
        "verdict": _verdict(findings, devices, {warning["code"] for warning in warnings}),
        "findings": sorted(findings, key=lambda finding: -finding["lost_ns"]),
        "devices": devices,
        "lacks": list(dict.fromkeys(lack for _, part in parts for lack in part.lacks)),
        "warnings": warnings,
    }


def _verdict(findings: list[Document], devices: list[Document], warnings: set[str]) -> str:
    span = sum(device["span_ns"] for device in devices)
    if not span:
        return "There is no GPU work to explain."
    if "counter_collection" in warnings:
        return "Cannot tell: counter collection ran the kernels one at a time, so these waits are not the program's."
    of_span = f"of {duration(span)}" + (f" summed over {len(devices)} GPUs" if len(devices) > 1 else "")
    avoidable = sum(finding["lost_ns"] for finding in findings if finding["avoidable"])
    unknown = sum(finding["lost_ns"] for finding in findings if finding["cause"] == "unknown")
    if avoidable:
        return f"{duration(avoidable)} {of_span} ({percent(avoidable / span)}) was lost to avoidable waits."
    if "calls_not_traced" in warnings or unknown > span / 10:
        return f"Cannot tell what is avoidable: the trace leaves {duration(unknown)} {of_span} unexplained."
    limits = {
        kind: sum(each["limit"]["ns"] for each in devices if each["limit"]["work"] == kind.name) for kind in KINDS
    }
    limit = max(limits, key=limits.__getitem__)
    return f"Nothing avoidable. The limit is {limit.description}: {percent(limits[limit] / span)} of the critical path."


def _lacks(recording: Recording) -> list[str]:
    """What the trace does not have, and what would record it."""
    process, calls = recording.process, recording.calls
    waits = calls["event_handle"].filter(matches(calls["name"], vocabulary.WAIT_EVENT.match))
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
