"""Another rank came late to a collective."""

import numpy as np

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import Instances, of_collectives
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.graph.edits.peers import Cut, find_cuts, like_their_peers
from hipstream_trace.analysis.graph.join import JobGraph
from hipstream_trace.analysis.model.columns import NONE
from hipstream_trace.analysis.model.units import counted

_BY_ITS_CAUSE = {
    "host_late": "Look at the host of {name}: its data loader, its logging and checkpoints, and what shares its cores.",
    "compute": "Balance the work, such as sequence lengths, experts or stages. If it is balanced, the GPU of {name} "
    "is slow: check its clocks and temperature.",
    "blocking_copy": "Copies take longer on {name}: pin its buffers, and check its PCIe link and NUMA node.",
    "implicit_sync": "Frees and allocations stall {name}, as when it is short of memory.",
    "warm_up": "On {name}, code was loaded or a library started. Warm every rank up before tracing.",
    "profiler_overhead": "The profiler itself stalled {name}. Record again, with less.",
    "unknown": "The trace does not show what delays {name}. Check what shares the GPU, and record any missing calls.",
}


def _waits(scenarios: Scenarios, gpu: Gpu) -> Instances:
    graph = scenarios.graph_of(gpu)
    calls = graph.joints.leaves - graph.nodes.first_call
    if len(calls) and calls[0] >= 0:  # the hosts met
        op, ns = graph.calls.last_op[calls], graph.joints.barriers.held_ns
        return Instances.behind(op, np.full(len(op), NONE), ns, proven=False)[ns > 0]
    return of_collectives(graph, graph.collectives.wait_ns)


def _lateness(job: JobGraph, cut: Cut) -> Instances:
    graph, count = job.graphs[cut.graph], len(job.graphs[cut.graph].calls)
    on_gpu = np.asarray(graph.work.length * cut.work + graph.delay_ns * cut.delay, np.int64)
    ops, stretches = np.flatnonzero(on_gpu), np.flatnonzero(cut.host_ns)
    call = stretches % max(count, 1)
    following = graph.calls.of_next_op(np.append(graph.work.index, len(graph.work) - 1))[call]
    op, blocked = (
        np.append(ops, following),
        np.append(0 * ops + NONE, np.where(stretches // max(count, 1) == 1, call, NONE)),
    )
    return Instances(op, blocked, 0 * op + NONE, np.append(on_gpu[ops], cut.host_ns[stretches]), op == NONE)


def _latest(scenarios: Scenarios) -> tuple[int, Instances] | None:
    """The program's places to change are in the rank that loses most, and not in those that wait."""
    found = [(cut.graph, _lateness(scenarios.untraced, cut)) for cut in find_cuts(scenarios.untraced)]
    return max(found, key=lambda pair: int(pair[1].ns.sum()), default=None)


def _late_names(case: Case) -> str:
    late = case.scenarios.job.straggler or case.scenarios.job.unequal_stage
    peers = [peer for number, peer in case.scenarios.untraced.members if peer.late_by]
    worst = next((peer for peer in peers if late and peer.name not in late.also_late), None)
    return "" if worst is None else worst.name + f" and {counted(len(peers) - 1, 'other')}" * (len(peers) > 1)


def _summary(case: Case) -> str:
    who = "Collectives" if len(case.graph.collectives.op) else "In calls that were not traced, the ranks seem to have"
    if not (names := _late_names(case)):
        late = {cut.graph for cut in find_cuts(case.scenarios.untraced)}
        whom = (
            f"whichever rank was late, {len(late):,} of them in all"
            if len(late) > 1
            else "a rank that was late at times"
        )
    elif case.scenarios.job.unequal_stage:
        whom = f"an unequal stage of the pipeline, that of {names}"
    else:
        whom = f"{names}, or for a rank that it held up"
    return case.told_of_collective(f"{who} waited for {whom}")


def _remedy(case: Case) -> str:
    job = case.scenarios.job
    if job.unequal_stage:
        return "Move work from that stage to the others. They then take longer, so the gain is at most this."
    if job.straggler and (names := _late_names(case)):
        return _BY_ITS_CAUSE[job.straggler.cause].format(name=names)
    untraced = case.scenarios.untraced
    cuts = find_cuts(untraced)
    if 2 * sum(int(cut.host_ns.sum()) for cut in cuts) > sum(int(_lateness(untraced, cut).ns.sum()) for cut in cuts):
        return (
            "All wait whenever any host pauses. Take the pauses out of the loop, or have them fall in the same step: "
            "look at the data loaders and at Python's garbage collector."
        )
    return "Give every rank the same work in each step: balance the sequence lengths, or the experts' tokens."


RULE = Rule(
    find=_waits,
    summary=_summary,
    remedy=_remedy,
    removal=Removal(
        Stage.DURATIONS,
        lambda graph, _: graph,
        "A late rank needs no more time than its peers.",
        occurs=lambda job, _: bool(find_cuts(job)),
        edit_job=lambda job, scenario: like_their_peers(job, scenario.pace),
    ),
    find_sites=_latest,
)
