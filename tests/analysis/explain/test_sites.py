import pytest

import hipstream_trace
from hipstream_trace.analysis.readers.kineto.frames import FRAMEWORK, LIBRARY, PROGRAM, owner_of
from tests.support.scene import Scene
from tests.support.tools import PROJECT, subset

HELPER = "utils/logs.py(12): log_loss"


def training(frames=True):
    """Each step reads its loss in a helper, for 900 µs, and every other one reads a norm too, for 300."""
    scene, at = Scene(), 0
    for step in range(4):
        begun = at
        for length, name, frame in [(900, "gemm", HELPER), *[(300, "norm", "train.py(40): clip")] * (step % 2)]:
            scene.operator("aten::mm", at, at + 4)
            scene.kernel(at + 5, at + length, call=(at + 1, at + 3), name=name)
            if frames:
                scene.frame(frame, at + 5, at + length + 30)
                scene.frame("torch/_tensor.py(9): __format__", at + 6, at + length + 29)
                scene.frame("<built-in method item of Tensor object at 0x7f>", at + 7, at + length + 28)
            scene.operator("aten::item", at + 8, at + length + 8)
            scene.operator("aten::_local_scalar_dense", at + 9, at + length + 7)
            scene.call("hipStreamSynchronize", at + 10, at + length + 5)
            at += length + 200
        scene.range(f"ProfilerStep#{step}", begun, at - 1)
    scene.kernel(at + 5, at + 10, call=(at + 1, at + 3), name="gemm")
    if frames:
        scene.frame("train.py(1): <module>", -5, at + 20)
    return scene


def finding(trace, cause):
    return next(found for found in trace.explain() if found["cause"] == cause)


def test_an_item_in_a_logging_helper_leads_to_the_helper_and_its_operator(cli, save):
    found = finding(hipstream_trace.load(trace := save(training(), "kineto")), "host_sync")
    expected = {"call": "hipStreamSynchronize", "operator": "aten::_local_scalar_dense", "source": HELPER, "count": 4}
    assert subset(found["sites"][0], expected) == expected and found["sites"][0]["range"] == "ProfilerStep#*"
    assert [site["source"] for site in found["sites"]] == [HELPER, "train.py(40): clip"]
    assert found["sites"][0]["lost_ns"] == pytest.approx(found["lost_ns"] * 6 / 7, rel=0.01)
    cli("ingest", trace, "-o", "run")
    text = cli("explain", "run").text
    assert (
        f"At {HELPER}, hipStreamSynchronize in aten::_local_scalar_dense (4 times" in text and "No Python" not in text
    )


def test_without_frames_a_site_is_its_place_in_the_loop(cli, save):
    text = cli("explain", save(training(frames=False), "kineto"), "--all").text
    assert "in range ProfilerStep#*, after gemm, before gemm (2 times" in text and "with_stack=True" in text
    scene = training(frames=False)
    scene.ranges = []
    text = cli("explain", save(scene), "--all").text
    assert "At hipStreamSynchronize, after norm, before gemm (2 times" in text and "--marker-trace" in text


def test_a_value_that_is_read_by_a_blocking_copy_is_not_mended_by_pinning(load):
    scene = training()
    for call in (call for call in scene.calls if "Synchronize" in call.name):
        call.name, end = "hipMemcpyWithStream", (call.end - scene.origin) / 1000
        scene.copy("d2h", end - 4, end - 2, correlation=call.correlation)
    assert ".item()" in finding(load(scene, "kineto"), "blocking_copy")["remedy"]


