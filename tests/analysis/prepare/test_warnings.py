from dataclasses import replace

import pytest

from tests.support.scene import ORIGIN, Scene, pipeline


def lose_a_kernel(scene):
    del scene.kernels[0]


def lose_copies(scene):
    scene.copies.clear()


def lose_a_call(scene):
    del scene.calls[2]


def lose_calls(scene):
    scene.calls.clear()


def kernels_only(scene):
    scene.calls.clear()
    scene.copies.clear()


def zero_streams(scene):
    for record in scene.kernels + scene.copies:
        record.stream = 0


def reverse_a_kernel(scene):
    scene.kernels.append(replace(scene.kernels[0], start=ORIGIN + 9, end=ORIGIN + 1))


def zero_a_kernel(scene):
    scene.kernels.append(replace(scene.kernels[0], start=0))


def reverse_a_range(scene):
    scene.range("backwards", 9, 1)


def repeat_rows(scene):
    scene.kernels += scene.kernels[:2]


def span_others(scene):
    scene.kernel(200, 900, call=(190, 191))
    for start in range(300, 900, 100):
        scene.kernel(start, start + 10, call=(start - 5, start - 4))


def start_early(scene):
    scene.kernel(200, 210, call=(205, 206))


def skew(scene):
    scene.kernel(139.5, 150, call=(125, 126))


def capture(scene):
    for at, name in enumerate(
        ("hipStreamBeginCapture", "hipLaunchKernel", "hipMemcpyAsync", "hipStreamEndCapture"), 200
    ):
        scene.call(name, at, at + 1)


@pytest.mark.parametrize(
    ("harm", "expected"),
    [
        (capture, {}),
        (lose_a_kernel, {"launch_without_record": 1}),
        (lose_copies, {"copy_without_record": 4}),
        (lose_a_call, {"operation_without_call": 1}),
        (lose_calls, {"calls_not_traced": 1}),
        (kernels_only, {"calls_not_traced": 1, "copies_not_traced": 1}),
        (zero_streams, {"stream_ids_all_zero": 7}),
        (reverse_a_kernel, {"impossible_operation_time": 1}),
        (zero_a_kernel, {"impossible_operation_time": 1}),
        (reverse_a_range, {"impossible_host_record_time": 1}),
        (repeat_rows, {"duplicate_record": 2}),
        (span_others, {"operation_spans_others": 1}),
        (start_early, {"start_before_call": 1}),
        (skew, {"timestamp_skew": 1}),
    ],
)
@pytest.mark.parametrize("form", ["csv", "json", "rocpd"])
def test_each_fault_is_counted_and_no_record_vanishes(cli, save, form, harm, expected):
    harm(scene := pipeline())
    document = cli("analyze", save(scene, form), "--json").json
    assert {warning["code"]: warning["count"] for warning in document["warnings"]} == expected
    assert all(warning["message"] and warning["remedy"] for warning in document["warnings"])
    records = document["records"]
    assert (
        records["read"]
        == records["stored"] + records["excluded"]
        == len(scene.kernels + scene.copies + scene.calls + scene.ranges)
    )


def test_counter_collection_makes_overlap_meaningless(cli, save):
    folder = save(pipeline(), "csv")
    (folder / "100_counter_collection.csv").write_text(
        '"Correlation_Id","Counter_Name","Counter_Value"\n1,"SQ_WAVES",3\n'
    )
    assert [warning["code"] for warning in cli("analyze", folder, "--json").json["warnings"]] == ["counter_collection"]
    assert cli("check", folder, "copy_overlap > 1%").status == 3
    assert "Cannot tell" in cli("explain", folder).out


def test_a_trace_without_work_says_so(cli, save):
    path = save(Scene(), "json")
    assert [warning["code"] for warning in cli("analyze", path, "--json").json["warnings"]] == ["no_gpu_work"]
    for command in ("analyze", "explain", "export", "report"):
        assert cli(command, path).status == 0
    assert cli("check", path, "kernel_count == 0").status == 3


def test_a_fault_outside_the_range_does_not_spoil_it(load):
    scene = pipeline()
    scene.call("hipLaunchKernel", 200, 201)
    assert load(scene).warnings and not load(scene).select(range="step").warnings


def test_work_finds_the_hip_call_around_its_hsa_call(load):
    scene = Scene()
    scene.call("hipLaunchKernel", 0, 10)
    scene.kernel(12, 20, correlation=scene.call("hsa_signal_store", 4, 5, domain="HSA_CORE_API"))
    assert load(scene, "csv").metrics()["launch_latency_p50_ns"] == 12_000


def test_work_finds_the_range_whose_id_it_carries(load):
    scene = Scene()
    scene.kernel(50, 60, correlation=scene.range("step", 0, 10))
    assert load(scene, "csv").select(range="step").metrics()["kernel_count"] == 1


def test_skew_is_listed_for_programs_and_not_shown_to_readers(cli, save):
    skew(scene := pipeline())
    path = save(scene)
    assert "timestamp_skew" in cli("analyze", path, "--json").out
    assert "timestamp_skew" not in cli("analyze", path).text + cli("predict", path).text
