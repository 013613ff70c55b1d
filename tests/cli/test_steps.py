"""Steps in each command."""

import shlex

from tests.analysis.metrics.test_steps import job, stepped
from tests.support.scene import pipeline


def test_the_report_gives_the_typical_step_and_those_that_stand_out(cli, save, tmp_path):
    trace = save(stepped(300, 100, 90, 500, 100))
    cli("report", trace, "-o", "report.html")
    for text in (cli("analyze", trace).text, (tmp_path / "report.html").read_text("utf-8")):
        assert "5; the median takes 100 µs, the fastest 90.0 µs and the slowest 500 µs" in text
        assert "Warm-up: ProfilerStep#0 took 300 µs, 3.0 times the median." in text
        assert "Stall: ProfilerStep#3 took 500 µs, 5.0 times the median." in text
        assert "--skip 1 leaves the warm-up out." in text


def test_only_the_three_slowest_are_named(cli, save):
    text = cli("analyze", save(stepped(10, 50, 20, 40, 30, 10, 10, 10, 10))).text
    assert [number for number in range(9) if f"Stall: ProfilerStep#{number}" in text] == [1, 3, 4]
    assert "1 more step stands out" in text


def test_the_advice_to_skip_counts_what_is_skipped_already(cli, save):
    assert "--skip 2 leaves" in cli("analyze", save(stepped(90, 50, 10, 10, 10)), "--skip", 1).text


def test_the_printed_command_zooms_to_the_stall(cli, tmp_path):
    trace = job(tmp_path / "a job", stepped(100, 100, 100, 100), stepped(100, 100, 400, 100))
    (command,) = (line for line in cli("analyze", trace).out.splitlines() if "--from" in line)
    _, name, *words = shlex.split(command)
    shown = [(step["name"], step["time_ns"]) for step in cli("analyze", *words, "--json").json["steps"]]
    assert (name, shown) == ("view", [("ProfilerStep#2", 400_000)])


def test_inferred_steps_say_so_and_so_does_their_absence(cli, save):
    trace = save(stepped(10, 10, 10, name="other"))
    assert "Steps 3, inferred" in cli("analyze", trace, "--steps", "auto").text
    assert "Steps none in this selection" in cli("analyze", trace, "--steps", "auto", "--to", "1us").text
    assert "Steps none: no sequence of launches repeats" in cli("analyze", save(pipeline()), "--steps", "auto").text


def test_a_jobs_report_gives_its_wall_time(cli, tmp_path):
    trace = job(tmp_path / "job", stepped(100), stepped(300))
    assert "wall time 300 µs; span 400 µs summed over 2 processes" in cli("analyze", trace).text


def test_the_selection_is_repeated_as_it_can_be_typed(cli, save):
    text = cli("analyze", save(stepped(10, 10, name="my step")), "--steps", "my step", "--skip", 1).text
    assert "rocpd) --steps 'my step' --skip 1" in text and text.endswith("--steps 'my step' --skip 1")


def test_check_judges_the_slowest_rank_of_the_steps_that_are_kept(cli, tmp_path):
    trace = job(tmp_path / "job", stepped(900, 10, 10), stepped(900, 10, 30))
    assert cli("check", trace, "step_time_max <= 30us").status == 1
    assert cli("check", trace, "step_time_max <= 30us", "step_count >= 2", "--skip", 1).status == 0
    each = cli("check", trace, "step_time_max <= 20us", "--skip", 1, "--each", "--json").json["results"]
    assert [(result["value"], result["outcome"]) for result in each] == [(10_000, "pass"), (30_000, "fail")]


def test_check_cannot_tell_without_steps(cli, save):
    for options in ((), ("--skip", 1), ("--steps", "auto")):
        assert cli("check", save(pipeline()), "step_time_p50 < 1s", *options).status == 3


def test_a_rule_files_tables_choose_their_own_steps(cli, save, tmp_path):
    (tmp_path / "rules.toml").write_text(
        "steps = 'loop'\nskip = 1\nrequire = 'step_time_max < 1s'\n"
        "[[rules]]\nskip = 0\nrequire = 'step_time_max < 1s'\n"
        "[[rules]]\nsteps = 'auto'\nskip = 2\nrequire = 'step_time_max < 1s'\n"
    )
    results = cli("check", save(stepped(90, 20, 10, name="loop")), "--rules", "rules.toml", "--json").json["results"]
    assert [result["value"] for result in results] == [20_000, 90_000, 10_000]


def test_compare_leaves_out_a_skipped_warm_up(cli, save):
    base, new = save(stepped(100, 10, 10, 10)), save(stepped(900, 10, 10, 10))
    assert [cli("compare", base, new, *options).status for options in ((), ("--skip", 1))] == [1, 0]
    assert cli("compare", base, save(stepped(10, 12, 12, 12)), "--skip", 1).status == 1


def test_sweep_measures_the_chosen_steps(cli):
    options = ("--set", "steps=4,6", "--set", "kernels=3", "--range", "replay", "--steps", "auto", "--skip", 1)
    rows = cli("sweep", "graph", "--backend", "sim", *options, "--json").json["rows"]
    assert [(row["metrics"]["step_count"], row["metrics"]["kernel_count"]) for row in rows] == [(3, 9), (5, 15)]
