import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hipstream_trace.analysis.graph.sparse import Sparse

CALLS = 12
calls = st.integers(0, CALLS - 1)


@given(st.dictionaries(calls, st.integers(1, 99)), st.sets(calls).map(sorted))
def test_a_call_has_its_own_time_or_none(times, asked):
    sparse = Sparse(*np.array(sorted(times.items()), np.int64).reshape(-1, 2).T)
    assert sparse.at(np.array(asked, np.int64)).tolist() == [times.get(call, 0) for call in asked]
    kept = sparse.among(np.isin(np.arange(CALLS), asked)).dense(CALLS)
    assert kept.tolist() == [times.get(call, 0) * (call in asked) for call in range(CALLS)]
