"""The PyTorch profiler's (Kineto's) JSON, from AMD and NVIDIA GPUs."""

import re
from collections import Counter, defaultdict
from decimal import Decimal, InvalidOperation
from math import prod
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Raw, Struct

from hipstream_trace.analysis.model import api_names, schema
from hipstream_trace.analysis.model.columns import NONE, Ints, lookup, matches, per_label, pick, text
from hipstream_trace.analysis.model.schema import CATEGORIES, COPY, DIRECTIONS, MEMSET, Gpu, Process, Recording
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.parsing.files import blaming
from hipstream_trace.analysis.readers.parsing.json_stream import RecordArray, skeleton
from hipstream_trace.analysis.readers.reader import FileHead, Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.errors import TraceError

KERNEL, MEMCPY, FILL, CALL, OVERHEAD, RANGE = range(6)
# Capitalised ones are from before PyTorch 1.13.
_KINDS = {
    "kernel": KERNEL,
    "Kernel": KERNEL,
    "gpu_memcpy": MEMCPY,
    "Memcpy": MEMCPY,
    "gpu_memset": FILL,
    "Memset": FILL,
}
_KINDS |= {"cuda_runtime": CALL, "cuda_driver": CALL, "Runtime": CALL, "overhead": OVERHEAD, "user_annotation": RANGE}
# Kineto files these under overhead too, but they happen without a profiler.
_THE_PROGRAMS_OWN = re.compile(
    "Command Buffer Full|Lazy Function Loading|Runtime Triggered Module Loading|Driver Compiler"
)
_TELLING = re.compile(
    rb'"deviceProperties"|"cat":\s*"(?:[kK]ernel|Runtime|cpu_op|cuda_runtime|gpu_memcpy|user_annotation)"'
)
_CUPTI_NULL_STREAM = 7
_FIELDS = ["kind", "name", "pid", "thread", "start_ns", "end_ns", "correlation", "device", "stream"]
_FIELDS += ["bytes", "direction", "workgroups", "workgroup_size"]


