"""Which row of a breakdown each operation counts in."""

from collections import Counter
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from hipstream_trace.analysis.model.columns import NONE, Ints, at, constant, groups, labels, sizes, totals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.results import CategoryTotal

By: TypeAlias = Literal["category", "operator", "shape", "kernel"]
WAYS: tuple[By, ...] = get_args(By)


class Key(NamedTuple):
    """Names a row, in every process alike."""

    name: str | None
    """None for work outside any operator, which has a row for each category."""
    shape: str | None = None
    category: str | None = None

    @property
    def title(self) -> str | None:
        return f"{self.name} {self.shape}" if self.shape else self.name


def grouped(work: Operations, by: By) -> tuple[Ints, list[Key]]:
    """Each operation's row, and each row's key."""
    operations, (category, categories) = work.view.recording.operations, work.view.kernel_categories
    category, unused = at(category, work.rows), (constant(NONE, len(operations)), list[str]())
    if by == "category":
        row, first = groups(category)
        return row, [Key(categories[code]) for code in category[first].tolist()]
    name, names = labels(operations["name" if by == "kernel" else "operator"])
    shape, shapes = labels(operations["shape"]) if by == "shape" else unused
    name, shape = at(name, work.rows), at(shape, work.rows)
    row, first = groups(name, shape, np.where(name == NONE, category, NONE))
    return row, [
        Key(None, None, categories[kind]) if one == NONE else Key(names[one], None if other == NONE else shapes[other])
        for one, other, kind in zip(name[first].tolist(), shape[first].tolist(), category[first].tolist(), strict=True)
    ]


def times_by(work: Operations, by: By) -> Counter[Key]:
    row, keys = grouped(work, by)
    return Counter(dict(zip(keys, totals(row, work.end - work.start, len(keys)).tolist(), strict=True)))


def category_totals(work: Operations) -> list[CategoryTotal]:
    row, keys = grouped(work, "category")
    counts, times = sizes(row, len(keys)).tolist(), totals(row, work.end - work.start, len(keys)).tolist()
    return [CategoryTotal(str(key.name), *sums) for key, *sums in zip(keys, counts, times, strict=True)]


def combine_categories(parts: list[CategoryTotal]) -> list[CategoryTotal]:
    """The longest first."""
    counts, times = Counter[str](), Counter[str]()
    for part in parts:
        counts[part.name] += part.count
        times[part.name] += part.time_ns
    return [CategoryTotal(name, counts[name], time_ns) for name, time_ns in times.most_common()]
