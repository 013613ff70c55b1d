"""rocprofv3's CSV files, of every header generation, and those of `rocpd convert`."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    TEXT,
    Column,
    constant,
    ints,
    labels,
    matches,
    per_label,
    relabelled,
)
from hipstream_trace.analysis.model.schema import Gpu, Process, Recording
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.counters import untraced_kernels, with_counters
from hipstream_trace.analysis.readers.parsing.csv_table import CsvLayout, read_columns
from hipstream_trace.analysis.readers.parsing.files import blaming, first_bytes, plain
from hipstream_trace.analysis.readers.reader import FileHead, NoTrace, Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.errors import TraceError

_INT = pa.int64()
_COMMON = {"guid": TEXT} | dict.fromkeys(("thread_id", "correlation_id", "start_timestamp", "end_timestamp"), _INT)
_SHAPES = [f"{what}_size_{axis}" for what in ("grid", "workgroup") for axis in "xyz"]
_GRAPH_IDS = ("graph_exec_id", "graph_node_id")
_LDS = ("lds_block_size", "group_segment_size")
_REGISTERS = ("vgpr_count", "accum_vgpr_count")
_COLUMNS = {
    "kernels": _COMMON
    | {"kernel_name": TEXT, "agent_id": TEXT}
    | dict.fromkeys(("dispatch_id", "queue_id", "stream_id", *_GRAPH_IDS, *_SHAPES, *_LDS, *_REGISTERS), _INT),
    "counters": _COMMON
    | dict.fromkeys(("kernel_name", "agent_id", "counter_name", "counter_value"), TEXT)
    | dict.fromkeys(("dispatch_id", "queue_id", "process_id", "grid_size", "workgroup_size", *_LDS, *_REGISTERS), _INT),
    "copies": _COMMON
    | {"stream_id": _INT}
    | dict.fromkeys(("direction", "source_agent_id", "destination_agent_id"), TEXT),
    "calls": _COMMON | {"domain": TEXT, "function": TEXT, "process_id": TEXT},
    "events": _COMMON | dict.fromkeys(("stream_id", "event_handle"), _INT),
    "graphs": _COMMON | {"kernel_dispatch_count": _INT},
    "scratch": _COMMON | {"operation": TEXT},
    "agents": dict.fromkeys(("guid", "agent_type", "name", "product_name"), TEXT)
    | dict.fromkeys(("logical_node_id", "cu_count", "max_waves_per_cu", "wave_front_size", "lds_size_in_kb"), _INT),
}
_TIMES = ["start_timestamp", "end_timestamp"]
_REQUIRED = {
    "kernels": ["agent_id", *_TIMES],
    "counters": ["agent_id", "kernel_name", "counter_value", "dispatch_id"],
    "copies": ["source_agent_id", "destination_agent_id", *_TIMES],
    "calls": ["domain", *_TIMES],
    "events": ["correlation_id"],
    "graphs": [],
    "scratch": ["operation", *_TIMES],
    "agents": [],
}
_LAYOUT = CsvLayout(
    telling={*_TIMES, "agent_type", "counter_name", "totaldurationns"},
    free_text=("kernel_name", "function", "product_name"),
    start=_TIMES[0],
    end=_TIMES[1],
)
_ROLES = {
    "kernels": TraceFile("main"),
    "copies": TraceFile("part"),
    "calls": TraceFile("part"),
    "events": TraceFile("aside", "the GPU's side of events"),
    "graphs": TraceFile("aside", "a list of graph launches"),
    "scratch": TraceFile("aside", "a list of scratch allocations"),
    "agents": TraceFile("aside", "a list of GPUs"),
    "counters": TraceFile("aside", "hardware counters without times, as before ROCm 6.3"),
    "some counters": TraceFile("aside", "hardware counters without their kernels"),
}
_FILE_KINDS = (
    r"(?:kernel|memory_copy|scratch_memory|regions|graph_launch|(?:hip|hsa|marker|rccl)(?:_[a-z]+)*?|[a-z]+_api)_trace"
)
_FILE_KINDS += "|agent_info|counter_collection"
_TELLING_ZEROS = 4  # fewer may be chance
_AGENT = re.compile(r"\s*(agent|gpu|cpu)?[ -]?(\d{1,18})\s*", re.I)


def sniff(head: FileHead) -> TraceFile | NoTrace | None:
    columns = head.csv_columns(_LAYOUT.telling)
    if kind := _kind(columns):
        return TraceFile("part") if kind == "counters" and columns >= {*_TIMES} else _ROLES[kind]
    if "totaldurationns" in columns:
        found = NoTrace("companion", "it is a statistics file, with no timestamps", "Give the kernel trace.")
    elif columns.intersection(_TIMES):
        found = NoTrace("companion", "it has no Kernel_Name, Direction or Function column: no kernels, copies or calls")
    else:
        return None
    # Under a trace's name, it is a trace that has lost columns.
    expected = READER.run_name(head.path) is not None and not re.search("(?:event|graph|launch)_trace", head.path.name)
    return replace(found, kind="unrecognised") if expected else found


def _kind(columns: set[str]) -> str:
    telling = {
        "counter_name": "counters" if columns >= {*_REQUIRED["counters"]} else "some counters",
        "agent_type": "agents",
    }
    if columns.intersection(_TIMES):
        telling |= {"kernel_name": "kernels", "direction": "copies", "function": "calls"}
        telling |= {"event_handle": "events", "kernel_dispatch_count": "graphs", "alloc_flags": "scratch"}
    return next((kind for column, kind in telling.items() if column in columns), "")


def read(*files: Path) -> list[Recording]:
    notes = Process(READER.name, rocprof.PROFILER)
    by_process: dict[str, list[tuple[str, Part]]] = defaultdict(list)
    for file in files:
        kind = _kind(FileHead(file, first_bytes(file)).csv_columns(_LAYOUT.telling))
        if kind == "some counters":
            notes.warn("counter_collection")
            continue
        with plain(file) as path:
            content = read_columns(path, _LAYOUT, _COLUMNS[kind], _REQUIRED[kind])
            _check_agents(content.columns)
            if kind == "calls":
                _check_calls(content.columns)
        notes.records_read += content.cut_short
        notes.warn("truncated_row", content.cut_short)
        notes.warn("mixed_processes", content.repeated_headers)
        notes.warn("timestamps_rounded", _is_rounded(content.columns))
        for guid, part in _by_guid(content.columns).items():
            by_process[guid].append((kind, part))
    # `rocpd convert` may list the GPUs without saying for which process.
    shared = by_process.pop("") if len(by_process) > 1 and {kind for kind, _ in by_process[""]} <= {"agents"} else []
    with blaming(files[0]):
        recordings = [_recording(parts + shared, files[0], guid) for guid, parts in by_process.items()]
    recordings[0].process.records_read = notes.records_read
    for code, count in notes.warnings.items():
        recordings[0].process.warn(code, count)
    return recordings


def _is_rounded(columns: Part) -> bool:
    """A spreadsheet keeps 15 digits of a number, and writes zeros for the rest."""
    times = np.concatenate([np.zeros(0, np.int64), *(ints(columns[name][:100]) for name in _TIMES if name in columns)])
    long = times[times >= 10**15]
    lost = 10 ** np.searchsorted(10 ** np.arange(15, 19), long, side="right")
    # Times of a coarse clock are round too, but then to more than the fifteenth digit.
    return bool(np.log10(lost).sum() >= _TELLING_ZEROS) and not (long % lost).any() and bool((long % (10 * lost)).any())


def _by_guid(columns: Part) -> dict[str, Part]:
    guid = columns.pop("guid", None)
    if guid is None or not len(guid):
        return {"": columns}
    codes, guids = labels(guid)
    return {word: rocprof.rows_of(columns, codes == code) for code, word in enumerate(guids)}


def _check_agents(columns: Part) -> None:
    for name in ("agent_id", "source_agent_id", "destination_agent_id"):
        for word in columns[name].dictionary.to_pylist() if name in columns else ():
            if not _AGENT.fullmatch(word):
                raise TraceError(f"{name.title()} is '{printable(word, 40)}', which names no agent")
    # A GPU that is passed over would shift the numbers of those after it.
    for word in columns["agent_type"].dictionary.to_pylist() if "agent_type" in columns else ():
        if not re.fullmatch(r"\s*[A-Za-z_]*\s*", word):  # an empty row has none
            raise TraceError(f"Agent_Type is '{printable(word, 40)}', and not a word such as GPU or CPU")


def _check_calls(columns: Part) -> None:
    """A spreadsheet's row of totals has times, and would pass for a call. Only a range may have no name."""
    nameless = columns["domain"].take(np.flatnonzero(matches(columns["function"], lambda name: not name)))
    for domain in pc.unique(nameless).to_pylist():
        if api_names.domain_of(domain) != "range":
            raise TraceError(f"a row has Domain '{printable(domain, 40)}' and no Function: it is no call. Delete it.")