class _Event(Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = NONE
    tid: int | str = NONE
    ts: Raw = Raw()
    dur: Raw = Raw()
    args: Raw = Raw(b"{}")


class _Arguments(Struct, gc=False):
    correlation: int = NONE
    device: int | None = None
    stream: int | str | None = None
    bytes: int | str | None = None
    size: int | str | None = None
    kind: int | str = ""
    grid: list[int] = []
    block: list[int] = []


class _Device(Struct, rename="camel"):
    id: int
    name: str = ""
    num_sms: int | None = None
    max_threads_per_multiprocessor: int | None = None


class _Distributed(Struct, frozen=True):
    rank: int | None = None
    world_size: int | None = None


class _Document(Struct):
    events: Raw = msgspec.field(name="traceEvents")
    devices: list[_Device] = msgspec.field(name="deviceProperties", default_factory=list)
    distributed: _Distributed = msgspec.field(name="distributedInfo", default=_Distributed())
    host_name: str | None = None


_ARGUMENTS = msgspec.json.Decoder(_Arguments)


def sniff(head: FileHead) -> TraceFile | None:
    has_header = b'"schemaVersion"' in head.json and re.search(b'"(traceEvents|distributedInfo)"', head.json)
    return TraceFile() if has_header or _TELLING.search(head.json) else None


def read(file: Path) -> list[Recording]:
    names: dict[str, int] = defaultdict(lambda: len(names))
    not_used: Counter[str] = Counter()

    def to_columns(events: list[_Event]) -> dict[str, Ints]:
        timed = [event for event in events if event.ph == "X"]
        not_used.update(event.cat for event in timed if event.cat not in _KINDS)
        rows = np.array([_row(event, names[event.name]) for event in timed if event.cat in _KINDS], np.int64)
        return dict(zip(_FIELDS, rows.reshape(-1, len(_FIELDS)).T, strict=True))

    array = RecordArray(_Event, to_columns)
    with blaming(file):
        document = msgspec.json.decode(skeleton(file, {"traceEvents": array}), type=_Document)
        rows: Part = array.joined(document.events)
        if "cuda_sync" not in not_used and "Trace" not in not_used and not document.devices and not len(rows["kind"]):
            raise TraceError("it is a Chrome trace, but has none of the PyTorch profiler's GPU or runtime events")
    kind = rows["kind"]
    rows["name"] = text(rows["name"], list(names))
    pids = np.unique(rows["pid"][(kind == CALL) | (kind == RANGE)])
    process = Process(
        format=READER.name,
        profiler="PyTorch",
        pid=int(pids[-1]) if len(pids) and pids[-1] > 0 else None,
        host=document.host_name,
        rank=document.distributed.rank,
        world_size=document.distributed.world_size,
        records_not_used=dict(not_used),
        always_traces_copies=True,
    )
    process.warn("mixed_processes", len(np.unique(rows["pid"][kind == CALL])) > 1)
    if any(name.startswith(("cudaLaunch", "cuLaunch", "cudaMemcpy", "cudaGraphLaunch")) for name in names):
        process.null_stream = _CUPTI_NULL_STREAM
    for device in document.devices:
        process.gpus.append(
            Gpu(device.id, device.name or None, None, device.num_sms, device.max_threads_per_multiprocessor)
        )

    calls = _calls(rocprof.rows_of(rows, (kind == CALL) | (kind == OVERHEAD)))
    operations = _operations(rocprof.rows_of(rows, kind <= FILL), calls)
    ranges = rocprof.rows_of(rows, kind == RANGE)
    return [schema.recording(process, operations=[operations], calls=[calls], ranges=[ranges])]


def _row(event: _Event, name: int) -> tuple[int, ...]:
    """In the order of _FIELDS."""
    kind, args, start = _KINDS[event.cat], _ARGUMENTS.decode(event.args), _nanoseconds(event.ts)
    pid, thread = _number(event.pid), _number(event.tid)
    device, stream = pid if args.device is None else args.device, _number(args.stream)
    blocks, threads = prod(args.grid or [0]), prod(args.block or [0])
    if threads and kind == CALL and "ExtModuleLaunch" in event.name:  # its grid is in work-items
        blocks = -(-blocks // threads)
    end = start + _nanoseconds(event.dur)
    stream = thread if kind <= FILL and args.stream is None else stream
    size = _number(args.size if args.bytes is None else args.bytes)
    direction = api_names.direction_in(str(args.kind)) if args.kind != "" else NONE
    blocks, threads = blocks or NONE, threads or NONE
    return kind, name, pid, thread, start, end, args.correlation, device, stream, size, direction, blocks, threads


def _nanoseconds(microseconds: Raw) -> int:
    """Read from the digits: a double cannot hold these to the nanosecond."""
    digits = bytes(microseconds).decode().strip('"')
    try:
        if digits[-4:-3] == "." and digits[-1].isdigit() and "e" not in digits.lower():  # as Kineto writes them
            return int(digits.replace(".", ""))
        if (number := Decimal(digits)).adjusted() < 19:
            return int(number.scaleb(3).to_integral_value())
    except (InvalidOperation, ValueError):
        pass
    raise TraceError(f"an event's ts or dur is '{printable(digits, 40)}', which is no time")


def _number(value: int | str | None) -> int:
    if isinstance(value, str):
        return rocprof.argument_value("", value.removeprefix("stream "))
    return NONE if value is None else value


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
    is_copy, call = rows["kind"] == MEMCPY, lookup(calls["correlation"], rows["correlation"])
    direction = per_label(rows["name"], api_names.direction_in)
    direction = np.where(is_copy, np.where(direction == NONE, rows["direction"], direction), NONE)
    pinned = per_label(rows["name"], lambda name: 0 if "Pageable" in name else 1 if "Pinned" in name else NONE)
    # On AMD the launch's shape is often only on the call.
    shape = {
        name: np.where(rows[name] == NONE, pick(calls[name], call), rows[name])
        for name in ("workgroups", "workgroup_size")
    }
    return (
        rows
        | shape
        | {
            "category": text(np.select([is_copy, rows["kind"] == FILL], [COPY, MEMSET], NONE), CATEGORIES),
            "thread": pick(calls["thread"], call),
            "direction": text(direction, DIRECTIONS),
            "pinned": np.where(is_copy, pinned, NONE),
        }
    )


READER = Reader(
    name="kineto", label="PyTorch profiler", sniff=sniff, read=read, suffix=".json", file_name=r"(.*\.pt\.trace\.json)"
)
