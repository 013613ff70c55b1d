"""How long each kernel would take at its GPU's peak rates."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.categories import MATRIX_CATEGORIES, of_operator
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Shares, at, labels, matches, totals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.peaks import GivenPeaks, Peaks, peaks_of
from hipstream_trace.analysis.model.schema import COMPUTE, Gpu

BOUNDS = ("compute", "memory", "latency")


@dataclass(frozen=True)
class Roofline:
    """The arrays have a value for each operation, which means nothing unless it is `known`."""

    known: Mask
    above_peak: Mask
    """These are not `known`, since something other than the formula's work must have happened."""
    at_peak_ns: Shares
    reachable_ns: Ints
    """What a well-tuned kernel would take. It is at most the recorded time."""
    bound: Ints
    gpus: dict[Gpu, Peaks | None]
    matrix_types: Counter[str]


def roofline(work: Operations, given: GivenPeaks) -> Roofline:
    operations, count = work.view.recording.operations, len(work)
    flops, moved, duration = work.column("flops"), work.column("least_bytes"), recorded_ns(work)
    dtype, dtypes = labels(operations["dtype"])
    on_matrix_cores = matches(operations["operator"], lambda name: of_operator(name) in MATRIX_CATEGORIES)[work.rows]
    multiplies = matches(operations["operator"], lambda name: of_operator(name) == "gemm")[work.rows]
    at_peak, reachable, bound, gpus = np.full(count, np.nan), duration.copy(), np.full(count, NONE), {}
    for device in np.unique(work.device).tolist():
        gpu = work.view.process.gpu(device)
        gpus[gpu] = peaks = peaks_of(gpu, given)
        if not peaks or not len(rows := np.flatnonzero((work.device == device) & (flops != NONE))):
            continue
        peak = np.array([peaks.flops.get(name, np.nan) for name in dtypes])[at(dtype, work.rows[rows])]
        moving = 1e9 * moved[rows] / (peaks.bytes_per_second or np.nan)
        # The rest do a few operations for each byte, so their arithmetic is never the limit.
        computing = np.where(on_matrix_cores[rows], 1e9 * flops[rows] / peak, moving * 0)
        at_peak[rows] = np.where(np.isnan(computing), np.nan, np.fmax(computing, moving))
        reach, latency = peaks.reach, least_kernel_ns(work, device)
        tuned = np.fmax(
            computing / np.where(multiplies[rows], reach.products, reach.attention), moving / reach.bandwidth
        )
        reachable[rows] = np.where(np.isnan(at_peak[rows]), duration[rows], np.fmin(tuned + latency, duration[rows]))
        bound[rows] = np.select(
            [(at_peak[rows] < latency) & (duration[rows] < 2 * latency), at_peak[rows] == computing], [2, 0], 1
        )
    times = totals(at(dtype, work.rows) + 1, duration * on_matrix_cores, len(dtypes) + 1)[1:].tolist()
    return Roofline(
        at_peak <= duration,
        at_peak > duration,
        at_peak,
        reachable,
        bound,
        gpus,
        +Counter(dict(zip(dtypes, times, strict=True))),
    )


def recorded_ns(work: Operations) -> Ints:
    """A selection's window may cut a kernel's time, but not its shapes."""
    return work.column("end_ns") - work.column("start_ns")


def least_kernel_ns(work: Operations, device: int) -> int:
    """What a kernel takes that does next to nothing, going by the GPU's shortest ones."""
    view = work.view
    lengths = (view.column("end_ns") - view.column("start_ns"))[
        (view.column("device") == device) & (view.categories == COMPUTE)
    ]
    return min(int(np.quantile(lengths, 0.05)), thresholds.EMPTY_KERNEL_NS) if len(lengths) else 0
