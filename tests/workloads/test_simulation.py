import pytest

import hipstream_trace
from hipstream_trace.workloads import catalog, cu_layouts
from hipstream_trace.workloads.backends import hardware
from hipstream_trace.workloads.backends.sim.device import SimDevice
from hipstream_trace.workloads.parameters import configure
from hipstream_trace.workloads.pitfalls import LESSONS


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    def run(name, queues=4, **settings):
        workload = catalog.find(name)
        parameters = configure(workload.parameters, {key: str(value) for key, value in settings.items()})
        monkeypatch.setenv(
            "GPU_MAX_HW_QUEUES", workload.environment(parameters, "sim").get("GPU_MAX_HW_QUEUES", str(queues))
        )
        workload.run(device := SimDevice(), parameters)
        device.finish().write(tmp_path / "events.json")
        return hipstream_trace.load(tmp_path / "events.json")

    return run


def test_overlap_has_its_sources_shape(simulate):
    trace = simulate("overlap")
    assert trace.copies.sort_values("issued_ns")["stream"].tolist() == [0, *range(1, 9), *range(1, 9)]
    assert set(trace.copies["bytes"]) == {100_000_000}
    assert trace.kernels[["name", "workgroups", "workgroup_size"]].to_numpy().tolist() == [["cube<1000>", 104, 512]] * 8
    assert trace.copies["end_ns"][0] <= trace.copies["start_ns"][1]
    assert trace.simulated and not trace.warnings and trace.metrics() == simulate("overlap").metrics()


def test_queues_and_cus_limit_concurrency(simulate):
    assert [simulate("overlap", queues, repeats=9000).metrics()["peak_kernels"] for queues in (1, 2, 8)] == [1, 2, 4]
    assert simulate("overlap", 8, blocks=416).metrics()["peak_kernels"] == 1


def test_masked_streams_run_side_by_side(simulate):
    peaks = [
        simulate("cu-mask", 1, layout=layout).select(range="all streams").metrics()["peak_kernels"]
        for layout in ("interleaved", "shared")
    ]
    assert peaks == [4, 1]


def test_launch_measures_the_empty_kernel_at_no_duration(simulate):
    trace = simulate("launch", streams="2,4", kernel_us=0)
    assert trace.select(range="4 streams").kernels["name"].tolist() == ["empty"] * 40
    assert trace.select(range="warm-up").kernels["name"].tolist() == ["spin"] * 600


def test_a_graph_saves_launches(simulate):
    trace = simulate("graph", steps=10)
    plain, replay = (trace.select(range=name).metrics() for name in ("without graph", "replay"))
    assert (plain["kernel_count"], plain["launch_call_count"], replay["kernel_count"], replay["launch_call_count"]) == (
        250,
        250,
        250,
        10,
    )
    assert replay["span_ns"] < plain["span_ns"] and not trace.warnings


@pytest.mark.parametrize("streams", [2, 8])
@pytest.mark.parametrize("cause", LESSONS)
def test_each_pitfall_is_found_and_its_fix_is_clean(simulate, cause, streams):
    broken, fixed = (simulate("pitfalls", cause=cause, fixed=mended, streams=streams) for mended in (False, True))
    assert broken.explain()[0]["cause"] == cause
    assert (
        not any(finding["avoidable"] for finding in fixed.explain())
        and fixed.metrics()["span_ns"] < broken.metrics()["span_ns"]
    )


def test_small_kernels_that_queued_could_all_have_run_at_once(simulate):
    broken, fixed = (simulate("pitfalls", cause="shared_queue", fixed=mended, streams=8) for mended in (False, True))
    assert broken.explain()[0]["lost_ns"] == pytest.approx(
        broken.metrics()["span_ns"] - fixed.metrics()["span_ns"], rel=0.02
    )


@pytest.mark.parametrize(
    ("name", "count"), [("graph", 1000), ("pitfalls", 4), ("overlap", None), ("transpose", None), ("cu-mask", None)]
)
def test_the_loop_is_found_where_there_is_one(simulate, name, count):
    assert simulate(name).select(steps="auto").metrics()["step_count"] == count


def test_cu_layouts():
    assert cu_layouts.masks("interleaved", 4, 8) == [0x11, 0x22, 0x44, 0x88]
    assert cu_layouts.masks("pairs", 2, 8) == [0x33, 0xCC]
    assert cu_layouts.masks("contiguous", 2, 8) == [0x0F, 0xF0]


@pytest.mark.parametrize(
    ("arch", "cus", "layout", "warns"),
    [
        *(
            ("gfx90a", 104, "interleaved", False),
            ("gfx942:sramecc+", 304, "interleaved", True),
            ("gfx942", 304, "contiguous", False),
        ),
        *(("gfx1100", 48, "interleaved", True), ("gfx1100", 48, "pairs", False)),
    ],
)
def test_masks_that_misbehave_are_warned_of(arch, cus, layout, warns):
    assert bool(cu_layouts.cautions(cu_layouts.masks(layout, 4, cus), arch, cus)) == warns


def test_auto_goes_by_hardware(tmp_path):
    (tmp_path / "dev").mkdir()
    for file, backend in (("null", "sim"), ("nvidia0", "cuda"), ("kfd", "hip")):
        (tmp_path / "dev" / file).touch()
        assert hardware.choose("auto", tmp_path) == backend


def test_a_short_wait_is_not_charged_for_the_long_work_that_follows_it(simulate):
    trace = simulate("graph")
    lost = {finding["cause"]: finding["lost_ns"] for finding in trace.explain()}
    assert lost.get("blocking_copy", 0) <= 2 * trace.metrics()["copy_ns"] and "host_sync" in lost
