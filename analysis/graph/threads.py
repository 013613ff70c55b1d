"""NumPy and the compiled loops let go of the interpreter, so work on a large graph can use a second core."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from hipstream_trace.analysis.graph.compiled import can_compile

A = TypeVar("A")
B = TypeVar("B")

THREADED_FROM = 50_000
"""Operations. Below that, two threads mostly wait for the interpreter."""


def each(task: Callable[[A], B], items: Iterable[A], operations: int) -> list[B]:
    """No more than two at a time, since each may take a fifth of the graph's memory."""
    if operations < THREADED_FROM or not can_compile():
        return list(map(task, items))
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(task, items))


def both(this: Callable[[], A], that: Callable[[], B], operations: int) -> tuple[A, B]:
    if operations < THREADED_FROM:
        return this(), that()
    with ThreadPoolExecutor(1) as thread:
        first, second = thread.submit(this), that()
        return first.result(), second
