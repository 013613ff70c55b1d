"""ROCTx ranges that rocprofv3 sees."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager


class Roctx:
    """hip-python's own binding opens the legacy libroctx64, whose ranges rocprofv3 never gets."""

    def __init__(self) -> None:
        self._library: ctypes.CDLL | None = ctypes.CDLL(None)  # rocprofv3 preloads the library from ROCm 6.3 on
        if not hasattr(self._library, "roctxRangePushA"):
            try:
                self._library = ctypes.CDLL("librocprofiler-sdk-roctx.so")
            except OSError:
                self._library = None  # no profiler is installed, so nothing listens

    @contextmanager
    def range(self, name: str) -> Iterator[None]:
        if self._library:
            self._library.roctxRangePushA(name.encode())
        try:
            yield
        finally:
            if self._library:
                self._library.roctxRangePop()
