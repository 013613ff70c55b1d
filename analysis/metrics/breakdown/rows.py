"""The sums of each row in one process, and the rows that those of all processes make."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from math import isfinite

import numpy as np

from hipstream_trace.analysis.metrics.breakdown.advice import ADVICE, plain_advice, signs
from hipstream_trace.analysis.metrics.breakdown.grouping import By, Key, grouped
from hipstream_trace.analysis.metrics.breakdown.roofline import BOUNDS, recorded_ns, roofline
from hipstream_trace.analysis.model.columns import NONE, Ints, Mask, at, groups, ints, labels, lookup, pick, totals
from hipstream_trace.analysis.model.operations import Operations
from hipstream_trace.analysis.model.peaks import GivenPeaks, Peaks
from hipstream_trace.analysis.model.schema import COMPUTE, Gpu
from hipstream_trace.analysis.model.view import View
from hipstream_trace.analysis.results import BreakdownRow


@dataclass
class RowSums:
    amounts: Counter[str] = field(default_factory=Counter)
    categories: Counter[str] = field(default_factory=Counter)
    bounds: Counter[str] = field(default_factory=Counter)
    signs: Counter[str] = field(default_factory=Counter)
    """These three have a time for each."""
    counters: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Slack:
    """The kernels that are slower than a well-tuned one would be."""

    id: Ints
    row: Ints
    reachable_ns: Ints


@dataclass(frozen=True)
class ProcessRows:
    sums: dict[Key, RowSums]
    """In the order of the rows' numbers."""
    slack: Slack
    gpus: dict[Gpu, Peaks | None]
    has_shapes: bool
    matrix_types: Counter[str]
    """The time on the matrix cores, by data type."""


def measure_rows(view: View, by: By, given: GivenPeaks) -> ProcessRows:
    work = Operations.selected(view)
    (row, keys), roof = grouped(work, by), roofline(work, given)
    time, whole, flops = work.end - work.start, recorded_ns(work), work.column("flops")
    has_formula, saving = flops != NONE, (whole - roof.reachable_ns) * roof.known
    sums = [RowSums() for _ in keys]

    def add(part: str, name: str, values: Ints | Mask) -> None:
        # Counts of operations can add up to more than 64 bits.
        high, low = (totals(row, half, len(keys)).tolist() for half in np.divmod(values.astype(np.int64), 2**31))
        for own, upper, lower in zip(sums, high, low, strict=True):
            if upper or lower:
                getattr(own, part)[name] = upper * 2**31 + lower

    amounts = {
        "count": np.ones(len(work), np.bool_),
        "time_ns": time,
        "above_peak": roof.above_peak,
        "formula_ns": whole * has_formula,
        "without_formula_ns": time * (~has_formula & (work.category == COMPUTE)),
        "flops": flops.clip(0),
        "bytes": work.column("least_bytes").clip(0),
        "roofline_ns": whole * roof.known,
        "at_peak_ps": np.where(roof.known, 1000 * roof.at_peak_ns, 0).clip(max=2**62),
        "saving_ns": saving,
    }
    for name, values in amounts.items():
        add("amounts", name, values)
    category, categories = view.kernel_categories
    for code, name in enumerate(categories):
        add("categories", name, (time + 1) * (at(category, work.rows) == code))
    for code, name in enumerate(BOUNDS):
        add("bounds", name, whole * (roof.known & (roof.bound == code)))
    for name, shown in signs(work).items():
        add("signs", name, time * shown)
    _add_counters(work, row, sums)
    slow = np.flatnonzero(saving)
    return ProcessRows(
        dict(zip(keys, sums, strict=True)),
        Slack(work.rows[slow], row[slow], roof.reachable_ns[slow]),
        roof.gpus,
        has_shapes=view.has_shapes,
        matrix_types=roof.matrix_types,
    )


def _add_counters(work: Operations, row: Ints, sums: list[RowSums]) -> None:
    counters = work.view.recording.counters
    (name, names), own = labels(counters["name"]), pick(row, lookup(work.rows, ints(counters["kernel_id"])))
    value = counters["value"].to_numpy()
    kept = own != NONE
    cell, first = groups(own[kept], name[kept])
    cells = zip(
        own[kept][first].tolist(), name[kept][first].tolist(), np.bincount(cell, value[kept]).tolist(), strict=True
    )
    for number, code, total in cells:
        sums[number].counters[names[code]] = total


def combined(parts: Iterable[ProcessRows]) -> dict[Key, RowSums]:
    """The longest first."""
    found: dict[Key, RowSums] = defaultdict(RowSums)
    for key, own in (item for part in parts for item in part.sums.items()):
        for name in (one.name for one in fields(RowSums)):
            getattr(found[key], name).update(getattr(own, name))
    return dict(sorted(found.items(), key=lambda item: (-item[1].amounts["time_ns"], str(item[0]))))


def as_row(key: Key, sums: RowSums, total_ns: int, gain_ns: int | None) -> BreakdownRow:
    """A figure that covers under half of the row's kernel time would mislead, and is left out."""
    amounts = sums.amounts
    kernels_ns = amounts["formula_ns"] + amounts["without_formula_ns"]
    has_formula, has_roofline = (2 * amounts[name] >= kernels_ns > 0 for name in ("formula_ns", "roofline_ns"))
    bound = sums.bounds.most_common(1)[0][0] if has_roofline else None
    flops, moved = (amounts[name] if has_formula else None for name in ("flops", "bytes"))
    category = sums.categories.most_common(1)[0][0]
    advice = [words for sign, words in ADVICE.items() if 2 * sums.signs[sign] > amounts["time_ns"]]
    return BreakdownRow(
        name=key.title,
        category=category,
        count=amounts["count"],
        time_ns=amounts["time_ns"],
        share=amounts["time_ns"] / total_ns if total_ns else None,
        gain_ns=gain_ns if has_roofline else None,
        flops=flops,
        bytes=moved,
        bound=bound,
        share_of_roofline=amounts["at_peak_ps"] / amounts["roofline_ns"] / 1000 if has_roofline else None,
        counters={name: total if isfinite(total) else None for name, total in sorted(sums.counters.items())},
        above_peak=bool(amounts["above_peak"]),
        flops_per_second=_per_second(flops, amounts["formula_ns"]),
        bytes_per_second=_per_second(moved, amounts["formula_ns"]),
        without_formula_ns=amounts["without_formula_ns"],
        advice=" ".join(advice) or (plain_advice(category, bound) if bound and amounts["saving_ns"] else None),
    )


def _per_second(amount: int | None, ns: int) -> float | None:
    return None if amount is None or not ns else 1e9 * amount / ns
