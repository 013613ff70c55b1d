"""The file that the CUPTI tracer and the simulation write: our own format, which names its origin."""

import json
import os
import platform
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hipstream_trace.workloads.device import DeviceInfo


class Operation(NamedTuple):
    name: str
    category: str | None
    """`copy` or `memset`; None for a kernel."""
    stream: int
    queue: int | None
    correlation: int
    start_ns: int
    end_ns: int
    workgroups: int | None = None
    workgroup_size: int | None = None
    direction: str | None = None
    bytes: int | None = None
    pinned: bool | None = None


class Call(NamedTuple):
    name: str
    domain: str
    thread: int
    correlation: int | None
    start_ns: int
    end_ns: int
    stream: int | None = None
    event: int | None = None
    flags: int | None = None


class Range(NamedTuple):
    name: str
    thread: int
    start_ns: int
    end_ns: int


@dataclass
class Events:
    tracer: str
    device: DeviceInfo
    threads_per_cu: int
    operations: list[Operation] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    ranges: list[Range] = field(default_factory=list)

    def write(self, path: Path) -> None:
        def columns(names: tuple[str, ...], rows: list[Operation] | list[Call] | list[Range]) -> dict[str, object]:
            return dict(zip(names, zip(*rows, strict=True), strict=False))

        simulated = not self.device.executes
        document = {
            "hipstream_events": 1,
            "tracer": self.tracer,
            "simulated": simulated,
            "pid": 1 if simulated else os.getpid(),
            "host": None if simulated else platform.node(),
            "gpu": {
                "name": self.device.name,
                "arch": self.device.arch,
                "cu_count": self.device.cu_count,
                "threads_per_cu": self.threads_per_cu,
            },
            "operations": columns(Operation._fields, self.operations),
            "calls": columns(Call._fields, self.calls),
            "ranges": columns(Range._fields, self.ranges),
        }
        path.write_text(json.dumps(document, separators=(",", ":")), encoding="utf-8")
