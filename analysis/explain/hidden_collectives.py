"""Kernels that count as compute, and behave like collectives. No list of names is ever complete."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.api_names import TUNED_KERNEL
from hipstream_trace.analysis.model.columns import Ints, groups, split
from hipstream_trace.analysis.model.kernel_names import short_name
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMPUTE
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.ranks.clocks import first_on_its_host

_RUNS_COMPARED = 256
"""So many of a kernel's runs go back from a worker. The limit only bounds the work."""


@dataclass(frozen=True)
class Candidate:
    """A kernel that takes much of one GPU's time."""

    name: str
    host: str | None
    start: Ints
    end: Ints
    seems_to_wait: bool
    """True if it has few workgroups, and yet takes far longer at some times than at others."""


def candidates(view: View) -> list[Candidate]:
    process, found = view.process, []
    if not (view.has_peers or view.communicates or len(process.devices) > 1 or (process.world_size or 0) > 1):
        return []
    for device in Operations.selected(view).by_gpu():
        ops = Operations.on_gpu(view, device).in_order_of_start()
        (name, names), length, cus = ops.names(), ops.end - ops.start, process.gpu(device).cu_count or 0
        time = np.bincount(name, length * (ops.category == COMPUTE))
        for code in np.flatnonzero(time > thresholds.HEAVY_KERNEL * length.sum()).tolist():
            if len(rows := np.flatnonzero(name == code)) < thresholds.FEWEST_MEETINGS:
                continue
            alike = max(split(rows, groups(ops.workgroups[rows])[0]), key=lambda own: int(length[own].sum()))
            varies = np.mean(length[alike]) > thresholds.WAITING_KERNEL * np.quantile(length[alike], 0.1)
            waits = varies and 0 < 2 * ops.workgroups[alike[0]] <= cus and not TUNED_KERNEL.search(names[code])
            first = rows[:_RUNS_COMPARED]
            found.append(Candidate(names[code], process.host, ops.start[first], ops.end[first], bool(waits)))
    return found


def notes(found: Sequence[Candidate]) -> list[str]:
    by_name: dict[str, list[Candidate]] = defaultdict(list)
    for one in found:
        by_name[one.name].append(one)
    said = []
    for name, own in by_name.items():
        sign = "it starts at different times on the GPUs, and ends on all at once" if _end_together(own) else ""
        if len(own) == 1 and own[0].seems_to_wait:
            sign = "it has few workgroups, and its time varies as if it waited"
        if sign:
            word = re.sub(r"\W.*", "", short_name(name))
            said.append(f"{short_name(name)} behaves like a collective: {sign}. If it is one, add --comm '{word}'.")
    return list(dict.fromkeys(said))


def _end_together(own: list[Candidate]) -> bool:
    if len(own) < 2 or len({len(one.end) for one in own}) > 1:
        return False
    start, end = np.array([one.start for one in own]), np.array([one.end for one in own])
    offset = np.median(end - end[0], axis=1).astype(np.int64)[first_on_its_host([one.host for one in own]), None]
    apart_at_start, apart_at_end = (np.ptp(time - offset, axis=0).sum() for time in (start, end))
    waited = apart_at_start > thresholds.MEETING_SPREAD * (end - start).max(0).sum()
    return bool(waited and apart_at_end < thresholds.MEETING_SPREAD * apart_at_start)
