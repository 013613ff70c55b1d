"""The PyTorch profiler's (Kineto's) JSON, from AMD and NVIDIA GPUs."""

import re
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Raw, Struct

from hipstream_trace.analysis.model import api_names, schema
from hipstream_trace.analysis.model.columns import NONE, lookup, matches, per_label, pick, text
from hipstream_trace.analysis.model.platforms import PYTORCH_PROFILER, is_nvidia_gpu
from hipstream_trace.analysis.model.schema import CATEGORIES, COMM, COPY, DIRECTIONS, MEMSET, Gpu, Process, Recording
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.kineto import rocm
from hipstream_trace.analysis.readers.kineto.between_calls import count_events
from hipstream_trace.analysis.readers.kineto.events import (
    CALL,
    FILL,
    KERNEL,
    MEMCPY,
    OVERHEAD,
    RANGE,
    Event,
    EventReader,
    Events,
    number,
)
from hipstream_trace.analysis.readers.kineto.messages import find_messages
from hipstream_trace.analysis.readers.kineto.shapes import needs
from hipstream_trace.analysis.readers.kineto.sites import find_sites
from hipstream_trace.analysis.readers.parsing.files import blaming
from hipstream_trace.analysis.readers.parsing.json_stream import RecordArray, decode
from hipstream_trace.analysis.readers.parsing.json_text import InvalidJsonError
from hipstream_trace.analysis.readers.reader import FileHead, Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.errors import TraceError

# Kineto files these under overhead too, but they happen without a profiler.
_THE_PROGRAMS_OWN = re.compile(
    "Command Buffer Full|Lazy Function Loading|Runtime Triggered Module Loading|Driver Compiler"
)
_TELLING = re.compile(
    rb'"deviceProperties"|"cat":\s*"(?:[kK]ernel|Runtime|cpu_op|cuda_runtime|gpu_memcpy|user_annotation)"'
)
_HIP_CALL, _CUDA_CALL = re.compile("hip"), re.compile("cudaLaunch|cuLaunch|cudaMemcpy|cudaGraphLaunch")
_CUPTI_NULL_STREAM = 7


class _Device(Struct, rename="camel"):
    id: int
    name: str = ""
    num_sms: int | None = None
    max_threads_per_multiprocessor: int | None = None
    shared_mem_per_multiprocessor: int | None = None
    max_shared_memory_per_multi_processor: int | None = None
    """ROCm's name for the one before."""
    total_global_mem: int | None = None


class _Distributed(Struct, frozen=True):
    rank: int | None = None
    world_size: int | None = None


class _Document(Struct):
    events: Raw = msgspec.field(name="traceEvents")
    devices: list[_Device] = msgspec.field(name="deviceProperties", default_factory=list)
    distributed: _Distributed = msgspec.field(name="distributedInfo", default=_Distributed())
    host_name: str | None = None
    record_shapes: int | bool | str = 0
    sdk_version: float | str | None = msgspec.field(name="rocprofiler-sdk_version", default=None)
    roctracer_version: float | str | None = None
    hip_runtime_version: int | str | None = None


def sniff(head: FileHead) -> TraceFile | None:
    has_header = b'"schemaVersion"' in head.json and re.search(b'"(traceEvents|distributedInfo)"', head.json)
    return TraceFile() if has_header or _TELLING.search(head.json) else None


def read(file: Path) -> list[Recording]:
    reader = EventReader()
    array = RecordArray(Event, reader.columns)
    with blaming(file):
        document = _document(file, array)
        events = reader.events(array.joined(document.events))
        if not ({"cuda_sync", "Trace"} & reader.not_used.keys() or document.devices or len(events.records["kind"])):
            raise TraceError("it is a Chrome trace, but has none of the PyTorch profiler's GPU or runtime events")
    ranks = np.setdiff1d(events.records["rank"], [NONE]).tolist()
    if len(ranks) < 2:
        recordings = [_recording(events, document, document.distributed.rank)]
    else:  # TraceLens fuses the ranks of a job into one file
        recordings = [_recording(events.of_rank(rank), document, rank) for rank in ranks]
        if unranked := int((events.records["rank"] == NONE).sum()):
            reader.not_used["without a rank"] = unranked
    recordings[0].process.records_not_used = dict(reader.not_used)
    return recordings


def _document(file: Path, events: RecordArray) -> _Document:
    try:
        return decode(file, {"traceEvents": events}, _Document)
    except InvalidJsonError as error:
        if error.cut_short:
            raise
        advice = "Kineto does not escape the names of Python frames and of ranges, so try with_stack=False."
        raise TraceError(f"{error} {advice}") from None


