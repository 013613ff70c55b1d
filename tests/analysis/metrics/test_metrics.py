import random
from collections import Counter

import pytest

import hipstream_trace
from hipstream_trace import UsageError
from tests.support import writers
from tests.support.scene import GPU, PIPELINE_METRICS, Scene, pipeline
from tests.support.tools import subset


def assert_metrics(trace, **expected):
    assert subset(trace.metrics(), expected) == expected


@pytest.mark.parametrize("seed", range(12))
def test_random_timelines_against_counting_microseconds(load, seed):
    chance, scene = random.Random(seed), Scene()
    running = {kind: Counter() for kind in ("work", "ncclDevKernel_Generic", "h2d", "d2h")}
    for stream in range(1, 5):
        end = 0
        for _ in range(8):
            start = end + chance.choice([0, 0, 3, 20])
            end, kind = start + chance.randint(1, 15), chance.choice(list(running))
            running[kind].update(range(start, end))
            scene.copy(kind, start, end, stream) if "2" in kind else scene.kernel(start, end, stream, name=kind)
    compute, comm, h2d, d2h = running.values()
    copies, kernels, everything = h2d + d2h, compute + comm, compute + comm + h2d + d2h
    assert_metrics(
        load(scene),
        span_ns=1000 * (max(everything) + 1 - min(everything)),
        busy_ns=1000 * len(everything),
        copy_overlap=len(copies & compute) / len(copies),
        h2d_overlap=len(h2d & compute) / len(h2d),
        comm_overlap=len(comm & compute) / len(comm),
        overlap_efficiency=len(copies & compute) / min(len(copies), len(compute)),
        peak_kernels=max(kernels.values()),
        mean_kernels=kernels.total() / len(kernels),
        peak_streams=max(everything.values()),
        mean_streams=everything.total() / len(everything),
    )


def test_work_on_one_gpu_hides_nothing_on_another(load):
    scene = Scene()
    scene.kernel(0, 10, device=GPU)
    scene.copy("h2d", 0, 10, device=GPU + 1)
    scene.copy("d2d", 5, 15, stream=2, device=GPU)  # a peer copy belongs to its source
    assert_metrics(load(scene), copy_ns=20_000, copy_hidden_ns=5_000, span_ns=25_000, stream_count=3, peak_streams=2)


def test_classes_of_kernels(load):
    scene = Scene()
    names = [
        "__amd_rocclr_copyBuffer",
        "__amd_rocclr_fillBufferAligned",
        "__amd_rocclr_initHeap",
        "mscclKernel_Sum",
        "gemm(ncclComm*)",
        "my_allreduce",
    ]
    for index, name in enumerate(names):
        scene.kernel(10 * index, 10 * index + 10, name=name)
    assert_metrics(
        load(scene), copy_count=1, memset_count=1, kernel_count=3, comm_ns=10_000, compute_ns=20_000, h2d_overlap=None
    )
    assert_metrics(load(scene).select(comm=["^my_"]), comm_ns=20_000, compute_ns=10_000)


def test_a_blit_kernel_takes_direction_and_size_from_its_call(load):
    scene = Scene()
    call = scene.call("hipMemcpyAsync", 0, 1, kind="DeviceToHost", sizeBytes="4096")
    scene.kernel(2, 4, name="__amd_rocclr_copyBuffer", correlation=call)
    assert load(scene).copies[["direction", "bytes", "blit"]].to_numpy().tolist() == [["d2h", 4096, True]]


@pytest.mark.parametrize(("early_ns", "queue", "peak"), [(1000, 1, 1), (1001, 1, 2), (500, 2, 2)])
def test_skew_is_no_overlap_and_stored_times_stay(load, early_ns, queue, peak):
    scene = Scene()
    scene.kernel(0, 10)
    scene.kernel(10 - early_ns / 1000, 20, queue=queue)
    trace = load(scene)
    assert_metrics(trace, peak_kernels=peak, peak_streams=1)
    assert trace.kernels["start_ns"].tolist() == [kernel.start for kernel in scene.kernels]


def test_a_graph_launch_is_one_call_and_one_latency(load):
    scene = Scene()
    call = scene.call("hipGraphLaunch", 0, 8)
    for start in (10, 20, 30):
        scene.kernel(start, start + 5, correlation=call)
    assert_metrics(
        load(scene), launch_latency_count=1, launch_call_count=1, launch_delay_count=3, ready_wait_p50_ns=5_000
    )


