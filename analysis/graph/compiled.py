"""Running the scheduler's loops: compiled and side by side for a large graph, and otherwise in plain Python."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from itertools import count
from logging import getLogger
from typing import Any, TypeVar

import numpy as np

A = TypeVar("A")
B = TypeVar("B")

COMPILED_FROM = 40_000
"""For fewer nodes, loading numba takes longer than it saves."""
SLOW_FROM = 1_000_000
"""For so many nodes, a loop in plain Python takes seconds."""
_slow_runs = count(1)


def is_compiled(nodes: int) -> bool:
    return nodes >= COMPILED_FROM and find_spec("numba") is not None


def run(loop: Callable[..., None], nodes: int, *tables: Any) -> None:
    """The tables are named tuples of arrays, which the loop changes in place."""
    if is_compiled(nodes):
        # numba compiles anew for each layout of an array.
        _compiled(loop)(
            *(_converted(table, lambda array: np.require(array, requirements=("C", "W"))) for table in tables)
        )
        return
    if nodes >= SLOW_FROM:
        hint = "Without numba this takes minutes. For that, run pip install '.[fast]' in the project's folder. "
        number = next(_slow_runs)
        getLogger(__name__).warning("%sPass %d over the graph, of about twenty.", hint * (number == 1), number)
    loop(*(_converted(table, memoryview) for table in tables))  # a memoryview gives Python's own integers


def side_by_side(task: Callable[[A], B], items: Iterable[A], nodes: int) -> list[B]:
    """A compiled loop lets go of the interpreter. Only two run at a time, since each holds a copy of the edges."""
    if not is_compiled(nodes):
        return list(map(task, items))
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(task, items))


def _converted(table: Any, convert: Callable[[Any], object]) -> Any:
    return type(table)(*(convert(value) if isinstance(value, np.ndarray) else value for value in table))


@cache
def _compiled(loop: Callable[..., None]) -> Callable[..., None]:
    from numba import njit

    fast: Callable[..., None] = njit(cache=True, nogil=True)(loop)
    return fast
