"""The kinds of GPU work that pictures and the critical path tell apart."""

import numpy as np

from hipstream_trace.analysis.model.columns import Ints
from hipstream_trace.analysis.model.schema import COMM, COMPUTE, COPY, D2H, H2D

KINDS = {
    "compute": "compute kernels",
    "comm": "communication kernels",
    "h2d": "host-to-device copies",
    "d2h": "device-to-host copies",
    "copy": "other copies",
    "other": "memsets and runtime kernels",
}


def kinds_of(category: Ints, direction: Ints) -> Ints:
    """Each operation's place in KINDS."""
    tests = [category == COMPUTE, category == COMM, direction == H2D, direction == D2H, category == COPY]
    return np.select(tests, range(len(tests)), len(tests))
