"""Telling what a file is by its content."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from hipstream_trace.analysis.integrity import RECORD_COMMAND
from hipstream_trace.analysis.readers import csv_table, sqlite_file
from hipstream_trace.analysis.readers.files import HEAD_BYTES, blaming, head

TIMELINE_SIGNATURE = b"hipstream-trace timeline"
_KINETO = re.compile(
    rb'"deviceProperties"|"cat":\s*"(?:[kK]ernel|Runtime|cpu_op|cuda_runtime|gpu_memcpy|user_annotation)"'
)
_ARCHIVES = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh")
_UNKNOWN = "it is not a rocprofv3 trace (rocpd, JSON, CSV or .pftrace) or a PyTorch profiler trace"


@dataclass(frozen=True)
class Verdict:
    kind: Literal["trace", "companion", "unrelated", "unrecognised", "foreign"]
    """A companion lies beside traces but holds none; an unrelated file is sound, and an unrecognised one may not be."""
    detail: str
    """The format of a trace; else the reason that it is none."""
    csv_kind: str = ""


_OUR_TIMELINE = Verdict("companion", "it is a timeline that hipstream-trace wrote. Give its trace or run directory.")


def is_timeline(path: Path) -> bool:
    return identify(path) == _OUR_TIMELINE


def identify(path: Path) -> Verdict:
    with blaming(path):
        start = head(path)
        if not start.strip():
            return Verdict("unrecognised", "the file is empty")
        if start.startswith(sqlite_file.MAGIC):
            return _database(sqlite_file.table_names(path))
    if path.suffix in (".nsys-rep", ".qdrep", ".ncu-rep") or start.startswith((b"NVIDIA Tegra Profiler", b"NVR\0")):
        return _foreign("an Nsight report")
    if start.startswith(_ARCHIVES) or start[257:262] == b"ustar":
        return Verdict("unrelated", "it is an archive or a workbook. Unpack it, or save it as CSV.")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return Verdict("unrecognised", "the text is UTF-16. Save it as UTF-8.")
    if start.startswith(b"\n") and TIMELINE_SIGNATURE in start[:200]:
        return _OUR_TIMELINE
    if start.startswith(b"\n") and b"\0" in start and (b"begin_ns" in start or ".pftrace" in path.suffixes):
        return Verdict("trace", "pftrace")
    start = start.removeprefix(codecs.BOM_UTF8)
    if start.lstrip().startswith((b"{", b"[")):
        return _json(start.lstrip())
    return _csv(csv_table.find_header(start))


def _foreign(what: str) -> Verdict:
    return Verdict("foreign", f"it is {what}, which hipstream-trace does not read. Record with: {RECORD_COMMAND}")


def _database(tables: list[str]) -> Verdict:
    if "rocpd_op" in tables:
        return _foreign("an .rpd file of rocmProfileData")
    if any(name.startswith("rocpd_") for name in tables):
        return Verdict("trace", "rocpd")
    if {"HSA", "HIP", "OPS", "KERN", "A"} & set(tables):
        return _foreign("a rocprof v1 database")
    if any(name.startswith("CUPTI_ACTIVITY_KIND") or name == "StringIds" for name in tables):
        return _foreign("an Nsight Systems export")
    return Verdict("unrelated", "it is an SQLite database, but not a rocpd one")


def _json(start: bytes) -> Verdict:
    for key, name in ((b'"rocprofiler-sdk-tool"', "json"), (b'"hipstream_events"', "events")):
        if key in start:
            return Verdict("trace", name)
    if b'"traceEvents"' in start and (b'"BeginNs"' in start or b'"CPU HIP API"' in start):
        return _foreign("a rocprof v1 or v2 JSON file")
    if _KINETO.search(start) or (b'"schemaVersion"' in start and re.search(b'"(traceEvents|distributedInfo)"', start)):
        return Verdict("trace", "kineto")
    if len(start) < HEAD_BYTES // 2:
        try:
            msgspec.json.Decoder().decode_lines(re.sub(rb"NaN|-?Infinity", b"0", start))
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            return Verdict("unrecognised", f"the JSON is cut short or damaged, and {_UNKNOWN}")
    return Verdict("unrelated", _UNKNOWN)


def _csv(header: csv_table.Header | None) -> Verdict:
    columns = set(header.columns if header else ())
    timed = bool({"start_timestamp", "end_timestamp"} & columns)
    if {"kernelname", "gpu-id"} <= columns:
        return _foreign("a rocprof v1 CSV file")
    if {"gpu_id", "kernel_name"} <= columns or {"stop_timestamp", "roctx_id"} & columns:
        return _foreign("a rocprof v2 CSV file")
    if timed and "function" in columns and not {"process_id", "thread_id"} & columns:
        return _foreign("a rocprof v2 CSV file")
    if "corrid" in columns:
        return _foreign("an Nsight Systems CSV file")
    if "counter_name" in columns:
        return Verdict("trace", "csv", "counters")
    if "agent_type" in columns:
        return Verdict("trace", "csv", "agents")
    for column, kind in (("kernel_name", "kernels"), ("direction", "copies"), ("function", "calls")):
        if timed and column in columns:
            return Verdict("trace", "csv", kind)
    if "totaldurationns" in columns:
        return Verdict("companion", "it is a statistics file, with no timestamps. Give the kernel trace.")
    if timed:
        return Verdict("companion", "it has no Kernel_Name, Direction or Function column: no kernels, copies or calls")
    return Verdict("unrecognised", _UNKNOWN)
