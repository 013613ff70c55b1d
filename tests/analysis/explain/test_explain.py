import random

import pytest

import hipstream_trace
from hipstream_trace.workloads.pitfalls import LESSONS
from tests.support.scene import Scene, handle, pipeline, serial
from tests.support.tools import FIXTURES, PROJECT

FILLS = {"blocks": 400, "threads": 1024}


def causes(trace):
    return [(finding["cause"], finding["confidence"]) for finding in trace.explain()]


@pytest.mark.parametrize("tracer", ["cupti", "torch"])
@pytest.mark.parametrize("cause", LESSONS)
def test_planted_causes_in_recordings_from_an_h100(tracer, cause):
    broken, fixed = (
        hipstream_trace.load(FIXTURES / f"pitfalls/{tracer}-{cause}-{side}.json.gz") for side in ("broken", "fixed")
    )
    first = broken.explain()[0]
    assert (first["cause"], first["avoidable"]) == (cause, True)
    assert 0.35 < first["lost_ns"] / (broken.metrics()["span_ns"] - fixed.metrics()["span_ns"]) < 1.15
    assert cause not in [finding["cause"] for finding in fixed.explain()]


@pytest.mark.parametrize(
    ("loop", "avoidable"),
    [
        ("pageable", ["blocking_copy"]),  # w @ x.to("cuda", non_blocking=True)
        ("single", ["single_stream"]),  # the same, pinned
        ("prefetch", []),  # the same, uploaded on a side stream
        ("item", ["host_sync"]),  # the same, with .item() after each product
        ("empty_cache", ["implicit_sync"]),  # four streams, with empty_cache() after each product
        ("pipelined", []),  # four streams: up, multiply, down
        ("full", []),  # four streams of products that each fill the GPU
    ],
)
def test_ordinary_pytorch_loops_on_an_h200(loop, avoidable):
    findings = hipstream_trace.load(FIXTURES / f"pytorch/{loop}.json.gz").explain()
    assert [finding["cause"] for finding in findings if finding["avoidable"]] == avoidable


def test_a_healthy_pipeline_gets_its_limit(cli):
    assert (
        "Nothing avoidable. The limit is compute kernels" in cli("explain", PROJECT / "examples/h100/overlap.json").text
    )


@pytest.mark.parametrize("form", ["csv", "json", "rocpd", "kineto", "pftrace"])
def test_a_finding_has_its_evidence_in_every_format(load, form):
    (finding,) = (finding for finding in load(serial(), form).explain() if finding["avoidable"])
    assert (finding["cause"], finding["count"]) == ("host_sync", 1)
    assert 55_000 <= finding["lost_ns"] <= 70_000  # fully pipelined, 150 µs would take 90
    evidence = {item["role"]: (item["name"], item["at_ns"]) for item in finding["evidence"]}
    assert evidence["blocked_in"] == ("hipStreamSynchronize", -2_000) and evidence["waited"][1] == 80_000
    assert "hipStreamWaitEvent" in finding["remedy"]


def two_kernels(second_call=(2, 3), **more):
    scene = Scene()
    scene.kernel(10, 500, 1, call=(0, 1), **{key: value for key, value in more.items() if key != "queue"})
    scene.kernel(502, 1000, 2, call=second_call, **more)
    scene.call("hipDeviceSynchronize", second_call[1], 1005)  # a final one is no fault
    return scene


def test_ready_work_behind_another_stream_in_its_queue(load):
    assert causes(load(two_kernels(queue=1))) == [("shared_queue", "proven")]


def test_a_shared_queue_proves_nothing_if_the_work_was_not_ready(load):
    scene = two_kernels((500.5, 501), queue=1)
    assert causes(load(scene)) == []
    scene.kernels[0].end -= 100_000
    assert causes(load(scene)) == [("host_late", "proven")]


def test_a_full_gpu_is_not_blamed_on_the_queue(load):
    assert causes(load(two_kernels(queue=1, **FILLS))) == [("device_full", "proven")]


def test_a_wait_that_the_trace_does_not_show_is_unknown(load):
    scene = Scene()
    scene.kernel(10, 100, call=(0, 1))
    scene.kernel(900, 1000, call=(2, 3))
    assert [(finding["cause"], finding["lost_ns"], finding["avoidable"]) for finding in load(scene).explain()] == [
        ("unknown", 800_000, False)
    ]


def test_copies_in_one_direction_take_turns(load):
    scene = Scene()
    scene.copy("h2d", 10, 500, 1, call=(0, 1))
    scene.copy("h2d", 501, 1000, 2, call=(2, 3))
    assert causes(load(scene)) == [("copy_engine", "proven")]


