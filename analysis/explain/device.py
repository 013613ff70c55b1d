"""The explanation of one GPU: its critical path, and the findings with their evidence."""

import numpy as np

from hipstream_trace.analysis.explain import comm_wording, wording
from hipstream_trace.analysis.explain.contention import contention
from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.model import Model
from hipstream_trace.analysis.explain.results import Evidence, ExplainedDevice, Finding, Limit
from hipstream_trace.analysis.explain.shares import Shares, divide
from hipstream_trace.analysis.explain.sites import find_sites
from hipstream_trace.analysis.graph.causes import HANDOVER_NS, Cause
from hipstream_trace.analysis.graph.changes import Changes
from hipstream_trace.analysis.graph.chunks import has_round_trips
from hipstream_trace.analysis.graph.host_time import in_pytorch
from hipstream_trace.analysis.graph.pieces import PARTS, WORK
from hipstream_trace.analysis.graph.threads import each
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Table
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import COMM
from hipstream_trace.analysis.model.work_kinds import KINDS

SMALLEST_FINDING = 0.02
"""As a share of the span."""


def explain_device(model: Model, device: int, *, trusted: bool) -> tuple[ExplainedDevice, list[Finding]]:
    """Unless the trace is `trusted`, nothing is proven and no gain is given."""
    shares, span, gpu = divide(model, device), model.recorded.span_ns(device), model.view.process.gpu(device)
    running, selected = model.totals[device][WORK:], model.recorded.selected
    busy = selected[selected.group == device]
    large: list[Cause] = [
        cause for cause in Cause if cause != Cause.DISPATCH and shares.parts[cause] > SMALLEST_FINDING * span
    ]
    slowed = contention(Operations.on_gpu(model.view, device))
    findings = each(
        lambda cause: _finding(model, device, cause, shares, large, trusted=trusted), large, len(model.graph.work)
    )
    overview = ExplainedDevice(
        process="",
        device=device,
        name=gpu.name,
        arch=gpu.arch,
        span_ns=span,
        critical_path={
            PARTS[part]: int(shares.parts[part])
            for part in np.argsort(-shares.parts, kind="stable")
            if shares.parts[part]
        },
        limit=Limit(work=list(KINDS)[running.argmax()], ns=int(running.max())),
        contention=slowed,
        busy_ns=int(busy.as_one_group().merged().lengths(1)[0]),
    )
    return overview, findings


def _finding(model: Model, device: int, cause: Cause, shares: Shares, large: list[Cause], *, trusted: bool) -> Finding:
    found, lost, span = model.instances(device, cause), int(shares.parts[cause]), model.recorded.span_ns(device)
    found = found[found.ns > min(found.ns.max(initial=0) // 10, HANDOVER_NS)] if found.ns.any() else found
    sites = find_sites(model.graph, found, lost)
    evidence, gain = _evidence(model, cause, found), shares.gains.get(cause, 0)
    small = SMALLEST_FINDING * span
    graph_gain = streams_gain = 0
    if trusted and cause == Cause.HOST_LATE and 2 * gain < lost:
        graph_gain = span - model.span_ns(Changes(graph=True), device)
    if trusted and cause == Cause.SINGLE_STREAM and has_round_trips(model.graph.work):
        streams_gain = span - model.span_ns(Changes(streams=wording.MORE_STREAMS), device)
    mostly_pauses = 2 * int(model.graph.host_time.pause.ns.sum()) >= lost
    hidden = cause in shares.gains and 2 * gain < lost and (mostly_pauses or cause != Cause.HOST_LATE)
    proven = trusted and len(found) and found.proven[found.ns.argmax()]
    situation = wording.Situation(
        nvidia=model.graph.nvidia,
        pytorch=in_pytorch(model.graph.work),
        has_calls=len(model.graph.host) > 0,
        has_graphs=bool(model.graph.host.named(api_names.GRAPH_LAUNCH).any()),
        graph_gain_ns=graph_gain if graph_gain > small else 0,
        streams_gain_ns=streams_gain if streams_gain > gain + small else 0,
        mostly_pauses=mostly_pauses,
        operator=sites[0].operator if sites else None,
    )
    if (
        len(found)
        and model.graph.work.ops.category[found.op[found.ns.argmax()]] == COMM
        and cause in comm_wording.CAUSES
    ):
        summary, remedy = comm_wording.words(cause, model.graph, found, evidence)
    else:
        summary, remedy = wording.summary(cause, len(found), evidence), wording.remedy(cause, evidence, situation)
    own_gain = gain if cause.avoidable and trusted else None
    return Finding(
        cause=cause.label,
        avoidable=cause.avoidable,
        confidence="proven" if proven else "likely",
        lost_ns=lost,
        share_of_span=lost / span,
        count=len(found),
        device=device,
        summary=summary,
        evidence=evidence,
        remedy=remedy,
        sites=sites,
        gain_ns=own_gain,
        gpu_gain_ns=own_gain,
        pays_with=[other.label for other in large if hidden and other.avoidable and other != cause],
    )


def _evidence(model: Model, cause: Cause, found: Instances) -> list[Evidence]:
    """Of the worst instance."""
    if not len(found):
        return []
    graph, recording, worst = model.graph, model.view.recording, int(found.ns.argmax())
    op, after, call, ops = found.op[worst], found.work_before(graph.work, worst), found.call[worst], graph.work.ops
    rows = [("waited", recording.operations, ops.rows[op])]
    rows += [("after", recording.operations, ops.rows[after])] if after not in (NONE, op) else []
    launch = model.view.column("call_id")[ops.rows[op]]  # `ops.call` would make a freed column again
    rows += [("launch", recording.calls, launch)] if launch != NONE else []
    rows += [("blocked_in", recording.calls, graph.host.row[call])] if call != NONE else []
    if cause == Cause.EVENT_WAIT:
        for calls in (graph.streams.records, graph.streams.waits):
            between = calls.row[(calls.time >= graph.work.launched[after]) & (calls.time <= graph.work.launched[op])]
            rows += [("ordered_by", recording.calls, row) for row in between[-1:]]
    return [_item(role, table, row, model.view.process.first_ns) for role, table, row in rows]


def _item(role: str, table: Table, row: int, origin: int) -> Evidence:
    (found,) = table.slice(row, 1).to_pylist()
    return Evidence(
        role=role,
        kind="call" if "domain" in found else "operation",
        name=found["name"],
        stream=found["stream"],
        queue=found.get("queue"),
        thread=found["thread"],
        start_ns=found["start_ns"],
        end_ns=found["end_ns"],
        at_ns=found["start_ns"] - origin,
    )
