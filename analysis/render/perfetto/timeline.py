"""The Perfetto timeline: which tracks it has, and what is on them."""

import gzip
from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO, Literal, cast

import numpy as np

from hipstream_trace.analysis.explain.lanes import Lanes
from hipstream_trace.analysis.graph.critical_path import PARTS, WORK
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, ints, labels, lookup
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import CATEGORIES, COMM, COPY, PREDICTION, take
from hipstream_trace.analysis.model.units import moment
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import KINDS
from hipstream_trace.analysis.ranks.job import with_job
from hipstream_trace.analysis.render.perfetto.writer import Slices, Writer
from hipstream_trace.analysis.store.output_files import OutputFile
from hipstream_trace.analysis.traces.trace_set import TraceSet

Layout = Literal["stream", "queue"]
UI_LIMIT = 5_000_000
"""Slices. The Perfetto UI holds a trace in the browser tab's memory, of which it gets about 2 GB."""
_FIRST_COLLECTIVE_FLOW = 2**48


def export(
    trace_set: TraceSet, output: OutputFile, by: Layout = "stream", notify: Callable[[str], None] = lambda _: None
) -> None:
    trace_set, job = with_job(trace_set)
    lanes = Lanes(trace_set, job, trace_set.of_measured_phases().selection)
    sizes = trace_set.map(_size)
    if (slices := sum(size for _, size in sizes)) > UI_LIMIT:
        longest = max(process.last_ns - process.first_ns for process, _ in sizes)
        notify(
            f"The timeline will have {slices:,} slices, and the Perfetto UI opens about {UI_LIMIT:,}. Export a part: "
            f"--range NAME, --process NAME, or a window such as --to {moment(longest * UI_LIMIT // slices // 2)}."
        )
    with (
        trace_set.pool.progress("Writing the timeline", len(sizes)) as advance,
        output.writing() as staging,
        gzip.open(staging, "wb", 3) if output.path.suffix == ".gz" else staging.open("wb") as file,
    ):
        writer, flows = Writer(cast(BinaryIO, file)), 1
        for view in trace_set.views([process for process, _ in sizes]):
            _write_process(writer, view, drawn.paths if (drawn := lanes.of(view)) else {}, by, flows)
            flows += len(view.rows)
            advance()
        writer.flush()


def _size(view: View) -> int:
    return len(view.rows) + len(view.host_rows(view.recording.calls)) + len(view.host_rows(view.recording.ranges))


def _write_process(writer: Writer, view: View, lanes: dict[int, Intervals], by: Layout, first_flow: int) -> None:
    process = view.process
    whose = f"process {process.label}" if process.rank is None else f"rank {process.rank}"
    whose += " (predicted)" if process.format == PREDICTION else " (simulated)" if process.simulated else ""
    work = Operations.selected(view)
    # Perfetto cannot draw an arrow back in time.
    has_arrow = (work.call != NONE) & (work.call_start <= work.column("start_ns"))
    flow = np.where(has_arrow, first_flow + np.arange(len(work)), NONE)
    _write_host(writer, view, writer.track(f"Host, {whose}"), work.call[has_arrow], flow[has_arrow])
    for device in work.by_gpu():
        gpu = process.gpu(device)
        parent = writer.track(f"GPU {gpu.id}{f' ({gpu.name})' if gpu.name else ''}, {whose}")
        mine = np.flatnonzero(work.device == gpu.id)
        _write_operations(writer, view, parent, view.rows[mine], flow[mine], by if process.has_streams else "queue")
        if device in lanes:
            _write_path(writer, lanes[device], parent)


def _write_host(writer: Writer, view: View, parent: int, call: Ints, flow: Ints) -> None:
    recording = view.recording
    threads = np.union1d(*(ints(table["thread"].unique()) for table in (recording.calls, recording.ranges)))
    for order, (what, table) in enumerate((("ranges", recording.ranges), ("calls", recording.calls))):
        rows = view.host_rows(table)
        start, end = ints(table["start_ns"])[rows], ints(table["end_ns"])[rows]
        if (start[1:] == start[:-1]).any():
            rows = rows[np.lexsort((-end, start))]  # the outer one first, so that it gets the upper lane
        table = table if len(rows) == len(table) and (np.diff(rows) > 0).all() else take(table, rows)
        intervals = Intervals(
            np.searchsorted(threads, ints(table["thread"])), ints(table["start_ns"]), ints(table["end_ns"])
        )
        slices = Slices("range", intervals, labels(table["name"]))
        if what == "calls":
            row = lookup(rows, call)
            by_row = np.argsort(row, kind="stable")
            numbers = {name: ints(table[name]) for name in ("stream", "bytes") if table[name].null_count < len(table)}
            slices = replace(
                slices,
                category="call",
                numbers=numbers,
                correlation=ints(table["correlation"]),
                flows=(row[by_row], flow[by_row]),
            )

        def describe(index: int, what: str = what, order: int = order) -> tuple[str, int]:
            return ("Other" if threads[index] == NONE else f"Thread {threads[index]}") + f" {what}", 2 * index + order

        writer.slices(slices, parent, describe)


def _write_operations(writer: Writer, view: View, parent: int, rows: Ints, flow: Ints, by: Layout) -> None:
    table, category = take(view.recording.operations, rows), view.categories[rows]
    lane = ints(table[by])
    number, first = groups(lane)
    start, end = ints(table["start_ns"]), ints(table["end_ns"])
    slices = Slices(
        category="gpu",
        intervals=Intervals(number, start, end),
        name=labels(table["name"]),
        numbers={name: ints(table[name]) for name in ("stream", "queue", "workgroups", "workgroup_size", "bytes")},
        words={"class": (category, list(CATEGORIES)), "direction": labels(table["direction"])},
        correlation=ints(table["correlation"]),
        flows=(np.flatnonzero(flow != NONE), flow[flow != NONE]),
        flows_end_here=True,
        links=_links(view, rows),
    )
    names = [f"No {by}" if lane_id == NONE else f"{by.title()} {lane_id}" for lane_id in lane[first].tolist()]
    writer.slices(slices, parent, lambda index: (names[index], index))
    running = Intervals.ungrouped(start + ints(table["skew_ns"]), end)
    for rank, (name, chosen) in enumerate(
        (("Kernels in flight", category <= COMM), ("Copies in flight", category == COPY))
    ):
        if chosen.any():
            writer.counter(writer.track(name, parent, rank - 4, counter=True), *running[chosen].changes())


def _links(view: View, rows: Ints) -> tuple[Ints, Ints] | None:
    """A flow through the members of each collective, in the order of their arrival."""
    if not view.waiting:
        return None
    row = lookup(rows, view.waiting.operation)
    order = np.argsort(row, kind="stable")[np.count_nonzero(row == NONE) :]
    return row[order], _FIRST_COLLECTIVE_FLOW + view.waiting.collective[order]


def _write_path(writer: Writer, lane: Intervals, parent: int) -> None:
    """The whole attribution by its blame, and below that only the causes."""
    names, waits = [*PARTS[:WORK], *KINDS.values()], lane[lane.group < Cause.DISPATCH]
    writer.slices(
        Slices("critical_path", lane.as_one_group(), (lane.group, names)), parent, lambda _: ("Critical path", -2)
    )
    writer.slices(Slices("wait", waits.as_one_group(), (waits.group, names)), parent, lambda _: ("Waits", -1))
