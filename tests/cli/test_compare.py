from pathlib import Path

import pytest

from tests.support.jobs import job, loop, repeats
from tests.support.scene import GPU, Scene, pipeline, serial


@pytest.mark.parametrize(
    ("base", "new", "options", "status"),
    [
        ([140], [146.5], (), 0),
        ([140], [147], (), 1),
        ([140], [147], ("--max-span-growth", "10%"), 0),
        ([140], [147], ("--max-span-growth", "0.1"), 2),
        ([139, 140, 141], [141, 142, 143], (), 0),
        ([139, 140, 141], [151, 152, 153], (), 1),
        ([135, 140, 155], [140, 150, 152], (), 3),
        ([135, 140, 165], [135, 140, 165], (), 3),
        ([138, 139, 140, 141, 142], [180, 220, 260, 330, 380], (), 1),
    ],
)
def test_compare_fails_beyond_the_limit_and_the_noise(cli, tmp_path, base, new, options, status):
    sides = (repeats(tmp_path / name, ends) for name, ends in (("base", base), ("new", new)))
    assert cli("compare", *sides, *options).status == status


def test_compare_shows_what_moved(cli, save):
    base, new = save(pipeline()), save(serial())
    document = cli("compare", base, new, "--json", "--max-span-growth", "99").json
    assert {row["name"] for row in document["metrics"] if row["outcome"] == "fail"} == {
        "copy_overlap",
        "h2d_overlap",
        "d2h_overlap",
        "overlap_efficiency",
    }
    assert [(row["base_ns"], row["new_ns"]) for row in document["kernels"]] == [(10_000, None)]
    assert document["differences"] == ["kernel count: 3 in BASE, 2 in NEW"]
    assert cli("compare", base, new, "--max-span-growth", "99", "--max-overlap-drop", "50").status == 0


def test_compare_cannot_tell_between_simulated_and_real(cli, save):
    cli("run", "overlap", "--backend", "sim", "-o", "sim")
    assert cli("compare", "sim", save(pipeline())).status == 3


def test_a_warning_in_base_does_not_switch_the_overlap_gate_off(cli, save):
    scene = pipeline()
    scene.call("hipMemcpy", 200, 201)
    base = save(scene)
    assert [cli("compare", base, new, "--max-span-growth", "99").status for new in (base, save(serial()))] == [0, 3]


def judged(done):
    return {row["name"]: row["outcome"] for row in done.json["metrics"] if row["outcome"] not in (None, "pass")}


@pytest.fixture
def against_healthy(cli, tmp_path):
    def compare(ranks, size=4):
        job(tmp_path / "base", [{}] * 4)
        job(tmp_path / "new", ranks, size=size)
        return cli("compare", "base", "new", "--json")

    return compare


def test_a_job_equals_itself(against_healthy):
    assert against_healthy([{}] * 4).status == 0


def test_one_slow_rank_makes_the_job_slow(against_healthy):
    done = against_healthy([{}, {}, {"slower": 1.19}, {}])
    assert done.status == 1 and judged(done) == {"wall_ns": "fail", "step_time_mean_ns": "fail"}


def test_one_rank_that_stops_overlapping_is_named(cli, tmp_path):
    job(tmp_path / "base", [{}] * 8, size=8)
    job(tmp_path / "new", [{}] * 7 + [{"hidden": False}], size=8)  # the job's total drops by only 3.4 points
    done = cli("compare", "base", "new")
    assert done.status == 1 and "On rank 7: It dropped by 100.0 points" in done.text


@pytest.mark.parametrize(("slower", "status"), [(1.3, 1), (1.0, 3)])
def test_fewer_ranks_never_pass(against_healthy, slower, status):
    assert against_healthy([{"slower": slower}] * 3, size=3).status == status


@pytest.mark.parametrize("options", [(), ("--ignore-warning", "lone_rank")])
@pytest.mark.parametrize("slower", [1, 1.3])
def test_two_different_ranks_neither_pass_nor_fail(cli, save, slower, options):
    base, new = (save(loop(slower=pace, rank=rank, world_size=4), "kineto") for rank, pace in ((0, 1), (3, slower)))
    done = cli("compare", base, new, *options)
    assert done.status == 3 and "different ranks" in done.text


