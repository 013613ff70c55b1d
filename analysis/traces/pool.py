"""Where the work on each rank runs: here, in processes of this machine, or on a dask cluster."""

import multiprocessing
import os
import signal
import sys
import tempfile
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
        with progress as advance, _cluster(self.scheduler) if self.scheduler else _processes(jobs) as executor:
            with _interrupts_held_back():
                futures = [executor.submit(task, item) for item in items]
            try:
                for future in as_completed(futures):
                    future.result()
                    advance()
            except Exception:
                for future in futures:
                    future.cancel()
                raise
            return [future.result() for future in futures]


@contextmanager
def _processes(jobs: int) -> Iterator[Executor]:
    others = multiprocessing.active_children()
    with (
        tempfile.TemporaryDirectory(prefix="hipstream-") as scratch,
        # Not fork: pyarrow's threads are already running.
        ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker, (scratch,)) as executor,
    ):
        try:
            yield executor
        except BrokenExecutor:
            raise TraceError("a worker process was killed, most likely for memory. Try fewer --jobs.") from None
        except KeyboardInterrupt:
            for worker in set(multiprocessing.active_children()).difference(others):
                worker.kill()
            raise


@contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Workers start in this block. They inherit its deafness to Ctrl-C, and none is left half started."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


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


def _start_worker(scratch: str) -> None:
    tempfile.tempdir = scratch  # the parent removes it, also when it kills the worker

    def watch() -> None:
        """A parent that is killed cannot stop its workers, and each holds a rank in memory."""
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