def test_percentiles_are_nearest_rank(load):
    scene = Scene()
    for number in range(1, 21):
        scene.kernel(100 * number + number, 100 * number + 50, call=(100 * number, 100 * number + 1))
    assert_metrics(
        load(scene), launch_latency_p50_ns=10_000, launch_latency_p95_ns=19_000, launch_latency_p99_ns=20_000
    )


def test_without_stream_ids_launches_go_by_queue(tmp_path):
    trace = hipstream_trace.load(writers.csv(pipeline(), tmp_path, rocm=6))
    assert_metrics(trace, stream_count=None, peak_streams=None, queue_count=2, copy_overlap=0.5, launch_delay_count=3)


def test_work_belongs_to_the_range_that_launched_it(load):
    trace = load(pipeline())
    assert_metrics(trace.select(range="tail"), kernel_count=1, span_ns=10_000, copy_overlap=None)
    assert_metrics(trace.select(range="st*"), kernel_count=2, span_ns=90_000, copy_overlap=0.5)
    assert trace.select(range="tail").calls["name"].tolist() == ["hipLaunchKernel"]


def test_occurrences_of_a_range_add_up_without_the_time_between(load):
    scene = Scene()
    for at in (0, 1000):
        scene.range("step", at, at + 5)
        scene.kernel(at + 10, at + 30, call=(at + 1, at + 2))
    assert_metrics(load(scene).select(range="step"), span_ns=40_000, idle_ns=0, kernel_count=2)


def test_a_window_cuts_operations(load):
    assert_metrics(load(pipeline()).select(start="30us", end=65_000), span_ns=35_000, copy_ns=15_000, copy_overlap=1.0)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"range": "stpe"}, "Did you mean 'step'"),
        ({"device": 9}, "GPU 9"),
        ({"process": 1}, "Choose from: 100"),
        ({"start": "5"}, "unit"),
    ],
)
def test_a_selection_that_matches_nothing_is_an_error(load, selection, message):
    with pytest.raises(UsageError, match=message):
        load(pipeline()).select(**selection).metrics()


def test_the_json_document(cli, save):
    document = cli("analyze", save(pipeline()), "--json").json
    assert (document["schema_version"], document["source"]["format"], document["source"]["simulated"]) == (
        1,
        "rocpd",
        False,
    )
    assert subset(document["metrics"], PIPELINE_METRICS) == PIPELINE_METRICS
    reasons = document["null_reasons"]
    assert reasons.keys() == {name for name, value in document["metrics"].items() if value is None}
    assert {name: why for name, why in reasons.items() if not name.startswith("step_")} == {
        "comm_overlap": "no communication kernels were recorded"
    }
    assert document["steps"] == [] and "--steps" in reasons["step_count"]
    assert [(marked["name"], marked["count"], marked["metrics"]["kernel_count"]) for marked in document["ranges"]] == [
        ("step", 1, 2),
        ("tail", 1, 1),
    ]
    (device,) = document["devices"]
    rows = [
        (row["stream"], row["operations"], row["busy_ns"], row["queues"], row["concurrent_share"])
        for row in device["streams"]
    ]
    assert rows == [(1, 4, 80_000, [1], 50 / 80), (2, 3, 70_000, [2], 50 / 70)]
    assert device["time_at_kernels_ns"] == [60_000, 50_000, 20_000]
    assert device["pairs"] == [{"streams": [1, 2], "overlap_ns": 50_000}]
    assert [(copy["direction"], copy["bytes_per_second"]) for copy in device["copies"]] == [
        ("h2d", 50e9),
        ("d2h", 100e9),
    ]
    assert device["top_kernels"][0] == {"name": "work", "count": 2, "total_ns": 80_000}


def test_a_second_selection_narrows_the_first(load):
    trace = load(pipeline())
    assert_metrics(trace.select(start="10us", end="30us").select(start=0, end="90us"), span_ns=20_000)
    for mistake in ({"range": "tail"}, {"device": "2"}, {"start": 0.001}):
        with pytest.raises(UsageError):
            trace.select(range="step").select(**mistake)
