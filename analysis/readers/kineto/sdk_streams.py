"""The streams of copies under Kineto's rocprofiler-sdk back end (RocmStreamQueue.h, backfillAsyncStreams).

A copy on stream 0 has no known stream. A download's number counts among the streams of a CPU, and not of its GPU.
"""

import numpy as np

from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, lookup, pick, split
from hipstream_trace.analysis.prepare.order import SKEW_NS
from hipstream_trace.analysis.readers.kineto.events import KERNEL
from hipstream_trace.analysis.readers.rocprof import Part


def true_places(operations: Part, calls: Part, call: Ints, misfiled: Mask) -> Part:
    """Each operation's stream and GPU. A copy takes those of the kernels with its call's pointer, or else of the
    kernels that it takes turns with."""
    stream, device, handle = operations["stream"], operations["device"], pick(calls["stream_handle"], call)
    kernels = np.flatnonzero((operations["kind"] == KERNEL) & (stream > 0))
    gpus = np.unique(device[kernels])
    of_a_cpu = misfiled & (stream > 0) & (device != (gpus[0] if len(gpus) == 1 else NONE))
    telling = np.flatnonzero((stream > 0) & ~of_a_cpu & (handle > 0))
    like = np.where((stream == 0) | of_a_cpu, pick(telling, lookup(handle[telling], handle)), NONE)
    found, gpu = np.where(like == NONE, stream, stream[like]), np.where(misfiled, NONE, device)
    gpu[misfiled] = pick(gpu, like)[misfiled]
    # Only the versions that give queues leave nothing but the null stream's copies on stream 0.
    on_null = (stream == 0) & (operations["kind"] != KERNEL) & (operations["queue"] != NONE).any()
    on_null &= ~misfiled | (len(gpus) == 1)  # all GPUs' downloads would be taken for one stream's
    rows = np.flatnonzero((of_a_cpu | on_null) & (like == NONE))
    lanes = split(kernels, groups(device[kernels], stream[kernels])[0]) if len(kernels) else []
    launched = pick(calls["end_ns"], call)
    for own in split(rows, groups(device[rows], stream[rows])[0]) if len(rows) else []:
        near = [lane for lane in lanes if misfiled[own[0]] or device[lane[0]] == device[own[0]]]
        fits = [(_turns(operations, launched, own, lane), len(lane), int(lane[0])) for lane in near]
        turns, _, kernel = max(fits, default=(NONE, 0, 0))
        if turns != NONE:
            found[own], gpu[own] = stream[kernel], device[kernel] if turns or not misfiled[own[0]] else NONE
        elif of_a_cpu[own[0]]:
            found[own] = found.max() + 1
    return {"stream": found, "device": gpu}


def _turns(operations: Part, launched: Ints, copies: Ints, kernels: Ints) -> int:
    """How often one of them had to wait, and then started as the other ended. It is NONE if they ever broke the order
    of their launches, as no stream does."""
    rows = np.append(copies, kernels)
    rows = rows[launched[rows] != NONE]
    rows = rows[np.argsort(launched[rows], kind="stable")]
    changes = np.flatnonzero(np.diff(np.isin(rows, copies)))
    before, after = rows[changes], rows[changes + 1]
    gap_ns = operations["start_ns"][after] - operations["end_ns"][before]
    if (gap_ns < -SKEW_NS).any():
        return NONE
    return int(((gap_ns <= thresholds.HANDOVER_NS) & (launched[after] < operations["end_ns"][before])).sum())
