"""rocmProfileData's .rpd, from its roctracer and its rocprofiler-sdk back ends."""

import re
from pathlib import Path

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import (
    NONE,
    Column,
    Ints,
    groups,
    labels,
    lookup,
    matches,
    per_label,
    pick,
    pick_mask,
    text,
)
from hipstream_trace.analysis.model.schema import CATEGORIES, COPY, D2D, DIRECTIONS, MEMSET, OTHER, Process, Recording
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.parsing.sqlite_file import Database, opened
from hipstream_trace.analysis.readers.reader import Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part

_ARGUMENT = re.compile(rf'\b({"|".join(rocprof.ARGUMENTS)})"?\s*[:=]\s*"?(\w+)')
_TRACERS_OWN = re.compile(r"::writeRows$|_callback$|^rpdflush$|^run_to_completion$")
_DOMAINS = ("runtime", "rccl", "range", "profiler", "other")
_SHAPE = "gridX gridY gridZ workgroupX workgroupY workgroupZ"
_FASTEST_OVER_LINK, _FASTEST_ON_GPU = 128, 4000
"""In bytes per nanosecond."""


def read(file: Path) -> list[Recording]:
    with opened(file) as database:
        work = database.numbers("rocpd_op", "id start end opType_id description_id", "gpuId queueId")
        kinds = database.strings("rocpd_string", "string", work["opType_id"])
        host, looks_like_sdk = _host(database)
        from_sdk = bool(matches(kinds, re.compile("MEMORY_COPY").match).any()) or looks_like_sdk
        operations = _operations(database, work, kinds, host, from_sdk=from_sdk)
        pids = np.union1d(operations["pid"], host["pid"]).tolist()
    recordings = []
    for pid in pids or [NONE]:
        process = Process(READER.name, "rocmProfileData", pid=None if pid == NONE else pid, always_traces_copies=True)
        own, calls = (rocprof.rows_of(part, part["pid"] == pid) for part in (operations, host))
        own = own | {"stream": _streams(own, by_queue=not from_sdk)}
        recordings.append(rocprof.recording(process, [own], [calls]))
    return recordings


def _host(database: Database) -> tuple[Part, bool]:
    """The calls and ranges, and whether they show the rocprofiler-sdk back end."""
    rows = database.numbers("rocpd_api", "id start end apiName_id", "pid tid args_id")
    names = database.strings("rocpd_string", "string", rows["apiName_id"])
    table = "rocpd_ustring" if "rocpd_ustring" in database.tables else "rocpd_string"
    known = np.isin(rows["args_id"], database.numbers(table, "id")["id"])
    (name, words), (code, texts) = (
        labels(names),
        labels(database.strings(table, "string", np.where(known, rows["args_id"], NONE))),
    )
    domain = per_label(names, _domain)
    # The tracer stalls the program only where it works on one of the program's threads.
    elsewhere = ~np.isin(rows["tid"], rows["tid"][domain == _DOMAINS.index("runtime")])
    domain[(domain == _DOMAINS.index("profiler")) & elsewhere] = _DOMAINS.index("other")
    is_range = domain == _DOMAINS.index("range")

    values = {column: np.full(len(texts), NONE) for column in rocprof.ARGUMENTS.values()}
    for index in np.unique(code[~is_range & (code != NONE)]).tolist():
        for argument, value in _ARGUMENT.findall(texts[index]):
            values[rocprof.ARGUMENTS[argument]][index] = rocprof.argument_value(rocprof.ARGUMENTS[argument], value)
    values = {column: pick(value, code) for column, value in values.items()}
    for extension in ("rocpd_kernelapi", "rocpd_copyapi"):
        stream, spelt = database.words(extension, "stream")
        handles = np.array([rocprof.argument_value("", word) for word in spelt], np.int64)
        row = lookup(database.numbers(extension, "api_ptr_id")["api_ptr_id"], rows["id"])
        values["stream_handle"] = np.where(
            values["stream_handle"] == NONE, pick(handles[stream], row), values["stream_handle"]
        )
    part = {"pid": rows["pid"], "thread": rows["tid"], "start_ns": rows["start"], "end_ns": rows["end"]}
    part |= {"correlation": rows["id"], "domain": text(domain, _DOMAINS)} | rocprof.arguments(values, names)
    part["name"] = text(np.where(is_range & (code != NONE), len(words) + code, name), [*words, *texts])
    return part, any(word.startswith("RocprofDataSource") for word in words) or any(
        word.startswith('{"') for word in texts
    )


def _domain(name: str) -> int:
    tests = (
        name.startswith(("hip", "cu")),
        name.startswith(("nccl", "rccl")),
        name == "UserMarker",
        _TRACERS_OWN.search(name),
        True,
    )
    return next(index for index, holds in enumerate(tests) if holds)


