"""Stretches of time with their labels, in the form that packs best. spans.js unpacks them."""

import numpy as np
from msgspec import Struct

from hipstream_trace.analysis.model.columns import NONE, Column, Ints, groups, labels, pick
from hipstream_trace.analysis.model.units import printable


class Words(Struct):
    codes: list[int]
    words: list[str]


class Rising(Struct):
    """Numbers that are each near the one before."""

    steps: list[int]


Columns = dict[str, list[int] | Words | Rising]


class Spans(Struct):
    after: list[int]
    """Since the end of the one before, which is often 0."""
    length: list[int]
    columns: Columns


def spans(start: Ints, end: Ints, columns: Columns) -> Spans:
    return Spans((start - np.append(0, end[:-1])).tolist(), (end - start).tolist(), columns)


def words(column: Column, rows: Ints, most: int) -> Words:
    """Only the words that these rows use. An unknown one is empty."""
    codes, known = labels(column)
    codes = pick(codes, rows)
    number, first = groups(codes)
    return Words(
        number.tolist(), ["" if code == NONE else printable(known[code], most) for code in codes[first].tolist()]
    )
