import subprocess
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.support import jobs
from tests.support.jobs import loop
from tests.support.tools import COMMAND, contents


@pytest.fixture
def add(cli, save):
    def added(*scenes, options=()):
        for scene in scenes:
            label = f"c{len(list(Path('history').glob('*')))}"
            assert cli("history", "add", "history", save(scene, "kineto"), "--label", label, *options).status == 0

    return added


def test_a_drift_that_no_comparison_sees_fails_and_is_dated(cli, add):
    add(*[loop()] * 4, *(loop(slower=1.01**commit) for commit in range(1, 13)))
    done = cli("history", "check", "history", "--markdown", "summary.md")
    assert done.status == 1 and "beginning at c4" in done.text and "beginning at c4" in Path("summary.md").read_text()
    assert cli("compare", "trace15", "trace16").status == 0
    accepted = (("--since", "c11"), ("--max-span-growth", "15%"), ("--since", "c99"))
    assert [cli("history", "check", "history", *options).status for options in accepted] == [0, 0, 2]


def test_overlap_that_was_lost_fails(cli, add):
    add(*[loop()] * 5, *[loop(hidden=False)] * 3)
    trends = {trend["metric"]: trend for trend in cli("history", "check", "history", "--json").json["trends"]}
    assert [(trend["outcome"], trend["began"]) for trend in trends.values()] == [("pass", None), ("fail", "c5")]
    assert trends["copy_overlap"]["change"] == pytest.approx(-1)


def test_only_sound_runs_like_the_latest_count(cli, add):
    def status(*options):
        return cli("history", "check", "history", *options).status

    add(*[loop()] * 4)
    assert status() == 3
    add(*[loop(slower=2)] * 3, options=("--skip", 1))
    add(loop())
    assert status() == 0 and "5 of 8 runs count" in cli("history", "check", "history").text
    (cut := loop()).call("hipLaunchKernel", 7, 8)
    add(cut)
    assert [status(), status("--ignore-warning", "launch_without_record")] == [3, 0]


def test_simulated_runs_say_so_and_prove_nothing(cli):
    cli("run", "overlap", "--backend", "sim", "-o", "sim")
    for label in "abcde":
        cli("history", "add", "history", "sim", "--label", label)
    assert "simulated" in cli("history", "show", "history").text
    assert [cli("history", "check", "history", *more).status for more in ((), ("--allow-simulated",))] == [3, 0]


def test_show_gives_what_analyze_measured(cli, add, tmp_path):
    add(loop())
    cli("history", "add", "history", jobs.repeats(tmp_path / "three", [140, 200, 150]), "--label", "<b>[red]</b>")
    first, second = cli("history", "show", "history", "--json", "--html", "page.html").json["runs"]
    assert first["metrics"] == cli("analyze", "trace1", "--json").json["metrics"]
    assert (second["repeats"], second["metrics"]["wall_ns"], second["metrics"]["step_count"]) == (3, 140_000, None)
    assert "<b>[red]</b>" in cli("history", "show", "history").out
    page = Path("page.html").read_text()
    assert "<b>[red]" not in page and all(f"<figcaption>{name}<" in page for name in ("wall", "launch_call_p50"))
    assert pd.read_parquet("history")["wall_ns"].tolist() == [3_800_000, 140_000]


def test_jobs_that_add_at_once_lose_nothing(cli, save):
    words = [*COMMAND, "history", "add", "history", save(loop()), "--label"]
    assert [job.wait() for job in [subprocess.Popen([*words, label]) for label in "aabc"]] == [0] * 4
    assert sorted(run["label"] for run in cli("history", "show", "history", "--json").json["runs"]) == list("aabc")


def test_bad_input_is_named_and_costs_nothing(cli, add, tmp_path):
    add(loop())
    (file,) = Path("history").iterdir()
    cli("ingest", "trace1", "-o", "run")
    before = contents(tmp_path)
    for words in (
        ["add", "run", "trace1", "--label", "x"],
        ["show", "trace1"],
        ["show", "history", "--force", "--html", file],
    ):
        assert cli("history", *words).status == 2 and contents(tmp_path) == before
    rows = pq.read_table(file)
    pq.write_table(rows.set_column(0, "history_version", [[99]]), file)
    assert "newer release" in cli("history", "check", "history").text
    file.write_bytes(before[file][:-9])
    done = cli("history", "check", "history")
    assert done.status == 2 and file.name in done.err
