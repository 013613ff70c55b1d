"""Where ROCm and its tracers differ from NVIDIA's. Each answer can be worked out from its scene."""

import pytest

import hipstream_trace
from hipstream_trace.analysis.model.collectives import is_comm_kernel
from tests.support import writers
from tests.support.programs import FILLS, about, causes, finding, in_turn, launches, predicted, two_kernels, waiting_in
from tests.support.scene import GPU, Scene

SDK = {"rocprofiler-sdk_version": 1.3}


@pytest.fixture
def pytorch(tmp_path):
    def load(scene, **header):
        path = writers.kineto(scene, tmp_path / str(len([*tmp_path.iterdir()])), **header)
        path.write_text(path.read_text().replace("Pinned", "Host"))
        return hipstream_trace.load(path)

    return load


def test_an_event_wait_is_followed_though_no_record_was_traced(pytorch):
    """Each product of 400 µs waits for its own producer, which was launched one ahead."""
    scene = Scene()
    scene.kernel(10, 1010, 1, call=(0, 2), name="produce")
    for n in range(4):
        if n < 3:
            scene.kernel(1011 + 1001 * n, 2011 + 1001 * n, 1, call=(10 + 10 * n, 12 + 10 * n), name="produce")
        scene.call("hipStreamWaitEvent", 13 + 10 * n, 14 + 10 * n)
        scene.kernel(1012 + 1001 * n, 1412 + 1001 * n, 2, call=(15 + 10 * n, 17 + 10 * n))
    assert predicted(pytorch(scene), speedup="produce=2") == about(4 * 500 + 400)


@pytest.mark.parametrize(("queues", "streams"), [({"hsa_queue": 2}, 1), ({}, 2)])
def test_the_default_stream_is_one_where_the_tracer_splits_it(pytorch, queues, streams):
    scene = in_turn(streams=1)
    for copy in scene.copies:
        copy.stream = 0
    for kernel in scene.kernels:
        kernel.arguments = queues
    assert pytorch(scene, **SDK).metrics()["stream_count"] == streams


@pytest.mark.parametrize(("every", "streams"), [(1001, 2), (1302, 1)])
def test_a_downloads_stream_is_told_by_its_order_and_not_by_its_number(pytorch, every, streams):
    scene = Scene()
    for n in range(3):
        scene.kernel(10 + every * n, 1010 + every * n, 1, call=(5 * n, 5 * n + 1))
        scene.copy("d2h", 1011 + every * n, 1311 + every * n, 3 - streams, call=(5 * n + 2, 5 * n + 3), device=0)
    trace = pytorch(scene, **SDK)
    assert (trace.metrics()["stream_count"], trace.warnings, set(trace.copies["device"])) == (streams, [], {GPU})


def blocking_uploads(api, first=None):
    """Three uploads of 52 MB at 13 GB/s, each before a kernel of 1 ms. An earlier one may take `first`."""
    scene, at = Scene(), first + 10 if first else 0
    if first:
        scene.copy("h2d", 5, 5 + first, call=(0, 3), size=52_000_000)
    for start in range(at, at + 15_030, 5010):
        scene.copy(
            "h2d",
            start + 3,
            start + 4003,
            call=(max(start - 1003, 4 * bool(first)), start + 4004),
            api=api,
            size=52_000_000,
        )
        scene.kernel(start + 4010, start + 5010, call=(start + 4005, start + 4006))
    return scene


def test_an_async_copy_that_blocks_is_pageable(load):
    found = load(blocking_uploads("hipMemcpyAsync")).predict(without="blocking_copy")
    assert found["predicted_ns"] == about(3 * 2000) and found["high_ns"] < 6_500_000


@pytest.mark.parametrize("form", ["rpd", "rocpd"])
def test_one_that_does_not_block_shows_the_pinned_rate(load, form):
    assert predicted(load(blocking_uploads("hipMemcpyWithStream", 2000), form), without="blocking_copy") == about(
        11_000
    )


