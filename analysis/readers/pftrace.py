"""rocprofv3's own Perfetto trace, laid out by queue or by stream."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Column, Ints, matches, relabelled, text
from hipstream_trace.analysis.model.schema import Process, Recording
from hipstream_trace.analysis.readers import rocprof
from hipstream_trace.analysis.readers.parsing.files import plain
from hipstream_trace.analysis.readers.reader import FileHead, Reader, TraceFile
from hipstream_trace.analysis.readers.rocprof import Part
from hipstream_trace.errors import TraceError

_DOMAINS = {"hip_api": "runtime", "hsa_api": "hsa", "rccl_api": "rccl", "marker_api": "range"}
_CATEGORIES = ("kernel_dispatch", "memory_copy", *_DOMAINS)
_FIELDS = {"begin_ns": "start_ns", "end_ns": "end_ns", "tid": "thread", "corr_id": "correlation", "stream_id": "stream"}
_FIELDS |= {"copy_bytes": "bytes", "agent": "device"}
_FIELDS |= {name: name for name in ("queue", "src_agent", "dst_agent", "grid_size", "workgroup_size")}
_INTERNED = ("event_categories", "event_names", "debug_annotation_names")


def sniff(head: FileHead) -> TraceFile | None:
    is_protobuf = head.start.startswith(b"\n") and b"\0" in head.start
    return TraceFile() if is_protobuf and (b"begin_ns" in head.start or ".pftrace" in head.path.suffixes) else None


def read(file: Path) -> list[Recording]:
    process = Process(READER.name, rocprof.PROFILER)
    names: dict[str, int] = defaultdict(lambda: len(names))
    rows: dict[str, list[list[int]]] = {category: [] for category in _CATEGORIES}
    with plain(file) as path:
        for category, name, values in _slices(path, process):
            if category not in rows:
                process.records_not_used[category] = process.records_not_used.get(category, 0) + 1
            elif "begin_ns" not in values or "end_ns" not in values:
                raise TraceError(f"a {category} slice lacks rocprofv3's begin_ns or end_ns")
            else:
                rows[category].append([names[name], *(values.get(key, NONE) for key in _FIELDS)])
        if not any(rows.values()):
            raise TraceError("it is a Perfetto trace, but has none of rocprofv3's kernels, copies or calls")
        parts = {category: _part(found, list(names)) for category, found in rows.items()}

    kernels, copies = parts["kernel_dispatch"], parts["memory_copy"]
    kernels |= rocprof.shape([kernels["grid_size"]], [kernels["workgroup_size"]])
    kernels["name"] = relabelled(kernels["name"], api_names.without_descriptor_suffix)
    # Releases that write stream ids number the queues from 0 here, and from 1 in every other format.
    kernels["queue"] = kernels["queue"] + ((kernels["stream"] != NONE) & (kernels["queue"] != NONE))
    copies |= rocprof.copies(copies["name"], copies["src_agent"], copies["dst_agent"])
    del copies["queue"]
    host = [_host(parts[category], domain) for category, domain in _DOMAINS.items()]
    return [rocprof.recording(process, [kernels, copies], host)]


def _part(rows: list[list[int]], names: list[str]) -> Part:
    name, *columns = np.array(rows, np.int64).reshape(-1, 1 + len(_FIELDS)).T.copy()
    return {"name": text(name, names)} | dict(zip(_FIELDS.values(), columns, strict=True))


def _host(part: Part, domain: str) -> Part:
    """ROCTx's calls that steer the tracer are filed with its ranges."""
    steers = matches(part["name"], lambda name: name.startswith("roctxProfiler"))
    domains: Column = text(steers.astype(np.int64), [domain, "other"])
    stream: Ints = np.where(part["stream"] == 0, NONE, part["stream"])
    return part | {"domain": domains, "stream": stream}


def _slices(path: Path, process: Process) -> Iterator[tuple[str, str, dict[str, int]]]:
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackEvent

    interned: dict[tuple[int, str, int], str] = {}
    types: Counter[int] = Counter()
    pids = set()
    for packet in _packets(path):
        sequence, event = packet.trusted_packet_sequence_id, packet.track_event
        if packet.HasField("interned_data"):
            for kind in _INTERNED:
                interned |= {
                    (sequence, kind, entry.iid): _words(entry.name) for entry in getattr(packet.interned_data, kind)
                }
        if packet.track_descriptor.HasField("process"):
            pids.add(packet.track_descriptor.process.pid)
        for buffer in packet.trace_stats.buffer_stats:
            process.warn("records_lost", bool(buffer.chunks_discarded or buffer.chunks_overwritten))
        types[event.type] += 1
        if event.type not in (TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_INSTANT):
            continue
        try:
            categories = [interned[sequence, "event_categories", iid] for iid in event.category_iids]
            name = interned[sequence, "event_names", event.name_iid] if event.name_iid else _words(event.name)
            values = {
                (
                    _words(annotation.name) or interned[sequence, "debug_annotation_names", annotation.name_iid]
                ).lower(): _number(annotation)
                for annotation in event.debug_annotations
            }
        except KeyError:
            raise TraceError("the Perfetto trace is damaged: a slice refers to a name that is not in it") from None
        yield next(iter([*categories, *map(_words, event.categories)]), ""), name, values
    process.warn("records_lost", types[TrackEvent.TYPE_SLICE_BEGIN] != types[TrackEvent.TYPE_SLICE_END])
    process.warn("mixed_processes", len(pids) > 1)
    process.pid = min(pids, default=None)


def _packets(path: Path) -> Iterator[Any]:
    # Every command imports this module to tell files apart, and these are slow to import.
    from google.protobuf import proto
    from google.protobuf.message import DecodeError
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TracePacket

    with path.open("rb") as file:
        while tag := file.read(1):
            try:
                packet = proto.parse_length_prefixed(TracePacket, file) if tag == b"\n" else None
            except (DecodeError, ValueError, MemoryError):
                packet = None
            if packet is None:
                raise TraceError("the Perfetto trace is cut short or damaged")
            yield packet


def _words(value: str | bytes) -> str:
    return (
        value.decode(errors="replace") if isinstance(value, bytes) else value
    )  # protobuf gives bytes for invalid UTF-8


def _number(annotation: Any) -> int:
    if annotation.HasField("string_value"):
        digits = re.fullmatch(r"(?:\w+[- ])?([0-9]{1,18})", _words(annotation.string_value))  # "Agent-9"
        return int(digits[1]) if digits else NONE
    return int(annotation.uint_value or annotation.int_value)


READER = Reader(
    name="pftrace",
    label="rocprofv3 .pftrace",
    sniff=sniff,
    read=read,
    remedies=rocprof.REMEDIES,
    file_name=r"(.*?)_?results\.pftrace|(.*\.pftrace)",
)
