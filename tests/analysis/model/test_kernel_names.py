import pytest

import hipstream_trace
from hipstream_trace.analysis.model.kernel_names import short_name, short_names
from tests.support.tools import FIXTURES

ELEMENTWISE = "void at::native::vectorized_elementwise_kernel<4, at::native::{}, std::array<char*, 2ul> >(int, float*)"


@pytest.mark.parametrize(
    ("kernel", "short"),
    [
        ("cube", "cube"),
        ("Memcpy HtoD (Pinned -> Device)", "Memcpy HtoD (Pinned -> Device)"),
        ("void last<int, 2>(float*, int)", "last<int, 2>"),
        ("void a::(anonymous namespace)::tile<(int)128, (bool)0>(float*)", "tile<128, 0>"),
        ("void solver::step<float, double, long, 128, 5, true>(int)", "step"),
        (ELEMENTWISE.format("FillFunctor<float>"), "vectorized_elementwise_kernel<FillFunctor>"),
        (
            ELEMENTWISE.format("AUnaryFunctor<float, float, at::MulFunctor<float> >"),
            "vectorized_elementwise_kernel<MulFunctor>",
        ),
        (ELEMENTWISE.format("bfloat16_copy_kernel_cuda"), "vectorized_elementwi…<bfloat16_copy_kernel_cuda>"),
        ("void cutlass::Kernel2<cutlass_80_simt_sgemm_nt>(Params)", "Kernel2<cutlass_80_simt_sgemm_nt>"),
        ("_Z4cubePdi", "cube"),
        ("_ZN6solver5relaxIfLi64EEEvPT_", "relax"),
        ("_ZN7ck_tile6kentryILi1ENS_12Rmsnorm2dFwdINS_8PipelineEEEEEvv", "kentry<Rmsnorm2dFwd>"),
        ("_Z", "_Z"),
    ],
)
def test_a_name_keeps_what_tells_the_kernel(kernel, short):
    assert short_name(kernel) == short


def test_kernels_that_would_read_alike_get_the_word_in_which_they_differ():
    half, single = (f"void step<{kind}, double, long, 128, 5, true>(int)" for kind in ("half", "float"))
    assert short_names([half, "cube", single, half]) == ["step [half]", "cube", "step [float]", "step [half]"]


def assert_all_differ(path):
    kernels = list(set(hipstream_trace.load(path).kernels["name"]))
    assert len(set(short_names(kernels))) == len(kernels) > 10


def test_the_kernels_of_a_real_model_stay_different():
    assert_all_differ(FIXTURES / "twins/vit-twin-a-3.json.gz")


@pytest.mark.parametrize("folder", ["json-mi350x-training", "ranks-amd-ddp", "kineto-sglang-decode", "rpd-graphs"])
def test_the_kernels_of_public_traces_stay_different(public_traces, folder):
    assert_all_differ(public_traces / folder)
