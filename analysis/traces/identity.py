"""What only the whole job can tell about a process: whether it is there twice, and what to call it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.results import PassedOver

T = TypeVar("T")
_COPY_MARK = re.compile(r" ?\(\d+\)| - Copy| copy(?: \d+)?")
"""What browsers and file managers add to the name of a second copy."""


@dataclass
class _Seen:
    process: Process
    containers: set[str]


def distinct_and_labelled(
    found: Sequence[tuple[Process, str, T]], passed_over: list[PassedOver]
) -> list[tuple[Process, T]]:
    """Takes each process with its kind of container and a result, richest container first."""
    kept: list[tuple[Process, T]] = []
    seen: dict[object, list[_Seen]] = defaultdict(list)
    for process, container, result in found:
        container += " merged" if process.shares_file else ""
        candidates = (earlier for sign in _signs(process) for earlier in seen[sign])
        if twin := next((earlier for earlier in candidates if _is_the_same(earlier, process, container)), None):
            twin.containers.add(container)
            if (repeated := PassedOver.of(process.source, f"the same run as {twin.process.source}")) not in passed_over:
                passed_over.append(repeated)
            continue
        kept.append((process, result))
        entry = _Seen(process, {container})
        for sign in _signs(process):
            seen[sign].append(entry)
    if all(process.rank is not None for process, _ in kept):
        kept.sort(key=lambda pair: pair[0].rank or 0)
    _label([process for process, _ in kept])
    return kept


def _signs(process: Process) -> list[object]:
    """Two processes that share none of these are not the same. Two runs do not start or end in one nanosecond."""
    signs: list[object] = [process.guid] if process.guid else []
    if process.operation_count:
        signs.append((process.first_ns, process.last_ns, process.operation_count))
    if process.operation_count and process.pid is not None:  # a conversion may leave a kind of record out
        signs += [("first", process.pid, process.first_ns), ("last", process.pid, process.last_ns)]
    return signs


def _is_the_same(earlier: _Seen, process: Process, container: str) -> bool:
    twin = earlier.process
    if twin.host and process.host and twin.host != process.host:
        return False
    agree = all(len({getattr(twin, name), getattr(process, name)} - {None}) < 2 for name in ("pid", "rank"))
    if twin.guid and twin.guid == process.guid and agree:
        return twin.first_ns <= process.last_ns and process.first_ns <= twin.last_ns
    # Equal files of one kind are taken as given, unless one is named as a copy of the other.
    is_copy = _COPY_MARK.sub("", twin.source) == _COPY_MARK.sub("", process.source)
    return container not in earlier.containers or (is_copy and agree)


def _label(processes: list[Process]) -> None:
    schemes = (
        [process.names().get(scheme, "") for process in processes] for scheme in ("pid", "host", "rank", "source")
    )
    # A source is never missing and never shared, so one scheme always serves.
    labels = next(names for names in schemes if len(set(filter(None, names))) == len(processes))
    for process, label in zip(processes, labels, strict=True):
        process.label = label
