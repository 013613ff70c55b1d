"""Loops that cannot be written in NumPy. Plain Python and numba run one source, in integers, and so agree exactly."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

from numpy.typing import NDArray

COMPILED_FROM = 40_000
"""Nodes. Below that, loading numba takes longer than it saves."""


def can_compile() -> bool:
    return find_spec("numba") is not None


def run(loop: Callable[..., None], nodes: int, arrays: Sequence[NDArray[Any]], *numbers: int) -> None:
    """The loop is given a tuple of the arrays, which it changes in place, and then the numbers."""
    if nodes >= COMPILED_FROM and can_compile():
        _compiled(loop)(tuple(arrays), *numbers)
    else:
        loop(tuple(array.data for array in arrays), *numbers)  # a memoryview gives Python's own integers


@cache
def _compiled(loop: Callable[..., None]) -> Callable[..., None]:
    from numba import njit

    # The loops allocate nothing. With numba's runtime, they would count references to their arrays as they go.
    fast: Callable[..., None] = njit(cache=True, nogil=True, _nrt=False)(loop)
    return fast