def _recording(parts: list[tuple[str, Part]], first_file: Path, guid: str) -> Recording:
    process = Process(
        READER.name, rocprof.PROFILER, gpus=[gpu for kind, part in parts if kind == "agents" for gpu in _gpus(part)]
    )

    def agents(column: Column) -> Column:
        def number(word: str) -> int:
            kind, digits = _AGENT.findall(word)[0]
            if kind.lower() == "gpu" and int(digits) < len(process.gpus):
                return process.gpus[int(digits)].id
            return NONE if kind.lower() == "cpu" else int(digits)

        return per_label(column, number)

    operations, host, events, graphs, pids = [], [], [], [], set()
    kernels, counted = list[Part](), list[Part]()
    # Early kernel traces have no dispatch ids.
    key = "dispatch_id" if all("dispatch_id" in part for kind, part in parts if kind == "kernels") else "correlation_id"
    for kind, part in parts:
        names = {"thread_id": "thread", "correlation_id": "correlation", "stream_id": "stream", "queue_id": "queue"}
        names |= {"start_timestamp": "start_ns", "end_timestamp": "end_ns"}
        common = {ours: part[theirs] for theirs, ours in names.items() if theirs in part}
        if kind in ("kernels", "counters"):
            name = relabelled(part["kernel_name"], api_names.without_descriptor_suffix)
            sizes = [ints(part[axis]) for axis in _SHAPES if axis in part]
            shape = rocprof.shape(sizes[:3], sizes[3:]) if len(sizes) == len(_SHAPES) else {}
            nodes = (
                rocprof.graph_nodes(*(ints(part[key]) for key in _GRAPH_IDS)) if part.keys() >= {*_GRAPH_IDS} else {}
            )
            own = common | shape | _room(part) | nodes | {"name": name, "device": agents(part["agent_id"])}
            own["dispatch"] = ints(part[key]) if key in part else constant(NONE, len(name))
            if kind == "kernels":
                kernels.append(own)
            else:
                counted.append(own | _counted(part))
                pids |= set(map(str, pc.unique(part["process_id"]).to_pylist())) if "process_id" in part else set()
        elif kind == "scratch":
            host.append(rocprof.allocations_among(common, part["operation"], process))
        elif kind == "events":
            events.append(common | {"event_handle": part["event_handle"]})
        elif kind == "graphs" and "correlation" in common:
            graphs.append(common | {"graph_kernels": part["kernel_dispatch_count"]})
        elif kind == "copies":
            ends = agents(part["source_agent_id"]), agents(part["destination_agent_id"])
            operations.append(common | rocprof.copies(part["direction"], *ends))
        elif kind == "calls":
            host.append(common | {"name": part["function"], "domain": relabelled(part["domain"], api_names.domain_of)})
            if "process_id" in part and matches(host[-1]["domain"], "other".__ne__).any():
                pids |= set(pc.unique(part["process_id"]).to_pylist())
        part.clear()
    numbers = {int(pid) for pid in pids if re.fullmatch(r"\s*[0-9]{1,18}\s*", pid)}
    process.warn("mixed_processes", len(numbers) > 1)
    in_name = re.match(r"(?:.*_)?(\d{1,9})_kernel_trace", first_file.name)
    process.pid = min(numbers) if numbers else int(in_name[1]) if in_name else None
    process.guid = guid or None
    for record in (*events, *graphs):
        host = [rocprof.with_gpu_side(part, record) if "correlation" in part else part for part in host]
    for part in (part for part in counted if part.keys() >= {"start_ns", "end_ns"}):
        traced = np.concatenate([np.zeros(0, np.int64), *(own["dispatch"] for own in kernels)])
        kernels.append(untraced_kernels(part, traced))
    recording = rocprof.recording(process, kernels + operations, host)
    if not counted:
        return recording
    dispatch, value = (np.concatenate([part[name] for part in counted]) for name in ("dispatch", "value"))
    return with_counters(recording, kernels, dispatch, pa.chunked_array([part["counter"] for part in counted]), value)


