"""Which stretches of the recorded critical path each cause is blamed for."""

from hipstream_trace.analysis.explain.scenarios import Scenarios
from hipstream_trace.analysis.explain.shares import accounts
from hipstream_trace.analysis.graph.critical_path import PARTS
from tests.support.programs import about, in_turn, launches, synchronize
from tests.support.views import views


def rows_of(path):
    return next(accounts(Scenarios.of(*views(path))))[1].attribution


def time_in(rows, activity, blame):
    chosen = (rows.activity == PARTS.index(activity)) & (rows.blame == PARTS.index(blame))
    return (rows.end_ns - rows.start_ns)[chosen].sum()


def test_uploads_that_could_have_been_hidden_are_blamed_on_the_synchronize(save):
    """Four chunks upload for 1 ms and compute for 2. Only the first upload cannot run beside a kernel."""
    rows = rows_of(save(in_turn(synchronize)))
    assert (rows.start_ns[1:] == rows.end_ns[:-1]).all() and (rows.end_ns > rows.start_ns).all()
    assert (time_in(rows, "h2d", "host_sync"), time_in(rows, "h2d", "h2d")) == (about(3000), about(1000))
    assert time_in(rows, "compute", "compute") == about(8000)
    assert PARTS[rows.blame[0]] == "h2d"


def test_a_pause_is_blamed_where_it_happened(save):
    rows = rows_of(save(launches(every=5, length=5, pause=3000)))
    longest = (rows.end_ns - rows.start_ns).argmax()
    assert (PARTS[rows.activity[longest]], PARTS[rows.blame[longest]]) == ("host_late", "host_late")
    assert rows.start_ns[longest] - rows.start_ns[0] == about(250)
