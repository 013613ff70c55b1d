"""Nsight Systems' SQLite export."""

import re
from pathlib import Path

import numpy as np

from hipstream_trace.analysis.model import schema
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, labels, lookup, matches, pick, relabelled, text
from hipstream_trace.analysis.model.schema import (
    CATEGORIES,
    COMPUTE,
    COPY,
    D2D,
    D2H,
    DIRECTIONS,
    H2D,
    H2H,
    MEMSET,
    Gpu,
    Process,
    Recording,
)
from hipstream_trace.analysis.readers.parsing.sqlite_file import Database, opened
from hipstream_trace.analysis.readers.reader import FileHead, NoTrace, Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part, rows_of

_ACTIVITY = "CUPTI_ACTIVITY_KIND_"
_ROOM = "registersPerThread staticSharedMemory dynamicSharedMemory"
_ON_GPU = "start end deviceId streamId"
# CUPTI's kinds of copy, by number. Arrays lie on the GPU, and the last three are migrations of managed memory.
_DIRECTIONS = np.array([NONE, H2D, D2H, H2D, D2H, D2D, D2D, D2D, D2D, H2H, D2D, H2D, D2H, D2D, NONE])
_PAGEABLE, _PINNED = 0, 1
_MARK, _RANGES = 34, (59, 60, 70, 71)
_NO_ID = 2**32 - 1
_BLOCKING, _NON_BLOCKING, _NULL = 1, 2, 3
_VERSION = re.compile(r"_v\d{4,}$")
_OPERATORS_COUNTERS = re.compile(r", (?:seq|op_id|sizes) = .*", re.DOTALL)
_LOADING = re.compile("Loading|Compiler|Command Buffer Full")


def sniff(head: FileHead) -> TraceFile | NoTrace | None:
    if head.path.suffix in (".nsys-rep", ".qdrep") or head.start.startswith(b"NVIDIA Tegra Profiler"):
        command = f"nsys export --type sqlite {head.path.name}"
        return NoTrace(
            "foreign", "it is an Nsight Systems report, which only nsys can open", f"Export it with: {command}"
        )
    return TraceFile() if "StringIds" in head.tables else None


def read(file: Path) -> list[Recording]:
    with opened(file) as database:
        operations = [_kernels(database), _copies(database)]
        operations += [_named(database, "MEMSET", "memset", MEMSET), _named(database, "GRAPH_TRACE", "graph", COMPUTE)]
        runtime, (ranges, unclosed) = _calls(database), _ranges(database)
        calls = [
            runtime,
            *(_overhead(database, table, runtime) for table in ("PROFILER_OVERHEAD", f"{_ACTIVITY}OVERHEAD")),
        ]
        pids = np.unique(np.concatenate([part["pid"] for part in (*operations, calls[0])])).tolist()
        recordings = []
        for pid in pids or [NONE]:
            own = [[rows_of(part, part["pid"] == pid) for part in parts] for parts in (operations, calls, [ranges])]
            process = _process(database, pid, np.concatenate([part["stream"] for part in own[0]]))
            process.warn("graphs_not_expanded", len(own[0][-1]["pid"]))
            recordings.append(schema.recording(process, operations=own[0], calls=own[1], ranges=own[2]))
    unused = {
        "open ranges": unclosed,
        "ranges of processes without GPU work": int((~np.isin(ranges["pid"], pids)).sum()),
    }
    recordings[0].process.records_not_used = {kind: count for kind, count in unused.items() if count}
    return recordings


def _pid(global_id: Ints) -> Ints:
    return np.where(global_id == NONE, NONE, global_id >> 24 & 0xFFFFFF)


def _on_gpu(database: Database, kind: str, more: str = "") -> tuple[Part, dict[str, Ints]]:
    rows = database.numbers(_ACTIVITY + kind, _ON_GPU, f"globalPid correlationId graphId graphNodeId {more}")
    names = {
        "start_ns": "start",
        "end_ns": "end",
        "device": "deviceId",
        "stream": "streamId",
        "correlation": "correlationId",
    }
    part = {ours: rows[theirs] for ours, theirs in (names | {"graph": "graphId", "graph_node": "graphNodeId"}).items()}
    return part | {"pid": _pid(rows["globalPid"])}, rows


