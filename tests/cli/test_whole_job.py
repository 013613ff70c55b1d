"""A pass means that the whole job was seen, and that it held."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hipstream_trace
from hipstream_trace.analysis.store.group import Group
from hipstream_trace.errors import TraceError
from tests.support import writers
from tests.support.jobs import job, loop, repeats
from tests.support.scene import ORIGIN, Scene

GATE = ("copy_overlap >= 90%", "wall < 4ms")


def statuses(cli, folder, *options):
    return [cli("check", folder, *GATE, *options, *each).status for each in ((), ("--each",))]


def delete(file):
    file.unlink()


def empty(file):
    file.write_bytes(b"")


def cut_short(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def dangle(file):
    file.unlink()
    file.symlink_to("nowhere")


@pytest.mark.parametrize("form", ["kineto", "rocpd"])
@pytest.mark.parametrize("harm", [delete, empty, cut_short, dangle])
@pytest.mark.parametrize("rank", [0, 3])
def test_a_lost_rank_never_passes(cli, tmp_path, form, harm, rank):
    files = job(tmp_path / "job", [{}] * 4, form)
    assert statuses(cli, "job") == [0, 0]
    harm(files[rank])
    assert set(statuses(cli, "job")) <= {2, 3}


def test_the_missing_rank_is_named_and_a_sample_can_be_accepted(cli, tmp_path):
    job(tmp_path / "job", [{}] * 3)
    assert "Missing: rank 3." in cli("check", "job", *GATE).text
    assert statuses(cli, "job", "--ignore-warning", "rank_missing") == [0, 0]


@pytest.mark.parametrize(("harm", "status"), [(empty, 2), (dangle, 3)])
def test_a_lost_file_is_noticed_without_ranks(cli, tmp_path, harm, status):
    files = [writers.rocpd(loop(pid=pid), tmp_path / "job") for pid in (11, 12)]
    harm(files[1])
    assert statuses(cli, "job") == [status, status]


def test_a_lone_rank_is_judged_only_if_it_is_chosen(cli, save):
    path = save(loop(rank=2, world_size=4), "kineto")
    assert statuses(cli, path) == [3, 3] and "Only rank 2" in cli("check", path, *GATE).text
    for chosen in (("--process", "rank2"), ("--ignore-warning", "lone_rank")):
        assert cli("check", path, *GATE, *chosen).status == 0


@pytest.mark.parametrize("options", [(), ("--process", "rank2")])
def test_one_rank_cannot_show_that_the_job_is_healthy(cli, save, options):
    def busy(**identity):
        (scene := Scene(**identity)).kernel(10, 500, call=(0, 2))
        scene.kernel(500, 502, call=(2, 4), name="ncclKernel")
        return save(scene, "kineto")

    assert "Nothing avoidable" in cli("explain", busy()).text
    path = busy(rank=2, world_size=4)
    assert "Cannot tell what is avoidable: one rank" in cli("explain", path, *options).text
    refused = cli("predict", path, "--without", "straggler", *options)
    assert refused.status == 3 and "no straggler" not in refused.text
    assert cli("predict", path, "--speedup", "work=2", *options).status == 0


@pytest.mark.parametrize(("rank", "status"), [(0, 0), (2, 3)])
def test_an_idle_process_matters_only_if_it_is_all_of_its_rank(cli, tmp_path, rank, status):
    job(tmp_path / "job", [{}] * 2, "rocpd", size=2 + bool(rank))
    writers.rocpd(Scene(pid=999, rank=rank, world_size=2 + bool(rank)), tmp_path / "job")
    assert statuses(cli, "job") == [status, status]


def test_two_runs_of_one_host_and_pid_are_not_a_job(cli, tmp_path):
    for name, origin in (("monday", ORIGIN), ("tuesday", ORIGIN + 10**12)):
        writers.rocpd(loop(origin=origin), tmp_path / "job" / name)
    assert statuses(cli, "job") == [3, 3]


def test_a_failed_group_stays_failed_however_it_is_reached(cli, tmp_path):
    folder = repeats(tmp_path / "parent/runs", [140])
    assert cli("check", "parent", "span > 1ns").status == 0
    Group("repeats", ["0"], complete=False).write(folder)
    assert cli("ingest", "parent", "-o", "stored").status == 0
    for path in ("parent/runs", "parent", "stored"):
        assert [cli("check", path, "span > 1ns", *each).status for each in ((), ("--each",))] == [3, 3], path
    Group("sweep", ["runs"]).write(tmp_path / "parent")
    assert cli("check", "parent", "span > 1ns").status == 3


@pytest.mark.parametrize("table", ["tool.hipstream_trace", "tool.HipStream-Trace", "tools.hipstream-trace"])
def test_a_misspelt_rule_table_is_refused(cli, save, tmp_path, table):
    (tmp_path / "pyproject.toml").write_text(
        f'[tool.ruff]\nx = 1\n[tool.hipstream-trace]\nrequire = "span > 1ns"\n[[{table}.rules]]\nrequire = "span > 1s"'
    )
    done = cli("check", save(loop()))
    assert done.status == 2 and "Did you mean [tool.hipstream-trace]?" in done.text


HARMS = st.sampled_from(["delete", "empty", "cut", "duplicate", "slow", "stretch kernel", "stretch copy", "drop"])


@settings(max_examples=30)
@given(HARMS, st.sampled_from(["kineto", "rocpd"]), st.integers(0, 2), st.integers(0, 3), st.floats(0.1, 0.9))
def test_no_damage_passes(harm, form, rank, step, amount):
    """The gate holds on the whole job. A slow rank breaks it; any other harm hides whether it holds."""
    scenes = [loop(pid=100 + number, rank=number, world_size=3) for number in range(3)]
    if harm == "slow":
        scenes[rank] = loop(slower=1 + amount, pid=100 + rank, rank=rank, world_size=3)
    records = scenes[rank].copies if harm == "stretch copy" else scenes[rank].kernels
    if harm.startswith("stretch"):
        records[step].end = scenes[rank].kernels[step].end + int(300_000 * amount)
    if harm == "drop":
        del records[step]
    with TemporaryDirectory() as folder:
        file = [writers.FORMATS[form](scene, Path(folder)) for scene in scenes][rank]
        if harm == "cut":
            file.write_bytes(file.read_bytes()[: int(file.stat().st_size * amount)])
        if harm == "duplicate":
            shutil.copy(file, file.with_name(f"again_{file.name}"))
        {"delete": delete, "empty": empty}.get(harm, id)(file)
        try:
            trace = hipstream_trace.load(folder)
            outcomes = {trace.check(*GATE, each=each).outcome for each in (False, True)}
        except TraceError:
            assert harm in ("cut", "empty")
            return
        # An exact copy may be set aside, so long as nothing counts twice.
        assert "pass" not in outcomes or (harm == "duplicate" and trace.metrics()["kernel_count"] == 12)
        assert outcomes == {"fail"} or harm != "slow"


def test_a_rank_without_steps_does_not_drop_out(cli, tmp_path):
    (unmarked := loop(slower=9, pid=101, rank=1, world_size=2)).ranges.clear()
    for scene in (loop(rank=0, world_size=2), unmarked):
        writers.kineto(scene, tmp_path / "job")
    gates = [["step_time_max < 2ms"], ["wall < 4ms", "--skip", "1"], ["wall < 4ms", "--range", "ProfilerStep#*"]]
    assert [cli("check", "job", *gate).status for gate in gates] == [3, 3, 3]
    assert [cli("check", "job", *gate, "--process", "rank0").status for gate in gates] == [0, 0, 0]
    assert cli("check", "job", "kernel_count == 8").status == 0
