"""Where two runs differ, and inference steps kind by kind."""

import pytest

from hipstream_trace.analysis.model.inference import iteration
from tests.support.scene import Scene

GEMM = "Cijk_Alik_Bljk_BBS_BH"
DECODE, PREFILL = "execute_context_0(0)_generation_8(8)", "execute_context_2(900)_generation_0(0)"


def training(steps, attention_us):
    """In each step of 1,000 µs, the product hides 50 µs of attention and 20 µs of the copy."""
    scene = Scene()
    for at in range(0, 1000 * steps, 1000):
        scene.range(f"ProfilerStep#{at}", at, at + 900)
        scene.copy("h2d", at + 10, at + 130, 3, call=(at, at + 2))
        scene.kernel(at + 110, at + 410, call=(at + 3, at + 5), name=GEMM)
        scene.kernel(at + 360, at + 360 + attention_us, 2, call=(at + 6, at + 8), name="attn_fwd")
        scene.kernel(at + 1000, at + 1010, call=(at + 890, at + 892))
    return scene


@pytest.mark.parametrize(("launches", "change"), [(4, "4 samples"), (5, "+100.0%")])
def test_a_change_that_rests_on_few_samples_is_no_percentage(cli, save, launches, change):
    sides = Scene(), Scene()
    for scene, call_us in zip(sides, (20, 40), strict=True):
        for at in range(0, 1000 * launches, 1000):
            scene.kernel(at + 50, at + 900, call=(at, at + call_us))
    assert f"20.0 µs 40.0 µs {change}" in cli("compare", *map(save, sides)).text


def test_the_budget_adds_up_to_each_sides_mean_step(cli, save):
    sides = save(training(3, 100)), save(training(5, 300))
    found = cli("compare", *sides, "--json").json
    rows = {
        part: {row["name"]: (row["base_ns"] // 1000, row["new_ns"] // 1000) for row in found[part]}
        for part in ("categories", "time_budget")
    }
    assert next(iter(rows["categories"].items())) == ("attention", (100, 300)) and rows["categories"]["gemm"] == (
        300,
        300,
    )
    assert rows["time_budget"] == {
        "attention": (50, 250),
        "idle": (540, 340),
        "gemm": (300, 300),
        "exposed_copies": (100, 100),
        "other": (10, 10),
    }
    assert (
        "attention changed most: from 100 µs to 300 µs"
        in cli("compare", *sides, "--markdown", "m.md", "--html", "p.html").text
    )
    assert all("attention changed most" in (sides[0].parents[1] / name).read_text() for name in ("m.md", "p.html"))


def test_a_window_that_cuts_a_step_changes_no_steps_time(cli, save):
    sides = save(training(4, 100)), save(training(4, 300))
    whole, cut = (cli("compare", *sides, "--json", *more).json for more in ((), ("--from", "0.7ms", "--to", "2.6ms")))
    assert (cut["categories"], cut["time_budget"]) == (whole["categories"], whole["time_budget"])


def test_two_vendors_are_compared_by_category_and_shape(cli, public_traces):
    found = cli("compare", public_traces / "kineto-vit-h100", public_traces / "kineto-vit-mi300x", "--json").json
    assert found["categories"][0] == {"name": "attention", "base_ns": 122_848, "new_ns": 374_687, "change_ns": 251_839}
    assert found["shapes"][0]["name"] == "aten::_flash_attention_forward 3×bf16[4,197,12,64]"
    mean = next(row for row in found["metrics"] if row["name"] == "step_time_mean_ns")
    assert [sum(row[f"{side}_ns"] for row in found["time_budget"]) for side in ("base", "new")] == [
        mean["base"],
        mean["new"],
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("execute_context_2(6144)_generation_3(3)", ("mixed", 6147)),
        ("execute_32_context_0(sq0sk0sqsq0sqsk0)_generation_32(sq32sk55086sqsq32sqsk55086)", ("decode", 32)),
        ("step[EXTEND bs=15 toks=15360]", ("prefill", 15360)),
        ("step[DECODE bs=64 g_sq=128 g_sqsq=256]", ("decode", 128)),
        ("step[TARGET_VERIFY bs=4]", ("decode", None)),
        ("step[IDLE bs=0]", None),
        ("execute_context_0(0)_generation_0(0)", None),
    ],
)
def test_an_engines_range_gives_its_kind_and_tokens(name, expected):
    assert iteration(name) == expected


def serving(order, decode_us=1000, prefill=PREFILL):
    scene, at = Scene(), 0
    for letter in order:
        if letter == " ":
            at += 500_000
            continue
        length = decode_us if letter == "d" else 20_000
        scene.range(DECODE if letter == "d" else prefill, at, at + 8)
        scene.kernel(at + 10, at + 10 + length, call=(at + 1, at + 5), name=GEMM)
        at += length
    return scene


def test_steps_are_summed_and_checked_by_kind(cli, save):
    path = save(serving("pddddpdd"))
    found = cli("analyze", path, "--json").json
    assert [(one["kind"], one["count"], one["tokens_per_second"]) for one in found["step_kinds"]] == [
        ("prefill", 2, 45_000),
        ("decode", 6, 8000),
    ]
    assert (
        not any(step["stands_out"] for step in found["steps"])
        and "48 tokens, 8,000 a second" in cli("analyze", path).text
    )
    statuses = [
        cli("check", path, "step_time_max <= 1ms", "wall <= 6ms", "--kind", kind).status
        for kind in ("decode", "prefill", "mixed")
    ]
    assert statuses == [0, 1, 3] and "Give --kind" in cli("history", "add", "kept", path, "--label", "a").text
    assert cli("query", path, "SELECT sum(tokens) FROM steps WHERE kind = 'prefill'", "--json").json["rows"] == [[1800]]


@pytest.mark.parametrize(
    ("new", "outcome"),
    [
        (serving("ppppdd"), "pass"),
        (serving("pdd pdd"), "pass"),
        (serving("pdddddddddddd", decode_us=1200), "fail"),
        (serving("pdddd", prefill=PREFILL.replace("900", "500")), "cannot_tell"),
        (serving("dddd"), "cannot_tell"),
    ],
)
def test_the_mix_of_kinds_decides_no_comparison(cli, save, new, outcome):
    assert cli("compare", save(serving("pdddd")), save(new), "--json").json["outcome"] == outcome


def test_a_decode_step_is_never_compared_with_a_prefill_step(cli, public_traces):
    sides = [public_traces / f"kineto-sglang-{kind}" for kind in ("decode", "prefill")]
    found = cli("compare", *sides, "--json").json
    assert (found["outcome"], found["categories"]) == ("cannot_tell", [])
    assert "Decode steps 1 in 10.4 ms" in cli("analyze", sides[0]).text
