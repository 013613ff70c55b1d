"""The headline and the three answers, in the words that the terminal and the HTML report share."""

from collections import Counter

from hipstream_trace.analysis.summary import Document
from hipstream_trace.analysis.units import counted, duration, moment, percent, printable

SIMULATED = "Simulated: these times come from a model, and no GPU ran."
LAUNCH_LABELS = {
    "launch_latency": "latency, into an idle stream",
    "launch_delay": "delay, with backlog",
    "ready_wait": "wait once ready",
    "launch_call": "the call itself",
}
_FORMATS = {
    "rocpd": "rocprofv3 rocpd",
    "json": "rocprofv3 JSON",
    "csv": "rocprofv3 CSV",
    "pftrace": "rocprofv3 .pftrace",
}
_FORMATS |= {"kineto": "PyTorch profiler", "cupti": "CUPTI", "sim": "simulated", "mixed": "several formats"}


def title(document: Document) -> str:
    run, devices = document["run"], document["devices"]
    subject = (run["workload"] or " ".join(run["command"])) if run else "Trace"
    names = {device["name"] or device["arch"] for device in devices}
    name = next(iter(names)) if len(names) == 1 else None
    gpus = (name or "one GPU") if len(devices) == 1 else f"{len(devices)} × {name}" if name else f"{len(devices)} GPUs"
    origin = _FORMATS.get(document["source"]["format"], "nothing recorded")
    return printable(f"{printable(subject, 60)}{f' on {gpus}' if devices else ''} ({origin})")


def scope(document: Document) -> str:
    """The selection, in the options that make it."""
    chosen = document["selection"]
    options = [
        f"--{name} {printable(str(chosen[name]))}"
        for name in ("range", "process", "device")
        if chosen[name] is not None
    ]
    options += [
        f"--{name} {moment(chosen[f'{name}_ns'])}" for name in ("from", "to") if chosen[f"{name}_ns"] is not None
    ]
    return " ".join(options)


def totals(document: Document) -> str:
    m = document["metrics"]
    work = f"{counted(m['kernel_count'], 'kernel')} and {counted(m['copy_count'], 'copy', 'copies')}"
    lanes = (
        counted(m["queue_count"] or 0, "queue") if m["stream_count"] is None else counted(m["stream_count"], "stream")
    )
    busy = f", GPU busy {percent(m['busy_ns'] / m['span_ns'])}" if m["span_ns"] else ""
    summed = f" summed over {len(document['devices'])} GPUs" if len(document["devices"]) > 1 else ""
    return f"{work} on {lanes}; span {duration(m['span_ns'])}{summed}{busy}"


def answers(document: Document) -> list[tuple[str, str]]:
    m, reasons = document["metrics"], document["null_reasons"]
    concurrency = (
        f"at most {counted(m['peak_kernels'], 'kernel')} at once; streams unknown: the trace has no stream ids"
    )
    if m["mean_streams"] is not None:
        concurrency = (
            f"at most {counted(m['peak_streams'], 'stream')} and {counted(m['peak_kernels'], 'kernel')} at once"
        )
        concurrency += f"; {m['mean_streams']:.2f} streams on average"
    copies = f"n/a: {reasons.get('copy_overlap')}"
    if m["copy_overlap"] is not None:
        copies = f"{percent(m['copy_overlap'])} of {duration(m['copy_ns'])} hidden behind compute"
        if ways := [
            f"{way} {percent(m[f'{way}_overlap'])}" for way in ("h2d", "d2h") if m[f"{way}_overlap"] is not None
        ]:
            copies += f" ({', '.join(ways)})"
    rows = [("Concurrency", concurrency), ("Copy overlap", copies)]
    if m["comm_overlap"] is not None:
        rows.append(("Comm overlap", f"{percent(m['comm_overlap'])} of {duration(m['comm_ns'])} hidden behind compute"))
    return [*rows, ("Launch latency", _launch(document))]


def _launch(document: Document) -> str:
    m = document["metrics"]
    by_queue = " (by queue)" if m["stream_count"] is None else ""
    if m["launch_latency_count"]:
        median, p99 = duration(m["launch_latency_p50_ns"]), duration(m["launch_latency_p99_ns"])
        return f"{median} median from call to GPU start, p99 {p99}{by_queue}"
    if m["launch_call_count"]:
        return (
            f"every kernel queued behind earlier work{by_queue}; "
            f"the median call took {duration(m['launch_call_p50_ns'])}, "
            f"and the median wait once ready {duration(m['ready_wait_p50_ns'])}"
        )
    return f"n/a: {document['null_reasons']['launch_delay_p50_ns']}"


def contention(device: Document) -> str | None:
    if not (found := device["contention"]):
        return None
    if found["slowdown"] < 1.02:
        return "Overlap paid: kernels ran no slower beside other work than alone."
    return (
        f"Overlap {'paid' if found['paid'] else 'did not pay'}: "
        f"kernels took {found['slowdown']:.2f} times as long beside other work as alone, "
        f"which cost {duration(found['extra_ns'])} against {duration(found['overlapped_ns'])} overlapped."
    )


def by_cause(findings: list[Document]) -> list[Document]:
    """The largest finding of each cause, with the number of GPUs that have it: ranks mostly share their faults."""
    gpus = Counter(finding["cause"] for finding in findings)
    largest = {finding["cause"]: finding for finding in reversed(findings)}
    return [largest[cause] | {"gpus": count} for cause, count in gpus.items()]


def finding_heading(finding: Document, several_gpus: bool) -> str:
    heading = f"{finding['cause']}: {duration(finding['lost_ns'])}, {percent(finding['share_of_span'])} of the span"
    if finding["cause"] != "unknown":
        heading += f" ({'avoidable' if finding['avoidable'] else 'not avoidable'}, {finding['confidence']})"
    heading += f" on {gpu_name(finding)}" if several_gpus else ""
    return heading + (f", the worst of {finding['gpus']:,} GPUs" if finding["gpus"] > 1 else "")


def gpu_name(device: Document) -> str:
    return f"GPU {device['device']} of process {printable(device['process'], 60)}"


def slowest_first(document: Document) -> list[Document]:
    return sorted(document["devices"], key=lambda device: -device["metrics"]["span_ns"])


def run_notes(document: Document) -> list[str]:
    """What the workload said, and the settings that it ran under."""
    if not (run := document["run"]):
        return []
    notes = [f"validation: {run['validation']}"] if run["validation"] else []
    return [printable(each, 500) for each in (*notes, *run["notes"], *map("=".join, run["environment"].items()))]


def cautions(document: Document) -> list[str]:
    """All that the reader must know before trusting the numbers."""
    run, lines = document["run"] or {}, []
    for warning in document["warnings"]:
        remedy = "" if warning["severity"] == "note" else f" {warning['remedy']}"
        lines.append(f"{warning['severity']} {warning['code']}: {warning['message']}{remedy}")
    lines += [f"warning: {printable(each, 1000)}" for each in (run.get("failure"), *run.get("cautions", ())) if each]
    if passed := document["source"]["passed_over"]:
        first = f"{printable(passed[0]['file'], 80)}: {printable(passed[0]['reason'].partition('. ')[0], 120)}"
        lines.append(f"note: passed over {counted(len(passed), 'file')}{', such as' if passed[1:] else ':'} {first}.")
    return lines
