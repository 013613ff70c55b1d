"""What metrics are made from, in a form that adds up over GPUs, processes and occurrences of a range."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hipstream_trace.analysis.model import slices
from hipstream_trace.analysis.model.columns import Ints, groups, maxima, totals


@dataclass(frozen=True)
class Samples:
    """Each distinct value of each row, in order, and how often it occurs."""

    row: Ints
    value: Ints
    count: Ints

    @staticmethod
    def of(row: Ints, value: Ints, count: Ints | None = None) -> "Samples":
        number, first = groups(row, value)
        counts = np.bincount(number) if count is None else totals(number, count, len(first))
        return Samples(row[first], value[first], counts)

    def counts(self, rows: int) -> Ints:
        return totals(self.row, self.count, rows)

    def percentile(self, percent: int, rows: int) -> Ints:
        """Nearest rank. It means nothing for a row without samples."""
        if not len(self.value):
            return np.zeros(rows, np.int64)
        counts = self.counts(rows)
        rank = np.cumsum(counts) - counts - (-counts * percent // 100)
        return self.value[np.searchsorted(np.cumsum(self.count), rank)]

    def shared(self) -> "SharedSamples":
        rows = np.unique(self.row)
        return SharedSamples(self.value, self.count, rows, *np.searchsorted(self.row, [rows, rows + 1]))


@dataclass(frozen=True)
class SharedSamples:
    """Like Samples, for rows that have most of their values in common. A row is any number of slices of them."""

    value: Ints
    count: Ints
    row: Ints
    first: Ints
    stop: Ints

    def counts(self, rows: int) -> Ints:
        return totals(self.row, slices.sums(self.count, self.first, self.stop), rows)

    def percentile(self, percent: int, rows: int) -> Ints:
        if not len(self.value):
            return np.zeros(rows, np.int64)
        return slices.nth(
            self.value, self.count, self.row, self.first, self.stop, -(-self.counts(rows) * percent // 100)
        )

    def shared(self) -> "SharedSamples":
        return self


@dataclass(frozen=True)
class StepTimes:
    """Each step of each row once, with its time in its slowest process."""

    row: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    key: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    time: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @staticmethod
    def of(row: Ints, key: Ints, time: Ints) -> "StepTimes":
        number, first = groups(row, key)
        return StepTimes(row[first], key[first], maxima(number, time, len(first)))

    def means(self, rows: int) -> Ints:
        """To the nearest nanosecond."""
        counts = np.bincount(self.row, minlength=rows).clip(1)
        return np.asarray((2 * totals(self.row, self.time, rows) + counts) // (2 * counts))


@dataclass(frozen=True)
class Tally:
    rows: int
    sums: dict[str, Ints] = field(default_factory=dict)
    peaks: dict[str, Ints] = field(default_factory=dict)
    samples: Mapping[str, Samples | SharedSamples] = field(default_factory=dict)
    steps: StepTimes = field(default_factory=StepTimes)

    def distribution(self, family: str) -> Samples | SharedSamples:
        return Samples.of(self.steps.row, self.steps.time) if family == "step_time" else self.samples[family]

    def pooled(self) -> "Tally":
        return self if self.rows == 1 else combine([(self, np.zeros(self.rows, np.int64))], 1)


def combine(parts: Sequence[tuple[Tally, Ints]], rows: int) -> Tally:
    """Each part comes with the row of the result that each of its own rows goes to."""
    tallies, target = [tally for tally, _ in parts], np.concatenate([target for _, target in parts])

    def pooled(name: str) -> Samples | SharedSamples:
        own, targets = [tally.samples[name] for tally in tallies], [target for _, target in parts]
        value, count = np.concatenate([one.value for one in own]), np.concatenate([one.count for one in own])
        if all(isinstance(one, Samples) for one in own):
            return Samples.of(np.concatenate([to[one.row] for one, to in zip(own, targets, strict=True)]), value, count)
        offsets = np.cumsum([0, *(len(one.value) for one in own[:-1])])
        shared = zip((one.shared() for one in own), targets, offsets, strict=True)
        moved = [(to[one.row], one.first + offset, one.stop + offset) for one, to, offset in shared]
        return SharedSamples(value, count, *map(np.concatenate, zip(*moved, strict=True)))

    return Tally(
        rows,
        {
            name: totals(target, np.concatenate([tally.sums[name] for tally in tallies]), rows)
            for name in tallies[0].sums
        },
        {
            name: maxima(target, np.concatenate([tally.peaks[name] for tally in tallies]), rows)
            for name in tallies[0].peaks
        },
        {name: pooled(name) for name in tallies[0].samples},
        StepTimes.of(
            np.concatenate([target[tally.steps.row] for tally, target in parts]),
            np.concatenate([tally.steps.key for tally in tallies]),
            np.concatenate([tally.steps.time for tally in tallies]),
        ),
    )
