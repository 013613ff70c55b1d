"""What `run` says of each workload, in the simulation."""

import re

import pytest


@pytest.fixture
def run(cli):
    """The report, and the workload's own times in ms."""

    def report(name, *options):
        text = cli("run", name, "--backend", "sim", "-o", "run", *options).text
        return text, [timing["ns"] / 1e6 for timing in cli("analyze", "run", "--json").json["run"]["timings"]]

    return report


def first_answer(text):
    return re.search(r"GPU busy \S+ (.*?) Concurrency", text)[1]


def test_cu_mask_leads_with_the_masked_streams_against_one(run):
    text, (one, four) = run("cu-mask")
    assert 3.5 < 4 * one / four <= 4
    assert first_answer(text) == (
        f"Result 4 masked streams ran a kernel each in {four:.3f} ms, and one alone took {one:.3f} ms: "
        f"{4 * one / four:.2f} times the throughput"
    )
    assert "The limit is compute kernels" in text  # not the copies of its set-up


def test_graph_leads_with_the_graph_against_the_launches(run):
    text, (launches, _, replays) = run("graph", "--set", "steps=20")
    assert replays < launches
    assert first_answer(text) == (
        f"Result the graph's replays took {replays:.3f} ms, and the same kernels launched one by one "
        f"{launches:.3f} ms: {launches / replays:.2f} times the speed"
    )
    assert "capture a graph" not in text.lower()


def test_overlap_shows_that_its_uploads_are_hidden(run):
    """Of nine uploads, only the two before the first kernel are exposed."""
    assert re.search(r"upload 1 0 9 \S+ ms 77\.\d%", run("overlap")[0])
