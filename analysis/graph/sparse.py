"""Times that few calls have."""

from dataclasses import dataclass

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, Mask, Numbers


@dataclass(frozen=True)
class Sparse:
    """Any other call has 0."""

    call: Ints
    """In order."""
    ns: Ints

    def among(self, chosen: Mask) -> "Sparse":
        rows = chosen[self.call]
        return Sparse(self.call[rows], self.ns[rows])

    def at(self, calls: Numbers) -> Ints:
        """The calls are in order."""
        found, rows = np.zeros(len(calls), np.int64), np.searchsorted(calls, self.call)
        asked = np.flatnonzero(rows < len(calls))
        asked = asked[calls[rows[asked]] == self.call[asked]]
        found[rows[asked]] = self.ns[asked]
        return found

    def dense(self, calls: int) -> Ints:
        found = np.zeros(calls, np.int64)
        found[self.call] = self.ns
        return found
