"""Dependencies between GPU operations. Inference or an edit proposes them, and the graph makes them edges."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from hipstream_trace.analysis.graph.edges import Kind
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.causes import Cause
from hipstream_trace.analysis.model.columns import NEVER, NONE, Ints, Mask, Numbers, maxima
from hipstream_trace.analysis.model.neighbours import nearest, previous
from hipstream_trace.analysis.model.schema import D2H, H2D
from hipstream_trace.analysis.prepare.order import SKEW_NS

_CAUSES = {Kind.EVENT: Cause.EVENT_WAIT, Kind.NULL_STREAM: Cause.NULL_STREAM, Kind.HARDWARE_QUEUE: Cause.SHARED_QUEUE}


@dataclass(frozen=True)
class Dependencies:
    """The operation `target` starts only once `source` has ended or, with `from_start`, once it has started."""

    source: Ints
    target: Ints
    kind: Numbers
    cause: Numbers
    inferred: Mask
    from_start: Mask

    @staticmethod
    def of(
        source: Ints, target: Ints, kind: Kind, inferred: Mask | bool = False, from_start: bool = False
    ) -> "Dependencies":
        count, cause = len(source), _CAUSES.get(kind, Cause.DISPATCH)
        kinds, causes = np.full(count, kind, np.int8), np.full(count, cause, np.int8)
        return Dependencies(source, target, kinds, causes, np.full(count, inferred), np.full(count, from_start))

    @staticmethod
    def join(parts: Sequence["Dependencies"]) -> "Dependencies":
        parts = parts or [Dependencies.of(np.zeros(0, np.int64), np.zeros(0, np.int64), Kind.DATA)]
        names = [column.name for column in fields(Dependencies)]
        return Dependencies(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, chosen: Mask) -> "Dependencies":
        if chosen.all():
            return self
        return Dependencies(*(getattr(self, column.name)[chosen] for column in fields(Dependencies)))

    @property
    def complete(self) -> Mask:
        """True where a source was found, and was launched before its target."""
        return np.asarray((self.source != NONE) & (self.source < self.target))

    def respected(self, work: Work) -> Mask:
        """True where the recorded times agree with the dependency."""
        start = work.start[self.target]
        latest = np.where(self.from_start, start - 1, np.minimum(start + SKEW_NS, work.end[self.target]))
        return np.asarray(self.complete & (self.met(work) <= latest))

    def met(self, work: Work) -> Ints:
        """When each dependency was met in the recording."""
        return np.where(self.from_start, work.start[self.source], work.end[self.source])

    def all_met(self, work: Work) -> Ints:
        """When all of each operation's dependencies were met, or NEVER if it has none."""
        return maxima(self.target, self.met(work), len(work), least=NEVER)


def chain(group: Ints, kind: Kind, *, from_start: bool = False) -> Dependencies:
    """Each operation depends on the one before it in its group."""
    found = Dependencies.of(previous(group), np.arange(len(group)), kind, from_start=from_start)
    return found[found.complete]


def in_hardware_queues(queue: Ints, stream: Ints, *, from_start: bool) -> Dependencies:
    """Streams that share a hardware queue take turns in it."""
    found = chain(queue, Kind.HARDWARE_QUEUE, from_start=from_start)
    return found[stream[found.source] != stream[found.target]]


def on_data(work: Work, scope: Ints, copies: Mask) -> Dependencies:
    """Within each scope, the chosen uploads come before the next kernel, and the chosen downloads after the last."""
    kernels = np.where(work.on_link, NONE, scope)
    uploads, downloads = (np.flatnonzero(copies & (work.engine == way)) for way in (H2D, D2H))
    found = Dependencies.of(
        np.append(uploads, nearest(kernels, scope[downloads], downloads)),
        np.append(nearest(kernels, scope[uploads], uploads, forward=True), downloads),
        Kind.DATA,
        inferred=True,
    )
    return found[found.complete]


def streams_by_data(work: Work, copies: Mask) -> Ints:
    """Each operation's stream, with the chosen copies moved to that of the kernel that they serve."""
    found, stream = on_data(work, work.gpu, copies), work.stream.copy()
    uploads = work.on_link[found.source]
    stream[np.where(uploads, found.source, found.target)] = work.stream[np.where(uploads, found.target, found.source)]
    return stream