def _on_host(rows: dict[str, Ints]) -> Part:
    thread = np.where(rows["globalTid"] == NONE, NONE, rows["globalTid"] & 0xFFFFFF)
    return {"pid": _pid(rows["globalTid"]), "thread": thread, "start_ns": rows["start"], "end_ns": rows["end"]}


def _kernels(database: Database) -> Part:
    part, rows = _on_gpu(database, "KERNEL", "demangledName shortName gridX gridY gridZ blockX blockY blockZ " + _ROOM)
    name = np.where(rows["demangledName"] == NONE, rows["shortName"], rows["demangledName"])
    for ours, theirs in (("workgroups", "grid"), ("workgroup_size", "block")):
        axes = np.array([rows[theirs + axis] for axis in "XYZ"])
        part[ours] = np.where((axes > 0).all(0), axes.prod(0), NONE)
    part["lds_bytes"] = rows["staticSharedMemory"] + rows["dynamicSharedMemory"].clip(0)
    return part | {"name": database.strings("StringIds", "value", name), "registers": rows["registersPerThread"]}


def _copies(database: Database) -> Part:
    part, rows = _on_gpu(database, "MEMCPY", "bytes copyKind srcKind dstKind srcDeviceId dstDeviceId")
    direction = _DIRECTIONS[rows["copyKind"].clip(0, len(_DIRECTIONS) - 1)]
    host_side = np.select([direction == H2D, direction == D2H], [rows["srcKind"], rows["dstKind"]], NONE)
    return part | {
        "name": text(
            np.where(direction == NONE, len(DIRECTIONS), direction), [*(f"copy {way}" for way in DIRECTIONS), "copy"]
        ),
        "category": text(np.full(len(direction), COPY), CATEGORIES),
        "device": np.where((direction == D2D) & (rows["srcDeviceId"] != NONE), rows["srcDeviceId"], part["device"]),
        "peer_device": np.where(
            (direction == D2D) & (rows["dstDeviceId"] != rows["srcDeviceId"]), rows["dstDeviceId"], NONE
        ),
        "direction": text(direction, DIRECTIONS),
        "bytes": rows["bytes"],
        "pinned": np.where(np.isin(host_side, (_PAGEABLE, _PINNED)), host_side, NONE),
    }


def _named(database: Database, kind: str, name: str, category: int) -> Part:
    part, _ = _on_gpu(database, kind)
    count = len(part["pid"])
    return part | {
        "name": text(np.zeros(count, np.int64), [name]),
        "category": text(np.full(count, category), CATEGORIES),
    }


def _calls(database: Database) -> Part:
    """An event's record and each wait have rows of their own, which name the stream and the event."""
    rows = database.numbers(f"{_ACTIVITY}RUNTIME", "start end nameId", "globalTid correlationId")
    names = relabelled(database.strings("StringIds", "value", rows["nameId"]), lambda name: _VERSION.sub("", name))
    part = _on_host(rows) | {"name": names, "correlation": rows["correlationId"]}
    records, waits = (
        database.numbers(_ACTIVITY + kind, "", "globalPid correlationId streamId eventId")
        for kind in ("CUDA_EVENT", "SYNCHRONIZATION")
    )
    # Without its record, the name of an event tells nothing.
    waits["eventId"] = np.where(np.isin(waits["eventId"], records["eventId"]), waits["eventId"], NONE)
    told = {name: np.append(records[name], waits[name]) for name in records}
    key = groups(
        np.append(_pid(told["globalPid"]), part["pid"]), np.append(told["correlationId"], part["correlation"])
    )[0]
    row = lookup(*np.split(key, [len(told["eventId"])]))
    stream, event = (pick(np.where(told[name] == _NO_ID, NONE, told[name]), row) for name in ("streamId", "eventId"))
    return part | {"domain": text(np.zeros(len(row), np.int64), ["runtime"]), "stream": stream, "event_handle": event}


