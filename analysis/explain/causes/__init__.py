"""A module for each member of Cause, with its RULE: how the cause is found, removed and worded."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from importlib import import_module
from typing import TYPE_CHECKING

from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edits import Edit
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.join import JobGraph
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.changes import Changes

if TYPE_CHECKING:
    from hipstream_trace.analysis.explain.case import Case
    from hipstream_trace.analysis.explain.scenarios import Scenarios


class Stage(IntEnum):
    """When several causes are removed together, the edits of an earlier stage come first."""

    DURATIONS = auto()
    """The edit shortens operations."""
    BATCHING = auto()
    """It joins operations, and drops their calls."""
    HOST = auto()
    """It frees the host from waits or pauses."""
    STREAMS = auto()
    """It changes dependencies, or moves work to other streams."""


@dataclass(frozen=True)
class Removal:
    stage: Stage
    edit: Edit
    premise: str
    """What a prediction without the cause takes for granted."""
    more_premises: Callable[[Graph, Changes], list[str]] = lambda *_: []
    occurs: Callable[[JobGraph, Changes], bool] | None = None
    """Tells whether there is anything to remove, given the other changes. By default, any instance counts."""
    depends_on_sharing: bool = False
    """True if the edit reads `scenario.sharing`, so that the range must try the other values."""
    edit_job: Callable[[JobGraph, Scenario], JobGraph] | None = None
    """An edit that compares the ranks. It comes before all those of single graphs."""


@dataclass(frozen=True)
class Rule:
    find: Callable[["Scenarios", Gpu], Instances]
    """Gives the times at which the cause made work wait on a GPU, on its critical path or off it."""
    summary: Callable[["Case"], str]
    remedy: Callable[["Case"], str]
    removal: Removal | None = None
    """Every avoidable cause has one."""
    find_sites: Callable[["Scenarios"], tuple[int, Instances] | None] | None = None
    """Gives a subject and its instances, if the places to change are not those at which work waited."""


def rule_of(cause: Cause) -> Rule:
    rule: Rule = import_module(f"{__name__}.{cause.label}").RULE
    return rule


def removal_of(cause: Cause) -> Removal:
    removal = rule_of(cause).removal
    assert removal, f"{cause.label} cannot be removed"
    return removal