@pytest.mark.parametrize(("size", "us", "known"), [(5 << 30, 107_000, False), (200_000_000, 15_000, True)])
def test_a_size_that_may_have_been_cut_to_32_bits_is_unknown(load, size, us, known):
    (scene := Scene()).copy("h2d", 5, us, call=(0, 2), size=size)
    assert load(scene, "rpd").copies["bytes"].dropna().tolist() == [size] * known


def test_a_copys_direction_is_that_of_its_call(load):
    scene = Scene()
    scene.copy("d2h", 5, 50, correlation=scene.call("hipMemcpyAsync", 0, 2, kind="HostToDevice"))
    scene.kernel(60, 70, name="__amd_rocclr_copyBufferToImage", correlation=scene.call("hipMemcpy2DToArray", 3, 4))
    copies = load(scene).copies
    assert (copies["direction"].dropna().tolist(), copies["name"][0]) == (["h2d"], "copy h2d")


@pytest.mark.parametrize(
    ("form", "need"),
    [
        *((form, {"lds": 40_000}) for form in ("csv", "json", "rocpd", "kineto", "nsight")),
        *((form, {"registers": 260}) for form in ("csv", "json", "rocpd")),
    ],
)
def test_one_workgroup_fills_a_cu_with_its_lds_or_its_registers(load, form, need):
    assert causes(load(two_kernels(blocks=100, threads=256, **need), form)) == [("device_full", "likely")]


def test_without_that_need_the_wait_is_not_for_room(load):
    assert causes(load(two_kernels(blocks=100, threads=256, lds=8000))) == [("unknown", "likely")]


def test_a_blit_copy_waits_for_room(load):
    scene = Scene()
    scene.kernel(10, 2010, 1, call=(0, 2), **FILLS)
    upload = scene.call("hipMemcpyAsync", 3, 5, kind="HostToDevice")
    scene.kernel(2012, 2016, 2, name="__amd_rocclr_copyBuffer", correlation=upload)
    assert predicted(load(scene), speedup="work=2") == about(1006)


def bursts():
    """Two of 50 kernels of 5 µs, with a synchronize between them."""
    scene = launches(pause=20)
    scene.call("hipDeviceSynchronize", 985, 1019)
    return scene


@pytest.mark.parametrize(("version", "likely", "possible"), [(70051831, 0, 0), (70125424, 1, 1), (None, 0, 1)])
def test_a_graph_starts_during_its_launch_but_in_one_release(pytorch, version, likely, possible):
    found = pytorch(bursts(), hip_runtime_version=version).predict(graph=True, as_traced=True)
    assert found["predicted_ns"] == about(2 * 274.5 + 29 + (46 if likely else 10))
    assert (found["high_ns"] > 700_000) == possible


def test_a_pause_holds_up_the_nodes_after_it(load_as_traced):
    assert predicted(load_as_traced(launches(pause=5000)), graph=True) > 5_250_000


@pytest.mark.parametrize(
    ("version", "stream", "us", "most_us"), [(70051831, 0, 4000, 4000), (None, 0, 2000, 4000), (None, 1, 2000, 2000)]
)
def test_the_null_stream_may_keep_one_of_the_four_queues(pytorch, version, stream, us, most_us):
    scene = Scene()
    for n in range(8):
        scene.kernel(10 + 1001 * n, 1010 + 1001 * n, stream, call=(n, n + 0.5))
    found = pytorch(scene, hip_runtime_version=version).predict(streams=4)
    assert (found["predicted_ns"], found["high_ns"]) == (about(us), about(most_us, 0.03))


def test_in_newer_runtimes_uploads_share_the_link(pytorch):
    """In turn, the first kernel starts after 1 ms. Together, none does until all four uploads have ended."""
    times = [predicted(pytorch(in_turn(streams=1), hip_runtime_version=v), streams=4) for v in (70051831, 71460850)]
    assert times == [about(9000), about(12_000)]


