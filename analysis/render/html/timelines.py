"""What the pages' script needs to draw a GPU."""

import gzip
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
from msgspec import Struct

from hipstream_trace.analysis.explain.lanes import Drawn, Lanes
from hipstream_trace.analysis.explain.results import Finding
from hipstream_trace.analysis.explain.sites import range_at
from hipstream_trace.analysis.graph.critical_path import PARTS
from hipstream_trace.analysis.metrics.measure import merged_per
from hipstream_trace.analysis.metrics.steps import listed_steps
from hipstream_trace.analysis.model.columns import NONE, lookup, maxima, pick
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.kernel_names import short_names
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM
from hipstream_trace.analysis.model.selection import AUTO, FOREVER
from hipstream_trace.analysis.model.units import duration, printable
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import kinds_of
from hipstream_trace.analysis.render.html.host_lanes import Host, HostLanes, host_lanes
from hipstream_trace.analysis.render.html.spans import Columns, Rising, Spans, Words, spans, words
from hipstream_trace.analysis.render.palette import CAUSE_PAINTS, PAINTS
from hipstream_trace.analysis.render.report import Report
from hipstream_trace.analysis.render.thumbnail import Size, rows_of, thumbnail
from hipstream_trace.analysis.results import Device, amount

# These bound a page's size, whatever the trace.
SUMMARY = Size(rows=24, columns=2400)
OPERATIONS = 100_000
HOST_SPANS, _LEAST_HOST_SPANS = 36_000, 500
_MOST_MARKS = 2_000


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
    window: tuple[int, int] | None
    """What --from and --to select. They count from each process's own first operation."""
    work: Spans | Summary
    steps: Spans | None
    inferred: bool
    path: Spans | None
    host: Host | None
    collectives: Spans | None
    legs: Spans | None
    """When the job's critical path is in its process."""
    begins: int = 0
    """The first operation of its job, or its own."""


class Band(Struct):
    """A finding's worst wait, and when the operation that waited starts."""

    label: str
    start: int
    end: int
    waiter: int


def on_the_jobs_clock(report: Report) -> set[str]:
    return {process.label for process, _ in report.summaries if process.source in report.job.shift_ns}


def origins(report: Report) -> dict[str, int]:
    """By process, the recorded time that the page calls 0. The ranks of a job share one clock."""
    shifts, working = report.job.shift_ns, [process for process, summary in report.summaries if summary.devices]
    first = min(
        (process.first_ns + shifts[process.source] for process in working if process.source in shifts), default=0
    )
    return {one.label: first - shifts[one.source] if one.source in shifts else one.first_ns for one in working}


def band(finding: Finding, origin: int) -> Band | None:
    if not (wait := finding.worst_wait):
        return None
    label = f"{finding.cause}, at its worst: {duration(wait.end_ns - wait.start_ns)}"
    return Band(label, wait.start_ns - origin, wait.end_ns - origin, finding.evidence[0].start_ns - origin)


def draw(report: Report, devices: Sequence[Device], share: int = 1) -> list[Timeline]:
    """The GPUs get their detail in this order, until it is used up. So many reports `share` the page."""
    exact, host_spans, operations, spare = {}, {}, OPERATIONS // share, HOST_SPANS // share
    for gpu in devices:
        count = sum(amount(gpu.metrics, f"{kind}_count") for kind in ("kernel", "copy", "memset"))
        exact[gpu.process, gpu.device] = fits = count <= operations
        # An operation brings its call, and mostly an operator.
        host_spans[gpu.process, gpu.device] = own = min(3 * count, spare) * fits
        operations, spare = operations - count * fits, spare - own
    drawn, wanted, zeros = {}, {gpu.process for gpu in devices}, origins(report)
    lanes = report.explanation and Lanes(report.trace_set, report.job, report.explanation.selection)
    legs = lanes.job_path() if lanes and len(devices) > 1 else {}
    trace_set = replace(report.trace_set, waiting=report.job.waiting)
    for view in trace_set.views([process for process, _ in report.summaries if process.label in wanted]):
        label, origin = view.process.label, zeros[view.process.label]
        works = {(label, device): work for device, work in Operations.selected(view).by_gpu().items()}
        explained = lanes.of(view) if lanes and any(map(exact.get, works)) else None
        stepped = _with_steps(view) if any(map(exact.get, works)) else view
        for key in works.keys() & exact.keys():
            work = works[key][np.argsort(works[key].start, kind="stable")]
            blocking = explained.blocking_calls if explained else None
            host = host_lanes(work, blocking, origin, host_spans[key] + _LEAST_HOST_SPANS)
            drawn[key] = Timeline(
                lanes="stream" if view.process.has_streams else "queue",
                rows=rows_of(work, SUMMARY.rows)[1],
                first=int(work.start.min()) - origin,
                last=max(int(work.end.max()), int(work.start.min()) + 1) - origin,
                window=None
                if view.window == (0, FOREVER)
                else (max(view.window[0] - origin, 0), min(view.window[1] - origin, 2**52)),
                work=_operations(work, origin, host, explained) if exact[key] else _summary(works[key]),
                steps=_steps(Operations(stepped, work.rows), origin),
                inferred=stepped.selection.steps == AUTO,
                path=_path(explained.paths[key[1]], origin)
                if explained and exact[key] and key[1] in explained.paths
                else None,
                host=host.host if host else None,
                collectives=_collectives(work, origin),
                legs=_legs(legs.get(view.process.source), origin),
            )
    aligned = on_the_jobs_clock(report)
    begins = min((timeline.first for (label, _), timeline in drawn.items() if label in aligned), default=0)
    return [
        msgspec.structs.replace(drawn[key], begins=begins if key[0] in aligned else drawn[key].first) for key in exact
    ]


