import pandas as pd
import pytest

import hipstream_trace
from benchmarks.breakdown.accuracy import by_name_alone
from hipstream_trace.analysis.model.categories import of_kernel
from tests.support.scene import Scene
from tests.support.tools import FIXTURES

GEMM = "Cijk_Alik_Bljk_BBS_BH_MT256x256x64"
NAMES = {
    "gemm": [GEMM, "nvjet_tst_64x8_TNT", "void rocblas_gemvn_kernel<64, 16>(int)", "triton_tem_fused_mm_3"],
    "attention": ["attn_fwd", "_ZN5aiter28fmha_fwd_hd128_bf16_causalE", "_ZN7ck_tile6kentryILi2ENS_13FmhaFwdKernelIEE"],
    "convolution": ["igemm_fwd_gtcx3_nhwc_bf16", "sm90_xmma_fprop_implicit_gemm_bf16", "dgrad2d_c1_k1_nhwc"],
    "normalization": ["MIOpenBatchNormFwdTrainSpatial", "triton_red_fused_add_native_layer_norm_2"],
    "elementwise": [
        "triton_poi_fused_add_mm_20",
        "loop_convert_fusion_6.kd",
        "void at::native::elementwise_kernel<4>()",
    ],
    "reduction": [
        "void rocprim::detail::block_reduce_kernel<true>(int*)",
        "input_reduce_fusion_3",
        "void rocprim::detail::trampoline_kernel<rocprim::reduce_config_selector<float>>()",
    ],
    "indexing": ["void at::native::index_elementwise_kernel<128>()", "void rocprim::detail::onesweep_kernel<1>()"],
    "optimizer": ["void at::native::(anonymous namespace)::multi_tensor_apply_kernel<Adam>()"],
    "fft": ["fft_rtc_fwd_len256_factors_4_4_4_4_wgs_64", "void vector_fft<4096u>()"],
    # A user's own, whatever they suggest, and whichever library's types they take.
    "other": [
        "tile_gemm",
        "reduce_kernel(float*)",
        "void mine::attention<at::Half>(at::Half*)",
        "fft",
        "format::conv",
        "void cubature::merge_cells(float*)",
        "void mine<cub::BlockLoad<4>>(my::Select)",
        "flash2_conv",
    ],
}


@pytest.mark.parametrize("category", NAMES)
def test_a_name_gives_a_category(category):
    assert set(map(of_kernel, NAMES[category])) == {category}


def test_names_agree_with_operators_on_real_traces(public_traces):
    paths = [public_traces / "kineto-vit-mi300x", FIXTURES / "breakdown/operators.json.gz"]
    assert min(by_name_alone(hipstream_trace.load(path))[0] for path in paths) > 0.98


def two_products():
    (scene := Scene()).operator("aten::miopen_convolution", 0, 5)
    scene.kernel(10, 110, call=(1, 4), name=GEMM)
    scene.kernel(110, 310, call=(6, 9), name=GEMM)
    scene.kernel(310, 350, call=(10, 13), name="wave2d")
    scene.copy("d2h", 350, 360, call=(14, 15))
    return scene


def test_the_operator_decides_and_the_users_own_come_first(cli, save):
    def times(*options):
        return {row["name"]: row["time_ns"] // 1000 for row in cli("breakdown", path, "--json", *options).json["rows"]}

    path = save(two_products(), "kineto")
    assert list(times().items()) == [("gemm", 200), ("convolution", 100), ("other", 40), ("copy", 10)]
    assert times("--category", "stencil=^wave", "--category", "mine=miopen") == {
        "gemm": 200,
        "mine": 100,
        "stencil": 40,
        "copy": 10,
    }
    assert "NAME=REGEX" in cli("breakdown", path, "--category", "wave").text
    assert "gemm 1 200 µs 57.1%" in cli("analyze", path).text
    cli("ingest", path, "-o", "run")
    assert list(pd.read_parquet("run/kernels").kernel_category) == ["convolution", "gemm", "other"]


def test_a_category_or_an_operator_can_be_sped_up(load_as_traced):
    trace = load_as_traced(two_products(), "kineto")
    assert trace.predict(speedup="category:gemm=2")["gain_ns"] == 100_000
    assert trace.predict(speedup="operator:aten::miopen_convolution=2")["gain_ns"] == 50_000
    with pytest.raises(hipstream_trace.UsageError, match="The longest are: gemm, convolution, other"):
        trace.predict(speedup="category:gem=2")


def test_an_earlier_releases_run_has_categories_and_no_shapes(cli):
    found = cli("breakdown", FIXTURES / "run-v1", "--json").json
    assert found["rows"] and {row["flops"] for row in found["rows"]} == {None} and "no shapes" in found["notes"][0]
