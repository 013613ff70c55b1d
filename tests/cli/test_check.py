from xml.etree import ElementTree

import pytest

from tests.support import writers
from tests.support.jobs import repeats
from tests.support.scene import Scene, pipeline, serial


@pytest.mark.parametrize(
    ("assertion", "status"),
    [
        *[
            (assertion, 0)
            for assertion in (
                "copy_overlap >= 50%",
                "copy_overlap==0.5",
                "span == 130us",
                "span_ns<=0.13 ms",
                "peak_streams > 1",
            )
        ],
        *[(f"launch_call_p99 < 4.001 {unit}", 0) for unit in ("us", "µs", "μs")],
        *[(assertion, 1) for assertion in ("copy_overlap > 50 %", "span < 130000ns", "kernel_count == 4", "span > 1s")],
        *[
            (assertion, 2)
            for assertion in (
                "copy_overlap >= 60",
                "span < 5",
                "span < 5%",
                "peak_streams > 2ms",
                "copy_overlap > 101%",
            )
        ],
        *[
            (assertion, 2)
            for assertion in (
                "copy_overlap",
                "span = 1ms",
                "span < nan ms",
                "__import__('os').getcwd() > 0",
                "span < 1ms or 1",
            )
        ],
        ("comm_overlap >= 0%", 3),
    ],
)
def test_outcomes(cli, save, assertion, status):
    assert cli("check", save(pipeline()), assertion).status == status


def test_a_misspelt_name_gets_a_suggestion(cli, save):
    assert "Did you mean 'copy_overlap'?" in cli("check", save(pipeline()), "copy_overlp > 1%").err


def test_nothing_passes_by_accident(cli, save):
    scene = pipeline()
    del scene.copies[0]
    path = save(scene)
    assert cli("check", path).status == 2
    assert cli("check", path, "span > 0ns", "--range", "nope").status == 3
    assert cli("check", path, "copy_overlap > 50%").status == 3
    assert cli("check", path, "copy_overlap > 50%", "--ignore-warning", "copy_without_record").status == 0
    assert cli("check", path, "kernel_count == 3").status == 0
    assert cli("check", path, "kernel_count == 4", "copy_overlap > 50%").status == 1


def test_a_failure_shows_the_value_the_place_and_the_reason(cli, save):
    text = cli("check", save(serial()), "copy_overlap >= 60%").text
    assert (
        "FAIL copy_overlap >= 60%: measured 0.0%" in text
        and "--from 0.000ms --to 0.021ms" in text
        and "Why: host_sync" in text
    )


def test_each_explains_only_the_runs_that_failed(cli):
    cli("sweep", "overlap", "--backend", "sim", "--set", "streams=8,1", "-o", "runs")
    gate = ("check", "runs", "copy_overlap > 50%", "--each", "--allow-simulated")
    found = cli(*gate, "--json").json
    (failed,) = (result["process"] for result in found["results"] if result["outcome"] == "fail")
    assert all(finding["process"] == failed for finding in found["findings"]) and "--each" not in cli(*gate).out


def test_each_finds_the_rank_that_the_total_hides(cli, tmp_path):
    for pid, make in enumerate((pipeline, pipeline, serial), 1):
        writers.rocpd(make(pid=pid), tmp_path / "job")
    assert cli("check", "job", "copy_overlap > 30%").status == 0
    results = cli("check", "job", "copy_overlap > 30%", "--each", "--json").json["results"]
    assert [(result["process"], result["outcome"]) for result in results] == [
        ("1", "pass"),
        ("2", "pass"),
        ("3", "fail"),
    ]


def test_rules_in_files(cli, save, tmp_path):
    path = save(pipeline())
    (tmp_path / "pyproject.toml").write_text(
        '[tool.hipstream-trace]\nrequire = ["kernel_count == 3"]\n'
        '[[tool.hipstream-trace.rules]]\nrange = "tail"\nrequire = "kernel_count == 1"\n'
    )
    assert [result["outcome"] for result in cli("check", path, "--json").json["results"]] == ["pass", "pass"]
    (tmp_path / "rules.toml").write_text('requires = ["kernel_count == 9"]')
    done = cli("check", path, "--rules", "rules.toml")
    assert done.status == 2 and "requires" in done.err


def test_junit_and_markdown_keep_text_as_text(cli, save, tmp_path):
    scene, name = serial(), "<b>a|b</b>\x01"
    scene.range(name, 0, 200)
    assertions = ("span > 1ns", "copy_overlap > 1%", "comm_overlap > 1%")
    cli("check", save(scene), *assertions, "--range", name, "--junit", "out/j.xml", "--markdown", "m.md")
    suite = ElementTree.parse(tmp_path / "out/j.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["3", "1", "1", "0"]
    markdown = (tmp_path / "m.md").read_text()
    assert r"&lt;b>a\|b" in markdown and "<b>" not in markdown


def test_check_judges_the_median(cli, tmp_path):
    (result,) = cli("check", repeats(tmp_path / "runs", [900, 140, 150]), "span <= 140us", "--json").json["results"]
    assert (result["outcome"], result["spread"]) == ("pass", {"median": 140_000, "low": 130_000, "high": 890_000})


def test_separate_runs_are_not_one_job(cli):
    for streams in (1, 8):
        cli("run", "overlap", "--backend", "sim", "--set", f"streams={streams}", "-o", f"runs/{streams}")
    gate = ("check", "runs", "peak_streams >= 4", "--allow-simulated")
    assert [cli(*words).status for words in (gate, (*gate, "--each"), ("ingest", "runs", "-o", "mixed"))] == [3, 1, 2]


def test_an_idle_rank_and_a_refused_file_are_mentioned(cli, tmp_path):
    writers.rocpd(pipeline(rank=0), tmp_path / "job")
    writers.rocpd(Scene(pid=5, rank=1), tmp_path / "job")
    (tmp_path / "job/rank2.nsys-rep").write_text("binary")
    text = cli("check", "job", "span > 1ns").text
    assert "rank_without_work" in text and "rank2.nsys-rep" in text
    assert cli("check", "job", "span > 1ns", "--each").status == 3


def test_no_rule_is_dropped_or_overwritten(cli, save, tmp_path):
    (tmp_path / "a.toml").write_text('require = "span > 1s"\n[tool.hipstream-trace]\nrequire = "span > 1ns"')
    (tmp_path / "b.toml").write_text('require = "span > 2ns"')
    check = ("check", save(pipeline()), "--rules", "a.toml", "--rules", "b.toml")
    assert cli(*check, "--markdown", "a.toml").status == 2
    assert [result["outcome"] for result in cli(*check, "--json").json["results"]] == ["pass", "fail", "pass"]


def test_an_error_leaves_no_earlier_pass_behind(cli, save, tmp_path):
    for trace in (save(pipeline()), "missing"):
        cli("check", trace, "span > 1ns", "--junit", "j.xml", "--markdown", "m.md")
    assert (tmp_path / "j.xml").read_text() == (tmp_path / "m.md").read_text() == ""


def test_markdown_shows_what_failed_and_folds_the_rest(cli, save, tmp_path):
    passing = [f"kernel_count < {limit}" for limit in range(10, 40)]
    cli("check", save(pipeline()), *passing, "kernel_count > 9", "--markdown", "summary.md")
    shown, _, folded = (tmp_path / "summary.md").read_text().partition("<details>")
    assert len(shown.splitlines()) < 25 and "| FAIL |" in shown and (shown + folded).count("| PASS |") == 30
