"""From the events of a plane to operations, calls and ranges."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from math import prod
from typing import Any, TypeAlias

from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.model.schema import DIRECTIONS
from hipstream_trace.analysis.readers.xplane.messages import Plane, decoded

Row: TypeAlias = dict[str, int | str | None]
_RUNTIME_CALL = re.compile(r"(?:hip|cu|cuda)[A-Z]\w*")
_COPY = re.compile(r"Memcpy(?:([HDP])2([HDP])|Other)|Copy(Host|Device)To(Host|Device)")
"""The last is ROCm's own name, which older releases keep."""
# XLA's and JAX's own events, which would bury the program's annotations.
_INTERNAL = re.compile(
    r"\$|<|\[|.*::|.*(?:PJRT_|XLA GPU module| Dispatch$|Staging Buffer|Semaphore|shard_arg|Thunk|Callback)"
    r"|Memory(?:A|Dea)llocation|command_buffer|ParseArguments|BUFFER_FLUSH|Allocate[A-Z]|Wait for "
    r"|RecordUsage|MakeOutputBuffers|Handle input|(?:Resolve constant|Build buffer) "
)


def number(value: int | str | None) -> int:
    return value if isinstance(value, int) and value < 2**63 else NONE


def operations(plane: Plane, device: int) -> Iterator[Row]:
    """Tools add lines that repeat the streams' events by step or by module. Those are no work."""
    for line in plane.lines:
        if not decoded(line.name).startswith("Stream #"):
            continue
        for event in line.events:
            stats, name = plane.stats(event), plane.event_names.get(event.id, "")
            operator = str(stats.get("hlo_op", ""))
            yield {
                "name": api_names.without_descriptor_suffix(name),
                "device": device,
                "stream": line.id,
                "correlation": _known(number(stats.get("correlation_id"))),
                # A command buffer is a graph, whose kernels' operators are not recorded.
                "operator": None if not operator or operator.startswith("command_buffer") else operator,
                **_times(line, event),
                **_details(name, *(str(stats.get(f"{kind}_details", "")) for kind in ("kernel", "memcpy", "Memset"))),
            }


def host_records(planes: list[Plane], work: list[Row], not_used: Counter[str]) -> tuple[list[Row], list[Row]]:
    """The calls and the ranges."""
    calls, ranges, operators = [], [], {row["operator"] for row in work}
    lines = [(plane, line) for plane in planes for line in plane.lines]
    for thread, (plane, line) in enumerate(lines, 1):
        for event in line.events:
            stats, name = plane.stats(event), plane.event_names.get(event.id, "")
            row = _times(line, event) | {"thread": line.id if 0 < line.id < 2**31 else 2**31 + thread}
            correlation = _known(number(stats.get("correlation_id")))
            if call := _call_name(
                name, launches=correlation is not None, is_kernel="kernel_details" in stats or "hlo_op" in stats
            ):
                calls.append(row | {"name": call, "domain": "runtime", "correlation": correlation})
            elif "step_num" in stats:
                ranges.append(row | {"name": f"{name} step_num#{stats['step_num']}"})
            elif name and not _INTERNAL.match(name) and name not in operators:
                ranges.append(row | {"name": name})
            else:
                not_used["python_function" if name.startswith("$") else "xla_event"] += 1
    return calls, ranges


@lru_cache(4096)
def _call_name(name: str, *, launches: bool, is_kernel: bool) -> str | None:
    """On NVIDIA, XLA calls a launch by what it launches."""
    if api_names.HOST_FUNCTION.match(name):
        return None  # XLA has a stream of their own for its callbacks, so they hold nothing up
    if (call := _RUNTIME_CALL.fullmatch(name.partition(" (")[0])) and not is_kernel:
        return call[0]
    if wait := api_names.WAIT_FOR_RESULT.fullmatch(name.rpartition(" ")[2]):  # a Python frame begins with its place
        return wait[0]
    if not launches:
        return None
    if call:
        return call[0]
    return (
        "cuMemcpyAsync" if _COPY.fullmatch(name) else "cuMemsetAsync" if name.startswith("Memset") else "cuLaunchKernel"
    )


def _times(line: Any, event: Any) -> Row:
    start_ns, end_ns = (line.timestamp_ns + ps // 1000 for ps in (event.offset_ps, event.offset_ps + event.duration_ps))
    return {"start_ns": start_ns, "end_ns": end_ns}


@lru_cache(4096)
def _details(name: str, kernel: str, copy: str, memset: str) -> Row:
    given = dict(re.findall(r"(\w+):(\S+)", f"{kernel} {copy} {memset}"))

    def size(key: str) -> int | None:
        digits = re.fullmatch(r"\d{1,12}(?:,\d{1,6}){0,2}", given.get(key, ""), re.ASCII)
        return prod(map(int, digits[0].split(","))) if digits else None

    if found := _COPY.fullmatch(name):
        direction = api_names.direction_in("to".join(filter(None, found.groups())).replace("P", "D"))
        host = {given.get("kind_src"), given.get("kind_dst")}
        return {
            "category": "copy",
            "direction": None if direction == NONE else DIRECTIONS[direction],
            "bytes": size("size") or size("num_bytes") or None,
            "pinned": 0 if "pageable" in host else 1 if "pinned" in host else None,
        }
    if re.fullmatch(r"Memset(?: \d+)?|FillBuffer", name):
        return {"category": "memset", "bytes": size("num_bytes")}
    shared = [size(key) for key in ("static_shared", "dynamic_shared", "group_mem") if key in given]
    return {
        "workgroups": size("grid") or None,
        "workgroup_size": size("block") or None,
        "registers": size("regs") or None,
        "lds_bytes": sum(filter(None, shared)) if shared else None,
    }


def _known(value: int) -> int | None:
    return None if value == NONE else value
