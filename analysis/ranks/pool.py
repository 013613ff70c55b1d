"""Where the work on each rank runs: here, in processes of this machine, or on a dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from hipstream_trace.errors import TraceError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_BAR_BYTES = 1 << 20
WORTH_A_PROCESS_BYTES = 64 << 20
MOST_JOBS_BY_DEFAULT = 4  # each holds a rank in memory


def _no_progress(what: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


@dataclass(frozen=True)
class Pool:
    jobs: int | None = 1
    """None chooses by the size of the work."""
    scheduler: str | None = None
    progress: Callable[[str, int], AbstractContextManager[Callable[[], None]]] = _no_progress
    """Given what is done and how many times, it gives the function to call after each."""

    def map(self, task: Callable[[Item], Result], items: Sequence[Item], size: int) -> list[Result]:
        """The results, in the order of the items."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        jobs = min(self.jobs or min(cores, MOST_JOBS_BY_DEFAULT, size // WORTH_A_PROCESS_BYTES), len(items))
        progress = (self.progress if size >= WORTH_A_BAR_BYTES else _no_progress)("Reading", len(items))
        if jobs <= 1 and not self.scheduler:
            results = []
            with progress as advance:
                for item in items:
                    results.append(task(item))
                    advance()
            return results
        with progress as advance, self._executor(jobs) as executor:
            futures = [executor.submit(task, item) for item in items]
            try:
                for future in as_completed(futures):
                    future.result()
                    advance()
            finally:
                for future in futures:
                    future.cancel()
            return [future.result() for future in futures]

    @contextmanager
    def _executor(self, jobs: int) -> Iterator[Executor]:
        if self.scheduler:
            with _cluster(self.scheduler) as executor:
                yield executor
            return
        try:
            # Not fork: pyarrow's threads are already running.
            with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _end_with_parent) as executor:
                yield executor
        except BrokenExecutor:
            raise TraceError("a worker process was killed, most likely for memory. Try fewer --jobs.") from None


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("--scheduler needs the dask extra: pip install '.[dask]' in the project's folder") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"no dask scheduler answers at {address} ({error})") from None
    try:
        with client:
            yield client.get_executor(pure=False)
    except KilledWorker:
        raise TraceError("one rank killed every worker that tried it. Give the workers more memory.") from None


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, and each holds a rank in memory."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
