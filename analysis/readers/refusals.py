"""Files that are known, and are not read: other tools' traces, archives, and our own timelines."""

import codecs
import re

import msgspec

from hipstream_trace.analysis.model.warnings import RECORD_COMMAND
from hipstream_trace.analysis.readers.parsing.files import HEAD_BYTES
from hipstream_trace.analysis.readers.reader import FileHead, NoTrace

TIMELINE_SIGNATURE = b"hipstream-trace timeline"
OUR_TIMELINE = NoTrace("companion", "it is a timeline that hipstream-trace wrote", "Give its trace or run directory.")
_ARCHIVES = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh")
_TELLING_COLUMNS = {"start_timestamp", "end_timestamp", "counter_name", "kernelname", "roctx_id", "corrid"}
_UNKNOWN = (
    "it is not a rocprofv3 trace (rocpd, JSON, CSV or .pftrace), a PyTorch or JAX trace, an .rpd or an Nsight export"
)


def known(head: FileHead) -> NoTrace | None:
    """Asked before the readers, since some of these look like their formats."""
    start = head.start
    if not start.strip():
        return NoTrace("unrecognised", "the file is empty")
    if tool := _other_tool(head):
        return NoTrace(
            "foreign", f"it is {tool}, which hipstream-trace does not read", f"Record with: {RECORD_COMMAND}"
        )
    if not head.is_database and (start.startswith(_ARCHIVES) or start[257:262] == b"ustar"):
        return NoTrace("unrelated", "it is an archive or a workbook", "Unpack it, or save it as CSV.")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return NoTrace("unrecognised", "the text is UTF-16", "Save it as UTF-8.")
    if head.path.name == "index.yaml" and b"rocpd" in start:
        return NoTrace("companion", "it is the index of an .rpdb, and only names databases", "Give those.")
    return OUR_TIMELINE if is_our_timeline(start) else None


def is_our_timeline(start: bytes) -> bool:
    return start.startswith(b"\n") and TIMELINE_SIGNATURE in start[:200]


def unknown(head: FileHead) -> NoTrace:
    """For a file that no reader claims."""
    if head.is_database:
        return NoTrace("unrelated", "it is an SQLite database, but no profiler's that is known here")
    if 0 < len(head.json) < HEAD_BYTES // 2:
        try:
            msgspec.json.Decoder().decode_lines(re.sub(rb"NaN|-?Infinity", b"0", head.json))
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            return NoTrace("unrecognised", f"the JSON is cut short or damaged, and {_UNKNOWN}")
    return NoTrace("unrelated" if head.json else "unrecognised", _UNKNOWN)


def _other_tool(head: FileHead) -> str | None:
    tables, columns = set(head.tables), head.csv_columns(_TELLING_COLUMNS)
    timed_calls = "function" in columns and {"start_timestamp", "end_timestamp"} & columns
    signs = {
        "a rocprof v1 database": {"HSA", "HIP", "OPS", "KERN", "A"} & tables
        and not any(name.startswith("rocpd_") for name in tables),
        "an Nsight Compute report": head.path.suffix == ".ncu-rep" or head.start.startswith(b"NVR\0"),
        "a rocprof v1 or v2 JSON file": b'"traceEvents"' in head.json
        and (b'"BeginNs"' in head.json or b'"CPU HIP API"' in head.json),
        "a rocprof v1 CSV file": {"kernelname", "gpu-id"} <= columns,
        "a rocprof v2 CSV file": {"gpu_id", "kernel_name"} <= columns
        or {"stop_timestamp", "roctx_id"} & columns
        or (timed_calls and not {"process_id", "thread_id"} & columns),
        "an Nsight Systems CSV file": "corrid" in columns,
    }
    return next((tool for tool, seen in signs.items() if seen), None)
