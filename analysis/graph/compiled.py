"""Running the scheduler's loops: compiled for a large graph, and otherwise in plain Python."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from itertools import count
from logging import getLogger
from typing import Any

import numpy as np

from hipstream_trace.analysis.model.columns import give_memory_back

COMPILED_FROM = 40_000
"""For fewer nodes, loading numba takes longer than it saves."""
SLOW_FROM = 1_000_000
"""For so many nodes, a loop in plain Python takes seconds."""
_slow_runs = count(1)


def is_compiled(nodes: int) -> bool:
    return nodes >= COMPILED_FROM and _has_numba()


@cache
def _has_numba() -> bool:
    """One that is installed can still fail to load, as when NumPy is too new for it."""
    try:
        import_module("numba")
    except Exception as error:
        if not (isinstance(error, ModuleNotFoundError) and error.name == "numba"):
            getLogger(__name__).warning("numba cannot be loaded, so the replay runs without it: %s", error)
        return False
    return True


def make_room(nodes: int) -> None:
    """A large graph's loops need most memory, so the heap first gives back what it holds in reserve."""
    if nodes >= SLOW_FROM:
        give_memory_back()


def run(loop: Callable[..., None], nodes: int, *tables: Any) -> None:
    """The tables are named tuples of arrays, which the loop changes in place."""
    if is_compiled(nodes):
        make_room(nodes)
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


def _converted(table: Any, convert: Callable[[Any], object]) -> Any:
    return type(table)(*(convert(value) if isinstance(value, np.ndarray) else value for value in table))


@cache
def _compiled(loop: Callable[..., None]) -> Callable[..., None]:
    from numba import njit

    # The loops allocate nothing, and counting references to their arrays would make them 1.7 times as slow. The option
    # that turns this off is private, which is why pyproject.toml bounds numba's version.
    fast: Callable[..., None] = njit(cache=True, _nrt=False)(loop)
    return fast