def test_a_prediction_says_what_it_was_fitted_on(load):
    assert "fitted on NVIDIA" in " ".join(load(in_turn()).predict(speedup="work=2")["assumptions"])


@pytest.mark.parametrize("form", ["rocpd", "csv"])
def test_a_host_function_holds_its_stream(load_as_traced, form):
    scene = Scene()
    for n in range(3):
        scene.kernel(10 + 2500 * n, 510 + 2500 * n, call=(10 * n, 10 * n + 2))
        scene.call("hipLaunchHostFunc", 10 * n + 3, 10 * n + 5)
    found = finding(load_as_traced(scene, form), "host_function")
    assert found["gain_ns"] == about(4000) and "hipLaunchHostFunc" in found["summary"]


@pytest.mark.parametrize(("cause", "synchronizes"), [("host_sync", True), ("host_late", False)])
def test_it_does_so_whatever_the_host_does_meanwhile(load_as_traced, cause, synchronizes):
    scene = Scene()
    for at in range(0, 10_000, 2500):
        launched = at - 1000 * (at > 0 and not synchronizes)
        scene.kernel(at + 10, at + 510, call=(launched, launched + 2))
        scene.call("hipLaunchHostFunc", launched + 3, launched + 5)
        if synchronizes:
            scene.call("hipStreamSynchronize", at + 6, at + 2498)
    trace = load_as_traced(scene)
    assert predicted(trace, without=cause) == about(8000)
    assert predicted(trace, without=f"{cause},host_function") == about(2000, 0.04)


def test_a_function_on_another_stream_explains_no_gap(load_as_traced):
    scene = Scene()
    for n in range(3):
        scene.kernel(10 + 2500 * n, 510 + 2500 * n, call=(10 * n, 10 * n + 2))
        scene.call("hipLaunchHostFunc", 10 * n + 3, 10 * n + 5, stream="0x77")
    assert causes(load_as_traced(scene)) == [("unknown", "likely")]


def test_a_copy_without_a_size_may_gain_by_pinning(load):
    found = load(blocking_uploads("hipMemcpy"), "csv").predict(without="blocking_copy")
    assert found["low_ns"] < 6_000_000 and found["predicted_ns"] == about(15_000)


def test_a_kernel_that_needs_no_lds_is_not_kept_out_by_it(load):
    scene = two_kernels(blocks=100, threads=256)
    scene.kernels[0].lds = 65_536
    assert causes(load(scene, "csv")) == [("unknown", "likely")]


def test_downloads_go_to_the_gpus_whose_kernels_they_follow(pytorch):
    scene = Scene()
    for n, us in enumerate((1000, 2000)):
        scene.kernel(10, us, call=(n, n + 0.5), device=GPU + n)
        scene.copy("d2h", us + 1, us + 300, 1 + n, call=(3 + n, 3.5 + n), device=0)
    assert pytorch(scene, **SDK).copies["device"].tolist() == [GPU, GPU + 1]


def test_downloads_on_the_default_streams_of_two_gpus_stay_apart(pytorch):
    scene = Scene()
    for n, at in enumerate((0, 2000)):
        scene.kernel(at + 10, at + 1000, call=(at, at + 1), device=GPU + n, arguments={"hsa_queue": 1})
        scene.copy("d2h", at + 1001, at + 1300, 0, call=(at + 2, at + 3), device=0)
    assert pytorch(scene, **SDK).copies["device"].tolist() == [GPU, GPU + 1]


@pytest.mark.parametrize("form", ["rocpd", "json", "csv"])
def test_a_kernel_waits_for_its_scratch_memory(load_as_traced, form):
    scene = Scene()
    for n in range(4):
        scene.kernel(10 + 1000 * n, 410 + 1000 * n, call=(n, n + 0.5))
    for n in range(2):
        scene.allocate_scratch(605 + 1000 * n, 1005 + 1000 * n)
    found = finding(trace := load_as_traced(scene, form), "scratch_allocation")
    assert found["gain_ns"] == about(800) and "HSA_NO_SCRATCH_RECLAIM" in found["remedy"]
    assert finding(trace, "unknown")["lost_ns"] == about(1000, 0.07)


