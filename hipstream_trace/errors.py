"""The errors that reach users. Each message says what went wrong and, where there is one, the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class HipstreamError(Exception):
    """The base of every error raised on purpose."""


class UsageError(HipstreamError):
    """An option, parameter or assertion is wrong."""


class TraceError(HipstreamError):
    """A trace cannot be read."""


class RunError(HipstreamError):
    """A workload, program or profiler failed."""


def suggestion(word: str, known: Iterable[str], most: int = 12) -> str:
    """A sentence that offers the closest known word, or else lists the known ones."""
    choices = list(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean '{close[0]}'?"
    more = f" and {len(choices) - most} more" if len(choices) > most else ""
    return f"Choose from: {', '.join(choices[:most])}{more}." if choices else "There are none."