def _recording(events: Events, document: _Document, rank: int | None) -> Recording:
    rows, kind = events.records, events.records["kind"]
    pids = np.unique(rows["pid"][(kind == CALL) | (kind == RANGE)])
    process = Process(
        format=READER.name,
        profiler=PYTORCH_PROFILER.name,
        pid=int(pids[-1]) if len(pids) and pids[-1] > 0 else None,
        host=document.host_name,
        rank=rank,
        world_size=document.distributed.world_size,
        always_traces_copies=True,
        records_shapes=document.record_shapes in (1, "1"),
    )
    process.warn("mixed_processes", len(np.unique(rows["pid"][kind == CALL])) > 1)
    calls = _calls(rocprof.rows_of(rows, (kind == CALL) | (kind == OVERHEAD)))
    calls |= find_sites(events, calls) | count_events(events, calls)
    for device in document.devices:
        sizes = device.num_sms, device.max_threads_per_multiprocessor
        lds_bytes = device.shared_mem_per_multiprocessor or device.max_shared_memory_per_multi_processor
        process.gpus.append(Gpu(device.id, device.name or None, None, *sizes, lds_bytes, device.total_global_mem))

    operations = _operations(rocprof.rows_of(rows, kind <= FILL), calls)
    from_sdk = document.sdk_version is not None
    if from_sdk or document.roctracer_version is not None or matches(calls["name"], _HIP_CALL.match).any():
        operations = rocm.corrected(operations, calls, from_sdk=from_sdk)
        process.null_stream = NONE if from_sdk else 0
        process.runtime_version = rocm.release(number(document.hip_runtime_version))
        if not from_sdk:
            process.gpus = rocm.renumbered(process.gpus, np.unique(operations["device"]).tolist())
    elif matches(calls["name"], _CUDA_CALL.match).any():
        process.runtime, process.null_stream = "cuda", _CUPTI_NULL_STREAM
    elif any(is_nvidia_gpu(gpu.name) for gpu in process.gpus):
        process.runtime = "cuda"
    operations["collective_id"], messages = find_messages(events, operations, calls)
    # A graph's launch may lie inside an operator, whose shapes are then not its kernels'.
    operator = np.where(matches(calls["name"], api_names.GRAPH_LAUNCH.match), NONE, calls["operator_row"])
    operator = pick(operator, lookup(calls["correlation"], operations["correlation"]))
    kernels = operations | {"is_kernel": (operations["kind"] == KERNEL) & (operations["message"] == NONE)}
    operations |= needs(kernels, operator, events.operators, events.arguments)
    ranges = rocprof.rows_of(rows, kind == RANGE)
    recording = schema.recording(process, operations=[operations], calls=[calls], ranges=[ranges])
    return replace(recording, messages=messages)


def _calls(rows: Part) -> Part:
    stall = np.where(matches(rows["name"], _THE_PROGRAMS_OWN.match), 2, 1)
    domain = text(np.where(rows["kind"] == OVERHEAD, stall, 0), ("runtime", "profiler", "other"))
    handle = rows["stream"]
    return rows | {
        "domain": domain,
        "stream_handle": handle,
        "stream": np.full(len(handle), NONE),
        "direction": text(rows["direction"], DIRECTIONS),
    }


def _operations(rows: Part, calls: Part) -> Part:
    is_marked, call = rows["message"] != NONE, lookup(calls["correlation"], rows["correlation"])
    is_copy = (rows["kind"] == MEMCPY) & ~is_marked
    direction = per_label(rows["name"], api_names.direction_in)
    direction = np.where(is_copy, np.where(direction == NONE, rows["direction"], direction), NONE)
    pinned = per_label(rows["name"], lambda name: 0 if "Pageable" in name else 1 if "Pinned" in name else NONE)
    category = np.select([is_marked, is_copy, rows["kind"] == FILL], [COMM, COPY, MEMSET], NONE)
    # On AMD the launch's shape is often only on the call.
    shape = {
        name: np.where(rows[name] == NONE, pick(calls[name], call), rows[name])
        for name in ("workgroups", "workgroup_size", "lds_bytes")
    }
    return (
        rows
        | shape
        | {
            "category": text(category, CATEGORIES),
            "thread": pick(calls["thread"], call),
            "direction": text(direction, DIRECTIONS),
            "pinned": np.where(is_copy, pinned, NONE),
            "bytes": np.where(is_marked, NONE, rows["bytes"]),
        }
    )


READER = Reader(
    name="kineto",
    label="PyTorch profiler",
    sniff=sniff,
    read=read,
    suffix=".json",
    file_name=r"(.*\.pt\.trace\.json)",
    remedies={
        "no_gpu_work": "Widen the selection, if there is one. Check that the program reached the GPU, and record with "
        "ProfilerActivity.CUDA.",
        "launch_without_record": "Call torch.cuda.synchronize() before the profiler stops.",
        "calls_not_traced": "Record with ProfilerActivity.CPU and ProfilerActivity.CUDA, and do not filter the file.",
        "ranges": "Mark the code with torch.profiler.record_function, or give the profiler a schedule.",
        "shapes": "Record with record_shapes=True.",
        "frames": "Record with with_stack=True.",
    },
)
