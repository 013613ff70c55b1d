"""Where the host's time went when it was not waiting for the GPU."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hipstream_trace.analysis.graph.causes import NEVER, Cause
from hipstream_trace.analysis.graph.host import SLOW_CALL_NS, Host
from hipstream_trace.analysis.graph.sparse import Sparse
from hipstream_trace.analysis.graph.usual import typical
from hipstream_trace.analysis.graph.waits import Waits, first_starts, further_awaited
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, blockwise, groups, labels, matches, totals
from hipstream_trace.analysis.model.intervals import Intervals, during

_STARTING_NS = 1_000_000
"""No allocation or copy takes this long to set up, unless it starts something."""
_PAUSE_IN_USUAL_TIMES = 10
_LONGEST_USUAL_NS = 40_000


@dataclass(frozen=True)
class FixedTime:
    """The profiler's stalls and the warm-up, which no change to the program shortens. Few calls have any."""

    place: Ints
    """In order: a call for the time before it, and a call plus the number of calls for the time inside it."""
    stall: Ints
    warm_up: Ints

    def among(self, places: Ints) -> tuple[Ints, "FixedTime"]:
        """Which of the places have some, and theirs."""
        if not len(self.place):
            return self.place, self
        chosen = np.flatnonzero(self._has_some.take(places + 1, mode="clip"))
        rows = np.searchsorted(self.place, places[chosen])
        return chosen, FixedTime(self.place[rows], self.stall[rows], self.warm_up[rows])

    @cached_property
    def _has_some(self) -> Mask:
        marks = np.zeros(self.place[-1] + 3, np.bool_)  # with none at either end
        marks[self.place + 1] = True
        return marks


@dataclass(frozen=True)
class HostTime:
    """By call."""

    issue: Ints
    """Its start, or for a blocking copy the end of what it had to start up first."""
    before: Ints
    """From the return of the call that it follows."""
    pause: Sparse
    """The part of `before` that is a long pause."""
    inside: Ints
    """From its start, or the end of what it waited for, to its return."""
    fixed: FixedTime

    @property
    def least_before(self) -> Sparse:
        return self._least(0)

    @property
    def least_inside(self) -> Sparse:
        return self._least(len(self.issue))

    def _least(self, first: int) -> Sparse:
        fixed = self.fixed
        rows = slice(*np.searchsorted(fixed.place, [first, first + len(self.issue)]))
        return Sparse(fixed.place[rows] - first, (fixed.stall + fixed.warm_up)[rows])


def measure_host_time(work: Work, host: Host, waits: Waits) -> HostTime:
    calls, never = host.table, int(host.end.max(initial=0))
    stalls = during(calls, matches(calls["domain"], "profiler".__eq__))
    loading = during(calls, matches(calls["name"], api_names.LOADS_CODE.search))
    either, (first_kernel_next, first_own) = Intervals.join([stalls, loading]).merged(), _first_uses(work, host)

    def split(rows: Ints, start: Ints, end: Ints, starting: Ints | int) -> FixedTime:
        """The profiler's part of each stretch, and the warm-up: what it saw loading, or all beyond `starting`."""
        stretches = Intervals.ungrouped(start, np.maximum(start, end))
        stall = stalls.cover(stretches)
        rest = stretches.end - start - stall
        return FixedTime(rows, stall, np.minimum(np.maximum(loading.cover(stretches), rest - starting), rest))

    def touched(start: Ints, end: Ints) -> Mask:
        return np.asarray(either.cover(Intervals.ungrouped(start, end)) > 0)

    rows = np.flatnonzero(waits.for_own_copy & first_own)
    start = host.start[rows]
    prepared = first_starts(work, host, rows).clip(start, host.end[rows])
    idle_before = Intervals.ungrouped(work.start, work.end).merged().cover(Intervals.ungrouped(start, prepared)) == 0
    preparing, issue = split(rows, start, np.where(idle_before, prepared, start), _STARTING_NS), host.start
    if (preparing.stall + preparing.warm_up).any():
        issue = host.start + totals(rows, preparing.stall + preparing.warm_up, len(host))

    returned = blockwise(lambda call, own: np.where(call == NONE, own, host.end[call]), host.follows, host.start)
    rows = np.flatnonzero(blockwise(touched, returned, host.start))
    between, free = split(rows, returned[rows], host.start[rows], never), host.start - returned
    free[rows] -= between.stall + between.warm_up
    pause, before = _pauses(free, in_pytorch=in_pytorch(work)), np.subtract(issue, returned, out=returned)
    del free

    begun = _released(work, host, waits)
    np.maximum(issue, begun, out=begun)
    starts_up, blocks = host.named(api_names.STARTS_UP), waits.for_own_copy | (host.cause == Cause.HOST_SYNC)
    slowed = blockwise(touched, begun, host.end)
    rows = np.flatnonzero(starts_up | (~blocks & (first_own | first_kernel_next)) | slowed)
    starting = np.select(
        [chosen[rows] for chosen in (starts_up, blocks, first_own, first_kernel_next)],
        [0, never, SLOW_CALL_NS, _STARTING_NS],
        never,
    )
    inside = split(len(host) + rows, begun[rows], host.end[rows], starting)
    fixed = _added_up([preparing, between, inside])
    return HostTime(issue, before, pause, np.subtract(host.end, begun, out=begun), fixed)


def _released(work: Work, host: Host, waits: Waits) -> Ints:
    """When all that each call waited for was done."""
    released, early = blockwise(np.append(work.end, NEVER).take, waits.op), np.flatnonzero(waits.returns_early)
    released[early] = work.start[waits.op[early]]
    for op, call in further_awaited(work, host, waits, waits.waiting, work.lane):
        np.maximum.at(released, call, np.where(waits.returns_early[call], work.start[op], work.end[op]))
    return released


def _added_up(parts: list[FixedTime]) -> FixedTime:
    place, row = np.unique(np.concatenate([part.place for part in parts]), return_inverse=True)
    stall = totals(row, np.concatenate([part.stall for part in parts]), len(place))
    return FixedTime(place, stall, totals(row, np.concatenate([part.warm_up for part in parts]), len(place)))


def in_pytorch(work: Work) -> bool:
    """Whichever profiler traced it."""
    return work.ops.view.process.profiler == "PyTorch" or any("at::native::" in name for name in work.ops.names()[1])


def _pauses(free: Ints, *, in_pytorch: bool) -> Sparse:
    """A time counts gradually as a pause: not at all up to ten usual ones, and wholly from twenty on."""
    middle = typical(free, 0)
    usual = min(middle, _LONGEST_USUAL_NS)
    if not in_pytorch:  # without a framework's overhead, a long time before every launch is the program's own work
        usual = max(usual - max(middle - _LONGEST_USUAL_NS, 0) // 2, 0)
    threshold = max(_PAUSE_IN_USUAL_TIMES * usual, _LONGEST_USUAL_NS)
    long = np.flatnonzero(free > threshold)
    return Sparse(long, np.asarray((free[long] - usual) * (free[long] / threshold - 1).clip(max=1), np.int64))


def _first_uses(work: Work, host: Host) -> tuple[Mask, Mask]:
    """The calls before the first launch of some kernel, and those that make the first launch of anything."""
    names = labels(work.ops.view.recording.operations["name"])[0]
    is_first = np.isin(work.ops.rows, groups(names)[1], kind="table")
    kernels = np.flatnonzero(~work.on_link)
    next_is_first = np.repeat(np.append(is_first[kernels], False), np.diff(kernels, prepend=-1, append=len(work)))
    return host.of_next_op(next_is_first), host.launching(is_first)
