from pathlib import Path

import pytest

from tests.support import jobs, writers


def traces(paces):
    return [writers.kineto(jobs.loop(slower=pace), Path(f"try{n}")) for n, pace in enumerate(paces)]


def test_existing_traces_become_repeats(cli):
    done = cli("ingest", *traces([1, 1.2, 1.1]), "-o", "run", "--as-repeats", "--json")
    repeats = cli("analyze", "run", "--json").json["repeats"]
    assert done.json["records"]["stored"] == 3 * cli("analyze", "try0", "--json").json["records"]["stored"]
    assert (repeats["count"], repeats["shown"]) == (3, 3)
    assert repeats["metrics"]["wall_ns"] == {"low": 3_800_000, "median": 4_180_000, "high": 4_560_000}


def test_more_repeats_can_be_added_to_some(cli):
    first, second, third = traces([1, 1.2, 1.1])
    cli("ingest", first, second, "-o", "two", "--as-repeats")
    cli("ingest", "two", third, "-o", "three", "--as-repeats")
    assert cli("analyze", "three", "--json").json["repeats"]["count"] == 3


@pytest.mark.parametrize("command", ["run overlap --repeat 2", "sweep overlap --env GPU_MAX_HW_QUEUES=1,2 --repeat 2"])
def test_a_folder_of_runs_is_ingested_as_it_is(cli, command):
    cli(*command.split(), "--backend", "sim", "-o", "old")
    assert [cli("ingest", "old", "-o", "new", "--force").status for _ in range(2)] == [0, 0]
    assert cli("analyze", "new", "--json").json == cli("analyze", "old", "--json").json
    assert Path("new/sweep.parquet").exists() == Path("old/sweep.parquet").exists()


def test_what_is_no_repeat_is_refused(cli, tmp_path):
    ranks = jobs.job(tmp_path / "job", [{}, {}], size=2)
    writers.csv(jobs.loop(), tmp_path / "csv")
    mistakes = {"other ranks": ranks, "one by one": ["job"], "earlier repeat": sorted(Path("csv").glob("*trace.csv"))}
    mistakes["other GPUs"] = [
        ranks[0],
        writers.kineto(jobs.loop(rank=0), Path("other"), deviceProperties=[{"id": 2, "name": "X"}]),
    ]
    for words, given in mistakes.items():
        done = cli("ingest", *given, "-o", "run", "--as-repeats")
        assert done.status == 2 and words in done.err and not Path("run").exists()
