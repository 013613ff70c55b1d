"""--without: the named causes are removed, each by its own edit."""

from collections.abc import Iterable

from hipstream_trace.analysis.explain.causes import removal_of
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edits import WhatIf, parse_texts
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import AVOIDABLE, Cause
from hipstream_trace.errors import UsageError, suggestion


def _parse(_: str, given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_avoidable(word.strip()) for text in parse_texts(given) for word in text.split(",")))


def _avoidable(word: str) -> str:
    known = [cause.label for cause in AVOIDABLE]
    if word in known:
        return word
    if word in (cause.label for cause in Cause):
        raise UsageError(f"{word} is not avoidable, so it cannot be removed. These can: {', '.join(known)}.")
    raise UsageError(f"there is no cause '{word}' to remove. {suggestion(word, known, len(known))}")


def _edit(graph: Graph, scenario: Scenario) -> Graph:
    removals = [removal_of(cause) for cause in AVOIDABLE if scenario.changes.removes(cause)]
    for removal in sorted(removals, key=lambda removal: removal.stage):
        graph = removal.edit(graph, scenario)
    return graph


WHAT_IF = WhatIf(_parse, _edit, to_arguments=lambda causes: [",".join(causes)])
