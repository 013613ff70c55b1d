"""What only the whole job can tell about a process: whether it is there twice, and what to call it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.results import PassedOver

T = TypeVar("T")


def distinct_and_labelled(
    found: Sequence[tuple[Process, str, T]], passed_over: list[PassedOver]
) -> list[tuple[Process, T]]:
    """Takes each process with its kind of container and a result, richest container first."""
    kept: list[tuple[Process, T]] = []
    seen_in: dict[tuple[int, int, int], list[tuple[Process, set[str]]]] = defaultdict(list)
    for process, container, result in found:
        container += " merged" if process.shares_file else ""
        # Two runs do not share their first and last nanosecond. Equal files of one kind are taken as given.
        twins = seen_in[process.first_ns, process.last_ns, process.operation_count] if process.operation_count else []
        for twin, containers in twins:
            if container not in containers and (not twin.host or not process.host or twin.host == process.host):
                containers.add(container)
                if (repeated := PassedOver.of(process.source, f"the same run as {twin.source}")) not in passed_over:
                    passed_over.append(repeated)
                break
        else:
            twins.append((process, {container}))
            kept.append((process, result))
    if all(process.rank is not None for process, _ in kept):
        kept.sort(key=lambda pair: pair[0].rank or 0)
    _label([process for process, _ in kept])
    return kept


def _label(processes: list[Process]) -> None:
    schemes = (
        [process.names().get(scheme, "") for process in processes] for scheme in ("pid", "host", "rank", "source")
    )
    # A source is never missing and never shared, so one scheme always serves.
    labels = next(names for names in schemes if len(set(filter(None, names))) == len(processes))
    for process, label in zip(processes, labels, strict=True):
        process.label = label
