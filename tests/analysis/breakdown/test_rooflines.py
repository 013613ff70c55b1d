import json

import pytest

import hipstream_trace
from hipstream_trace.analysis.metrics.breakdown import advice
from hipstream_trace.analysis.model.categories import MATRIX_CATEGORIES
from hipstream_trace.analysis.model.peaks import peaks_of
from hipstream_trace.analysis.model.schema import Gpu
from tests.support import writers
from tests.support.scene import GPU, Scene
from tests.support.tools import FIXTURES

RECORDED = FIXTURES / "breakdown"
MI300X = {"deviceProperties": [{"id": GPU, "name": "AMD Instinct MI300X", "numSms": 304}]}
CUBE = [[4096, 4096], [4096, 4096]]


@pytest.fixture(scope="module")
def operators():
    """Each range of the real recording, with its kernels."""
    kernels = hipstream_trace.load(RECORDED / "operators.json.gz").sql(
        "SELECT r.name AS trial, k.* FROM kernels k JOIN ranges r ON k.issued_ns BETWEEN r.start_ns AND r.end_ns"
    )
    return dict(iter(kernels.groupby("trial")))


def test_flops_equal_those_of_pytorchs_own_counter(operators):
    counted = json.loads((RECORDED / "operators.flops.json").read_text())
    theirs = {name: sum(own.values()) for name, own in counted.items() if own and "error" not in own}
    for name in ("conv2d-groups", "conv2d-depthwise"):  # it forgets the groups in the weights' gradient
        theirs[name] = 3 * counted[name]["aten.convolution"]
    for name, length in {"flash-causal": 2048, "efficient-causal": 2048, "cudnn-causal": 4096}.items():
        theirs[name] = theirs[name] * (length + 1) // (2 * length)  # and it counts the masked half
    theirs["flash-grouped-query"], theirs["grouped-mm"] = theirs["efficient"], 3 * 2 * 8192 * 2048 * 4096
    ours = {name: rows.flops[rows.kernel_category.isin(MATRIX_CATEGORIES)].sum() for name, rows in operators.items()}
    assert len(theirs) == 27 and {name: ours[name] for name in theirs} == theirs


def test_bytes_count_each_tensor_once(operators):
    def first(trial):
        return operators[trial].sort_values("start_ns").least_bytes.iloc[0]

    rows = 16384 * 4096
    expected = {"add": 6 * rows, "mul-broadcast": 4 * rows + 8192, "mul-expanded": 2 * rows + 8192 + 8}
    expected |= {"greater": 3 * rows, "cast": 6 * rows, "sum": 2 * rows + 2 * 16384, "layer-norm": 4 * rows}
    assert {trial: first(trial) for trial in expected} == expected
    assert [set(operators[f"mm-{kind}"].dtype.dropna()) for kind in ("float32", "tf32")] == [{"f32"}, {"tf32"}]


@pytest.mark.parametrize(("pair", "row"), [("awkward", "gemm"), ("strided", "elementwise")])
def test_a_gain_is_what_the_really_changed_program_gained(pair, row):
    slow_ns, fixed_ns = json.loads((RECORDED / "untraced_steps_ns.json").read_text())[pair]
    rows = hipstream_trace.load(RECORDED / f"{pair}.json.gz").breakdown().set_index("name")
    assert rows.gain_ns[row] / 4 == pytest.approx(slow_ns - fixed_ns, rel=0.1)


def test_a_slow_kernel_on_a_gpu_that_waits_for_its_host_gains_nothing():
    rows = hipstream_trace.load(RECORDED / "awkward-slow-host.json.gz").breakdown().set_index("name")
    assert rows.share_of_roofline["gemm"] < 0.2 and rows.gain_ns["gemm"] < 0.01 * rows.time_ns["gemm"]


def test_explain_names_what_to_tune_only_on_a_busy_gpu(cli):
    first = cli("explain", RECORDED / "awkward.json.gz", "--json").json["busy_rows"][0]
    assert first["name"] == "aten::mm" and "no multiples of 8" in first["advice"]
    assert "Pad them" in cli("explain", RECORDED / "awkward.json.gz").text
    assert "Pad them" not in cli("explain", RECORDED / "awkward-fixed.json.gz").text
    assert cli("explain", RECORDED / "awkward-slow-host.json.gz", "--json").json["busy_rows"] == []


def products(*dims, us=1000, dtype="c10::BFloat16", operator="aten::mm", blocks=1000, name="work", **identity):
    scene = Scene(**identity)
    for number, sizes in enumerate(dims):
        scene.operator(operator, 10 * number, 10 * number + 9, **{"Input Dims": sizes, "Input type": [dtype] * 2})
        start = 20 + us * number
        scene.kernel(start, start + us, call=(10 * number + 1, 10 * number + 8), blocks=blocks, name=name)
    return scene


@pytest.fixture
def rows_of(cli, tmp_path):
    def rows(scene, *options, header=MI300X):
        path = writers.kineto(scene, tmp_path / "trace", **header)
        return cli("breakdown", path, "--json", "--as-traced", *options).json["rows"]

    return rows


def test_a_row_by_hand(rows_of):
    [row] = rows_of(products(CUBE))
    at_peak_ns = 2 * 4096**3 / 1307.4e3
    assert (row["flops"], row["bytes"], row["bound"]) == (2 * 4096**3, 6 * 4096**2, "compute")
    assert row["share_of_roofline"] == pytest.approx(at_peak_ns / 1e6)
    assert row["gain_ns"] == pytest.approx(1e6 - 2 * at_peak_ns - 5000, abs=2)