@pytest.mark.parametrize(("slower", "chosen"), [(1, 0), (1.3, 1)])
def test_a_lone_rank_is_judged_only_if_it_is_chosen(cli, save, slower, chosen):
    sides = [save(loop(slower=pace, rank=0, world_size=4), "kineto") for pace in (1, slower)]
    options = ((), ("--process", "rank0"), ("--ignore-warning", "lone_rank"))
    assert [cli("compare", *sides, *words).status for words in options] == [3, chosen, chosen]


@pytest.mark.parametrize(("steps", "slower", "verdicts"), [(8, 1.0, {}), (3, 1.3, {"step_time_mean_ns": "fail"})])
def test_different_step_counts_are_judged_by_the_step(cli, save, steps, slower, verdicts):
    done = cli("compare", save(loop(4)), save(loop(steps, slower)), "--json")
    assert (judged(done), done.status) == (verdicts, len(verdicts))


def test_steps_on_one_side_only_cannot_be_compared(cli, save):
    (bare := loop(2)).ranges.clear()
    assert cli("compare", save(loop(4)), save(bare)).status == 3


def test_an_empty_base_is_named_as_the_empty_side(cli, save):
    done = cli("compare", save(pipeline()), save(serial()), "--from", "140us")
    assert done.status == 3 and "BASE has no GPU work" in done.text


def test_noisy_repeats_say_how_many_would_settle_it(cli, tmp_path):
    done = cli("compare", repeats(tmp_path / "base", [136, 140, 144]), repeats(tmp_path / "new", [137, 141, 145]))
    assert done.status == 3 and "About 6 repeats on each side" in done.text


def test_gpus_that_now_take_turns_fail(cli, save):
    def two_gpus(second):
        scene = Scene()
        scene.kernel(10, 15_010, call=(0, 2))
        scene.call("hipDeviceSynchronize", 3, second - 5)
        scene.kernel(second, second + 11_000, 2, call=(second - 4, second - 2), device=GPU + 1)
        return save(scene)

    done = cli("compare", two_gpus(10), two_gpus(15_017), "--json")
    (wall,) = (row for row in done.json["metrics"] if row["name"] == "wall_ns")
    assert (done.status, wall["base"], wall["new"]) == (1, 15_000_000, 26_007_000)


@pytest.mark.parametrize(("length", "status"), [(5.8, 0), (20, 1)])
def test_overlap_counts_once_it_is_worth_a_percent(cli, save, length, status):
    def with_copy(start):
        scene = Scene()
        scene.kernel(10, 1010, call=(0, 2))
        scene.copy("h2d", start, start + length, 2, call=(3, 4))
        return save(scene)

    assert cli("compare", with_copy(20), with_copy(1010)).status == status


@pytest.mark.parametrize("start", [100, 810], ids=["hidden", "exposed"])
def test_downloads_that_are_gone_are_no_loss(cli, save, start):
    (base, new) = loop(1, hidden=False), loop(1, hidden=False)
    base.copy("d2h", start, start + 600, 3, call=(5.2, 5.4))
    base.calls = [call for call in base.calls if "Synchronize" not in call.name]
    assert cli("compare", save(base), save(new)).status == 0


def test_markdown_fits_a_pull_request_at_its_worst(cli, save):
    (base := pipeline()).kernel(40, 60, 5, call=(1, 2), name="ncclKernel")
    (new := serial()).kernel(170, 260, 5, call=(165, 166), name="ncclKernel")
    for scene in (base, new):
        scene.range("ProfilerStep#0", 0, 300)
    done = cli("compare", save(base), save(new, "csv"), "--markdown", "summary.md", "--json")
    shown, _, folded = Path("summary.md").read_text().partition("<details>")
    assert len(judged(done)) == 7 and len(shown.splitlines()) < 25 and shown.count("| FAIL |") == 7
    assert "| kernel_count |" in folded and folded.endswith("</details>\n")


def test_a_real_amd_program_that_lost_its_overlap_fails_on_that(cli, public_traces):
    done = cli("compare", public_traces / "wave2d-async/rocpd", public_traces / "wave2d-sync", "--json")
    assert judged(done)["d2h_overlap"] == judged(done)["wall_ns"] == "fail"


def test_repeats_with_different_step_counts_are_judged_by_the_step(cli, save):
    for name, counts in (("base", (10, 10, 14)), ("new", (10, 10, 10))):
        cli("ingest", *(save(loop(count)) for count in counts), "-o", name, "--as-repeats")
    assert cli("compare", "base", "new").status == 0
