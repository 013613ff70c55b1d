"""All that is known of one cause on one GPU, from which its rule words the finding."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.explain.instances import Instances
from hipstream_trace.analysis.explain.results import Evidence, Site
from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.subject import Gpu
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.model.changes import Changes
from hipstream_trace.analysis.model.columns import NONE, pick
from hipstream_trace.analysis.model.kernel_names import short_name
from hipstream_trace.analysis.model.platforms import PYTORCH, Runtime
from hipstream_trace.analysis.model.schema import COMM, H2D
from hipstream_trace.analysis.model.units import counted, duration, moment, printable
from hipstream_trace.analysis.model.view import View


@dataclass(frozen=True)
class Case:
    scenarios: Scenarios
    gpu: Gpu
    view: View
    instances: Instances
    evidence: dict[str, Evidence]
    """The records of the worst instance, by role."""
    sites: list[Site]
    lost_ns: int
    gain_ns: int
    trusted: bool
    """Whether the trace can support a prediction."""

    @property
    def graph(self) -> Graph:
        return self.scenarios.graph_of(self.gpu)

    @property
    def paused_ns(self) -> int:
        """The host's long pauses, without the tracer."""
        untraced = self.scenarios.untraced.graphs[self.gpu.subject]
        return int(untraced.pause_ns.sum()) + untraced.lead_in_ns

    @property
    def runtime(self) -> Runtime:
        return self.graph.context.platform.runtime

    @property
    def call(self) -> str:
        """The name of the call in which the host was blocked."""
        return printable(self.evidence["blocked_in"].name, 60) if "blocked_in" in self.evidence else "call"

    @property
    def is_about_collectives(self) -> bool:
        return bool(len(self.instances) and self.graph.work.category[self.instances.op[self.instances.worst]] == COMM)

    @property
    def uploaded_bytes(self) -> int | None:
        """If the worst call made an upload or directly followed one, its size. That is NONE where it is unknown."""
        if not len(self.instances) or (call := self.instances.call[self.instances.worst]) == NONE:
            return None
        calls, work = self.graph.calls, self.graph.work
        op = pick(calls.last_op, np.array([call if calls.launches[call] else calls.before[call]]))[0]
        return int(work.bytes[op]) if op != NONE and work.direction[op] == H2D else None

    def advice(self, plain: str, *, in_pytorch: str) -> str:
        return {PYTORCH: in_pytorch}.get(self.graph.context.platform.framework, plain)

    def gain_of(self, changes: Changes) -> int:
        """What other changes would gain on this GPU, or 0 if the trace cannot tell."""
        return self.scenarios.gain_ns(changes, self.gpu) if self.trusted else 0

    def told(self, what: str, worst: str | None = None) -> str:
        """What happened, how often, and the worst time. `worst` follows the name of the work that waited."""
        if not self.evidence:
            return f"{what}, or would once the other causes are gone."
        if "blocked_in" in self.evidence:
            worst = f", with {duration(self.evidence['blocked_in'].length_ns)} spent in {self.call}"
        elif worst is None and "after" in self.evidence:
            worst = f", behind {operation(self.evidence['after'])}"
        waiter = self.evidence["waited"]
        return f"{what}, {self._times} {operation(waiter)}, at {moment(waiter.at_ns)}{worst or ''}."

    def told_of_idle_gpu(self, what: str) -> str:
        gap_ns = self.evidence["waited"].start_ns - self.evidence["after"].end_ns if "after" in self.evidence else None
        return self.told(what, "" if gap_ns is None else f", {duration(gap_ns)} after the work before it ended")

    def told_of_collective(self, what: str) -> str:
        if not self.is_about_collectives:
            return self.told(what)
        waiter, ns = self.evidence["waited"], int(self.instances.ns.max())
        return f"{what}, {self._times} {short_name(waiter.name)}, at {moment(waiter.at_ns)}, for {duration(ns)}."

    @property
    def _times(self) -> str:
        return "once:" if len(self.instances) == 1 else f"{counted(len(self.instances), 'time')}. The worst:"


def operation(item: Evidence) -> str:
    return short_name(item.name) + ("" if item.stream is None else f" on stream {item.stream}")
