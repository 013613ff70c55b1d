"""Where the host's time went when it was not waiting for the GPU."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.graph.causes import Cause
from hipstream_trace.analysis.graph.host import SLOW_CALL_NS, Host
from hipstream_trace.analysis.graph.usual import typical
from hipstream_trace.analysis.graph.waits import Waits, first_starts
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import api_names
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, groups, labels, matches, take_ints
from hipstream_trace.analysis.model.intervals import Intervals

_STARTING_NS = 1_000_000
"""No allocation or copy takes this long to set up, unless it starts something."""
_PAUSE_IN_USUAL_TIMES = 10
_LONGEST_USUAL_NS = 40_000


@dataclass(frozen=True)
class HostTime:
    """By call. No change to the program shortens the profiler's stalls, or the warm-up."""

    issue: Ints
    """Its start, or for a blocking copy the end of what it had to start up first."""
    before: Ints
    """From the return of the call that it follows."""
    pause: Ints
    """The part of `before` that is a long pause."""
    stall_before: Ints
    warm_up_before: Ints
    inside: Ints
    """From its start, or the end of what it waited for, to its return."""
    stall_inside: Ints
    warm_up_inside: Ints

    @property
    def least_before(self) -> Ints:
        return self.stall_before + self.warm_up_before

    @property
    def least_inside(self) -> Ints:
        return self.stall_inside + self.warm_up_inside


def measure_host_time(work: Work, host: Host, waits: Waits, released: Ints) -> HostTime:
    """`released` is when all that each call waited for was done."""
    stalls, loading = _profilers_records(host)
    first_kernel_next, first_own = _first_uses(work, host)

    def split(start: Ints, end: Ints, starting: Ints | int) -> tuple[Ints, Ints]:
        """The profiler's part of each stretch, and the warm-up: what it saw loading, or all beyond `starting`."""
        stretches = Intervals.ungrouped(start, np.maximum(start, end))
        stall = stalls.cover(stretches)
        rest = stretches.end - start - stall
        return stall, np.minimum(np.maximum(loading.cover(stretches), rest - starting), rest)

    never = int(host.end.max(initial=0))
    prepared = np.where(waits.for_own_copy & first_own, first_starts(work, host).clip(host.start, host.end), host.start)
    idle_before = (
        Intervals.ungrouped(work.start, work.end).merged().cover(Intervals.ungrouped(host.start, prepared)) == 0
    )
    stall_prepared, warm_up_prepared = split(host.start, np.where(idle_before, prepared, host.start), _STARTING_NS)
    issue = host.start + stall_prepared + warm_up_prepared

    returned = np.where(host.follows == NONE, host.start, host.end[host.follows])
    stall_before, warm_up_before = split(returned, host.start, never)
    free = host.start - returned - stall_before - warm_up_before

    starting = np.select(
        [
            host.named(api_names.STARTS_UP),
            waits.for_own_copy | (host.cause == Cause.HOST_SYNC),
            first_own,
            first_kernel_next,
        ],
        [0, never, SLOW_CALL_NS, _STARTING_NS],
        never,
    )
    stall_inside, warm_up_inside = split(np.maximum(issue, released), host.end, starting)
    return HostTime(
        issue=issue,
        before=issue - returned,
        pause=_pauses(free, in_pytorch=in_pytorch(work)),
        stall_before=stall_before + stall_prepared,
        warm_up_before=warm_up_before + warm_up_prepared,
        inside=host.end - np.maximum(issue, released),
        stall_inside=stall_inside,
        warm_up_inside=warm_up_inside,
    )


def in_pytorch(work: Work) -> bool:
    """Whichever profiler traced it."""
    return work.ops.view.process.profiler == "PyTorch" or any("at::native::" in name for name in work.ops.names()[1])


def _pauses(free: Ints, *, in_pytorch: bool) -> Ints:
    """A time counts gradually as a pause: not at all up to ten usual ones, and wholly from twenty on."""
    middle = typical(free, 0)
    usual = min(middle, _LONGEST_USUAL_NS)
    if not in_pytorch:  # without a framework's overhead, a long time before every launch is the program's own work
        usual = max(usual - max(middle - _LONGEST_USUAL_NS, 0) // 2, 0)
    threshold = max(_PAUSE_IN_USUAL_TIMES * usual, _LONGEST_USUAL_NS)
    return np.asarray((free - usual) * (free / threshold - 1).clip(0, 1), np.int64)


def _profilers_records(host: Host) -> tuple[Intervals, Intervals]:
    """When the profiler says that it stalled the program, and that code was being loaded."""

    def during(chosen: Mask) -> Intervals:
        rows = np.flatnonzero(chosen)
        return Intervals.ungrouped(*(take_ints(host.table[name], rows) for name in ("start_ns", "end_ns"))).merged()

    return during(matches(host.table["domain"], "profiler".__eq__)), during(
        matches(host.table["name"], api_names.LOADS_CODE.search)
    )


def _first_uses(work: Work, host: Host) -> tuple[Mask, Mask]:
    """The calls before the first launch of some kernel, and those that make the first launch of anything."""
    names = labels(work.ops.view.recording.operations["name"])[0]
    is_first = np.isin(work.ops.rows, groups(names)[1])
    kernels = np.flatnonzero(~work.on_link)
    next_is_first = np.append(is_first[kernels], False)[np.searchsorted(work.launched[kernels], host.start)]
    return next_is_first, np.isin(np.arange(len(host)), host.of_op[is_first])
