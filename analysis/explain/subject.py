"""One process as its replays need it. A worker makes it from the trace, and it holds none of the trace's tables."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec import structs

from hipstream_trace.analysis.graph.build import build
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.infer.tracer_cost import measure_tracer_cost
from hipstream_trace.analysis.graph.tracer_cost import TracerCost
from hipstream_trace.analysis.model.columns import at, distinct_rows
from hipstream_trace.analysis.model.schema import Process
from hipstream_trace.analysis.model.selection import AUTO
from hipstream_trace.analysis.model.tracer_costs import GivenTime
from hipstream_trace.analysis.model.view import View


class Gpu(NamedTuple):
    """One GPU of one subject."""

    subject: int
    device: int


@dataclass(frozen=True)
class Subject:
    process: Process
    graph: Graph
    """As recorded."""
    cost: TracerCost | None
    """None if the tracer's cost is to stay in."""
    devices: list[int]
    """The GPUs that are timed. A process without any is there only because others wait for it."""
    is_changed: bool = True

    @staticmethod
    def of(view: View, known: GivenTime) -> "Subject":
        """The view must have work in it."""
        graph, device = build(view), at(view.column("device"), view.rows)
        cost = None if known.as_traced or view.process.simulated else measure_tracer_cost(view, graph)
        return Subject(view.process, graph, cost, device[distinct_rows(device)].tolist())


def with_steps(view: View, known: GivenTime) -> View:
    """A step's time needs steps. They are inferred if the trace marks none, as when only the GPU was profiled."""
    if known.step_ns is None or len(view.steps) or view.selection.steps is not None:
        return view
    return View(view.recording, structs.replace(view.selection, steps=AUTO), view.waiting)