def _overhead(database: Database, table: str, calls: Part) -> Part:
    """It stalls the program only on one of the program's threads. Code is loaded without a profiler too."""
    rows = database.numbers(table, "start end nameId", "globalTid")
    part = _on_host(rows) | {"name": database.strings("StringIds", "value", rows["nameId"])}
    stalls = np.isin(part["thread"], calls["thread"]) & ~matches(part["name"], _LOADING.search)
    return part | {"domain": text(stalls.astype(np.int64), ["other", "profiler"])}


def _ranges(database: Database) -> tuple[Part, int]:
    """Also gives the number of those that never ended."""
    rows = database.numbers("NVTX_EVENTS", "start", "end globalTid textId eventType")
    own, texts = database.words("NVTX_EVENTS", "text")
    registered, words = labels(database.strings("StringIds", "value", rows["textId"]))
    # PyTorch numbers the range of every operator, so that no two would share a name.
    names = text(
        np.where(registered == NONE, len(words) + own, registered),
        [_OPERATORS_COUNTERS.sub("", name) for name in (*words, *texts)],
    )
    is_mark, is_range = rows["eventType"] == _MARK, np.isin(rows["eventType"], (*_RANGES, NONE))
    part = _on_host(rows | {"end": np.where(is_mark, rows["start"], rows["end"])}) | {"name": names}
    return rows_of(part, is_mark | (is_range & (rows["end"] != NONE))), int((is_range & (rows["end"] == NONE)).sum())


def _process(database: Database, pid: int, used_streams: Ints) -> Process:
    process = Process(
        READER.name, "Nsight Systems", "cuda", pid=None if pid == NONE else pid, always_traces_copies=True
    )
    ranks = database.numbers("MPI_RANKS", "", "globalTid rank")
    process.rank = next(iter(ranks["rank"][_pid(ranks["globalTid"]) == pid].tolist()), None)

    gpus = database.numbers("TARGET_INFO_GPU", "", "id smCount maxWarpsPerSm threadsPerWarp maxShmemPerSm")
    (name, names), visible = (
        database.words("TARGET_INFO_GPU", "name"),
        database.small("TARGET_INFO_CUDA_DEVICE", "pid", "gpuId", "cudaId"),
    )
    numbers = {gpu: number for owner, gpu, number in visible if owner == pid and isinstance(number, int)}
    for code, gpu, cus, warps, threads, shared in zip(
        name.tolist(), *(column.tolist() for column in gpus.values()), strict=True
    ):
        if gpu in numbers or not numbers:
            room = warps * threads if min(warps, threads) > 0 else None
            sizes = cus if cus > 0 else None, room, shared if shared > 0 else None
            process.gpus.append(Gpu(numbers.get(gpu, gpu), names[code] or None, None, *sizes))

    streams = database.numbers("TARGET_INFO_CUDA_STREAM", "", "processId streamId flag")
    flags = dict(
        zip(*(streams[key][streams["processId"] == pid].tolist() for key in ("streamId", "flag")), strict=True)
    )
    contexts = database.small("TARGET_INFO_CUDA_CONTEXT_INFO", "processId", "nullStreamId")
    used, counts = np.unique(used_streams, return_counts=True)
    busiest_first = used[np.argsort(-counts, kind="stable")].tolist()
    null = {stream for owner, stream in contexts if owner == pid} or {
        stream for stream, flag in flags.items() if flag == _NULL
    }
    # Exports that name no null stream list every other.
    null = null or ({*busiest_first} - flags.keys() if flags else set())
    process.null_stream = next((stream for stream in busiest_first if stream in null), NONE)
    process.stream_flags = {
        stream: int(flags[stream] == _NON_BLOCKING)
        for stream in busiest_first
        if flags.get(stream) in (_BLOCKING, _NON_BLOCKING)
    }
    return process


READER = Reader(
    name="nsight",
    label="Nsight Systems",
    sniff=sniff,
    read=read,
    suffix=".sqlite",
    remedies={
        "no_gpu_work": "Widen the selection, if there is one. Check that the program reached the GPU, and record with "
        "--trace=cuda.",
        "graphs_not_expanded": "Record with --cuda-graph-trace=node.",
        "ranges": "Mark the code with NVTX, and record with --trace=cuda,nvtx.",
        "arguments": "--cuda-event-trace=true records them.",
    },
)
