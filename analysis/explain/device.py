"""The explanation of one GPU: its critical path, and the findings with their evidence."""

import numpy as np

from hipstream_trace.analysis.explain import wording
from hipstream_trace.analysis.explain.causes import HOST_BLOCKS, Cause
from hipstream_trace.analysis.explain.charges import charge
from hipstream_trace.analysis.explain.contention import contention
from hipstream_trace.analysis.explain.host import Host
from hipstream_trace.analysis.explain.ordering import event_calls_between
from hipstream_trace.analysis.explain.path import critical_path
from hipstream_trace.analysis.explain.releasers import find_releasers
from hipstream_trace.analysis.explain.results import Evidence, ExplainedDevice, Finding, Limit
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Table, matches, totals
from hipstream_trace.analysis.model.intervals import Intervals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.model.work_kinds import KINDS, kinds_of

SMALLEST_FINDING = 0.02
"""As a share of the span."""


class DeviceExplanation:
    def __init__(self, view: View, host: Host, device: int) -> None:
        self._view, self._host, self.gpu = view, host, view.process.gpu(device)
        self.ops = Operations.on_gpu(view, device)
        self._releasers = find_releasers(view.recording, self.ops)
        self.path = critical_path(self.ops, self._releasers, view.window)
        self.charges = charge(self.ops, self._releasers, host, self.path)
        self.span_ns = int((self.path.stop - self.path.gap_start).sum())
        self._lost = self.charges.lost.sum(1)
        self._causes = [
            cause for cause in Cause if cause != Cause.DISPATCH and self._lost[cause] > SMALLEST_FINDING * self.span_ns
        ]

    def overview(self) -> ExplainedDevice:
        kind, run = kinds_of(self.ops.category, self.ops.engine)[self.path.op], self.path.stop - self.path.start
        running, uncharged = totals(kind, run, len(KINDS)), totals(kind, run - self.charges.charged_run, len(KINDS))
        parts = dict(zip(KINDS, uncharged.tolist(), strict=True))
        parts |= {cause.label: int(self._lost[cause]) for cause in Cause}
        return ExplainedDevice(
            process="",
            device=self.gpu.id,
            name=self.gpu.name,
            arch=self.gpu.arch,
            span_ns=self.span_ns,
            critical_path={name: ns for name, ns in sorted(parts.items(), key=lambda part: -part[1]) if ns},
            limit=Limit(work=list(KINDS)[running.argmax()], ns=int(running.max())),
            contention=contention(self.ops),
        )

    def findings(self) -> list[Finding]:
        cuda = bool(matches(self._view.recording.calls["name"], lambda name: name.startswith("cu")).any())
        has_calls = bool((self.ops.call != NONE).any())
        has_graphs = bool(matches(self._view.recording.calls["name"], api_names.GRAPH_LAUNCH.match).any())
        findings = []
        for cause in self._causes:
            lost = self.charges.lost[cause]
            evidence, count = self._evidence(cause, self._worst(cause)), int((lost > 0).sum())
            findings.append(
                Finding(
                    cause=cause.label,
                    avoidable=cause.avoidable,
                    confidence="proven" if 2 * lost[self._proven(cause)].sum() > lost.sum() else "likely",
                    lost_ns=int(lost.sum()),
                    share_of_span=int(lost.sum()) / self.span_ns,
                    count=count,
                    device=self.gpu.id,
                    summary=wording.summary(cause, count, evidence),
                    evidence=evidence,
                    remedy=wording.remedy(
                        cause, evidence, int(lost.sum()), cuda=cuda, has_calls=has_calls, has_graphs=has_graphs
                    ),
                )
            )
        return findings

    def waits(self) -> Intervals:
        """Grouped by cause: when the work behind the findings could have run, and did not."""
        cause, step = np.nonzero(self.charges.lost[self._causes])
        cause, op = np.array(self._causes, np.int64)[cause], self.path.op[step]
        ready = np.where(
            self.path.cause[step] == Cause.HOST_LATE, self.charges.host_free_since[step], self._releasers.ready[op]
        )
        only_gap = (self.charges.lost == self.charges.gap)[cause, step]
        # Behind its own stream it was never ready, so the turn of the work before it stands for the wait.
        ready = np.where(self.path.cause[step] == Cause.DISPATCH, self.path.start[step - 1], ready)
        first = np.where(only_gap, self.path.gap_start[step], np.minimum(ready, self.path.gap_start[step]))
        return Intervals(cause, first.clip(*self._view.window), self.path.start[step])

    def _worst(self, cause: Cause) -> int:
        lost = self.charges.lost[cause]
        if cause in (Cause.NULL_STREAM, Cause.EVENT_WAIT, Cause.SHARED_QUEUE):
            # What one wait frees may be hidden only after a later, short one. The longest is the one to look at.
            lost = np.where(lost > 0, self.path.start - self._releasers.ready[self.path.op], NONE)
        return int(lost.argmax())

    def _proven(self, cause: Cause) -> Ints:
        op = self.path.op
        proven = self._releasers.proven[op] & (cause != Cause.UNKNOWN)
        if cause == Cause.BLOCKING_COPY:
            guessed = np.isin(self.ops.call, self._host.guessed_copies)
            proven = ~guessed[op] & ~guessed[self.path.previous]
        return np.flatnonzero(proven)

    def _evidence(self, cause: Cause, step: int) -> list[Evidence]:
        ops, recording = self.ops, self._view.recording
        op, previous = self.path.op[step], self.path.previous[step]
        items = [
            self._item("waited", recording.operations, ops.rows[op]),
            self._item("after", recording.operations, ops.rows[previous]),
        ]
        if ops.call[op] != NONE:
            items.append(self._item("launch", recording.calls, ops.call[op]))
        if cause in (*HOST_BLOCKS, Cause.PROFILER_OVERHEAD):
            since = (
                self.path.gap_start[step] if cause == Cause.PROFILER_OVERHEAD else self.charges.host_free_since[step]
            )
            rows = self._host.longest(cause, ops.thread[op], since, self.path.start[step])
            items += [self._item("blocked_in", recording.calls, row) for row in rows]
        if cause == Cause.EVENT_WAIT:
            rows = event_calls_between(recording.calls, ops.issued[previous], ops.issued[op])
            items += [self._item("ordered_by", recording.calls, row) for row in rows]
        return items

    def _item(self, role: str, table: Table, row: int) -> Evidence:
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
            at_ns=found["start_ns"] - self._view.process.first_ns,
        )


def explain_devices(view: View) -> list[DeviceExplanation]:
    host = Host(view.recording)
    return [DeviceExplanation(view, host, device) for device in np.unique(view.column("device")[view.rows]).tolist()]
