"""The kinds of GPU work that pictures and the critical path tell apart."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.columns import Ints
from hipstream_trace.analysis.schema import COMM, COMPUTE, COPY, D2H, H2D


@dataclass(frozen=True)
class Kind:
    name: str
    description: str
    colour: str
    letter: str
    """For a log without colour."""


# Okabe and Ito's palette, which colour-blind readers can tell apart.
KINDS = (
    Kind("compute", "compute kernels", "#0072B2", "#"),
    Kind("comm", "communication kernels", "#CC79A7", "="),
    Kind("h2d", "host-to-device copies", "#E69F00", ">"),
    Kind("d2h", "device-to-host copies", "#009E73", "<"),
    Kind("copy", "other copies", "#D55E00", "~"),
    Kind("other", "memsets and runtime kernels", "#888888", "+"),
)


def kinds_of(category: Ints, direction: Ints) -> Ints:
    tests = [category == COMPUTE, category == COMM, direction == H2D, direction == D2H, category == COPY]
    return np.select(tests, range(len(tests)), len(tests))
