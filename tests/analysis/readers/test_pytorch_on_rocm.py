import pytest

import hipstream_trace
from tests.support import writers
from tests.support.scene import Scene, pipeline

SDK = {"rocprofiler-sdk_version": 1.3}


@pytest.fixture
def read(tmp_path):
    return lambda scene, **header: hipstream_trace.load(writers.kineto(scene, tmp_path, **header))


def test_the_calls_kind_outranks_a_recorded_copy_on_the_gpu(read):
    scene = Scene()
    for at, kind in enumerate("1234"):
        call = scene.call("hipMemcpyAsync", at, at + 0.5, kineto={"kind": kind})
        scene.copy("d2d", 10 * at + 10, 10 * at + 15, correlation=call)
    assert read(scene).copies["direction"].tolist() == ["h2d", "d2h", "d2d", "d2d"]


def test_a_download_belongs_to_the_gpu_that_its_thread_used_last(read):
    scene = Scene()
    for at, device in ((0, 2), (100, 3)):
        scene.kernel(at + 10, at + 90, 1, call=(at, at + 1), device=device)
        scene.copy("d2h", at + 20, at + 50, 0, call=(at + 2, at + 3), device=0)
    trace = read(scene, **SDK)
    assert trace.copies["device"].tolist() == [2, 3] and trace.metrics()["d2h_overlap"] == 1


def taking_turns(kineto):
    scene = Scene()
    for at in range(4):
        stream = at % 2
        call = scene.call("hipLaunchKernel", at, at + 0.5, kineto=kineto)
        scene.kernel(1000 * at + 10, 1000 * at + 1008, stream, correlation=call)
    return scene


def test_with_the_sdk_stream_0_is_not_the_null_stream(read):
    assert [found["cause"] for found in read(taking_turns({})).explain()] == ["null_stream"]
    assert "null_stream" not in [found["cause"] for found in read(taking_turns({}), **SDK).explain()]
    assert read(taking_turns({"stream": "0x5010"}), **SDK).kernels["stream"].tolist() == [1] * 4


def test_the_hardware_queue_is_kept(read):
    scene = Scene()
    for stream in (1, 2):
        scene.kernel(
            1000 * stream, 1000 * stream + 998, stream, call=(990 + stream, 991 + stream), arguments={"hsa_queue": 5}
        )
    trace = read(scene, **SDK)
    assert trace.metrics()["queue_count"] == 1
    assert [(found["cause"], found["confidence"]) for found in trace.explain()] == [("shared_queue", "proven")]


@pytest.mark.parametrize("of_call", [{}, {"grid": [1000, 1, 1], "block": [256, 1, 1]}])
def test_an_ext_launch_gives_its_grid_in_work_items(read, of_call):
    scene = Scene()
    for at, name in enumerate(("hipExtModuleLaunchKernel", "hipLaunchKernel")):
        call = scene.call(name, at, at + 0.5, kineto=of_call)
        scene.kernel(10 * at + 10, 10 * at + 15, correlation=call, blocks=1000, threads=256)
    assert read(scene).kernels["workgroups"].tolist() == [4, 1000]


@pytest.mark.parametrize(("names", "expected"), [(["MI300X"], "MI300X"), (["MI300X", "MI300X", "Radeon"], None)])
def test_roctracer_counts_the_cpus_too(cli, tmp_path, names, expected):
    listed = [{"id": number, "name": name, "numSms": 304} for number, name in enumerate(names)]
    trace = writers.kineto(pipeline(), tmp_path, deviceProperties=listed, roctracer_version=4.1)
    assert cli("analyze", trace, "--json").json["devices"][0]["name"] == expected


@pytest.mark.parametrize("form", ["kineto", "rpd", "nsight", "csv"])
def test_only_rocprofv3s_traces_are_given_its_flags(cli, save, form):
    scene, bare = pipeline(), pipeline()
    scene.ranges = bare.ranges = bare.calls = []
    for name in ("hipLaunchKernel", "hipMemcpyAsync", "hipStreamWaitEvent"):
        scene.call(name, 12, 13)
    text = ""
    for trace in (save(scene, form), save(bare, form)):
        text += cli("explain", trace, "--all").text + cli("check", trace, "idle < 1ms", "--each").text
        text += cli("analyze", trace, "--range", "x").text + cli("analyze", trace, "--from", "1s").text
    flags = [flag in text for flag in ("--kernel-trace", "--hip-runtime-trace", "--marker-trace", "--output-format")]
    assert flags == [form == "csv"] * 4 and "launch_without_record" in text


def test_the_real_traces(cli, public_traces):
    trace = hipstream_trace.load(public_traces / "kineto-vllm-graph")
    assert (trace.copies["direction"] == "h2d").sum() == 8 and trace.kernels["workgroups"].max() < 114_944
    assert 114_944 // 256 in trace.kernels["workgroups"].dropna().tolist()
