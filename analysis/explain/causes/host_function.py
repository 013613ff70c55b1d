"""A stream waited for a function that ran on the host."""

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_delays
from hipstream_trace.analysis.graph.edits.durations import without_delays
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.units import printable
from hipstream_trace.analysis.prepare.roles import Role


def _summary(case: Case) -> str:
    calls = case.graph.calls
    rows = calls.id[np.flatnonzero(calls.having(Role.ENQUEUES_FUNCTION))[:1]]
    names = [printable(name, 60) for name in case.view.recording.calls["name"].take(rows).to_pylist()]
    return case.told_of_idle_gpu(f"A stream stood still for a function from {''.join(names) or 'the host'}")


RULE = Rule(
    find=lambda scenarios, gpu: of_delays(scenarios.graph_of(gpu), Cause.HOST_FUNCTION, proven=False),
    summary=_summary,
    remedy=lambda case: (
        f"Later work waits until a function from {case.runtime.name}LaunchHostFunc returns. Let it only wake a thread "
        "of your own, or enqueue it on another stream, behind an event."
    ),
    removal=Removal(
        Stage.DURATIONS,
        lambda graph, _: without_delays(graph, Cause.HOST_FUNCTION),
        "No GPU work needs what the host functions do, so they run beside it.",
    ),
)
