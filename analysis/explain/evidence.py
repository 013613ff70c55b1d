"""The records behind a finding's worst instance."""

import numpy as np

from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.results import Evidence, Wait
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NONE, Table, ints
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.prepare.roles import Role, having, roles_of

_BEHIND_OTHER_WORK = {Cause.NULL_STREAM, Cause.EVENT_WAIT, Cause.SHARED_QUEUE, Cause.SINGLE_STREAM}
_BEHIND_OTHER_WORK |= {Cause.DEVICE_FULL, Cause.COPY_ENGINE}


def evidence_of(graph: Graph, view: View, cause: Cause, found: Instances) -> list[Evidence]:
    if not len(found):
        return []
    work, operations, calls = graph.work, view.recording.operations, view.recording.calls
    op, after, call = found.op[found.worst], found.work_before_the_worst(work), found.call[found.worst]
    rows = [("waited", operations, work.id[op])]
    rows += [("after", operations, work.id[after])] if after not in (NONE, op) else []
    rows += [("launch", calls, work.call_id[op])] if work.call_id[op] != NONE else []
    rows += [("blocked_in", calls, graph.calls.id[call])] if call != NONE else []
    if cause == Cause.EVENT_WAIT:
        start, roles = ints(calls["start_ns"]), roles_of(calls["name"])
        between = (start >= work.launched[after]) & (start <= work.launched[op])
        for role in (Role.RECORDS_EVENT, Role.WAITS_FOR_EVENT):
            rows += [("ordered_by", calls, row) for row in np.flatnonzero(between & having(roles, role))[-1:]]
    return [_item(role, table, row, view.process.first_ns) for role, table, row in rows]


def worst_wait(cause: Cause, roles: dict[str, Evidence], found: Instances) -> Wait | None:
    if not len(found):
        return None
    waiter, ns = roles["waited"], int(found.ns[found.worst])
    if call := roles.get("blocked_in"):
        return Wait(call.start_ns, call.end_ns)
    if found.after[found.worst] == found.op[found.worst]:  # a collective waits first, and transfers last
        start_ns = max(waiter.end_ns - ns, waiter.start_ns) if cause == Cause.EXPOSED_COMM else waiter.start_ns
        return Wait(start_ns, min(start_ns + ns, waiter.end_ns))
    before_ns = roles["after"].end_ns if "after" in roles else waiter.start_ns
    if cause in _BEHIND_OTHER_WORK:
        return Wait(min(before_ns, waiter.start_ns) - ns, min(before_ns, waiter.start_ns))
    # The whole gap, unless most of it has another cause.
    return Wait(before_ns if ns <= waiter.start_ns - before_ns < 2 * ns else waiter.start_ns - ns, waiter.start_ns)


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
