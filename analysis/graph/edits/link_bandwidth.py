"""--link-bandwidth: what copies reach once they are pinned. It acts through the causes that pin or batch copies."""

import re
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Literal

import numpy as np

from hipstream_trace.analysis.graph.edits import WhatIf
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.resources import WHOLE
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, Ints, pick
from hipstream_trace.analysis.model.schema import D2H, H2D
from hipstream_trace.analysis.model.units import NUMBER
from hipstream_trace.errors import UsageError

_BYTES_PER = {"mb": 10**6, "gb": 10**9, "tb": 10**12, "mib": 2**20, "gib": 2**30, "tib": 2**40}


@dataclass(frozen=True)
class Bandwidth:
    bytes_per_second: int
    origin: Literal["given", "trace", "selftest", "model"]


def link_bandwidth(graph: Graph, changes: Changes) -> Bandwidth:
    if changes.link_bytes_per_second:
        return Bandwidth(changes.link_bytes_per_second, "given")
    work = graph.work
    # A large copy from pageable memory blocks its call (ROCm/clr, ihipMemcpy), so one that did not was pinned.
    left_behind = (work.pinned == NONE) & (work.bytes > 2 * thresholds.LARGE_COPY_BYTES) & (graph.calls.of_op != NONE)
    left_behind &= pick(graph.calls.end, graph.calls.of_op) < (work.start + work.end) // 2
    telling = np.isin(work.engine, (H2D, D2H)) & ((work.pinned == 1) | left_behind)
    telling &= (work.bytes >= thresholds.LARGE_COPY_BYTES) & (work.end > work.start)
    if telling.any():
        return Bandwidth(int(np.median(work.bytes[telling] * 1e9 * WHOLE / graph.resources.effort[telling])), "trace")
    if machine := graph.context.platform.machine:
        return Bandwidth(machine.link_bytes_per_second, "selftest")
    return Bandwidth(graph.context.link_bytes_per_second, "model")


def effort_of_bytes(graph: Graph, changes: Changes) -> Ints:
    """What each operation's bytes need of the link, without any fixed cost."""
    return np.asarray(
        graph.work.bytes.clip(0) * (WHOLE * 1e9 / link_bandwidth(graph, changes).bytes_per_second), np.int64
    )


def parse_rate(option: str, given: str | float) -> int:
    found = re.fullmatch(rf"\s*({NUMBER})\s*([MGT]i?B)/s\s*", str(given))
    rate = Decimal(found[1]) * _BYTES_PER[found[2].lower()] if found else given if isinstance(given, Real) else 0
    if not 10**6 <= float(rate) < 10**15:
        raise UsageError(f"{option} takes bytes per second with a unit, such as 55GB/s, not '{given}'")
    return int(rate)


def rate_arguments(rate: int) -> list[str]:
    return [f"{rate / 1e9:g}GB/s"]


WHAT_IF = WhatIf(parse_rate, lambda graph, _: graph, to_arguments=rate_arguments)
