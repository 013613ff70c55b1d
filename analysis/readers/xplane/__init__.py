"""XLA's xplane.pb, which JAX's profiler writes on AMD and NVIDIA GPUs."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.model.platforms import JAX_PROFILER
from hipstream_trace.analysis.model.schema import Gpu, Process, Recording
from hipstream_trace.analysis.readers.parsing.files import blaming, plain
from hipstream_trace.analysis.readers.reader import FileHead, NoTrace, Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.analysis.readers.xplane.copy_threads import (
    with_reads_on_their_threads,
    with_uploads_on_their_threads,
)
from hipstream_trace.analysis.readers.xplane.messages import Plane, decoded, parse
from hipstream_trace.analysis.readers.xplane.records import Row, host_records, number, operations
from hipstream_trace.errors import TraceError

# A space starts with its first plane, and that with an optional id and its name.
_FIRST_PLANE = re.compile(
    rb"\n[\x80-\xff]{0,5}[\0-\x7f](?:\x08[\x80-\xff]{0,9}[\0-\x7f])?\x12.(?:/host:|/device:|Task Env)", re.S
)
_PLANE_IN_JSON = re.compile(rb'"name":\s*"[^"]{0,200}/(?:device:[GT]PU:\d|host:CPU)')
_GPU = re.compile(r"/device:GPU:(\d{1,9})")


def sniff(head: FileHead) -> TraceFile | NoTrace | None:
    if _FIRST_PLANE.match(head.start):
        return TraceFile()
    if b'"traceEvents"' in head.json and _PLANE_IN_JSON.search(head.json):
        return NoTrace("companion", "it is JAX's copy of a profile for a viewer", "Give the .xplane.pb beside it.")
    return None


def read(file: Path) -> list[Recording]:
    with plain(file) as path, blaming(file):
        space = parse(path.read_bytes())
        planes = list(map(Plane, space.planes))
        if any(plane.name.startswith("/device:TPU") for plane in planes):
            raise TraceError("it is a profile of TPUs, and hipstream-trace reads only those of GPUs")
        facts = {name: value for plane in planes for name, value in plane.facts.items()}
        gpus = {int(found[1]): plane for plane in planes if (found := _GPU.fullmatch(plane.name))}
        work = [row for device, plane in gpus.items() for row in operations(plane, device)]
        not_used = Counter[str]()
        calls, ranges = host_records([plane for plane in planes if plane.name == "/host:CPU"], work, not_used)
        calls = with_uploads_on_their_threads(with_reads_on_their_threads(calls, work), work)
        origin_ns = max(number(facts.get("profile_start_time")), 0)
        parts = {"operations": work, "calls": calls, "ranges": ranges}
        process = Process(
            format=READER.name,
            profiler=JAX_PROFILER.name,
            runtime="cuda" if str(facts.get("device_vendor")).lower() == "nvidia" else "hip",
            pid=pid if (pid := number(facts.get("process_id"))) > 0 else None,
            host=decoded(space.hosts[0]) if space.hosts else None,
            gpus=[_gpu(device, plane) for device, plane in gpus.items()],
            records_not_used=dict(not_used),
            null_stream=NONE,
            always_traces_copies=True,
        )
        process.warn("records_lost", any(b"dropped" in warning for warning in space.warnings))
        return [schema.recording(process, **{name: [_columns(rows, origin_ns)] for name, rows in parts.items()})]


def _gpu(device: int, plane: Plane) -> Gpu:
    facts = plane.facts
    cus, memory_bytes = (max(number(facts.get(name)), 0) or None for name in ("core_count", "memory_size"))
    return Gpu(device, str(facts.get("gpu_device_name", "")) or None, cu_count=cus, memory_bytes=memory_bytes)


def _columns(rows: list[Row], origin_ns: int) -> Part:
    """Times count from the profile's start, but for those of old releases."""
    values: dict[str, list[int | str | None]] = defaultdict(list)
    for name in dict.fromkeys(name for row in rows for name in row):
        values[name] = [row.get(name) for row in rows]
    try:
        times = {name: np.array(values[name], np.int64) for name in ("start_ns", "end_ns")}
        columns = {name: pa.array(column) for name, column in values.items() if column.count(None) < len(column)}
    except OverflowError:
        raise TraceError("the XLA profile is damaged: a number is out of range") from None
    return columns | {name: np.where(time < origin_ns, time + origin_ns, time) for name, time in times.items()}


READER = Reader(
    name="xplane",
    label="JAX profiler",
    sniff=sniff,
    read=read,
    file_name=r"(.*\.xplane\.pb)",
    remedies={
        "no_gpu_work": "Widen the selection, if there is one. Check that JAX uses the GPU, and call "
        "jax.block_until_ready before the profiler stops.",
        "launch_without_record": "Call jax.block_until_ready before the profiler stops.",
        "ranges": "Mark the code with jax.profiler.StepTraceAnnotation or TraceAnnotation.",
    },
)
