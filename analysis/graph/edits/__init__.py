"""A module for each what-if that model/changes.py lists, and the edits that several what-ifs and causes share."""

from collections.abc import Callable, Iterable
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
    """All that the product needs to know of one kind of change."""

    parse: Callable[[str, Any], Any]
    """Takes the option's name and what the user gave. Returns the value for its field in Changes, or raises."""
    edit: Edit
    premises: Callable[[Graph, Changes], list[str]] = lambda *_: []
    """Returns the sentences that the prediction lists as its assumptions."""
    to_arguments: Callable[[Any], list[str]] = lambda value: [f"{value:g}" if isinstance(value, float) else str(value)]
    """Turns the value back into arguments for the command line, each of which follows the option's name."""
    objections: Callable[[Graph, Changes], dict[str, str]] = lambda *_: {}
    """Returns a message for each reason why the change cannot apply, such as that nothing matches. It is a usage error
    if every process of a job returns the same key."""


def parse_count(option: str, given: object) -> int:
    if not isinstance(given, Integral) or isinstance(given, bool) or not 1 <= int(given) <= 2**31:
        raise UsageError(f"{option} takes a count of 1 or more, not {given!r}")
    return int(given)


def parse_flag(option: str, given: object) -> bool:
    if given not in (True, False):
        raise UsageError(f"{option} is True or False, not {given!r}")
    return bool(given)


def parse_texts(given: object) -> list[str]:
    """Takes one value or several."""
    return list(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))
