"""The calls of a graph, which launch work or may wait for it. All other calls count as the time between these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, Numbers, T, compact, pick, search
from hipstream_trace.analysis.model.neighbours import following, previous
from hipstream_trace.analysis.prepare.roles import Role, Roles, having


@dataclass(frozen=True)
class Calls:
    """Each array but `of_op` has a value for each call, in order of start. The calls of one thread do not overlap."""

    work: Work
    id: Ints
    """The call's row in the recording."""
    roles: Roles
    thread: Ints
    """Numbers the threads from 0."""
    start: Ints
    end: Ints
    of_op: Ints
    """Each operation's launching call, or NONE."""

    def __len__(self) -> int:
        return len(self.id)

    def having(self, role: Role) -> Mask:
        return having(self.roles, role)

    def of_next_op(self, values: NDArray[T]) -> NDArray[T]:
        """For each call, the value of the first operation that is launched from its start on. The values must have
        one more at their end, for the calls after the last launch."""
        return np.repeat(values, np.diff(search(self.start, self.work.launched, "right"), prepend=0, append=len(self)))

    def launching(self, chosen: Mask) -> Mask:
        """The calls that launched any of the chosen operations."""
        found = np.zeros(len(self) + 1, np.bool_)
        found[self.of_op[chosen]] = True
        return found[:-1]

    @cached_property
    def launches(self) -> Mask:
        return self.launching(np.ones(len(self.work), np.bool_))

    @cached_property
    def amid_selection(self) -> Mask:
        """True for a call between two launches of selected work."""
        selected = np.append(self.work.selected, False)
        return self.of_next_op(np.roll(selected, 1) & selected)

    @cached_property
    def op_thread(self) -> Ints:
        return compact(pick(self.thread, self.of_op))

    @cached_property
    def last_op(self) -> Numbers:
        """The last operation that each call launched, or NONE."""
        last = np.full(len(self) + 1, NONE, np.int32)
        last[self.of_op] = self.work.index  # the last of equals stays
        return last[:-1]

    @cached_property
    def before(self) -> Numbers:
        """The call before each on its thread, or NONE."""
        return previous(self.thread).astype(np.int32)

    @cached_property
    def follows(self) -> Numbers:
        """The call whose return let each be made: `before`, or another thread's that handed over, as autograd does."""
        if not self.thread.any():
            return self.before
        by_end = np.argsort(self.end, kind="stable")
        other = pick(by_end, np.searchsorted(self.end[by_end], self.start) - 1)
        after = following(self.thread)[other]
        pause = self.start - self.end[other]
        # Threads that merely run side by side do not fall silent for each other.
        was_silent = (self.before == NONE) | (self.end[self.before] <= self.start[other])
        falls_silent = (after == NONE) | (self.start[after] - self.end[other] > 2 * pause)
        return np.where((other != NONE) & was_silent & falls_silent, other, self.before)
