"""What the pages' script needs to draw a GPU. Times count from the process's first GPU operation."""

import gzip
from base64 import b64encode
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct

from hipstream_trace.analysis.explain.lanes import Lanes
from hipstream_trace.analysis.explain.results import Finding
from hipstream_trace.analysis.explain.sites import range_at
from hipstream_trace.analysis.graph.critical_path import PARTS, WORK
from hipstream_trace.analysis.metrics.measure import merged_per
from hipstream_trace.analysis.metrics.steps import listed_steps
from hipstream_trace.analysis.model.columns import NONE, Column, Ints, groups, labels, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.kernel_names import short_names
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.model.work_kinds import kinds_of
from hipstream_trace.analysis.render.palette import PAINTS
from hipstream_trace.analysis.render.report import Report
from hipstream_trace.analysis.render.thumbnail import Size, rows_of, thumbnail
from hipstream_trace.analysis.results import Device, amount

# These bound a page's size, whatever the trace.
SUMMARY = Size(rows=24, columns=2400)
OPERATIONS = 100_000
_STEPS = 2_000


class Words(Struct):
    codes: list[int]
    words: list[str]


class Spans(Struct):
    """In order of start."""

    after: list[int]
    """Since the start of the one before, which packs better than the time itself."""
    length: list[int]
    columns: dict[str, list[int] | Words]


class Summary(Struct):
    """Over equal columns. The first two are by row and column, and the others are mean counts by column."""

    kind: list[list[int]]
    fill: list[list[int]]
    kernels: list[float]
    lanes: list[float]


class Timeline(Struct):
    lanes: str
    """What a row stands for: a stream or a queue."""
    rows: list[str]
    first: int
    last: int
    work: Spans | Summary
    steps: Spans | None
    path: Spans | None


class Band(Struct):
    """A finding's worst instance: from the work before it to the end of the work that waited."""

    label: str
    start: int
    end: int


def band(finding: Finding) -> Band | None:
    if not (items := [item for item in finding.evidence if item.kind == "operation"]):
        return None
    start, end = min(item.at_ns for item in items), max(item.at_ns + item.length_ns for item in items)
    return Band(f"{finding.cause}, at its worst", start, end)


def draw(report: Report, devices: Sequence[Device], operations: int) -> list[Timeline]:
    """The GPUs get their operations one by one, in this order, until that many are used up."""
    exact = {}
    for gpu in devices:
        count = sum(amount(gpu.metrics, f"{kind}_count") for kind in ("kernel", "copy", "memset"))
        exact[gpu.process, gpu.device] = fits = count <= operations
        operations -= count * fits
    drawn, wanted = {}, {gpu.process for gpu in devices}
    explained = report.explanation and Lanes(report.trace_set, report.job, report.explanation.selection)
    for view in report.trace_set.views([process for process, _ in report.summaries if process.label in wanted]):
        works = {(view.process.label, device): work for device, work in Operations.selected(view).by_gpu().items()}
        lanes = explained.of(view) if explained and any(map(exact.get, works)) else {}
        for key in works.keys() & exact.keys():
            drawn[key] = _timeline(works[key], lanes.get(key[1]) if exact[key] else None, exact=exact[key])
    return [drawn[key] for key in exact]


def packed(panels: Sequence[Sequence[Timeline]], bands: dict[str, Band]) -> str | None:
    """For each choice of GPU, the timelines that share one scale."""
    data = {"kinds": PAINTS, "panels": panels, "bands": bands}
    return b64encode(gzip.compress(msgspec.json.encode(data), 6, mtime=0)).decode() if panels else None


def _timeline(work: Operations, pieces: Intervals | None, *, exact: bool) -> Timeline:
    process, steps = work.view.process, listed_steps(work)
    origin, named, path = process.first_ns, None, None
    if steps and 0 < len(steps.names) <= _STEPS:
        names = Words(list(range(len(steps.names))), [printable(name, 60) for name in steps.names])
        named = _spans(steps.times.start - origin, steps.times.end - origin, {"name": names})
    if pieces:
        name, kind = Words(pieces.group.tolist(), list(PARTS)), (pieces.group - WORK).clip(NONE).tolist()
        path = _spans(pieces.start - origin, pieces.end - origin, {"name": name, "kind": kind})
    return Timeline(
        lanes="stream" if process.has_streams else "queue",
        rows=rows_of(work, SUMMARY.rows)[1],
        first=int(work.start.min()) - origin,
        last=max(int(work.end.max()), int(work.start.min()) + 1) - origin,
        work=_operations(work[np.argsort(work.start, kind="stable")]) if exact else _summary(work),
        steps=named,
        path=path,
    )


def _spans(start: Ints, end: Ints, columns: dict[str, list[int] | Words]) -> Spans:
    return Spans(np.diff(start, prepend=0).tolist(), (end - start).tolist(), columns)


def _operations(work: Operations) -> Spans:
    recording, origin = work.view.recording, work.view.process.first_ns
    numbers = {"row": rows_of(work, SUMMARY.rows)[0], "kind": kinds_of(work.category, work.direction)}
    numbers |= {"stream": work.stream, "queue": work.queue}
    columns: dict[str, list[int] | Words] = {name: values.tolist() for name, values in numbers.items()}
    name = _words(recording.operations["name"], work.rows, 10_000)
    columns["name"] = Words(name.codes, short_names(name.words, 110))
    columns["operator"] = _words(recording.operations["operator"], work.rows, 80)
    columns["call"] = _words(recording.calls["name"], work.call, 80)
    columns["source"] = _words(recording.calls["source"], work.call, 300)
    around = np.where(work.call == NONE, NONE, range_at(recording, work.thread, work.call_start))
    columns["range"] = _words(recording.ranges["name"], around, 80)
    return _spans(work.start - origin, work.end - origin, columns)


def _words(column: Column, rows: Ints, most: int) -> Words:
    """Only the words that these rows use. An unknown one is empty."""
    codes, words = labels(column)
    codes = pick(codes, rows)
    number, first = groups(codes)
    used = ["" if code == NONE else printable(words[code], most) for code in codes[first].tolist()]
    return Words(number.tolist(), used)


def _summary(work: Operations) -> Summary:
    small = thumbnail(work, SUMMARY)
    edges = small.edges + work.view.process.first_ns
    kernels, lanes = (
        (running.summed_between(edges) / np.diff(edges)).round(3).tolist()
        for running in (work.intervals[work.category <= COMM], merged_per(work, work.lane))
    )
    return Summary(small.kind.tolist(), small.fill.tolist(), kernels, lanes)
