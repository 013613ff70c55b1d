import pytest

from tests.support.tools import FIXTURES

JOB = FIXTURES / "jobs/fsdp-host2"


def numbered(finished):
    return [line.split()[1].rstrip(":") for line in finished.out.splitlines() if line[1:3] == ". "]


@pytest.mark.parametrize("trace", sorted((FIXTURES / "jobs").glob("*-host?")), ids=lambda path: path.name)
def test_a_job_fits_in_forty_lines(cli, trace):
    assert 10 < len(cli("explain", trace).out.splitlines()) <= 40


def test_every_public_trace_fits_in_forty_lines(cli, public_traces):
    lengths = [len(cli("explain", path).out.splitlines()) for path in public_traces.iterdir() if path.is_dir()]
    assert 30 < max(lengths) <= 40


def test_the_top_three_come_first_and_all_gives_the_rest(cli, public_traces):
    short, whole = (cli("explain", public_traces / "ranks-amd-ddp", *more) for more in ((), ("--all",)))
    assert numbered(short) == ["host_late", "blocking_copy", "small_transfers"]
    assert numbered(whole) == [*numbered(short), "straggler", "profiler_overhead"]
    assert "2 more findings: straggler, profiler_overhead" in short.text
    assert all(words in whole.text and words not in short.text for words in ("worst time", "Critical path of"))


def test_a_finding_leads_with_the_gain_that_predict_gives(cli):
    gain_ms = cli("predict", JOB, "--without", "straggler", "--json").json["gain_ns"] / 1e6
    assert f"1. straggler: removing it gains {gain_ms:.0f} ms (proven" in cli("explain", JOB).text


def test_a_warning_is_never_left_to_all(cli, public_traces):
    said = cli("explain", public_traces / "csv-gfx1151-graph").text
    assert "warning launch_without_record" in said and "--all shows 2 more warnings" in said
