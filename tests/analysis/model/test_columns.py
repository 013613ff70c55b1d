"""The column helpers against plain Python, with each key written out and as a constant."""

from bisect import bisect_left, bisect_right
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hipstream_trace.analysis.model import columns

numbers = st.sampled_from([range(2, 3), range(-1, 2), range(0, 9, 2), range(-1, 30), [0, 7, 2**40]])
pairs = st.tuples(numbers, numbers).flatmap(lambda both: st.lists(st.tuples(*map(st.sampled_from, both)), max_size=40))


def keys_of(pairs, compacted):
    return [columns.compact(key) if compacted else key for key in np.array(pairs, np.int64).reshape(-1, 2).T]


@given(pairs, st.booleans())
def test_groups_are_numbered_in_order_and_give_their_first_rows(pairs, compacted):
    keys, distinct = keys_of(pairs, compacted), sorted(set(pairs))
    number, first = columns.groups(*keys)
    assert number.tolist() == list(map(distinct.index, pairs))
    assert first.tolist() == columns.distinct_rows(*keys).tolist() == list(map(pairs.index, distinct))
    assert columns.order_by(keys[0]).tolist() == sorted(range(len(pairs)), key=lambda row: pairs[row][0])


@given(pairs, st.booleans())
def test_counts_sums_and_rows(pairs, compacted):
    key, value = keys_of(pairs, compacted)
    number, first = columns.groups(key)
    members = [[value for one, value in pairs if one == wanted] for wanted in key[first]] + [[]]
    assert columns.totals(number, value, len(members)).tolist() == list(map(sum, members))
    assert columns.sizes(number, len(members), value > 0).tolist() == [sum(n > 0 for n in own) for own in members]
    assert columns.at(value, number).tolist() == [pairs[row][1] for row in number]
    assert columns.at(key, value > 0).tolist() == [one for one, value in pairs if value > 0]


@given(pairs, st.integers(1, 9))
def test_work_in_blocks_gives_what_it_gives_at_once(pairs, rows):
    first, second = keys_of(pairs, compacted=False)
    with patch.object(columns, "ROWS_AT_ONCE", rows):
        assert columns.blockwise(np.less, first, second).tolist() == [a < b for a, b in pairs]


@given(pairs, st.integers(1, 99))
def test_a_search_in_blocks_finds_what_bisect_finds(pairs, rows):
    known, wanted = keys_of(pairs, compacted=False)
    for side, find in (("left", bisect_left), ("right", bisect_right)):
        with patch.object(columns, "ROWS_AT_ONCE", rows):
            assert columns.search(np.sort(known), wanted, side).tolist() == [find(sorted(known), n) for n in wanted]


@pytest.mark.parametrize("count", [0, 1, 1000])
@pytest.mark.parametrize("kind", [pa.int32(), pa.int64(), pa.bool_(), columns.TEXT])
def test_a_column_that_no_reader_filled_is_all_unknown(count, kind):
    column = columns.nulls(count, kind)
    column.validate(full=True)
    assert column.type == kind and column.to_pylist() == [None] * count
