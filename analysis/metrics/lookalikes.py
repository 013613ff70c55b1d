"""Kernels that count as compute, though their names and their weight suggest communication."""

from collections.abc import Iterable

import numpy as np

from hipstream_trace.analysis.model.collectives import looks_like_comm
from hipstream_trace.analysis.model.kernel_names import short_name
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM, COMPUTE
from hipstream_trace.analysis.model.warnings import FAULTS
from hipstream_trace.analysis.results import TraceWarning

_HEAVY = 0.02
"""As a share of all kernels' time."""


def lookalikes(work: Operations) -> list[str]:
    codes, names = work.names()
    suspects = [code for code, name in enumerate(names) if looks_like_comm(name)]
    if not suspects:
        return []
    length = work.end - work.start
    time = np.bincount(codes, length * (work.category == COMPUTE), len(names))
    heavy = time[suspects].sum() > _HEAVY * length[work.category <= COMM].sum()
    return [names[code] for code in sorted(suspects, key=lambda code: -time[code]) if heavy and time[code]]


def lookalike_warnings(kernels: Iterable[str]) -> list[TraceWarning]:
    if not (names := list(dict.fromkeys(kernels))):
        return []
    pattern = "|".join(dict.fromkeys(filter(None, map(looks_like_comm, names))))
    which = f"{short_name(names[0])}{' and others' if names[1:] else ''}. If they are, add --comm '{pattern}'."
    return [TraceWarning.of(FAULTS["kernels_look_like_comm"], len(names), which)]
