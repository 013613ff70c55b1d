"""What a workload says about its own run."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.errors import RunError
from hipstream_trace.workloads.device import Device


@dataclass(frozen=True)
class Timing:
    """A time that the program measured itself, and the range that covers the same work in the trace."""

    label: str
    ns: int
    range: str


@dataclass(frozen=True)
class Outcome:
    validation: Literal["passed", "not run", "nothing to check"]
    timings: list[Timing]
    notes: list[str] = field(default_factory=list)
    headline: str | None = None
    """What the program set out to show, with its own figures."""


@dataclass(frozen=True)
class Issued:
    """What a workload launches, by its parameters. A trace must hold just that."""

    kernels: int
    copies: int


def validation_on(device: Device) -> Literal["passed", "not run"]:
    """The verdict of a workload that reached its end: a wrong result raises on the way."""
    return "passed" if device.info.executes else "not run"


def require_equal(what: str, found: NDArray[Any], expected: NDArray[Any]) -> None:
    wrong = np.flatnonzero(found != expected)
    if wrong.size:
        first = wrong[0]
        raise RunError(
            f"validation failed: {wrong.size:,} of {found.size:,} values of {what} are wrong; "
            f"element {first} is {found[first]}, not {expected[first]}"
        )
