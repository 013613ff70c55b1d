"""--speedup: the kernels that match, by name, category or operator, run faster."""

import re
from collections.abc import Iterable, Mapping
from math import isfinite

import numpy as np

from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edits import WhatIf, parse_texts
from hipstream_trace.analysis.graph.edits.durations import scaled
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.changes import Changes, Speedup
from hipstream_trace.analysis.model.columns import NONE, Mask
from hipstream_trace.analysis.model.kernel_names import short_names
from hipstream_trace.analysis.model.schema import COMM
from hipstream_trace.analysis.model.selection import require_regex
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.errors import UsageError

_LARGEST_SLOWDOWN = 1000
_MOST_EFFORT = 2**62
_NAMES_OFFERED = 5


def _parse(option: str, given: str | Iterable[str] | Mapping[str, float]) -> tuple[Speedup, ...]:
    if isinstance(given, Mapping):
        given = [f"{pattern}={factor}" for pattern, factor in given.items()]
    return tuple(_parse_one(option, words) for words in parse_texts(given))


def _parse_one(option: str, words: str) -> Speedup:
    pattern, _, number = words.rpartition("=")
    try:
        factor = float(number.strip().removesuffix("x"))
    except ValueError:
        pattern = ""
    if not pattern:
        raise UsageError(f"{option} takes REGEX=FACTOR, such as 'gemm=2', not '{words}'")
    if not isfinite(factor) or factor * _LARGEST_SLOWDOWN < 1:
        raise UsageError(
            f"{option} '{words}' needs a factor of 0.001 or more: 2 is twice as fast, and 0.5 half as fast"
        )
    if not pattern.startswith(("category:", "operator:")):
        require_regex(option, pattern)
    return Speedup(pattern, factor)


def _matching(work: Work, pattern: str) -> Mask:
    what, colon, wanted = pattern.partition(":")
    if colon and what in work.labels:
        codes, words = work.labels[what]
        named = np.array([*(word == wanted for word in words), False])[codes]
    else:
        named = np.array([bool(re.search(pattern, name)) for name in work.names])[work.name]
    return np.asarray(named & (work.category <= COMM) & work.selected)


def _longest(work: Work, pattern: str) -> str:
    what = pattern.partition(":")[0] if ":" in pattern else ""
    codes, words = work.labels.get(what, (work.name, work.names))
    time = np.bincount(codes + 1, work.length * (work.selected & (work.category <= COMM)))[1:]
    names = [words[code] for code in np.argsort(-time, kind="stable")[:_NAMES_OFFERED] if time[code]]
    return ", ".join(map(printable, names) if what in work.labels else short_names(names)) or "none"


def _edit(graph: Graph, scenario: Scenario) -> Graph:
    for speedup in scenario.changes.speedups:
        in_turns = (graph.resources.tenant != NONE) & (graph.work.category != COMM) & (speedup.factor > 1)
        factor = np.where(in_turns, speedup.factor**-scenario.pace.fewer_turns, 1 / speedup.factor)
        may_change = (graph.work.category == COMM) | (not scenario.only_collectives)
        graph = scaled(graph, _matching(graph.work, speedup.pattern) & may_change, factor)
        if graph.resources.effort.sum(dtype=np.float64) > _MOST_EFFORT:
            raise UsageError("--speedup slows the kernels down to over a month, which cannot be replayed")
    return graph


def _objections(graph: Graph, changes: Changes) -> dict[str, str]:
    work = graph.work
    return {
        pattern: f"--speedup '{printable(pattern)}' matches no kernel. The longest are: {_longest(work, pattern)}."
        for pattern in (speedup.pattern for speedup in changes.speedups)
        if not _matching(work, pattern).any()
    }


WHAT_IF = WhatIf(
    _parse,
    _edit,
    to_arguments=lambda speedups: [f"{speedup.pattern}={speedup.factor:g}" for speedup in speedups],
    objections=_objections,
)
