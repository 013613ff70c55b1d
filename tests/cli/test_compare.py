import pytest

from tests.support.jobs import job, loop, repeats
from tests.support.scene import pipeline, serial


@pytest.mark.parametrize(
    ("base", "new", "options", "status"),
    [
        ([140], [146.5], (), 0),
        ([140], [147], (), 1),
        ([140], [147], ("--max-span-growth", "10%"), 0),
        ([140], [147], ("--max-span-growth", "0.1"), 2),
        ([135, 140, 155], [140, 150, 152], (), 0),
        ([139, 140, 141], [149, 150, 151], (), 1),
        ([140], [140, 300, 301], (), 1),
        ([138, 139, 140, 141, 142], [180, 220, 260, 330, 380], (), 1),
        ([131, 140, 141], [148, 149, 150], (), 1),
        ([139, 140, 141, 142, 200], [149, 150, 151], (), 3),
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
    assert done.status == 1 and judged(done) == {"wall_ns": "fail", "step_time_p50_ns": "fail"}


def test_one_rank_that_stops_overlapping_is_named(cli, tmp_path):
    job(tmp_path / "base", [{}] * 8, size=8)
    job(tmp_path / "new", [{}] * 7 + [{"hidden": False}], size=8)  # the job's total drops by only 3.4 points
    done = cli("compare", "base", "new")
    assert done.status == 1 and "On rank 7: It dropped by 100.0 points" in done.text


@pytest.mark.parametrize(("slower", "status"), [(1.3, 1), (1.0, 3)])
def test_fewer_ranks_never_pass(against_healthy, slower, status):
    assert against_healthy([{"slower": slower}] * 3, size=3).status == status


def test_as_many_ranks_but_other_ones_never_pass(cli, save):
    base, new = (save(loop(rank=rank, world_size=4), "kineto") for rank in (0, 1))
    done = cli("compare", base, new)
    assert done.status == 3 and "different ranks" in done.text


@pytest.mark.parametrize(("steps", "slower", "verdicts"), [(8, 1.0, {}), (3, 1.3, {"step_time_p50_ns": "fail"})])
def test_different_step_counts_are_judged_by_the_step(cli, save, steps, slower, verdicts):
    done = cli("compare", save(loop(4)), save(loop(steps, slower)), "--json")
    assert (judged(done), done.status) == (verdicts, len(verdicts))


def test_steps_on_one_side_only_cannot_be_compared(cli, save):
    (bare := loop(2)).ranges.clear()
    assert cli("compare", save(loop(4)), save(bare)).status == 3


def test_an_empty_base_is_named_as_the_empty_side(cli, save):
    done = cli("compare", save(pipeline()), save(serial()), "--from", "140us")
    assert done.status == 3 and "BASE has no GPU work" in done.text
