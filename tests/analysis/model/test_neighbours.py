"""Finding an operation's neighbours in its group, against plain Python."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hipstream_trace.analysis.model.neighbours import following, nearest, previous

some_groups = st.sampled_from([0, 2, 12]).flatmap(lambda most: st.lists(st.integers(-1, most), max_size=60))


def members(group, wanted):
    return [row for row, one in enumerate(group) if one == wanted != -1]


@given(some_groups)
def test_the_member_before_and_after(group):
    before = [max((row for row in members(group, one) if row < at), default=-1) for at, one in enumerate(group)]
    after = [min((row for row in members(group, one) if row > at), default=-1) for at, one in enumerate(group)]
    assert previous(np.array(group, np.int64)).tolist() == before
    assert following(np.array(group, np.int64)).tolist() == after


@given(some_groups, st.lists(st.tuples(st.integers(-1, 1), st.integers(-1, 60)), max_size=9), st.integers(1, 5))
def test_the_nearest_member(group, asked, repeats):
    group *= repeats
    arrays = np.array(group, np.int64), *np.array(asked, np.int64).reshape(-1, 2).T
    back = [max((row for row in members(group, one) if row <= at), default=-1) for one, at in asked]
    forth = [min((row for row in members(group, one) if row >= at), default=-1) for one, at in asked]
    assert nearest(*arrays).tolist() == back and nearest(*arrays, forward=True).tolist() == forth
