"""A module for each what-if that model/changes.py lists, and the edits that several what-ifs and causes share."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.errors import UsageError

Edit: TypeAlias = Callable[[Graph, Scenario], Graph]
"""An edit touches only the selected work, and the calls among its launches."""


@dataclass(frozen=True)
class WhatIf:
    parse: Callable[[str, Any], Any]
    """Takes the option's name and what the user gave, and gives the value of its field in Changes."""
    edit: Edit
    premises: Callable[[Graph, Changes], list[str]] = lambda *_: []
    """What the prediction takes for granted, in sentences."""
    spell: Callable[[Any], list[str]] = lambda value: [str(value)]
    """The texts that give the value, each after the option's name."""
    objections: Callable[[Graph, Changes], dict[str, str]] = lambda *_: {}
    """Why it does not fit this graph, by topic. A topic that every process raises is a usage error."""


def parse_count(option: str, given: object) -> int:
    if not isinstance(given, Integral) or not 1 <= int(given) <= 2**31:
        raise UsageError(f"{option} takes a count of 1 or more, not {given!r}")
    return int(given)
