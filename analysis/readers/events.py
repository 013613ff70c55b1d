"""The file that our own CUPTI tracer and the simulation write."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from hipstream_trace.analysis.model import platforms, schema
from hipstream_trace.analysis.model.schema import Gpu, Process, Recording
from hipstream_trace.analysis.readers.parsing.files import blaming, blocks
from hipstream_trace.analysis.readers.reader import Reader, TraceFile
from hipstream_trace.errors import TraceError

VERSION = 1
_KEY = b'"hipstream_events"'
Numbers = list[int | None] | None


class _Version(Struct):
    hipstream_events: int


class _Gpu(Struct):
    name: str
    arch: str
    cu_count: int
    threads_per_cu: int


class _Ranges(Struct):
    name: list[str] = []
    start_ns: list[int] = []
    end_ns: list[int] = []
    thread: Numbers = None


class _Calls(_Ranges):
    domain: list[Literal["runtime", "profiler"]] = []
    correlation: Numbers = None
    stream: Numbers = None
    event_handle: Numbers = msgspec.field(name="event", default=None)
    flags: Numbers = None


class _Operations(_Ranges):
    category: list[Literal["copy", "memset"] | None] = []
    stream: Numbers = None
    queue: Numbers = None
    correlation: Numbers = None
    workgroups: Numbers = None
    workgroup_size: Numbers = None
    direction: list[Literal["h2d", "d2h", "d2d", "h2h"] | None] | None = None
    bytes: Numbers = None
    pinned: list[bool | None] | None = None


class _Document(Struct):
    tracer: Literal["cupti", "sim"]
    pid: int
    host: str | None
    gpu: _Gpu
    operations: _Operations
    calls: _Calls
    ranges: _Ranges


def read(file: Path) -> list[Recording]:
    with blaming(file):
        content = b"".join(blocks(file, 1 << 26)).decode("utf-8-sig")
        if (version := msgspec.json.decode(content, type=_Version).hipstream_events) != VERSION:
            raise TraceError(
                f"its format is version {version}, and this release reads {VERSION}. Upgrade hipstream-trace."
            )
        found = msgspec.json.decode(content, type=_Document)
        process = Process(
            format=found.tracer,
            profiler=platforms.SIMULATION.name if found.tracer == "sim" else "CUPTI",
            runtime="hip" if found.tracer == "sim" else "cuda",
            pid=found.pid,
            host=found.host,
            simulated=found.tracer == "sim",
            always_traces_copies=True,
        )
        process.gpus = [Gpu(0, **msgspec.structs.asdict(found.gpu))]
        operations = _columns(found.operations) | {"device": np.zeros(len(found.operations.name), np.int64)}
        calls, ranges = _columns(found.calls), _columns(found.ranges)
        return [schema.recording(process, operations=[operations], calls=[calls], ranges=[ranges])]


def _columns(rows: _Ranges) -> dict[str, Any]:
    columns = {name: values for name, values in msgspec.structs.asdict(rows).items() if values is not None}
    if len({len(values) for values in columns.values()}) > 1:
        raise TraceError("the columns of a table differ in length")
    return columns


CUPTI = Reader(name="cupti", label="CUPTI", sniff=lambda head: TraceFile() if _KEY in head.json else None, read=read)

SIMULATION = Reader(
    name="sim",
    label="simulated",
    sniff=lambda head: TraceFile() if _KEY in head.json and re.search(rb'"tracer":\s*"sim"', head.json) else None,
    read=read,
)
