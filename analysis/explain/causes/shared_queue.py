"""Another stream held the hardware queue."""

import numpy as np

from hipstream_trace.analysis.explain.case import Case, operation
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_edges
from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.model.causes import Cause


def _summary(case: Case) -> str:
    waiter, after = case.evidence.get("waited"), case.evidence.get("after")
    worst = (
        f", behind {operation(after)} in queue {waiter.queue}"
        if waiter and after and waiter.queue is not None
        else None
    )
    return case.told("Ready work waited behind another stream in one hardware queue", worst)


def _remedy(case: Case) -> str:
    setting = f"{case.runtime.queues_setting} ({case.runtime.default_queues} by default)"
    work, sharded = case.graph.work, case.runtime.queue_advice_for_sharding
    if len(np.unique(work.stream[work.device == case.gpu.device])) <= 2:
        return (
            f"Two streams need not share one. See whether {setting} is set low, or idle streams hold the other queues."
        )
    words = f"Use fewer streams, or raise {setting}. More is not always faster: measure it with sweep."
    return case.advice(words, in_pytorch=f"{words} {sharded * case.view.communicates}".strip())


RULE = Rule(
    find=lambda scenarios, gpu: of_edges(scenarios.graph_of(gpu), Kind.HARDWARE_QUEUE, Cause.SHARED_QUEUE),
    summary=_summary,
    remedy=_remedy,
    removal=Removal(
        Stage.STREAMS,
        lambda graph, _: graph.without_dependencies(Kind.HARDWARE_QUEUE, graph.work.selected, Cause.SHARED_QUEUE),
        "Each stream has a hardware queue of its own.",
    ),
)
