import pytest

from hipstream_trace.analysis.model.platforms import CUDA, HIP, NO_FRAMEWORK, PYTORCH
from tests.support import writers
from tests.support.programs import launches, on_nvidia
from tests.support.scene import Scene
from tests.support.views import views


@pytest.mark.parametrize(("form", "runtime"), [("rocpd", HIP), ("csv", HIP), ("nsight", CUDA), ("cupti", CUDA)])
def test_a_trace_without_calls_still_has_its_runtime(save, form, runtime):
    scene = Scene()
    scene.kernel(10, 20)
    assert views(save(scene, form))[0].platform.runtime == runtime


def test_pytorchs_profiler_runs_on_either_runtime(save, tmp_path):
    assert [views(save(scene, "kineto"))[0].platform.runtime for scene in (launches(), on_nvidia(launches()))] == [
        HIP,
        CUDA,
    ]
    scene = Scene()
    scene.kernel(10, 20)
    gpu_only = writers.kineto(scene, tmp_path / "gpu", deviceProperties=[{"id": 2, "name": "NVIDIA H100"}])
    assert views(gpu_only)[0].platform.runtime == CUDA


@pytest.mark.parametrize(("kernel", "framework"), [("work", NO_FRAMEWORK), ("void at::native::add()", PYTORCH)])
def test_pytorch_is_known_by_its_kernels_under_another_tracer(save, kernel, framework):
    assert views(save(launches(name=kernel)))[0].platform.framework == framework