def _counted(part: Part) -> Part:
    """This file gives a grid's size as one number."""
    try:
        found = {
            "counter": part["counter_name"],
            "value": np.asarray(pc.utf8_trim_whitespace(part["counter_value"].cast(pa.string())).cast(pa.float64())),
        }
    except pa.ArrowInvalid as error:
        raise TraceError(f"a Counter_Value is no number ({printable(str(error), 80)})") from None
    has_grid = part.keys() >= {"grid_size", "workgroup_size"}
    return found | (rocprof.shape([ints(part["grid_size"])], [ints(part["workgroup_size"])]) if has_grid else {})


def _room(kernels: Part) -> Part:
    lds = next((kernels[name] for name in _LDS if name in kernels), None)
    room = {} if lds is None else {"lds_bytes": lds}
    if kernels.keys() >= {*_REGISTERS}:
        room["registers"] = rocprof.registers(*(ints(kernels[name]) for name in _REGISTERS))
    return room


def _gpus(agents: Part) -> list[Gpu]:
    if "logical_node_id" not in agents:
        return []
    rows = pa.table(agents).take(
        np.flatnonzero(matches(agents["agent_type"], lambda kind: kind.strip().upper() == "GPU"))
    )
    return [rocprof.gpu(row["logical_node_id"], row) for row in rows.to_pylist() if row["logical_node_id"] is not None]


READER = Reader(
    name="csv",
    label="rocprofv3 CSV",
    sniff=sniff,
    read=read,
    suffix=".csv",
    file_name=rf"(.*?)_?(?:{_FILE_KINDS})(?!_stats)(.*)\.csv",
    several_files=True,
    remedies=rocprof.REMEDIES,
)
