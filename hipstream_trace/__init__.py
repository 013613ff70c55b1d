"""Did my HIP streams really overlap, and if not, why? Start at `load`."""

from importlib import import_module
from typing import TYPE_CHECKING

from hipstream_trace.errors import HipstreamError, RunError, TraceError, UsageError

if TYPE_CHECKING:
    from hipstream_trace.analysis.api import CheckResult, Trace, load

__version__ = "0.3.0"
__all__ = ["CheckResult", "HipstreamError", "RunError", "Trace", "TraceError", "UsageError", "load"]


def __getattr__(name: str) -> object:
    # This module also loads inside the traced process, where pyarrow's threads would disturb the measurement.
    if name in __all__:
        return getattr(import_module("hipstream_trace.analysis.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
