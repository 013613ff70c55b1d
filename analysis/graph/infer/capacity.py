"""How much of its GPU or link each operation took, and when there was no room for more."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Sharing
from hipstream_trace.analysis.graph.resources import WHOLE, Resources, shared_speed
from hipstream_trace.analysis.graph.typical import typical_by
from hipstream_trace.analysis.graph.work import Runs, Work
from hipstream_trace.analysis.model import api_names, thresholds
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Shares, extent, groups, maxima, pick
from hipstream_trace.analysis.model.company import compare_company
from hipstream_trace.analysis.model.gpus import registers_per_cu
from hipstream_trace.analysis.model.intervals import Intervals, Moments
from hipstream_trace.analysis.model.operations import UNKNOWN_LINK
from hipstream_trace.analysis.model.schema import COMM, D2H, H2D, Gpu, Process


def full_load() -> int:
    return int(thresholds.FULL_LOAD * WHOLE)


def measure_footprints(work: Work, process: Process, sharing: Sharing) -> Ints:
    """A copy fills its engine. A kernel takes the share of the GPU that its shape asks for."""
    shares = np.where(work.on_copy_engine, 1, _shares_by_shape(work, process, sharing))
    return np.asarray(np.ceil(shares * WHOLE).clip(1), np.int64)


def has_two_way_link(work: Work) -> bool:
    """Whether copies could run against others."""
    return bool((work.engine == D2H).any() and (work.on_host_link & (work.engine != D2H)).any())


def measure_resources(work: Work, footprint: Ints, duplex: float) -> Resources:
    resource, way, parts = _resource_of(work), work.engine == D2H, round(WHOLE * duplex)
    moments = Intervals(resource, work.start, work.end).moments()
    running = moments.load(np.ones(len(work), np.int64))
    demand = np.where(work.on_link, WHOLE, _as_contended(work, moments, running, footprint))
    shared, speed = np.flatnonzero(running > 1), np.full(len(running), WHOLE)
    speed[shared] = shared_speed(moments.load(demand * ~way)[shared], moments.load(demand * way)[shared], parts)
    loads = demand.astype(np.int32), footprint.astype(np.int32)
    alone = np.broadcast_to(np.int16(NONE), len(work))
    return Resources(resource.astype(np.int32), way.astype(np.int8), *loads, moments.integrals(speed), parts, alone)


def measure_duplex(work: Work) -> float | None:
    """Compares large copies that ran alone with like ones that ran against the other direction, if there are both."""
    copies = np.isin(work.engine, (H2D, D2H)) & (work.bytes >= thresholds.LARGE_COPY_BYTES)
    if not copies.any():
        return None
    running, length = Intervals(2 * _resource_of(work) + (work.engine == D2H), work.start, work.end), work.length
    opposed = running.merged().cover(running.regrouped(running.group ^ 1))
    alone = copies & (2 * opposed <= length)
    alone_ns = typical_by(work.shape, length, alone)[work.shape]
    telling = copies & ~alone & (alone_ns > 0)
    done_while_opposed = (alone_ns - (length - opposed))[telling].sum()
    return float(np.clip(opposed[telling].sum() / done_while_opposed - 1, 0, 1)) if done_while_opposed > 0 else None


@dataclass(frozen=True)
class Room:
    footprint: Ints
    full: Intervals
    """When each engine had no room, grouped by its number."""
    full_until: Ints
    """For each operation, the last moment up to its start at which its engine had no room, or NEVER."""
    took_the_last: Mask
    """True for an operation that filled its engine, beside what had started in an earlier nanosecond."""


def measure_room(work: Runs, footprint: Ints) -> Room:
    moments = Intervals(work.engine_number, work.start, work.end).moments()
    load = moments.load(footprint)
    is_full = load >= full_load()
    full = np.flatnonzero(is_full)
    times = Intervals(moments.group[full], moments.time[full], moments.time[full + 1])
    last = np.append(0, np.cumsum(is_full))[moments.of_start] - 1
    until = np.where(pick(times.group, last) == work.engine_number, pick(times.end, last), NEVER)
    return Room(
        footprint, times, until, (load - moments.starting(footprint))[moments.of_start] + footprint >= full_load()
    )


def _resource_of(work: Work) -> Ints:
    return groups(work.device, np.select([~work.on_link, work.engine == UNKNOWN_LINK], [0, 1], 2), work.peer)[0]


def _shares_by_shape(work: Work, process: Process, sharing: Sharing) -> Shares:
    gpus = [process.gpu(device) for device in work.device[groups(work.gpu)[1]].tolist()]
    cus = np.array([gpu.cu_count or np.inf for gpu in gpus])
    # The share is squared, because a few workgroups say little, while libraries size their kernels to take every CU.
    reach = np.minimum(work.workgroups.clip(0) / cus[work.gpu], 1) ** 2
    tuned = np.array([bool(api_names.TUNED_KERNEL.search(name)) for name in work.names])[work.name]
    reach *= {"never": False, "in_libraries": tuned, "always": True}[sharing.one_workgroup_fills_a_cu]
    if max(extent(work.lds_bytes)[1], extent(work.registers)[1]) > 0:
        reach = np.maximum(reach, (work.workgroups.clip(0) / cus[work.gpu] / _fitting_on_a_cu(work, gpus)).clip(max=1))
    if not (reach := reach * ~work.on_link).any():
        return work.load
    # Kernels that were seen wholly beside as wide ones did not fill the GPU.
    beside = wide = reach * WHOLE >= full_load()
    if wide.any():
        moments = Intervals(_resource_of(work), work.start, work.end).moments()
        beside = moments.means(moments.load(wide.astype(np.int64))) - 1 > full_load() / WHOLE
    had_room = 2 * np.bincount(work.shape, beside) > np.bincount(work.shape)
    return np.asarray(np.maximum(work.load, reach * ~had_room[work.shape]))


def _fitting_on_a_cu(work: Work, gpus: list[Gpu]) -> Shares:
    """How many of each kernel's workgroups a CU has LDS and registers for. It is infinite where that is unknown,
    or where they leave enough for the kernels of every other stream."""
    fitting = np.full(len(work), np.inf)
    for needed, sizes in (
        (work.lds_bytes, [gpu.lds_bytes_per_cu for gpu in gpus]),
        (work.registers.clip(0) * work.workgroup_size, [registers_per_cu(gpu) for gpu in gpus]),
    ):
        there = np.array([size or 0 for size in sizes])[work.gpu]
        *_, second, first = np.sort(np.append(by_stream := maxima(work.stream, needed, work.stream.max() + 1), 0))
        of_others = np.where((by_stream[work.stream] == first) & (len(by_stream) > 1), second, first)
        keeps_out = (needed > 0) & (there > 0) & (of_others > there % needed.clip(1))
        fitting = np.where(keeps_out, np.minimum(fitting, there // needed.clip(1)), fitting)
    return fitting.clip(1)


def _as_contended(work: Work, moments: Moments, running: Ints, footprint: Ints) -> Ints:
    """Where a kernel ran both alone and beside others, its demand is what explains the difference."""
    if running.max() <= 1:
        return footprint
    company = compare_company(Intervals(_resource_of(work), work.start, work.end), work.stream, work.shape)
    alone_ns, beside_ns, beside = company.alone_ns, company.beside_ns, company.beside
    load = np.bincount(work.shape, moments.means(moments.load(footprint)) * beside)
    load = load / np.bincount(work.shape, beside).clip(1)
    # A collective's time depends on the other ranks, and says nothing of its company.
    both = (alone_ns > 0) & (beside_ns > 0) & (np.bincount(work.shape, work.category == COMM) == 0)
    slowdown = beside_ns / alone_ns.clip(1)
    factor = np.where(both, slowdown * WHOLE / load.clip(1), 1)
    factor = np.where(company.is_clear & (slowdown > thresholds.LEAST_SLOWDOWN), factor, factor.clip(max=1))
    return np.asarray(np.ceil(footprint * factor[work.shape]).clip(1, WHOLE * WHOLE), np.int64)