def test_unregistering_memory_waits_in_the_place_of_a_synchronize(load_as_traced):
    def wait(scene, _, start, end):
        scene.call("hipStreamSynchronize", start, end - 0.5)
        scene.call("hipHostUnregister", end, end + 0.5)

    assert predicted(load_as_traced(in_turn(wait)), without="host_sync") == about(12_000)


def test_launches_that_block_are_named_with_their_setting(load_as_traced):
    """The short kernels block too, which only the long ones show."""
    scene, at = Scene(), 0
    for n, us in enumerate((1000, 1000, 10, 10) * 3):
        scene.kernel(at + 5, at + 5 + us, 1 + n % 2, call=(at, at := at + us + 9))
    found = finding(load_as_traced(scene), "implicit_sync")
    assert found["gain_ns"] == about(3100, 0.03) and "HIP_LAUNCH_BLOCKING" in found["remedy"]


@pytest.mark.parametrize(
    ("nodes", "length", "returns", "blocks"), [(8, 1000, 7950, True), (8, 1000, 8010, True), (400, 2, 805, False)]
)
def test_a_graph_launch_that_lasts_as_long_as_its_graph_blocks(load_as_traced, nodes, length, returns, blocks):
    """With short nodes, the launch is only as slow as it usually is."""
    scene = Scene()
    for at in range(0, 3 * (returns + 2000), returns + 2000):
        launch = scene.call("hipGraphLaunch", at, at + returns)
        for start in range(at + 4, at + nodes * length, length)[:nodes]:
            scene.kernel(start, start + length, correlation=launch)
    assert load_as_traced(scene).predict(without="implicit_sync")["gain_ns"] == about(3900 * blocks, 0.04)


def test_a_long_copy_without_a_record_is_no_host_time(load_as_traced):
    scene = launches(pause=30_000)
    scene.call("hipMemcpy", 985, 30_990)
    trace = load_as_traced(scene, "csv")
    assert finding(trace, "not_traced")["lost_ns"] == about(30_000)
    assert trace.predict(graph=True, ignore_warnings=["copy_without_record"])["gain_ns"] < 1_500_000


def test_a_program_that_uses_hsa_itself_has_calls(load_as_traced):
    scene = in_turn(waiting_in("hsa_signal_wait_scacquire"))
    for call in scene.calls:
        call.name, call.domain = call.name.replace("hip", "hsa_"), "HSA_CORE_API"
    found = finding(load_as_traced(scene, "csv"), "host_sync")
    assert found["gain_ns"] == about(3000) and "nowait" in found["remedy"]


@pytest.mark.parametrize(
    ("memory", "cause", "words"), [("Pageable", "blocking_copy", "torch.full"), ("Pinned", "host_sync", "non_blocking")]
)
def test_the_upload_of_one_value_is_not_told_to_keep_its_result(save, memory, cause, words):
    scene = Scene()
    for at in range(0, 5200, 1300):
        scene.kernel(at + 8, at + 1008, call=(at, at + 4))
        scene.copy("h2d", at + 1009, at + 1011, call=(at + 5, at + 8), size=4)
        scene.call("hipStreamSynchronize", at + 9, at + 1014)
    (path := save(scene, "kineto")).write_text(path.read_text().replace("Pinned", memory))
    (found,) = hipstream_trace.load(path).explain(as_traced=True)
    assert found["cause"] == cause and words in found["remedy"]


