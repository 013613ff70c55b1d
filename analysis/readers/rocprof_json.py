"""rocprofv3's JSON."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Raw, Struct, field

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Column, Ints, groups, labels, lookup, pick, text
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.counters import untraced_kernels, with_counters
from hipstream_trace.analysis.readers.parsing.files import HEAD_BYTES, blaming
from hipstream_trace.analysis.readers.parsing.json_stream import Columns, NumberArray, RecordArray, column, decode
from hipstream_trace.analysis.readers.reader import FileHead, NoTrace, Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.errors import TraceError


class _Node(Struct, gc=False, frozen=True, kw_only=True):
    pass


class _Handle(_Node, frozen=True):
    handle: int = NONE


class _Correlation(_Node, frozen=True):
    internal: int = NONE


class _Size(_Node, frozen=True):
    x: int = NONE
    y: int = NONE
    z: int = NONE


class _Dispatch(_Node, frozen=True):
    agent_id: _Handle
    kernel_id: int
    dispatch_id: int = NONE
    queue_id: _Handle = _Handle()
    group_segment_size: int = NONE
    grid_size: _Size = _Size()
    workgroup_size: _Size = _Size()


class _Record(_Node, frozen=True, kw_only=True):
    start_timestamp: int
    end_timestamp: int
    thread_id: int = NONE
    correlation_id: _Correlation = _Correlation()
    stream_id: _Handle = _Handle()


class _Kernel(_Record, frozen=True):
    dispatch_info: _Dispatch


class _Value(_Node, frozen=True):
    counter_id: _Handle
    value: float | None = None


class _CountedDispatch(_Node, frozen=True):
    dispatch_info: _Dispatch
    correlation_id: _Correlation = _Correlation()
    start_timestamp: int = NONE
    end_timestamp: int = NONE


class _Counted(_Node, frozen=True):
    dispatch_data: _CountedDispatch
    records: list[_Value] = []
    thread_id: int = NONE
    stream_id: _Handle = _Handle()


class _Counter(_Node, frozen=True):
    id: _Handle
    name: str


class _Copy(_Record, frozen=True):
    kind: int
    operation: int
    src_agent_id: _Handle
    dst_agent_id: _Handle
    bytes: int = NONE


class _Argument(_Node, frozen=True):
    name: str
    value: str | int | None = None


class _Call(_Record, frozen=True):
    kind: int
    operation: int
    args: tuple[_Argument, ...] = ()


class _Event(_Record, frozen=True):
    hip_event_handle: int = NONE


class _Kind(Struct):
    kind: str
    operations: list[str] = []


class _Message(Struct):
    key: int
    value: str


class _Strings(Struct):
    buffer_records: list[_Kind] = []
    marker_api: list[_Message] = []


class _Symbol(Struct):
    kernel_id: int
    kernel_name: str = ""
    formatted_kernel_name: str = ""
    arch_vgpr_count: int = NONE
    accum_vgpr_count: int = NONE


class _Host(Struct, frozen=True):
    hostname: str | None = None


class _Metadata(Struct, frozen=True):
    pid: int | None = None
    node: _Host = _Host()


class _Agent(Struct):
    id: _Handle
    type: int
    logical_node_id: int = NONE
    node_id: int = NONE
    name: str = ""
    product_name: str = ""
    cu_count: int = 0
    max_waves_per_cu: int = 0
    wave_front_size: int = 0
    lds_size_in_kb: int = 0


class _Process(Struct):
    buffer_records: dict[str, Raw]
    metadata: _Metadata = _Metadata()
    agents: list[_Agent] = []
    kernel_symbols: list[_Symbol] = []
    strings: _Strings = field(default_factory=_Strings)
    callback_records: dict[str, list[Raw]] = {}
    counters: list[_Counter] = []


class _Document(Struct):
    processes: list[_Process] = field(name="rocprofiler-sdk-tool")


_GPU = 2
_HOST_ARRAYS = ("hip_api", "hsa_api", "rccl_api", "marker_api")
_COMMON = {"start_ns": "start_timestamp", "end_ns": "end_timestamp", "thread": "thread_id"}
_COMMON |= {"correlation": "correlation_id.internal", "stream": "stream_id.handle"}
_KINDS = {"kind": "kind", "operation": "operation"}


def _columns(at: Callable[[str], Ints], **paths: str) -> Columns:
    return {name: at(path) for name, path in (_COMMON | paths).items()}


def _kernel_columns(at: Callable[[str], Ints]) -> Columns:
    grid, workgroup = ([at(f"dispatch_info.{what}_size.{axis}") for axis in "xyz"] for what in ("grid", "workgroup"))
    paths = {
        "agent": "agent_id.handle",
        "queue": "queue_id.handle",
        "kernel": "kernel_id",
        "dispatch": "dispatch_id",
        "lds_bytes": "group_segment_size",
    }
    return _columns(at, **{name: f"dispatch_info.{path}" for name, path in paths.items()}) | rocprof.shape(
        grid, workgroup
    )


def _copy_columns(at: Callable[[str], Ints]) -> Columns:
    return _columns(at, **_KINDS, source="src_agent_id.handle", target="dst_agent_id.handle", bytes="bytes")


def _call_columns(records: list[_Call]) -> Columns:
    values = {name: np.full(len(records), NONE) for name in rocprof.ARGUMENTS.values()}
    for row, record in enumerate(records):
        for argument in record.args:
            if name := rocprof.ARGUMENTS.get(argument.name):
                values[name][row] = rocprof.argument_value(name, str(argument.value))
    return _columns(partial(column, records), **_KINDS) | values


def sniff(head: FileHead) -> TraceFile | NoTrace | None:
    if b'"rocprofiler-sdk-tool"' not in head.json:
        return None
    is_whole = len(head.start) < HEAD_BYTES and head.json.rstrip().endswith(b"}") and b'"environment"' in head.json
    if b'"buffer_records"' not in head.json and (is_whole or "config.json" in head.path.name):
        return NoTrace("companion", "it is rocprofv3's configuration, with no records", "Give the results.")
    return TraceFile()


def read(file: Path) -> list[Recording]:
    with blaming(file), ThreadPoolExecutor(2) as threads:
        arrays = {key: RecordArray(_Call, _call_columns) for key in (*_HOST_ARRAYS, "scratch_memory")}
        arrays["kernel_dispatch"] = NumberArray(_Kernel, _kernel_columns, threads)
        arrays["memory_copy"] = NumberArray(_Copy, _copy_columns, threads)
        arrays["hip_event"] = RecordArray(
            _Event, lambda records: _columns(partial(column, records), event_handle="hip_event_handle")
        )
        document = decode(file, arrays, _Document)
        if not document.processes:
            raise TraceError("it lists no process")
        return [_recording(found, arrays) for found in document.processes]


def _recording(found: _Process, arrays: dict[str, RecordArray]) -> Recording:
    numbers = [agent.node_id if agent.logical_node_id == NONE else agent.logical_node_id for agent in found.agents]
    process = Process(READER.name, rocprof.PROFILER, pid=found.metadata.pid, host=found.metadata.node.hostname or None)
    agents = zip(numbers, found.agents, strict=True)
    process.gpus = [
        rocprof.gpu(number, msgspec.structs.asdict(agent)) for number, agent in agents if agent.type == _GPU
    ]
    process.warn("counter_collection", bool(found.callback_records.get("counter_collection")))
    for key in found.buffer_records.keys() - arrays.keys():
        if count := len(msgspec.json.decode(found.buffer_records[key], type=list[Raw])):
            process.records_not_used[key] = count

    def records(key: str) -> Part:
        return arrays[key].joined(found.buffer_records.get(key, Raw(b"[]")))

    def device(handles: Ints) -> Ints:
        number = pick(np.array(numbers, np.int64), lookup(column(found.agents, "id.handle"), handles))
        return np.where(number == NONE, handles, number)

    kernels, counted = records("kernel_dispatch"), _counted(found, process)
    if timed := [record for record in counted if record.dispatch_data.end_timestamp > 0]:
        own = _kernel_columns(
            lambda path: column(timed, path if path.startswith(("thread", "stream")) else f"dispatch_data.{path}")
        )
        more = untraced_kernels(own, kernels["dispatch"])
        kernels = {name: np.append(values, more[name]) for name, values in kernels.items()}
    symbol = lookup(column(found.kernel_symbols, "kernel_id"), kernels.pop("kernel"))
    counts = (column(found.kernel_symbols, f"{kind}_vgpr_count") for kind in ("arch", "accum"))
    kernels |= {
        "name": _kernel_names(symbol, found.kernel_symbols),
        "registers": pick(rocprof.registers(*counts), symbol),
        "device": device(kernels.pop("agent")),
    }
    copies = records("memory_copy")
    copies |= rocprof.copies(_names(copies, found.strings)[1], device(copies["source"]), device(copies["target"]))
    events = records("hip_event")
    host = [rocprof.with_gpu_side(_host(records(key), found.strings), events) for key in _HOST_ARRAYS]
    scratch = records("scratch_memory")
    host.append(rocprof.allocations_among(scratch, _names(scratch, found.strings)[1], process))
    values = [(record.dispatch_data.dispatch_info.dispatch_id, one) for record in counted for one in record.records]
    names = {counter.id.handle: counter.name for counter in found.counters}
    return with_counters(
        rocprof.recording(process, [kernels, copies], host),
        [kernels],
        np.array([dispatch for dispatch, _ in values], np.int64),
        pa.array(
            [names.get(one.counter_id.handle, f"counter {one.counter_id.handle}") for _, one in values], pa.string()
        ),
        [one.value for _, one in values],
    )


def _counted(found: _Process, process: Process) -> list[_Counted]:
    """Records of another layout, as of ROCm 6.2, are counted as not used."""
    records = found.callback_records.get("counter_collection", [])
    try:
        return list(map(msgspec.json.Decoder(_Counted).decode, records))
    except msgspec.ValidationError:
        process.records_not_used["counter_collection"] = len(records)
        return []


def _kernel_names(rows: Ints, symbols: list[_Symbol]) -> Column:
    if missing := int((rows == NONE).sum()):
        raise TraceError(f"{missing:,} kernel record(s) refer to a kernel that kernel_symbols does not list")
    ran = np.flatnonzero(np.bincount(rows))  # libraries list many thousands that never do
    names = (symbols[row].formatted_kernel_name or symbols[row].kernel_name for row in ran.tolist())
    place = np.zeros(len(symbols), np.int64)
    place[ran] = np.arange(len(ran))
    return text(place[rows], list(map(api_names.without_descriptor_suffix, names)))


def _names(part: Part, strings: _Strings) -> tuple[Column, Column]:
    """Each record's domain and operation. Their numbers change from release to release."""
    pair, first = groups(part["kind"], part["operation"])
    domains, operations = [], []
    for kind, operation in zip(part["kind"][first], part["operation"][first], strict=True):
        if not 0 <= kind < len(strings.buffer_records) or not 0 <= operation < len(
            strings.buffer_records[kind].operations
        ):
            raise TraceError(f"a record has kind {kind} and operation {operation}, which strings.buffer_records lacks")
        domains.append(api_names.domain_of(strings.buffer_records[kind].kind))
        operations.append(strings.buffer_records[kind].operations[operation])
    return text(pair, domains), text(pair, operations)


def _host(part: Part, strings: _Strings) -> Part:
    domain, names = _names(part, strings)
    codes, words = labels(names)
    message = lookup(column(strings.marker_api, "key"), part["correlation"])
    if (message != NONE).any():
        names = text(
            np.where(message == NONE, codes, message + len(words)), words + [m.value for m in strings.marker_api]
        )
    values = {name: part[name] for name in set(rocprof.ARGUMENTS.values())}
    # On a call, stream 0 also means that it has no stream.
    stream = np.where(part["stream"] == 0, NONE, part["stream"])
    return part | rocprof.arguments(values, names) | {"name": names, "domain": domain, "stream": stream}


READER = Reader(
    name="json",
    label="rocprofv3 JSON",
    sniff=sniff,
    remedies=rocprof.REMEDIES,
    read=read,
    suffix=".json",
    file_name=r"(.*?)_?results\.json",
)
