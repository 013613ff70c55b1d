"""A collective was transferring, with no compute beside it."""

from hipstream_trace.analysis.explain.case import Case
from hipstream_trace.analysis.explain.causes import Removal, Rule, Stage
from hipstream_trace.analysis.explain.instances import of_collectives
from hipstream_trace.analysis.graph.assumptions import Scenario
from hipstream_trace.analysis.graph.edits.durations import multiplied, transfer_ns, with_transfers
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.collectives import ALL_TO_ALL, ALLGATHER, ALLREDUCE, RECV, REDUCE_SCATTER, SEND
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMPUTE
from hipstream_trace.analysis.ranks.members import kinds_of

_PREFETCH = "Prefetch: start the next layer's collective before this layer's compute."
_PIPELINE = "Post receives early and wait for them late, or use more micro-batches."
_BY_KIND = {
    ALLREDUCE: "Reduce in smaller buckets, so that the first ones run beside the rest of the backward pass.",
    ALLGATHER: _PREFETCH,
    REDUCE_SCATTER: _PREFETCH,
    ALL_TO_ALL: "Split the batch in two, so that one half computes while the other is exchanged.",
    SEND: _PIPELINE,
    RECV: _PIPELINE,
}
_IN_PYTORCH = {
    ALLREDUCE: " In DDP, lower bucket_cap_mb.",
    ALLGATHER: " In FSDP, see forward_prefetch and backward_prefetch, or set_modules_to_forward_prefetch.",
    REDUCE_SCATTER: " In FSDP, see backward_prefetch, or shard into smaller units.",
}


def _hidden(graph: Graph, scenario: Scenario) -> Graph:
    """The trace does not show which compute could run beside a transfer, so what would be hidden is cut out."""
    if not scenario.sharing.comm_can_hide:
        return graph
    collectives = graph.collectives
    recorded_ns = graph.work.length[collectives.op] - collectives.wait_ns
    return with_transfers(graph, multiplied(transfer_ns(graph), 1 - collectives.hideable_ns / recorded_ns.clip(1)))


def _summary(case: Case) -> str:
    known = not len(case.instances) or case.instances.proven[case.instances.worst]
    what = "transferred" if known else "transferred, or waited for other ranks,"
    return case.told_of_collective(f"A collective {what} with no compute beside it")


def _remedy(case: Case) -> str:
    otherwise = "Launch it earlier, and wait only where its result is needed."
    if not len(case.instances):
        return otherwise
    work, op = case.graph.work, case.instances.op[case.instances.worst]
    of_kernels = work.stream[(work.category == COMPUTE) & (work.device == work.device[op])]
    if 2 * (of_kernels == work.stream[op]).sum() > len(of_kernels):
        return (
            "It takes turns with the kernels of its own stream. Launch it asynchronously, and wait only where its "
            "result is needed. If the very next kernel needs it, split the batch in two and let the halves alternate."
        )
    kind = int(kinds_of(Operations(case.view, work.id[[op]]))[0])
    return _BY_KIND.get(kind, otherwise) + case.advice("", in_pytorch=_IN_PYTORCH.get(kind, ""))


RULE = Rule(
    find=lambda scenarios, gpu: of_collectives(
        scenarios.graph_of(gpu), scenarios.graph_of(gpu).collectives.hideable_ns
    ),
    summary=_summary,
    remedy=_remedy,
    removal=Removal(
        Stage.DURATIONS,
        _hidden,
        "Each transfer finds compute that does not need its result, as far as there is compute to go round. The trace "
        "cannot show that, so the gain is at most this, and may be nothing.",
        depends_on_sharing=True,
    ),
)
