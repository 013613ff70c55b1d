"""Following each wait back to the member that was late on its own account."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, Shares, groups, pick
from hipstream_trace.analysis.model.intervals import latest
from hipstream_trace.analysis.ranks.arrivals import Arrivals


@dataclass(frozen=True)
class Blame:
    """Each array has a value for each row of the matching."""

    wait: Ints
    """The row's wait. In a batch of sends and receives, only the row that waited longest has one."""
    late: Ints
    """The member that the row waited for."""
    inherited: Shares
    """The share of the wait that is due to an earlier wait of that member."""
    earlier: Ints
    """The row of that wait, or NONE."""

    def caused(self, counted: Ints, members: int) -> Ints:
        """For each member, how much of the counted waits goes back to it."""
        arriving = counted.astype(np.float64)
        for share, earlier in self._hops():
            arriving = arriving + np.bincount(earlier.clip(0), arriving * share, len(arriving))
        return np.rint(np.bincount(self.late, arriving * (1 - self.inherited), members)).astype(np.int64)

    def due_to(self, members: Ints) -> Ints:
        """For each row, how much of its wait goes back to these members."""
        due = (1 - self.inherited) * np.isin(self.late, members)
        for share, earlier in self._hops():
            due = due + share * due[earlier]
        return np.asarray(np.rint(self.wait * due), np.int64).clip(max=self.wait)

    def _hops(self) -> Iterator[tuple[Shares, Ints]]:
        """Goes one wait back, then two, four and so on: a pipeline's chains are too long to follow one by one."""
        share, earlier = self.inherited, self.earlier
        while share.any():
            yield share, earlier
            share, earlier = share * share[earlier], pick(earlier, earlier)


def find_blame(arrivals: Arrivals) -> Blame:
    """Two members were level when they last met. If the late one has since waited longer than the other, that much of
    its lateness is inherited from whoever it waited for."""
    matching, last = arrivals.matching, arrivals.last
    member, batch = matching.member, groups(matching.member, matching.rows.operation)[0]
    longest_first = np.argsort(-arrivals.wait, kind="stable")
    kept, wait = longest_first[groups(batch[longest_first])[1]], np.zeros(len(member), np.int64)
    wait[kept] = arrivals.wait[kept]

    released = arrivals.start + arrivals.wait
    order = np.lexsort((released, member))
    place, met = np.argsort(order), _met_before(arrivals)
    stop = latest(member[order], released[order], member, arrivals.start) + 1
    first = np.where(met == NONE, np.searchsorted(member[order], member), place[met] + 1)
    stop = np.maximum(np.minimum(stop, place), first)

    # Both may have sat in a pipeline's bubble, so sends and receives are compared apart from collectives.
    kinds = [(wait * (matching.is_pairwise == pairwise))[order] for pairwise in (False, True)]
    since = [np.append(0, np.cumsum(waits)) for waits in kinds]
    beyond = np.array([(sums[stop] - sums[first])[last] - (sums[stop] - sums[first]) for sums in since])
    inherited, earlier = beyond.sum(0).clip(0, wait), np.full(len(member), NONE)
    for index, waits in enumerate(kinds):
        rows = np.flatnonzero((inherited > 0) & (beyond.argmax(0) == index))
        earlier[rows] = order[_largest(waits, first[last[rows]], stop[last[rows]])]
    earlier[released[earlier] >= released] = NONE  # only a clock's error leads forward
    return Blame(wait, member[last], inherited * (earlier != NONE) / wait.clip(1), earlier)


def _met_before(arrivals: Arrivals) -> Ints:
    """For each row, its member's last earlier row with the same partners, in which they were all present at once."""
    matching = arrivals.matching
    pairing = groups(matching.member, matching.partners)[0]
    rows = np.flatnonzero(matching.is_pairwise | arrivals.together)
    batch, first = groups(matching.member, matching.rows.operation)
    return pick(rows, latest(pairing[rows], rows, pairing, first[batch] - 1))


def _largest(values: Ints, first: Ints, stop: Ints) -> Ints:
    """The index of the largest value in each slice."""
    if not len(first):
        return first
    by_size = np.argsort(values, kind="stable")
    number, distinct = groups(first, stop)
    borders = np.column_stack([first[distinct], stop[distinct]]).ravel()
    return by_size[np.maximum.reduceat(np.append(np.argsort(by_size), 0), borders)[::2]][number]
