"""Using the list of what-ifs: parsing them as users give them, spelling them, and applying them to a graph."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from hipstream_trace.analysis.explain.causes import removal_of
from hipstream_trace.analysis.graph.assumptions import Pace, Scenario
from hipstream_trace.analysis.graph.edits import WhatIf
from hipstream_trace.analysis.graph.edits.pace import paced
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.join import JobGraph
from hipstream_trace.analysis.model.causes import AVOIDABLE, Cause
from hipstream_trace.analysis.model.changes import WHAT_IFS, Changes


def _what_if(field: str) -> WhatIf:
    found: WhatIf = import_module(f"hipstream_trace.analysis.{WHAT_IFS[field].module}").WHAT_IF
    return found


def asked_in(changes: Changes) -> dict[str, WhatIf]:
    """Returns the what-ifs that the changes use, by their fields."""
    return {field: _what_if(field) for field in WHAT_IFS if getattr(changes, field)}


def parse_changes(given: Mapping[str, Any]) -> Changes:
    """The keys are the options' names as Python spells them."""
    fields = {asked.keyword: field for field, asked in WHAT_IFS.items()}
    if unknown := given.keys() - fields.keys():
        raise TypeError(f"predict() got an unexpected keyword argument '{min(unknown)}'")
    values = {fields[keyword]: value for keyword, value in given.items() if value is not None}
    return Changes(**{field: _what_if(field).parse(WHAT_IFS[field].option, value) for field, value in values.items()})


def arguments(changes: Changes) -> list[str]:
    """The options of `predict` that ask for the changes."""
    words = []
    for field, what_if in asked_in(changes).items():
        option, value = WHAT_IFS[field].option, getattr(changes, field)
        words += (
            [option] if value is True else [word for text in what_if.to_arguments(value) for word in (option, text)]
        )
    return words


def edited(graph: Graph, scenario: Scenario) -> Graph:
    for what_if in asked_in(scenario.changes).values():
        graph = what_if.edit(graph, scenario)
    return graph if scenario.pace == Pace() else paced(graph, scenario.pace)


def edited_job(job: JobGraph, scenario: Scenario, changed: Sequence[bool]) -> JobGraph:
    """`changed` says for each graph whether the changes apply to it. Those to collectives apply to all."""
    for cause in filter(scenario.changes.removes, AVOIDABLE):
        job = edit(job, scenario) if (edit := removal_of(cause).edit_job) else job
    job, changes = job if scenario.pace.unread_ranks_change else job.with_unread_ranks_unchanged(), scenario.changes
    shared = Changes(
        comm_bytes_per_second=changes.comm_bytes_per_second,
        speedups=changes.speedups,
        without=(Cause.EXPOSED_COMM.label,) * changes.removes(Cause.EXPOSED_COMM),
    )
    rest = scenario._replace(changes=shared, only_collectives=True)
    return job.with_graphs(
        [edited(graph, scenario if own else rest) for graph, own in zip(job.graphs, changed, strict=True)]
    )