def test_a_rate_above_the_peak_is_no_share(rows_of):
    [row] = rows_of(products(CUBE, us=100))
    assert (row["share_of_roofline"], row["gain_ns"], row["above_peak"]) == (None, None, True)


def test_a_call_above_the_peak_does_not_lift_its_rows_share(rows_of):
    [alone], [row] = rows_of(products(CUBE)), rows_of(products(CUBE, [[16384, 16384]] * 2))
    assert (row["share_of_roofline"], row["above_peak"]) == (alone["share_of_roofline"], True)


def test_a_formula_for_a_small_part_does_not_speak_for_the_row(rows_of):
    [row] = rows_of(products(CUBE, [], []))
    assert [row[key] for key in ("flops", "bound", "share_of_roofline", "gain_ns")] == [None] * 4


@pytest.mark.parametrize(
    ("shape", "awkward"),
    [
        ("2×f16[4097,4097]", True),
        ("f16[9,64] f16[9,32] f16[32,64]", False),
        ("f16[8,32] f16[32,50257]", True),
        ("f16[64,32] f16[32,1]", False),
    ],
)
def test_only_the_right_matrix_can_be_awkward(shape, awkward):
    assert advice._is_awkward(shape) == awkward


def test_an_unknown_gpu_has_a_roofline_only_with_given_peaks(rows_of, cli):
    assert [(row["flops"], row["bound"]) for row in rows_of(products(CUBE), header={})] == [(2 * 4096**3, None)]
    [row] = rows_of(products(CUBE), "--peak-flops", "1 PFLOP/s", "--peak-bandwidth", "200GB/s", header={})
    assert (row["bound"], row["share_of_roofline"]) == ("memory", pytest.approx(6 * 4096**2 / 200e6))
    assert "with its unit" in cli("breakdown", "trace", "--peak-flops", "1300").text


def test_the_slowest_process_bounds_a_gain(cli, tmp_path):
    for pid, us in ((1, 1000), (2, 900)):
        writers.kineto(products(CUBE if pid == 1 else [[], []], us=us, pid=pid), tmp_path / "job", **MI300X)
    assert cli("breakdown", "job", "--json", "--as-traced").json["rows"][0]["gain_ns"] == 100_000


@pytest.mark.parametrize(
    "bad", [[], [[], []], [[4, 5], [6, 7]], [[2**40] * 2] * 2, [[-1, 4], [4, 4]], "[4, 4]", [["x"], None], [[[1]], {}]]
)
def test_a_bad_shape_makes_only_its_own_row_null(rows_of, bad):
    rows = rows_of(products(CUBE, bad), "--by", "shape")
    assert sorted(row["flops"] or 0 for row in rows) == [0, 2 * 4096**3]
    assert sorted(row["without_formula_ns"] for row in rows) == [0, 1_000_000]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"dtype": "float", "us": 2000}, "float32"),
        ({"blocks": 151}, "grid"),
        ({"blocks": 152}, "TUNABLEOP"),
        ({"operator": "aten::add"}, "Fuse"),
    ],
)
def test_advice_fits_the_kernels(rows_of, change, words):
    assert words in rows_of(products(CUBE, CUBE, **change))[0]["advice"]


@pytest.mark.parametrize(
    ("scene", "words"),
    [
        (products([[64, 64]] * 2, us=20, blocks=1), "grid"),
        (products(CUBE, operator="aten::add"), "in a row"),
        (products(CUBE, operator="aten::add", dtype="float"), "float32"),
    ],
    ids=["short kernel", "lone elementwise kernel", "sum in float32"],
)
def test_advice_that_cannot_help_is_not_given(rows_of, scene, words):
    assert words not in rows_of(scene)[0]["advice"]


@pytest.mark.parametrize(
    ("gpu", "model"),
    [
        (("AMD Instinct MI300X VF", 304, 0), "MI300X"),
        (("AMD Instinct MI300X", 38, 0), None),
        ((None, 304, 256), "MI325X"),
        (("AMD Radeon Graphics", 256, 288), None),
        (("AMD Instinct MI250X/MI250", 110, 64), "MI250X"),
        (("AMD Radeon RX 7900 XTX", 48, 24), "RX 7900 XTX"),
        (("NVIDIA H100 80GB HBM3 MIG 7g.80gb", 132, 80), None),
        (("NVIDIA H200 NVL", 132, 141), "H200 NVL"),
        (("NVIDIA GH200 480GB", 132, 96), None),
    ],
)
def test_only_a_whole_known_gpu_has_peaks(gpu, model):
    name, cus, gib = gpu
    assert getattr(peaks_of(Gpu(0, name, cu_count=cus, memory_bytes=gib << 30)), "model", None) == model


def test_the_vision_transformer_is_the_same_once_stored(cli, public_traces):
    cli("ingest", public_traces / "kineto-vit-mi300x", "-o", "run")
    raw, stored = (
        cli("breakdown", path, "--json").json["rows"] for path in (public_traces / "kineto-vit-mi300x", "run")
    )
    assert raw == stored and [(row["time_ns"], row["flops"]) for row in raw[:2]] == [
        (942_325, 133_861_736_448),
        (374_687, 5_722_619_904),
    ]