def test_the_autograd_thread_takes_the_site_of_the_forward_operator(load):
    scene = Scene()
    scene.frame("train.py(1): main", 0, 400)
    scene.frame("model.py(7): forward", 1, 30)
    scene.operator("aten::mm", 2, 20)
    scene.kernel(10, 20, call=(3, 5))
    for at, linked, own_frame in ((100, True, None), (200, False, None), (300, True, "ops.py(3): backward")):
        scene.operator("autograd::engine::evaluate_function: MmBackward0", at, at + 50, thread=8)
        scene.operator("MmBackward0", at + 1, at + 20, thread=8)
        if linked:
            scene.link(2, at + 1, 8)
        if own_frame:
            scene.frame(own_frame, at + 2, at + 45, thread=8)
        scene.operator("aten::add_", at + 30, at + 40, thread=8)
        scene.kernel(at + 40, at + 45, correlation=scene.call("hipLaunchKernel", at + 31, at + 35, thread=8))
    calls = load(scene, "kineto").calls
    assert calls["operator"].tolist() == ["aten::mm", *["aten::add_"] * 3]
    assert calls["source"].astype(object).fillna("").tolist() == [
        *["model.py(7): forward"] * 2,
        "",
        "ops.py(3): backward",
    ]


def test_a_librarys_frame_serves_only_where_the_program_has_none(load):
    scene = Scene()
    scene.frame("train.py(1): main", 0, 50)
    for at in (10, 100):
        scene.frame("transformers/trainer.py(5): step", at, at + 20)
        scene.kernel(at + 5, at + 9, call=(at + 1, at + 2))
    assert load(scene, "kineto").calls["source"].tolist() == ["train.py(1): main", "transformers/trainer.py(5): step"]


@pytest.mark.parametrize(
    ("frame", "owner"),
    [
        ("/home/me/torch/train.py(3): <module>", PROGRAM),
        ("vllm/worker.py(3): run", PROGRAM),
        ("code/train.py(3): run", PROGRAM),
        ("<ipython-input-3-ab>(3): run", PROGRAM),
        ("/opt/env/lib/python3.12/site-packages/something/a.py(3): f", LIBRARY),
        ("/opt/env/lib/python3.12/site-packages/torch/nn/a.py(3): f", FRAMEWORK),
        ("/usr/lib/python3.12/threading.py(3): run", FRAMEWORK),
        ("logging/__init__.py(3): info", FRAMEWORK),
        ("/tmp/torchinductor_me/ab/cab.py(3): call", FRAMEWORK),
        ("<string>(1): <lambda>", FRAMEWORK),
        ("nn.Module: Linear_0", FRAMEWORK),
    ],
)
def test_whose_frame_it_is(frame, owner):
    assert owner_of(frame) == owner


def test_gpu_time_by_operator_and_what_was_exposed(cli, save):
    scene = Scene()
    for at, name in enumerate(("aten::mm", "aten::mm", "aten::copy_", "aten::relu")):
        scene.operator(name, at, at + 0.9)
    scene.kernel(10, 110, 1, call=(0.1, 0.5))
    scene.kernel(200, 250, 1, call=(1.1, 1.5))
    scene.copy("h2d", 100, 140, 2, call=(2.1, 2.5))
    scene.kernel(240, 270, 3, call=(3.1, 3.5))
    scene.kernel(300, 301, 1, call=(5, 6))
    found = cli("analyze", save(scene, "kineto"), "--json").json["operators"]
    assert [tuple(total.values()) for total in found] == [
        ("aten::mm", 2, 150_000, 140_000),
        ("aten::copy_", 1, 40_000, 30_000),
        ("aten::relu", 1, 30_000, 20_000),
        (None, 1, 1000, 1000),
    ]
    assert cli("analyze", save(scene), "--json").json["operators"] == []


def test_a_run_of_the_first_release_has_no_operators_or_sources():
    assert hipstream_trace.load(PROJECT / "tests/fixtures/run-v1").calls[["operator", "source"]].isna().all().all()


def test_the_frees_of_a_real_trace_lead_to_the_program(public_traces):
    sites = finding(hipstream_trace.load(public_traces / "kineto-mi300x-stacks"), "implicit_sync")["sites"]
    assert {(site["call"], site["source"]) for site in sites[:3]} == {("hipFree", "train_single_gpu.py(41): main")}