def _operations(database: Database, work: dict[str, Ints], kinds: Column, host: Part, *, from_sdk: bool) -> Part:
    links = database.numbers("rocpd_api_ops", "api_id op_id")
    api = pick(links["api_id"], lookup(links["op_id"], work["id"]))
    call, category = lookup(host["correlation"], api), per_label(kinds, _category)
    (kind, kind_words), (name, names) = (
        labels(kinds),
        labels(database.strings("rocpd_string", "string", work["description_id"])),
    )
    described = np.array([*map(bool, names), False])[name]
    names = [*map(api_names.without_descriptor_suffix, names), *kind_words]

    launches = database.numbers("rocpd_kernelapi", "api_ptr_id", f"{_SHAPE} groupSegmentSize")
    alone = np.bincount(call + 1)[call + 1] == 1
    launch = np.where(alone & (category == NONE), lookup(launches["api_ptr_id"], api), NONE)
    sizes = [pick(launches[axis], launch) for axis in _SHAPE.split()]
    in_items = pick_mask(matches(host["name"], api_names.GRID_IN_WORK_ITEMS.match), call) | from_sdk
    grid = [np.where(in_items, size, size * group.clip(0)) for size, group in zip(sizes[:3], sizes[3:], strict=True)]

    copies = database.numbers("rocpd_copyapi", "api_ptr_id", "size kind")
    copy = np.where(category == COPY, lookup(copies["api_ptr_id"], api), NONE)
    direction, size = (
        np.where(category == COPY, per_label(kinds, api_names.direction_in), NONE),
        pick(copies["size"], copy),
    )
    if not from_sdk:  # roctracer takes a pinned buffer for the GPU's own
        asked = np.array([NONE, *(api_names.direction_in(str(number)) for number in range(5))])
        asked = asked[pick(copies["kind"], copy).clip(NONE, 4) + 1]
        direction = np.where((asked != NONE) & np.isin(direction, (D2D, NONE)), asked, direction)
    # Only 32 bits of a size are kept, so it is unknown if the copy had time for 4 GiB more. An argument has them all.
    most = (work["end"] - work["start"]) * np.where(direction == D2D, _FASTEST_ON_GPU, _FASTEST_OVER_LINK)
    given = pick(host["bytes"], call)
    size = np.select([given != NONE, (size >= 0) & (most < size + 2**32)], [given, size], NONE)
    on_engine = (category == COPY) & from_sdk
    pids = np.unique(host["pid"])
    return rocprof.shape(grid, sizes[3:]) | {
        "pid": np.where(call == NONE, pids[0] if len(pids) == 1 else NONE, pick(host["pid"], call)),
        "name": text(np.where(described, name, len(names) - len(kind_words) + kind), names),
        "category": text(category, CATEGORIES),
        "device": np.where(on_engine, NONE, work["gpuId"]),
        "queue": np.where(on_engine | (not from_sdk), NONE, work["queueId"]),
        "lds_bytes": pick(launches["groupSegmentSize"], launch),
        "lane": work["queueId"],
        "handle": pick(host["stream_handle"], call),
        "thread": pick(host["thread"], call),
        "correlation": api,
        "start_ns": work["start"],
        "end_ns": work["end"],
        "direction": text(direction, DIRECTIONS),
        "bytes": np.where(alone & (category == COPY), size, NONE),
    }


def _category(kind: str) -> int:
    """NONE for a kernel, which is told by its name."""
    kinds = {"copy": COPY, "fill|memset": MEMSET, "marker|barrier": OTHER}
    return next((category for pattern, category in kinds.items() if re.search(pattern, kind, re.IGNORECASE)), NONE)


def _streams(operations: Part, *, by_queue: bool) -> Ints:
    """Calls name a stream by its pointer. Where they do not, roctracer's `queueId` stands for it."""
    handle = np.where(operations["handle"] == api_names.LEGACY_STREAM, 0, operations["handle"])
    thread = np.where(handle == api_names.PER_THREAD_STREAM, operations["thread"], NONE)
    named, stream = np.flatnonzero(handle > 0), np.where(handle == 0, 0, NONE)
    number, first = groups(handle[named], thread[named])
    stream[named] = 1 + np.argsort(np.argsort(first))[number]
    if not by_queue:
        return stream
    lane, known = groups(operations["device"], operations["lane"])[0], np.flatnonzero(stream != NONE)
    # A graph's branches run on streams of the runtime's own.
    own = np.where(operations["lane"] == 0, 0, stream.max(initial=0) + 1 + lane)
    learnt = pick(stream[known], lookup(lane[known], lane))
    return np.select([stream != NONE, learnt != NONE], [stream, learnt], own)


READER = Reader(
    name="rpd",
    label="rocmProfileData",
    sniff=lambda head: TraceFile() if "rocpd_op" in head.tables else None,
    read=read,
    suffix=".rpd",
    file_name=r"(.*\.rpd)",
    remedies={"ranges": "Mark the code with ROCTx, or with torch.autograd.profiler.emit_nvtx()."},
)