@pytest.mark.parametrize(("form", "confidence"), [("rocpd", "proven"), ("json", "proven"), ("csv", "likely")])
def test_an_event_wait_is_proven_only_by_arguments(cli, save, form, confidence):
    scene = two_kernels((6, 7))
    scene.call("hipEventRecord", 2, 3, event="0xe0", stream=handle(1))
    scene.call("hipStreamWaitEvent", 4, 5, event="0xe0", stream=handle(2))
    document = cli("explain", save(scene, form), "--json").json
    assert [(finding["cause"], finding["confidence"]) for finding in document["findings"]] == [
        ("event_wait", confidence)
    ]
    assert any("--output-format rocpd" in lack for lack in document["lacks"]) == (form == "csv")


def test_the_tracers_stall_is_not_the_programs(load):
    scene = Scene()
    scene.kernel(10, 100, call=(0, 1))
    scene.call("hipFree", 101, 899)
    scene.kernel(905, 1000, call=(900, 901))
    assert causes(load(scene, "kineto"))[0][0] == "implicit_sync"
    scene.call("Activity Buffer Request", 102, 898, domain="overhead")
    assert [cause for cause, _ in causes(load(scene, "kineto"))] == ["profiler_overhead"]


def test_whether_overlap_paid(cli, save):
    scene = Scene()
    for start, end, stream in ((0, 100, 1), (200, 500, 1), (200, 500, 2)):
        scene.kernel(start, end, stream)
    (device,) = cli("explain", save(scene), "--json").json["devices"]
    assert (device["contention"]["slowdown"], device["contention"]["paid"]) == (3, False)


@pytest.mark.parametrize("seed", range(25))
def test_the_critical_path_adds_up_to_the_span(cli, save, seed):
    chance, scene, host, free = random.Random(seed), pipeline(), 200, {}
    for _ in range(40):
        stream, length, host = chance.randrange(4), chance.choice([0, 5, 80, 400]), host + chance.choice([2, 2, 90])
        start = max(host + 3, free.get(stream, 0) - chance.choice([0, 0.5])) + chance.choice([0, 1, 120])
        free[stream], call = start + length, chance.choice([(host, host + 1)] * 9 + [None])
        if chance.random() < 0.4:
            scene.copy(chance.choice(["h2d", "d2h"]), start, start + length, stream, call=call)
        else:
            scene.kernel(start, start + length, stream, call=call, queue=1 + stream % 2, **chance.choice([{}, FILLS]))
        if chance.random() < 0.3:
            name = chance.choice(["hipStreamSynchronize", "hipFree", "hipStreamWaitEvent"])
            scene.call(name, host + 1, host := max(host + 2, start + length))
    path = save(scene)
    for selection in ((), ("--from", "300us", "--to", "2ms"), ("--range", "step")):
        document = cli("explain", path, "--json", *selection).json
        (device,) = document["devices"]
        assert (
            sum(device["critical_path"].values())
            == cli("analyze", path, "--json", *selection).json["metrics"]["span_ns"]
        )
        assert min(device["critical_path"].values()) > 0
        assert all(finding["lost_ns"] == device["critical_path"][finding["cause"]] for finding in document["findings"])


def test_work_launched_before_tracing_began_does_not_hide_an_event_wait(load):
    scene = Scene()
    scene.kernel(5, 9, 2)  # its id is below every call's
    scene.kernel(10, 500, 1, call=(0, 1))
    scene.call("hipStreamWaitEvent", 2, 3)
    scene.kernel(502, 1000, 2, call=(7, 8))
    assert causes(load(scene, "kineto")) == [("event_wait", "likely")]


def test_a_wait_for_room_counts_only_from_the_event_before_it(load):
    scene = Scene()
    scene.kernel(10, 5000, 1, call=(0, 1), **FILLS)
    scene.call("hipStreamWaitEvent", 2, 3)
    scene.kernel(5302, 9000, 2, call=(4, 5), name="ncclDevKernel")
    scene.kernel(5001, 5300, 1, call=(6, 7), **FILLS)
    assert [(finding["cause"], finding["lost_ns"]) for finding in load(scene, "kineto").explain()] == [
        ("device_full", 302_000)
    ]


def test_a_call_that_blocked_before_any_gpu_work_is_not_blamed(load):
    scene = Scene()
    scene.kernel(5000, 5010, name="__amd_rocclr_fillBufferAligned", correlation=scene.call("hipMemset", 0, 4999))
    scene.kernel(6000, 6010, call=(5990, 5991))
    assert [cause for cause, _ in causes(load(scene))] == ["host_late"]


@pytest.mark.parametrize(("gaps", "advice"), [(0, "Warm up"), (9, "capture a graph")])
def test_one_slow_launch_sets_the_remedy_only_if_it_is_most_of_the_loss(load, gaps, advice):
    scene = Scene()
    scene.kernel(10, 20, call=(0, 1))
    scene.kernel(1000, 1010, call=(30, 995))
    for start in range(1500, 1500 + 500 * gaps, 500):
        scene.kernel(start, start + 10, call=(start - 5, start - 4))
    assert advice in load(scene).explain()[0]["remedy"]
