"""A job's ranks by its steps, and how long each waited in each."""

from dataclasses import dataclass
from urllib.parse import urlencode

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, pick, totals
from hipstream_trace.analysis.model.units import printable, process_name
from hipstream_trace.analysis.render.report import Report

_ROWS, _COLUMNS = 64, 48


@dataclass(frozen=True)
class WaitMap:
    by: str
    """What the columns count: steps, or else collectives."""
    columns: list[str]
    rows: list[tuple[str, bool, list[int | None]]]
    """A rank, whether it is the straggler, and its waits: None where it had no matched collective."""
    links: list[list[str]]
    """For each cell, the address of that rank and step in the timeline. Empty for a rank that is not drawn."""
    longest_ns: int
    note: str


def wait_map(report: Report, drawn: dict[str, str]) -> WaitMap | None:
    """`drawn` has the chooser's name for each process that has a timeline."""
    job, analysis = report.job, report.analysis
    parts = [(process, summary) for process, summary in report.summaries if process.source in job.waiting]
    if len(parts) < 2:
        return None
    total, late = len(parts), analysis.straggler and analysis.straggler.process
    parts = sorted(parts, key=lambda part: (part[0].label != late, -job.caused_ns[part[0].source]))[:_ROWS]
    parts.sort(key=lambda part: part[0].rank or 0)
    names = list(dict.fromkeys(step.name for step in analysis.steps))
    number, by = {name: index for index, name in enumerate(names)}, "step" if names else "collective"

    placed: list[tuple[Ints, Ints]] = []
    for process, summary in parts:
        waiting = job.waiting[process.source]
        selected = waiting.selected_ns != NONE
        place = np.full(selected.sum(), NONE) if names else np.arange(selected.sum())
        if names and (steps := summary.steps):
            own = np.full(len(steps.key), NONE)
            own[steps.position] = [number.get(name, NONE) for name in steps.names]
            place = pick(own, waiting.step[selected])
        placed.append((place[place != NONE], waiting.selected_ns[selected][place != NONE]))
    names = names or [str(nth + 1) for nth in range(max(len(place) for place, _ in placed))]
    if not any(len(place) for place, _ in placed):
        return None

    each = -(-len(names) // _COLUMNS)
    merged = [names[first : first + each] for first in range(0, len(names), each)]
    rows: list[tuple[str, bool, list[int | None]]] = []
    for (process, _), (place, wait) in zip(parts, placed, strict=True):
        sums, seen = totals(place // each, wait, len(merged)), np.bincount(place // each, minlength=len(merged))
        cells = [ns if count else None for ns, count in zip(sums.tolist(), seen.tolist(), strict=True)]
        rows.append((process_name(process.label, process.rank), process.label == late, cells))
    return WaitMap(
        by=by,
        columns=[own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}" for own in merged],
        rows=rows,
        links=[
            [_link(drawn.get(process.label), own[0] if by == "step" else None) for own in merged]
            for process, _ in parts
        ],
        longest_ns=max(ns or 0 for _, _, cells in rows for ns in cells),
        note=f"The {len(rows)} of {total:,} ranks that caused most waiting." if total > _ROWS else "",
    )


def _link(gpu: str | None, step: str | None) -> str:
    return "#" + urlencode({"gpu": gpu} | ({"step": printable(step, 60)} if step else {})) if gpu else ""
