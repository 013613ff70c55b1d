"""For each operation, what released it last."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from hipstream_trace.analysis.explain import ordering, resources
from hipstream_trace.analysis.explain.causes import HANDOVER_NS, TIE_NS, Cause
from hipstream_trace.analysis.explain.neighbours import Release, last_to_end
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, pick
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.schema import Recording

_SLOWEST_USUAL_LAUNCH_NS = 20_000


@dataclass(frozen=True)
class Releasers:
    cause: Ints
    """DISPATCH for its own stream's earlier work, HOST_LATE for the host whatever it was doing."""
    blocker: Ints
    proven: Mask
    own: Ints
    """The stream's previous operation."""
    ready: Ints
    """When it had been issued and its own stream was free."""
    unordered: Ints
    """When, besides, the events and the null stream had let it go, unless that was only as it started."""


def find_releasers(recording: Recording, ops: Operations) -> Releasers:
    own = last_to_end(ops, ops.lane != NONE, ops.lane)
    has_call = ops.call != NONE
    ready = np.maximum(pick(ops.end, own), np.where(has_call, np.minimum(ops.call_end, ops.start), NONE))

    def usable(release: Release) -> Ints:
        """Only another stream's earlier work can be in the way, and only of work known to have been issued."""
        if (blocker := release.blocker).max(initial=NONE) == NONE:
            return blocker
        other_stream = (pick(ops.lane, blocker) != ops.lane) | (ops.lane == NONE)
        over = (pick(ops.end, blocker) <= ops.start + TIE_NS) | (release.cause == Cause.DEVICE_FULL)
        return np.where(has_call & other_stream & over & (blocker < np.arange(len(ops))), blocker, NONE)

    def time(blocker: Ints) -> Ints:
        return np.minimum(pick(ops.end, blocker), ops.start)

    engine, queue = resources.copy_engine_release(ops), resources.queue_release(ops)
    null = ordering.null_stream_release(recording, ops)
    event, guessed, event_perhaps = ordering.event_releases(recording, ops)
    prompt = ops.start - time(guessed.blocker) <= HANDOVER_NS
    event_directly = Release(guessed.cause, np.where(prompt, guessed.blocker, NONE), False)
    unordered = reduce(np.maximum, (time(usable(blocker)) for blocker in (event, guessed, null)), ready)
    otherwise_ready = np.maximum(unordered, time(usable(queue)))
    full, perhaps_full, gpu_had_room = resources.room_releases(ops, otherwise_ready, recording.process.has_queues)
    surely_null = Release(null.cause, np.where(null.proven, null.blocker, NONE), True)
    # Of simultaneous releases the first here wins: removing an order gains nothing while hardware is in the way too.
    ranked = [engine, full, event, surely_null, event_directly, null, event_perhaps, queue, perhaps_full, gpu_had_room]
    blockers = [own, *map(usable, ranked)]
    ranked.insert(0, Release(Cause.DISPATCH, own, True))
    last = reduce(np.maximum, map(time, blockers))
    wins = [(blocker != NONE) & (time(blocker) >= last - TIE_NS) for blocker in blockers]

    by_host = has_call & _host_came_last(ops, last)
    untold = ~has_call & ((own == NONE) | (ops.start - last > HANDOVER_NS))
    return Releasers(
        cause=np.select(
            [by_host, untold, *wins],
            [Cause.HOST_LATE, Cause.UNKNOWN, *(candidate.cause for candidate in ranked)],
            Cause.UNKNOWN,
        ),
        blocker=np.select([by_host | untold, *wins], [NONE, *blockers], NONE),
        proven=np.select([by_host, *wins], [True, *(candidate.proven for candidate in ranked)], False) & has_call,
        own=own,
        ready=ready,
        unordered=np.where(unordered >= last - TIE_NS, ready, unordered),
    )


def _host_came_last(ops: Operations, others: Ints) -> Mask:
    returned = (ops.call != NONE) & (ops.call_end <= ops.start)
    # In a launch-bound loop a call returns before the previous kernel ends, and yet its kernel cannot start then.
    delays = (ops.start - ops.call_end)[returned]
    usual = min(int(np.quantile(delays, 0.25, method="lower")), _SLOWEST_USUAL_LAUNCH_NS) if len(delays) else 0
    arrived = np.minimum(ops.call_end + usual, ops.start)
    # A call that is still open (a blocking copy, a graph launch) may have handed its work over long ago.
    late = np.where(returned, arrived > others + TIE_NS, ops.start - others > HANDOVER_NS)
    return np.asarray((ops.issued >= others) | late)
