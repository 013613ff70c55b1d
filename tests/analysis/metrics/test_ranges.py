"""A range chooses what is measured, and never what hides it."""

from tests.support.scene import GPU, Scene
from tests.support.tools import subset


def upload_beside_compute():
    """
    µs        10   30        70   90
    upload    >>>>>>>>>>>>>>>
    compute        ###############
    download                      <<<<<
    """
    scene = Scene()
    for at, name in enumerate(("upload", "compute", "download")):
        scene.range(name, 2 * at, 2 * at + 2)
    scene.copy("h2d", 10, 70, 1, call=(0, 1))
    scene.kernel(30, 90, 2, call=(2, 3))
    scene.copy("d2h", 90, 110, 2, call=(4, 5))
    return scene


UPLOAD = {"copy_ns": 60_000, "copy_hidden_ns": 40_000, "copy_exposed_ns": 20_000, "copy_overlap": 2 / 3}
UPLOAD |= {"kernel_count": 0, "compute_ns": 0, "span_ns": 60_000, "overlap_efficiency": 1.0}


def test_compute_outside_a_range_hides_its_copies(cli, save, load):
    trace = save(upload_beside_compute())
    cli("ingest", trace, "-o", "stored")
    found = [cli("analyze", path, "--range", "upload", "--json").json["metrics"] for path in (trace, "stored")]
    found.append(cli("analyze", trace, "--json").json["ranges"][0]["metrics"])
    found.append(load(upload_beside_compute()).select(range="upload").metrics())
    assert [subset(metrics, UPLOAD) for metrics in found] == [UPLOAD] * 4


def test_compute_on_another_gpu_hides_nothing(load):
    scene = upload_beside_compute()
    scene.kernels[0].device = GPU + 1
    metrics = load(scene).select(range="upload").metrics()
    assert (metrics["copy_overlap"], metrics["overlap_efficiency"]) == (0, None)


def test_several_ranges_select_the_work_of_any(load):
    expected = {"copy_count": 2, "kernel_count": 0, "span_ns": 80_000, "copy_overlap": 0.5}
    for names in (["upload", "download"], ["*load", "upload"]):
        assert subset(load(upload_beside_compute()).select(range=names).metrics(), expected) == expected


def test_steps_that_prefetch_behind_each_other_count_no_time_twice(load):
    scene = Scene()
    for step in range(10):
        at = 100 + 10 * step
        scene.range("step", 4 * step, 4 * step + 4)
        scene.copy("h2d", at, at + 10, 1, call=(4 * step, 4 * step + 1))
        scene.kernel(at + 10, at + 20, 2, call=(4 * step + 2, 4 * step + 3))
    expected = {"span_ns": 110_000, "wall_ns": 110_000, "busy_share": 1.0, "copy_overlap": 0.9}
    assert subset(load(scene).select(range="step").metrics(), expected) == expected


def test_work_launched_before_the_trace_began_is_in_no_range(load):
    scene = Scene()
    scene.range("step", 0, 100)
    scene.kernel(5, 10, name="launched earlier")
    scene.kernel(20, 30, call=(1, 2), name="called")
    scene.kernel(40, 50, name="its call was lost")
    assert load(scene).select(range="step").kernels["name"].tolist() == ["called", "its call was lost"]


def test_a_real_all_gather_is_hidden(cli, public_traces):
    trace, name = public_traces / "kineto-mi300x-rccl", "nccl:_all_gather_base"
    metrics = cli("analyze", trace, "--range", name, "--json").json["metrics"]
    assert (round(metrics["comm_overlap"], 5), metrics["comm_exposed_ns"]) == (0.99766, 342_360)
    assert f"comm overlap streams {name} 6 6 0 146 ms 99.8% 1.00" in cli("analyze", trace).text


def test_the_range_table_shows_both_overlaps(cli, save):
    scene = upload_beside_compute()
    scene.range("reduce", 6, 8)
    scene.kernel(80, 120, 3, call=(6, 7), name="ncclDevKernel_Generic")
    text = cli("analyze", save(scene)).text
    assert "copy overlap comm overlap upload 1 0 1 60.0 µs 66.7% n/a" in text
    assert "reduce 1 1 0 40.0 µs n/a 25.0%" in text


def test_gates_and_rule_files_measure_a_range_against_all_compute(cli, save, tmp_path):
    base, late = upload_beside_compute(), upload_beside_compute()
    late.kernels[0].start += 20_000
    base, late = save(base), save(late)
    (tmp_path / "rules.toml").write_text("range = ['upload', 'download']\nrequire = 'copy_overlap >= 50%'")
    for words in (("--range", "upload", "copy_overlap >= 66%"), ("--rules", "rules.toml")):
        assert [cli("check", trace, *words).status for trace in (base, late)] == [0, 1]
    assert [cli("compare", base, late, "--range", name).status for name in ("upload", "download")] == [1, 0]


def test_each_of_several_ranges_must_exist(cli, save):
    finished = cli("analyze", save(upload_beside_compute()), "--range", "upload", "--range", "donwload")
    assert finished.status == 2 and "Did you mean 'download'" in finished.text