def test_two_streams_can_share_one_connection(load_as_traced):
    """The second stream starts with the first one's last kernel."""
    scene = Scene()
    for at in (0, 3100):
        for n, (stream, start) in enumerate(((1, 10), (1, 1011), (2, 1013), (2, 2014))):
            scene.kernel(
                at + start, at + start + 1000, stream, correlation=scene.call("cudaLaunchKernel", at + n, at + n + 0.5)
            )
    found = finding(load_as_traced(scene, "kineto"), "shared_queue")
    assert found["confidence"] == "likely" and "CUDA_DEVICE_MAX_CONNECTIONS" in found["remedy"]


@pytest.mark.parametrize(("arch", "advised"), [("gfx942", True), ("gfx1100", False)])
def test_the_async_allocator_is_not_advised_on_rdna(load, monkeypatch, arch, advised):
    monkeypatch.setitem(writers.AGENT, "name", arch)
    assert ("Async" in finding(load(in_turn(waiting_in("hipFree"))), "implicit_sync")["remedy"]) == advised


def test_more_queues_for_collectives_come_with_amds_own_advice(pytorch):
    scene = two_kernels(arguments={"hsa_queue": 1})
    scene.kernel(12, 16, 3, call=(1, 2), name="ncclDevKernel_Generic")
    assert "TORCH_NCCL_HIGH_PRIORITY" in finding(pytorch(scene), "shared_queue")["remedy"]


def test_a_wait_that_only_another_fix_brings_out_is_not_proven(public_traces):
    found = hipstream_trace.load(public_traces / "csv-mi300x-compression").explain(as_traced=True)
    (queue,) = (one for one in found if one["cause"] == "shared_queue")
    assert queue["confidence"] == "likely" and "only once other causes are fixed" in queue["summary"]


def test_work_without_a_call_says_what_the_trace_lacks(public_traces):
    assert "lacks the calls" in finding(hipstream_trace.load(public_traces / "csv-gfx1151-graph"), "unknown")["remedy"]


def test_collectives_outside_rccl():
    names = """aiter::reduce_scatter_cross_device_store<half> aiter::allgather_vec<half> _ZN5aiter13allgather_vecIfEEvv
        aiter::allReduceQuantFp8 ar_gfx1250_one EpDispatchLowLatencyAsyncSendCopy_bf16 OneShotAll2allSdmaKernel_u32
        InterNodeRingAllGatherKernel_u32 SdmaReduceScatterKernel_f32 ggml_cuda_ar_kernel<float> internode::combine<8>
        turbo::deep_ep::internode::cached_notify<true> mine::intranode::notify_dispatch
        _ZN2ep9internode8dispatchILb0EEv"""
    local = "aiter::local_device_load_rmsnorm ReduceScatterLocalReduceKernel deep_ep::layout::get_dispatch_layout"
    assert [
        name for name in f"{names} {local} moe::combine RunningVar_gfx942".split() if is_comm_kernel(name)
    ] == names.split()


def exchanges(rank, lengths, waits):
    """A kernel of that length, and then `swap`, which may wait for the other rank's."""
    scene = Scene(pid=100 + rank, rank=rank, world_size=2)
    for at, us in zip(range(0, 8000, 2000), lengths, strict=True):
        scene.kernel(at + 5, at + us, call=(at, at + 1), device=GPU + rank, **FILLS)
        scene.kernel(at + us, at + (1500 if waits else us + 300), call=(at + 2, at + 3), name="swap", device=GPU + rank)
    return scene


@pytest.mark.parametrize("waits", [True, False])
@pytest.mark.parametrize("ranks", [[[1400] * 4, [700] * 4], [[1450, 1450, 200, 600]]], ids=["job", "lone rank"])
def test_an_unknown_kernel_that_behaves_like_a_collective_is_pointed_out(cli, tmp_path, ranks, waits):
    for rank, lengths in enumerate(ranks):
        writers.rocpd(exchanges(rank, lengths, waits), tmp_path / "job")
    notes = [note for note in cli("explain", "job", "--json").json["lacks"] if "--comm" in note]
    assert [note.endswith("--comm 'swap'.") for note in notes] == [True] * waits
