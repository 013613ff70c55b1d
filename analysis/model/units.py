"""Times, shares and sizes as people read and type them."""

import os
import re
from decimal import Decimal
from numbers import Integral
from pathlib import Path

from hipstream_trace.errors import UsageError

NS_PER = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
NUMBER = r"(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?"


def parse_time(words: str) -> int:
    found = re.fullmatch(rf"\s*({NUMBER})\s*(\w*)\s*", words)
    if not found or not (found[2].lower() in NS_PER or (not found[2] and Decimal(found[1]) == 0)):
        raise UsageError(f"'{words}' is not a time. Give a number and a unit (ns, us, ms or s), such as 1.5ms.")
    ns = round(Decimal(found[1]) * NS_PER.get(found[2].lower(), 1))
    if ns >= 2**62:
        raise UsageError(f"'{words}' is longer than any trace")
    return ns


def given_time(time: str | int) -> int:
    """As Python's keywords take it: text such as "1.5ms", or nanoseconds."""
    return parse_time(f"{time}ns" if isinstance(time, Integral) else str(time))


def duration(ns: float | None) -> str:
    """Three significant digits."""
    if ns is None:
        return "n/a"
    for unit in ("s", "ms", "µs"):
        if abs(scaled := ns / NS_PER[unit]) >= 0.9995:
            return f"{scaled:,.{0 if abs(scaled) >= 99.95 else 1 if abs(scaled) >= 9.995 else 2}f} {unit}"
    return f"{ns:.0f} ns"


def size(count: float | None) -> str:
    """Of bytes, to three significant digits."""
    if count is None:
        return "n/a"
    for power, unit in ((4, "TB"), (3, "GB"), (2, "MB"), (1, "kB")):
        if (scaled := count / 1000**power) >= 0.9995:
            return f"{scaled:,.{0 if scaled >= 99.95 else 1 if scaled >= 9.995 else 2}f} {unit}"
    return f"{count:.0f} B"


def rate(bytes_per_second: float | None) -> str:
    return "n/a" if bytes_per_second is None else f"{size(bytes_per_second)}/s"


def moment(ns: int) -> str:
    """A place in the timeline, to the microsecond, as --from and --to take it."""
    return f"{ns / 1e6:.3f}ms"


def percent(share: float | None) -> str:
    """Never rounds a part to nothing or to the whole."""
    if share is None:
        return "n/a"
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def shown(value: float | None, unit: str) -> str:
    """A metric's value, by its unit."""
    if value is None:
        return "n/a"
    if unit == "ns":
        return duration(value)
    if unit == "ratio":
        return percent(value)
    return f"{value:,.0f}" if unit == "count" and value == int(value) else f"{value:.2f}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def printable(words: str, most: int = 200) -> str:
    """Text from a trace, on one line, with nothing that a terminal or XML would act on."""
    if len(words) > most:
        words = words[: most - 1] + "…"
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in words)


def process_name(label: str, rank: int | None) -> str:
    return f"process {printable(label, 60)}" if rank is None else f"rank {rank}"


def path_text(path: str | Path) -> str:
    """A name that is not UTF-8 must still fit in JSON and Parquet."""
    return os.fsencode(path).decode(errors="backslashreplace")
