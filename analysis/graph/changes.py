"""The changes to a program that can be predicted, as users give them."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from math import isfinite
from numbers import Integral, Real

from msgspec import Struct

from hipstream_trace.analysis.graph.causes import AVOIDABLE, Cause
from hipstream_trace.analysis.model.selection import require_regex
from hipstream_trace.analysis.model.units import NUMBER
from hipstream_trace.errors import UsageError, suggestion

_BYTES_PER = {"mb": 10**6, "gb": 10**9, "tb": 10**12, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_LARGEST_SLOWDOWN = 1000


class Speedup(Struct, frozen=True):
    pattern: str
    factor: float


class Changes(Struct, frozen=True):
    without: tuple[str, ...] = ()
    speedups: tuple[Speedup, ...] = ()
    graph: bool = False
    streams: int | None = None
    queues: int | None = None
    link_bytes_per_second: int | None = None

    @property
    def any(self) -> bool:
        """A bandwidth alone changes nothing."""
        return bool(self.without or self.speedups or self.graph or self.streams or self.queues)

    def removes(self, cause: Cause) -> bool:
        return cause.label in self.without

    def words(self) -> list[str]:
        """The options that ask for them."""
        words = ["--without", ",".join(self.without)] if self.without else []
        words += [word for speedup in self.speedups for word in ("--speedup", f"{speedup.pattern}={speedup.factor:g}")]
        words += ["--graph"] * self.graph
        for option, count in (("--streams", self.streams), ("--queues", self.queues)):
            words += [option, str(count)] if count else []
        bandwidth = self.link_bytes_per_second
        return words + (["--link-bandwidth", f"{bandwidth / 1e9:g}GB/s"] if bandwidth else [])


def parse_changes(
    *,
    without: str | Iterable[str] = (),
    speedup: str | Iterable[str] | Mapping[str, float] = (),
    graph: bool = False,
    streams: int | None = None,
    queues: int | None = None,
    link_bandwidth: str | float | None = None,
) -> Changes:
    causes = [without] if isinstance(without, str) else list(without)
    if isinstance(speedup, Mapping):
        speedup = [f"{pattern}={factor}" for pattern, factor in speedup.items()]
    changes = Changes(
        without=tuple(dict.fromkeys(_cause(word.strip()) for words in causes for word in str(words).split(","))),
        speedups=tuple(map(_speedup, [speedup] if isinstance(speedup, str) else speedup)),
        graph=bool(graph),
        streams=_count("--streams", streams),
        queues=_count("--queues", queues),
        link_bytes_per_second=None if link_bandwidth is None else _bandwidth(link_bandwidth),
    )
    if changes.queues and changes.removes(Cause.SHARED_QUEUE):
        raise UsageError("--without shared_queue gives each stream a queue, so it cannot be combined with --queues")
    return changes


def _cause(word: str) -> str:
    known = [cause.label for cause in AVOIDABLE]
    if word in known:
        return word
    if word in (cause.label for cause in Cause):
        raise UsageError(f"{word} is not avoidable, so it cannot be removed. These can: {', '.join(known)}.")
    raise UsageError(f"there is no cause '{word}' to remove. {suggestion(word, known, len(known))}")


def _speedup(words: str) -> Speedup:
    pattern, _, number = words.rpartition("=")
    try:
        factor = float(number.strip().removesuffix("x"))
    except ValueError:
        pattern = ""
    if not pattern:
        raise UsageError(f"--speedup takes REGEX=FACTOR, such as 'gemm=2', not '{words}'")
    if not isfinite(factor) or factor * _LARGEST_SLOWDOWN < 1:
        raise UsageError(
            f"--speedup '{words}' needs a factor of 0.001 or more: 2 is twice as fast, and 0.5 half as fast"
        )
    require_regex("--speedup", pattern)
    return Speedup(pattern, factor)


def _count(option: str, count: int | None) -> int | None:
    if count is not None and (not isinstance(count, Integral) or not 1 <= count <= 2**31):
        raise UsageError(f"{option} takes a count of 1 or more, not {count!r}")
    return None if count is None else int(count)


def _bandwidth(given: str | float) -> int:
    found = re.fullmatch(rf"\s*({NUMBER})\s*([MGT]i?B)/s\s*", str(given))
    rate = Decimal(found[1]) * _BYTES_PER[found[2].lower()] if found else given if isinstance(given, Real) else 0
    if not 10**6 <= float(rate) < 10**15:
        raise UsageError(f"--link-bandwidth takes bytes per second with a unit, such as 55GB/s, not '{given}'")
    return int(rate)
