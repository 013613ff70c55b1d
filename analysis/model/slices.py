"""Questions about many overlapping slices of one array, in time that does not grow with their lengths."""

from collections.abc import Callable

import numpy as np

from hipstream_trace.analysis.model.columns import Ints, Mask, totals


def sums(values: Ints, first: Ints, stop: Ints) -> Ints:
    before = np.append(0, np.cumsum(values))
    return np.asarray(before[stop] - before[first])


def largest(values: Ints, first: Ints, stop: Ints) -> Ints:
    """0 for an empty slice. Each is covered by two stretches whose length is a power of two."""
    found, length, width = np.zeros(len(first), np.int64), stop - first, 1
    while width <= length.max(initial=0):
        rows = np.flatnonzero((length >= width) & (length < 2 * width))
        found[rows] = np.maximum(values[first[rows]], values[stop[rows] - width])
        values, width = np.maximum(values[:-width], values[width:]), 2 * width
    return found


def count_below(values: Ints, first: Ints, stop: Ints, limit: Ints) -> Ints:
    """Neither the values nor the limits may be negative or exceed the array's length."""
    found = np.zeros(len(first), np.int64)

    def goes_up(bit: int, lower: Ints) -> Mask:
        found[:] += lower * (limit >> bit & 1)
        return np.asarray(limit >> bit & 1 == 1)

    _descend(values, np.ones(len(values), np.int64), first, stop, goes_up)
    return found


def nth(values: Ints, weight: Ints, owner: Ints, first: Ints, stop: Ints, wanted: Ints) -> Ints:
    """For each owner, the value that has the wanted place, from 1, among those of all its slices."""
    distinct, ranks = np.unique(values, return_inverse=True)
    found, wanted = np.zeros(len(wanted), np.int64), wanted.copy()

    def goes_up(bit: int, lower: Ints) -> Mask:
        lower = totals(owner, lower, len(wanted))
        up = wanted > lower
        wanted[up] -= lower[up]
        found[up] |= 1 << bit
        return np.asarray(up[owner])

    _descend(ranks, weight, first, stop, goes_up)
    return np.asarray(distinct[found])


def _descend(values: Ints, weight: Ints, first: Ints, stop: Ints, goes_up: Callable[[int, Ints], Mask]) -> None:
    """A wavelet matrix. At each bit, from the highest, a slice keeps its values that have it, or those that lack it.

    `goes_up` is told the weight of those that lack it, and chooses.
    """
    for bit in reversed(range(len(values).bit_length())):
        lacks = values >> bit & 1 == 0
        up, lacking = goes_up(bit, sums(weight * lacks, first, stop)), np.append(0, np.cumsum(lacks))
        first, stop = (np.where(up, lacking[-1] + at - lacking[at], lacking[at]) for at in (first, stop))
        order = np.argsort(~lacks, kind="stable")
        values, weight = values[order], weight[order]
