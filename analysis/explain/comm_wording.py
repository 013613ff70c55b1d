"""Findings about collectives, with remedies that fit their kind and the straggler's own cause."""

import numpy as np

from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.results import Evidence
from hipstream_trace.analysis.graph.build import Graph
from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.graph.host_time import in_pytorch
from hipstream_trace.analysis.model.collectives import ALL_TO_ALL, ALLGATHER, ALLREDUCE, RECV, REDUCE_SCATTER, SEND
from hipstream_trace.analysis.model.schema import COMPUTE
from hipstream_trace.analysis.model.units import counted, duration, moment, short_name
from hipstream_trace.analysis.ranks.members import kinds_of

CAUSES = (Cause.STRAGGLER, Cause.EXPOSED_COMM, Cause.SMALL_TRANSFERS)
_OF_STRAGGLERS = {
    "host_late": "Look at the host of {name}: its data loader, its logging and checkpoints, and what shares its cores.",
    "compute": "Balance the work, such as sequence lengths, experts or stages. If it is balanced, the GPU of {name} "
    "is slow: check its clocks and temperature.",
    "blocking_copy": "Copies take longer on {name}: pin its buffers, and check its PCIe link and NUMA node.",
    "implicit_sync": "Frees and allocations stall {name}, as when it is short of memory.",
    "warm_up": "On {name}, code was loaded or a library started. Warm every rank up before tracing.",
    "profiler_overhead": "The profiler itself stalled {name}. Record again, with less.",
    "unknown": "The trace does not show what delays {name}. Check what shares the GPU, and record any missing calls.",
}
_PREFETCH = "Prefetch: start the next layer's collective before this layer's compute."
_PIPELINE = "Post receives early and wait for them late, or use more micro-batches."
_OF_KINDS = {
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


def words(cause: Cause, graph: Graph, found: Instances, evidence: list[Evidence]) -> tuple[str, str]:
    """The summary and the remedy."""
    worst, waiting, waiter = int(found.ns.argmax()), graph.work.ops.view.waiting, evidence[0]
    times = "once:" if len(found) == 1 else f"{counted(len(found), 'time')}. The worst:"
    where = f"{times} {short_name(waiter.name)}, at {moment(waiter.at_ns)}, for {duration(int(found.ns[worst]))}."
    if cause == Cause.STRAGGLER and waiting and (culprit := waiting.culprit):
        remedy = _OF_STRAGGLERS[culprit.cause].format(name=culprit.name)
        return f"Collectives waited for {culprit.name}, or for a rank that it held up, {where}", remedy
    if cause == Cause.SMALL_TRANSFERS:
        how = "raise DDP's bucket_cap_mb, or flatten the tensors" if in_pytorch(graph.work) else "pack their buffers"
        return f"A collective so small that its fixed cost dominates followed another, {where}", f"Batch them: {how}."
    what = "transferred" if found.proven[worst] else "transferred, or waited for other ranks,"
    return f"A collective {what} with no compute beside it, {where}", _hiding(graph, int(found.op[worst]))


def _hiding(graph: Graph, op: int) -> str:
    work = graph.work
    if (work.ops.category[work.lane == work.lane[op]] == COMPUTE).mean() > 0.5:
        return (
            "It takes turns with the kernels of its own stream. Launch it asynchronously, and wait only where its "
            "result is needed. If the very next kernel needs it, split the batch in two and let the halves alternate."
        )
    kind = int(kinds_of(work.ops[np.array([op])])[0])
    remedy = _OF_KINDS.get(kind, "Launch it earlier, and wait only where its result is needed.")
    return remedy + _IN_PYTORCH.get(kind, "") * in_pytorch(work)