def packed(panels: Sequence[Sequence[Timeline]], bands: dict[str, Band], *, is_job: bool = False) -> str | None:
    """For each choice of GPU, the timelines that share one scale."""
    data = {"kinds": PAINTS, "causes": CAUSE_PAINTS, "panels": panels, "bands": bands, "job": is_job}
    return b64encode(gzip.compress(msgspec.json.encode(data), 6, mtime=0)).decode() if panels else None


def _with_steps(view: View) -> View:
    """A program that marks no steps gets those of its main loop, to go to and to align on."""
    if len(view.steps) or view.selection.steps or not len(view.recording.calls):
        return view
    return View(view.recording, view.selection.changed(steps=AUTO))


def _steps(work: Operations, origin: int) -> Spans | None:
    if not (steps := listed_steps(work)) or not 0 < len(steps.names) <= _MOST_MARKS:
        return None
    names = Words(list(range(len(steps.names))), [printable(name, 60) for name in steps.names])
    return spans(steps.times.start - origin, steps.times.end - origin, {"name": names})


def _path(pieces: Intervals, origin: int) -> Spans:
    return spans(pieces.start - origin, pieces.end - origin, {"name": Words(pieces.group.tolist(), list(PARTS))})


def _collectives(work: Operations, origin: int) -> Spans | None:
    """`wait` is NONE for one that was not matched. Ranks that meet on the host have no collectives to split."""
    waiting, own = work.view.waiting, work[work.category == COMM]
    if not waiting or waiting.on_host or not 0 < len(own) <= 5 * _MOST_MARKS:
        return None
    place = lookup(own.rows, waiting.operation)
    wait_ns = maxima(place[place != NONE], waiting.selected_ns[place != NONE], len(own), least=NONE)
    return spans(own.start - origin, own.end - origin, {"wait": np.minimum(wait_ns, own.end - own.start).tolist()})


def _legs(legs: Intervals | None, origin: int) -> Spans | None:
    return (
        spans(legs.start - origin, legs.end - origin, {"place": legs.group.tolist()})
        if legs and len(legs) <= _MOST_MARKS
        else None
    )


def _operations(work: Operations, origin: int, host: HostLanes | None, explained: Drawn | None) -> Spans:
    """`behind` says how many places earlier the operation that it waited for is, and is 0 if there is none."""
    recording, place = work.view.recording, np.arange(len(work))
    numbers = {"row": rows_of(work, SUMMARY.rows)[0], "kind": kinds_of(work.category, work.direction)}
    numbers |= {"stream": work.stream, "queue": work.queue}
    columns: Columns = {name: values.tolist() for name, values in numbers.items()}
    if host:
        columns["launch"] = Rising(np.diff(host.launch, prepend=0).tolist())
    if explained:
        awaited = lookup(work.rows, pick(explained.awaited, lookup(explained.waiters, work.rows)))
        columns["behind"] = np.where(awaited == NONE, 0, place - awaited).tolist()
    name = words(recording.operations["name"], work.rows, 10_000)
    columns["name"] = Words(name.codes, short_names(name.words, 110))
    columns["operator"] = words(recording.operations["operator"], work.rows, 80)
    columns["call"] = words(recording.calls["name"], work.call, 80)
    columns["source"] = words(recording.calls["source"], work.call, 300)
    around = np.where(work.call == NONE, NONE, range_at(recording, work.thread, work.call_start))
    columns["range"] = words(recording.ranges["name"], around, 80)
    return spans(work.start - origin, work.end - origin, columns)


def _summary(work: Operations) -> Summary:
    small = thumbnail(work, SUMMARY)
    edges = small.edges + work.view.process.first_ns
    kernels, lanes = (
        (running.summed_between(edges) / np.diff(edges)).round(3).tolist()
        for running in (work.intervals[work.category <= COMM], merged_per(work, work.lane))
    )
    return Summary(small.kind.tolist(), small.fill.tolist(), kernels, lanes)
